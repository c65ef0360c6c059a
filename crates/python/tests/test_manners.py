"""Pickles, snapshots' lives, limits, threads, forks, stubs and the command."""

import copy
import gc
import pickle
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lanework as lw
import numpy as np
import pytest
from backends import lists, needs_gpu


def run_python(*arguments, **options):
    ran = subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, timeout=300, check=False, **options
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


@pytest.mark.parametrize("kind", [lw.BTree, lw.VersionedBTree, lw.CuckooMap, lw.SkipList])
def test_a_copy_is_independent_and_keeps_its_options(kind, device):
    original = kind("float64", "uint32", device, memory_limit=1 << 20)
    original.insert([-0.0, 0.0, np.nan], [1, 2, 3])
    twin = copy.deepcopy(original)
    assert repr(twin) == repr(original)
    assert all(part in repr(twin) for part in (kind.__name__, "float64", "1048576", device, "len=3"))
    original.insert([0.0], [9])
    assert twin.get([-0.0, 0.0, np.nan])[0].tolist() == [1, 2, 3]
    assert 0.0 in twin and 1.0 not in twin


@pytest.mark.parametrize("kind", [lw.BTree, lw.VersionedBTree, lw.CuckooMap, lw.SkipList, lw.MemTable])
def test_capacity_and_memory_limit_mean_the_same_everywhere(kind, device):
    types = () if kind is lw.MemTable else ("int64", "int64")
    roomy = kind(*types, device, memory_limit=1 << 20, capacity=5000)
    roomy.reserve(additional=10)
    assert 16 * 5000 <= roomy.stats()["device_bytes"] <= 1 << 20
    with pytest.raises(MemoryError, match="50000 bytes"):
        kind(*types, device, memory_limit=50_000, capacity=5000)


def test_only_an_ascending_list_has_prefixes():
    with pytest.raises(TypeError, match="ascending"):
        lw.SkipList("bytes", "int32", "cpu", descending=True).scan_prefix(["a"])


def test_stored_pickles_load():
    *maps, keys, names, table, index = pickle.loads(
        Path(__file__).with_name("structures-1.pickle").read_bytes()
    )
    assert [type(held) for held in maps] == [
        lw.BTree,
        lw.VersionedBTree,
        lw.Snapshot,
        lw.CuckooMap,
        lw.SkipList,
    ]
    assert [held.get([1, 2])[0].tolist() for held in maps] == [[0.5, 1.5]] * 5
    assert (keys.export().tolist(), lists(*names.export())) == ([7], [[b"a"], [1]])
    assert lists(*table.flush("all")) == [[b"k", b"k"], [2, 1], [b"", b"v"], [True, False]]
    assert lists(*index.export()) == [["x"], [[1, 2]]]


def test_a_snapshot_is_released_on_exit_or_when_collected(device):
    tree = lw.VersionedBTree("int64", "int64", device)
    with tree.snapshot() as released:
        kept = tree.snapshot()
        assert tree.stats()["snapshots"] > 0
    for use in (len, pickle.dumps, lambda old: old.get([1]), lambda old: tree.diff(old, tree.snapshot())):
        with pytest.raises(ValueError, match="released"):
            use(released)
    assert "Snapshot" in repr(released) and not hasattr(kept, "insert")
    del kept
    assert tree.stats()["snapshots"] == 0
    with pytest.raises(ValueError, match="another tree"):
        lw.VersionedBTree("int64", "int64", device).diff(tree.snapshot(), tree.snapshot())


def test_lack_of_room_is_a_memory_error(device):
    keys = np.arange(100_000)
    tree = lw.BTree("int64", "int64", device, memory_limit=100_000)
    with pytest.raises(MemoryError, match="100000 bytes"):
        tree.insert(keys, keys)
    assert len(tree) == 0
    with pytest.raises(MemoryError):
        lw.CuckooSet("int64", device, capacity=1 << 60)

    table = lw.CuckooMap("int64", "int64", device, fixed_capacity=100)
    with pytest.raises(lw.PartlyAppliedError) as raised:
        table.insert(keys[:1000], keys[:1000])
    assert np.flatnonzero(~table.contains(keys[:1000])).tolist() == raised.value.skipped
    assert pickle.loads(pickle.dumps(raised.value)).skipped == raised.value.skipped


def test_a_call_that_waits_has_released_the_gil():
    tree, is_writing = lw.BTree("int64", "int64", "cpu"), threading.Event()

    def write():
        is_writing.set()
        tree.insert([1], [1])

    def hold_the_writer_up(scope):
        writer.start()
        is_writing.wait()
        # If the writer held the GIL as it waited for this scope, this would never return.
        writer.join(0.2)
        return writer.is_alive()

    writer = threading.Thread(target=write, daemon=True)
    assert tree.read_scope(hold_the_writer_up)
    writer.join()
    assert len(tree) == 1


