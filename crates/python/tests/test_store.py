"""Stores: their trees, transactions beside other threads, and pickles."""

import asyncio
import contextlib
import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import lanework as lw
import numpy as np
import pytest
from backends import lists
from test_manners import run_python


def on_another_thread(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


def keys_of(tree):
    return lists(tree.export()[0])[0]


@pytest.fixture
def store(device):
    store = lw.Store(device)
    store.tree("numbers", "int64", "int64").insert([1], [10])
    store.tree("names", "bytes", "float32").insert(["ash"], [0.5])
    return store


def test_trees_are_found_by_name(store):
    numbers = store["numbers"]
    assert numbers is store.tree("numbers", "int64", np.int64) and isinstance(numbers, lw.VersionedBTree)
    assert store.names() == list(store) == ["numbers", "names"]
    assert "names" in store and "other" not in store and 5 not in store
    assert "len=2" in repr(store) and "name='numbers'" in repr(numbers)
    with pytest.raises(KeyError, match="other"):
        store["other"]
    with pytest.raises(ValueError, match="maps int64 to int64"):
        store.tree("numbers", "int32", "int64")


def test_a_snapshot_releases_the_snapshots_that_it_gave(store):
    with store.snapshot() as view:
        numbers = view["numbers"]
        view["numbers"].release()
        store.tree("later", "int32", "int32")
        store["numbers"].erase([1])
        assert (view.names(), keys_of(numbers)) == (["numbers", "names"], [1])
        assert numbers.version == view.version < store.snapshot().version
        with pytest.raises(KeyError, match="later"):
            view["later"]
    for use in (lambda: view["numbers"], lambda: len(numbers), lambda: store.restore(view), view.names):
        with pytest.raises(ValueError, match="released"):
            use()
    assert "StoreSnapshot" in repr(view) and store["numbers"].stats()["snapshots"] == 0


def test_only_its_own_snapshots_restore(store):
    with pytest.raises(ValueError, match="another"):
        store.restore(lw.Store(store.device).snapshot())
    with pytest.raises(ValueError, match="another"):
        store["numbers"].restore(store["names"].snapshot())
    for wrong in (store.restore, store["numbers"].restore, store["numbers"].apply_diff):
        with pytest.raises(TypeError):
            wrong(store)


def test_a_copy_of_a_tree_belongs_to_the_copy_of_its_store(store):
    for twin, numbers in (
        copy.deepcopy((store, store["numbers"])),
        pickle.loads(pickle.dumps((store, store["numbers"]))),
    ):
        assert numbers is twin["numbers"] and repr(twin) == repr(store)
        numbers.erase([1])
        assert (keys_of(store["numbers"]), keys_of(twin["names"])) == ([1], [b"ash"])
    view = pickle.loads(pickle.dumps(store.snapshot()))
    assert isinstance(view, lw.StoreSnapshot) and keys_of(view["names"]) == [b"ash"]


def test_lack_of_room_undoes_a_transaction(device):
    store, keys = lw.Store(device, memory_limit=1 << 20), np.arange(1000)
    first, second = (store.tree(name, "int64", "int64") for name in ("first", "second"))
    first.insert(keys, keys)
    with pytest.raises(MemoryError), store.transaction():
        first.erase(keys[::2])
        for turn in range(1000):
            second.insert(keys + 1000 * turn, keys)
    assert (keys_of(first), len(second)) == (keys.tolist(), 0)


def test_transactions_do_not_nest(store):
    with store.transaction():
        store["numbers"].insert([2], [20])
        with pytest.raises(ValueError, match="open already"), store.transaction():
            pass
    assert on_another_thread(lambda: keys_of(store["numbers"])) == [1, 2]


def test_other_writers_wait_without_the_gil(store):
    def write_in_a_transaction():
        with store.transaction():
            store["numbers"].insert([3], [30])

    writers = [
        threading.Thread(target=write, daemon=True)
        for write in (write_in_a_transaction, lambda: store["numbers"].insert([4], [40]))
    ]
    with pytest.raises(KeyboardInterrupt), store.transaction():
        store["numbers"].insert([2], [20])
        for writer in writers:
            writer.start()
            writer.join(0.1)
            assert writer.is_alive()
        raise KeyboardInterrupt
    for writer in writers:
        writer.join()
    assert keys_of(store["numbers"]) == [1, 3, 4]


def test_readers_never_see_part_of_a_transfer(backend):
    store, everyone = lw.Store(backend.device), list(range(20))
    banks = [store.tree(name, "int64", "int64") for name in ("north", "south")]
    for bank in banks:
        bank.insert(everyone, [100] * 20)

    def transfer(account):
        for turn in range(30):
            keys = backend.array([account, 19])
            with contextlib.suppress(LookupError), store.transaction():
                for bank, amount in zip(banks, (-1, 1), strict=True):
                    (balances,) = backend.read(bank.get(keys)[0])
                    bank.insert(keys, backend.array([balance + amount for balance in balances]))
                    if turn % 3 == 0:
                        raise LookupError

    def total():
        with store.snapshot() as view:
            ends = backend.array([0]), backend.array([19])
            return sum(backend.read(view[name].reduce(*ends, "sum"))[0][0] for name in view)

    with ThreadPoolExecutor(3) as pool:
        writers = [pool.submit(transfer, account) for account in range(3)]
        while not all(writer.done() for writer in writers):
            assert total() == 4000
        assert [writer.result() for writer in writers] == [None] * 3
    assert banks[1].get([0, 1, 2, 3, 19])[0].tolist() == [120, 120, 120, 100, 160]


def begun(store):
    transaction = store.transaction()
    transaction.__enter__()
    store["numbers"].insert([2], [20])
    return transaction


def test_another_thread_cannot_end_a_transaction(store):
    transaction = begun(store)
    with pytest.raises(RuntimeError, match="only the one that has can end it"):
        on_another_thread(lambda: transaction.__exit__(None, None, None))
    assert on_another_thread(lambda: keys_of(store["numbers"])) == [1]
    transaction.__exit__(None, None, None)
    assert on_another_thread(lambda: keys_of(store["numbers"])) == [1, 2]


def test_collecting_a_transaction_undoes_it(store):
    begun(store)
    on_another_thread(lambda: store["numbers"].insert([3], [30]))
    assert keys_of(store["numbers"]) == [1, 3]


def test_its_thread_is_told_if_another_collected_it(store):
    numbers, holder = store["numbers"], [begun(store)]
    on_another_thread(holder.clear)
    with pytest.raises(RuntimeError, match="has been undone"):
        numbers.insert([3], [30])
    on_another_thread(lambda: numbers.insert([4], [40]))
    assert keys_of(numbers) == [1, 4]


def test_the_end_of_its_thread_undoes_it(store):
    transaction = on_another_thread(lambda: begun(store))
    store["numbers"].insert([3], [30])
    assert keys_of(store["numbers"]) == [1, 3]
    with pytest.raises(RuntimeError, match="hasn't begun"):
        transaction.__exit__(None, None, None)


LEFT_OPEN = """
import os, sys, threading, lanework as lw
def begin():
    store = lw.Store(sys.argv[1])
    transaction = store.transaction()
    transaction.__enter__()
    store.tree("numbers", "int64", "int64").insert([1], [1])
    return transaction
def stay_open():
    kept = begin()
    has_begun.set(), threading.Event().wait()
has_begun, own = threading.Event(), begin()
threading.Thread(target=stay_open, daemon=True).start()
has_begun.wait()
if os.fork() == 0:
    sys.exit()
print(os.wait()[1])
"""


def test_a_process_forks_and_ends_with_transactions_open(device):
    assert run_python("-c", LEFT_OPEN, device) == "0\n"


FORKED_BESIDE = """
import os, signal, threading, lanework as lw
store, has_begun, may_end = lw.Store("cpu"), threading.Event(), threading.Event()
numbers = store.tree("numbers", "int64", "int64")
numbers.insert([1], [1])
def transact():
    with store.transaction():
        numbers.insert([2], [2])
        has_begun.set(), may_end.wait()
other = threading.Thread(target=transact)
other.start(), has_begun.wait()
if os.fork() == 0:
    signal.alarm(60)
    for write in (numbers.clear, store.transaction().__enter__, lambda: store.tree("new", "int64", "int64")):
        try:
            write()
        except RuntimeError as error:
            print("refused" if "forked" in str(error) else error)
    print(len(numbers), len(store.snapshot()["numbers"]), flush=True)
    os._exit(0)
assert os.wait()[1] == 0
may_end.set(), other.join()
print(len(numbers))
"""


def test_a_process_forked_beside_a_transaction_can_only_read():
    assert run_python("-c", FORKED_BESIDE).split() == [*["refused"] * 3, "1", "1", "2"]


def test_another_task_does_not_join_a_transaction_that_awaits():
    store = lw.Store("cpu")
    tree = store.tree("pairs", "int64", "int64")

    async def own():
        with store.transaction():
            await asyncio.sleep(0)
            tree.insert([1], [10])

    async def other():
        with pytest.raises(RuntimeError, match="another task"):
            tree.insert([2], [20])
        await asyncio.sleep(0)
        tree.insert([3], [30])

    async def both():
        await asyncio.gather(own(), other())

    asyncio.run(both())
    assert tree.export()[0].tolist() == [1, 3]