def test_a_scope_passes_exceptions_on_and_refuses_to_wait_for_itself():
    tree = lw.BTree("int64", "int64", "cpu")
    with pytest.raises(ZeroDivisionError):
        tree.write_scope(1, lambda scope: 1 / 0)
    with pytest.raises(RuntimeError, match="wait for ever"):
        tree.read_scope(lambda scope: tree.insert([1], [1]))


def test_threads_share_a_structure(backend):
    tree = lw.VersionedBTree("int64", "int64", backend.device)

    def work(thread):
        for turn in range(20):
            keys = np.arange(turn * 500, (turn + 1) * 500) * 4 + thread
            tree.insert(backend.array(keys), backend.array(-keys))
            with tree.snapshot() as now:
                assert backend.read(now.get(backend.array(keys))[0]) == lists(-keys)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert len(tree) == 40_000


FORK = """
import os, sys, numpy as np, lanework as lw
keys = np.arange(100_000)
on_cpu, other = lw.BTree("int64", "int64", "cpu"), lw.VersionedBTree("int64", "int64", sys.argv[1])
on_cpu.insert(keys, keys), other.insert(keys, keys)
if os.fork() == 0:
    on_cpu.insert(-keys, keys)
    print(len(on_cpu))
    # It can't use its parent's pool of threads.
    assert os.cpu_count() == 1 or sys.platform != "linux" or len(os.listdir("/proc/self/task")) > 1
    for use in (lambda: other.get([1]), lambda: len(other), lambda: lw.CuckooSet("int64", sys.argv[1])):
        try:
            use()
        except RuntimeError as error:
            print("refused" if "fork" in str(error) else error)
    del other
    sys.exit()
assert os.wait()[1] == 0
print(len(other))
"""


def test_only_the_cpu_works_after_a_fork(device):
    refusals = ["refused"] * 3 if device == "cuda" else []
    assert run_python("-c", FORK, device).split() == ["199999", *refusals, "100000"]


@needs_gpu
def test_a_process_ends_with_work_queued():
    script = """
        import cupy, torch, lanework as lw
        tree, keys = lw.VersionedBTree("int64", "int64"), torch.arange(1 << 22, device="cuda")
        tree.insert(keys, keys)
        kept = tree.snapshot(), tree.export(like=keys), tree.get(cupy.arange(1 << 22))
        print("ended")
    """
    assert run_python("-c", textwrap.dedent(script)) == "ended\n"


def test_results_that_jax_gives_back_are_reclaimed_unasked():
    jax = pytest.importorskip("jax")
    from lanework._libraries.jax import JaxContext

    tree = lw.BTree("int64", "int64", "cpu")
    tree.insert([1, 2], [10, 20])
    context = JaxContext(tree._stream, jax.devices("cpu")[0])
    keys, values = context.results(*tree._native.export(context.stream))
    assert lists(keys, values) == [[1, 2], [10, 20]]
    assert context.reclaim(), "the results are still out"
    del keys, values
    deadline = time.monotonic() + 30
    while not context.returns.is_settled():
        assert time.monotonic() < deadline, "the results were never reclaimed"
        gc.collect()
        time.sleep(0.01)


def test_importing_needs_only_numpy():
    script = "import sys, lanework as lw; lw.topk([1], 1); print({'torch', 'jax', 'cupy', 'pandas'} & set(sys.modules))"
    assert run_python("-c", script) == "set()\n"


def test_the_stubs_match_the_module(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\nignore_missing_imports = True\n[mypy-torch.*,jax.*]\nfollow_imports = skip\n"
    )
    assert "Success" in run_python(
        "-m", "mypy.stubtest", "--mypy-config-file=mypy.ini", "lanework._native", cwd=tmp_path
    )


def test_the_command_and_the_package_share_files(tmp_path):
    run_python("-m", "lanework", "generate", "codes.hex", "--bits", "64", "--rows", "50", cwd=tmp_path)
    run_python("-m", "lanework", "import", "codes.index", "codes.hex", cwd=tmp_path)
    index = lw.VectorIndex.open(tmp_path / "codes.index")
    assert (len(index), index.bits) == (50, 64)
    failed = subprocess.run(
        [sys.executable, "-m", "lanework", "info", tmp_path / "absent"], capture_output=True, check=False
    )
    assert (failed.returncode, b"absent" in failed.stderr) == (1, True)
