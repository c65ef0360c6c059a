"""Seeded state machines, against a dict."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from math import inf

import lanework as lw
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

EXTREMES = [-(2**63), 2**63 - 1]
numbers = st.integers(-150, 150) | st.sampled_from(EXTREMES)
strings = st.lists(st.sampled_from(b"\0a\xff"), max_size=4).map(bytes)
values = st.integers(-1000, 1000)
batches = st.lists(numbers, max_size=30) | st.builds(
    lambda first: list(range(first, first + 120)), st.integers(-150, 50)
)


def string_of(number):
    """The empty string, zero bytes, and prefixes of each other. Half are behind a long prefix."""
    string, rest = b"", abs(number)
    while rest:
        rest, digit = divmod(rest - 1, 3)
        string += b"\0a\xff"[digit : digit + 1]
    return b"https://example.com/docs/" + string if number < 0 else string


def wide_of(number):
    return number // 8 << 67 | number % 8 << 61


# The key that stands for each number.
KEYS = {
    "int64": int,
    ("int32", "uint32"): lambda number: (
        max(-(2**31), min(number // 16, 2**31 - 1)),
        number % 16 * 0x11111111,
    ),
    ("uint32", "int64", "float32"): lambda number: (
        number % 3 * (2**31 - 1),
        number // 9,
        number // 3 % 3 - 1.5,
    ),
    "int128": wide_of,
    "uint128": lambda number: wide_of(number) % 2**128,
    "bytes16": lambda number: (wide_of(number) % 2**128).to_bytes(16),
    "bytes": string_of,
}


def in_range(model, low, high):
    return sorted((key, value) for key, value in model.items() if low <= key <= high)


def split(offsets, *columns):
    rows = list(zip(*columns, strict=True))
    return [rows[start:end] for start, end in pairwise(offsets)]


class Machine(RuleBasedStateMachine):
    def __init__(self, backend, structure):
        super().__init__()
        self.backend, self.structure, self.model = backend, structure, {}

    def keys(self, keys):
        return self.backend.keys(keys, getattr(self.structure, "key_dtype", "bytes"))

    def values(self, values):
        return self.backend.array(values, "float32")

    def check_get(self, structure, model, keys):
        got, found = self.backend.read(*structure.get(self.keys(keys)))
        assert got == [model.get(key, 0) for key in keys]
        assert (
            [found]
            == self.backend.read(structure.contains(self.keys(keys)))
            == [[key in model for key in keys]]
        )

    def check_order(self, structure, model, keys):
        self.check_get(structure, model, keys)
        for nearest, pick in (
            (structure.ceil, lambda key: min((held for held in model if held >= key), default=None)),
            (structure.floor, lambda key: max((held for held in model if held <= key), default=None)),
        ):
            answers = zip(*self.backend.read(*nearest(self.keys(keys))), strict=True)
            expected = [None if held is None else (held, model[held]) for held in map(pick, keys)]
            assert [(key, value) if found else None for key, value, found in answers] == expected
        rows = split(*self.backend.read(*structure.range(self.keys(keys), self.keys(keys[::-1]))))
        assert rows == [in_range(model, *ends) for ends in zip(keys, keys[::-1], strict=True)]

    def check_pages(self, structure, model, keys, limit, descending, room):
        def page(pairs):
            return sorted(pairs, reverse=descending)[:limit]

        ends = self.keys(keys), self.keys(keys[::-1])
        ranges = [in_range(model, *ends) for ends in zip(keys, keys[::-1], strict=True)]
        assert self.backend.read(structure.count(*ends)) == [list(map(len, ranges))]
        offsets, all_keys, all_values = self.backend.read(*structure.range(*ends, limit, descending))
        assert split(offsets, all_keys, all_values) == list(map(page, ranges))
        if structure.key_dtype == "bytes":
            rows = split(*self.backend.read(*structure.scan_prefix(ends[0], limit, descending)))
            assert rows == [page(pair for pair in model.items() if pair[0].startswith(key)) for key in keys]
        else:
            complete, some_keys, _ = self.backend.read(*structure.range(*ends, limit, descending, room=room))
            assert (complete, some_keys[: offsets[-1]]) == (offsets, all_keys[:room])

    def exported(self, structure):
        return list(zip(*self.backend.read(*structure.export(like=self.backend.array([]))), strict=True))

    def teardown(self):
        self.structure.validate()


class TreeMachine(Machine):
    def __init__(self, backend, structure):
        super().__init__(backend, structure)
        self.snapshots = []

    def named(self, numbers):
        return list(map(KEYS[self.structure.key_dtype], numbers))

    def write(self, write, returning, keys, *columns):
        """Either form of a write."""
        if returning is None:
            return write(self.keys(keys), *columns)
        assert self.backend.read(*returning(self.keys(keys), *columns)) == [
            [self.model.get(key, 0) for key in keys],
            [key in self.model for key in keys],
        ]

    @initialize()
    def start(self):
        """With `teardown`, this has even a short run compare and restore several leaves."""
        self.insert(range(-100, 100, 3), 0, False)
        if hasattr(self.structure, "snapshot"):
            self.snapshot()

    def teardown(self):
        self.read([-150, -7, 0, 2, 40, 150], 3, True, 4)
        if self.snapshots:
            self.snapshot()
            self.restore(0)
            self.has_the_model()
        super().teardown()

    @rule(batch=batches, first=values, returns=st.booleans())
    def insert(self, batch, first, returns):
        keys, given, tree = self.named(batch), range(first, first + len(batch)), self.structure
        self.write(tree.insert, tree.insert_returning if returns else None, keys, self.values(given))
        self.model.update(zip(keys, given, strict=True))

    @rule(batch=batches, first=values)
    def insert_if_absent(self, batch, first):
        keys, given = self.named(batch), range(first, first + len(batch))
        held, is_new = self.backend.read(
            *self.structure.insert_if_absent(self.keys(keys), self.values(given))
        )
        added = sorted((key, value) for key, value, flag in zip(keys, given, is_new, strict=True) if flag)
        assert [key for key, _ in added] == sorted(set(keys) - self.model.keys())
        self.model.update(added)
        assert held == [self.model[key] for key in keys]

    @rule(batch=batches, returns=st.booleans())
    def erase(self, batch, returns):
        keys, tree = self.named(batch), self.structure
        self.write(tree.erase, tree.erase_returning if returns else None, keys)
        self.model = {key: value for key, value in self.model.items() if key not in keys}

    @rule(ends=st.tuples(numbers, numbers))
    def erase_range(self, ends):
        low, high = self.named(ends)
        self.structure.erase_range(low, high)
        self.model = {key: value for key, value in self.model.items() if not low <= key <= high}

    @rule(work=st.dictionaries(numbers, st.sampled_from(lw.Op), max_size=20), value=values)
    def apply(self, work, value):
        work = dict(zip(self.named(work), work.values(), strict=True))
        columns = self.backend.array(list(work.values()), "uint8"), self.keys(list(work))
        previous, found = self.backend.read(*self.structure.apply(*columns, self.values([value] * len(work))))
        assert (previous, found) == (
            [self.model.get(key, 0) for key in work],
            [key in self.model for key in work],
        )
        self.model.update((key, value) for key, op in work.items() if op == lw.Op.INSERT)
        self.model = {key: value for key, value in self.model.items() if work.get(key) != lw.Op.ERASE}

    @rule()
    def compact(self):
        self.structure.compact()

    @rule(
        batch=st.lists(numbers, max_size=9),
        limit=st.integers(0, 5),
        descending=st.booleans(),
        room=st.integers(0, 20),
    )
    def read(self, batch, limit, descending, room):
        keys = self.named(batch)
        for tree, model in [(self.structure, self.model), *self.snapshots]:
            self.check_order(tree, model, keys)
            self.check_pages(tree, model, keys, limit, descending, room)
            ends = self.keys(keys), self.keys(keys[::-1])
            ranges = [in_range(model, *ends) for ends in zip(keys, keys[::-1], strict=True)]
            for name, fold in {
                "sum": sum,
                "min": partial(min, default=inf),
                "max": partial(max, default=-inf),
            }.items():
                expected = [fold(value for _, value in pairs) for pairs in ranges]
                assert self.backend.read(tree.reduce(*ends, name)) == [expected]

    @rule()
    def pickle(self):
        assert self.exported(pickle.loads(pickle.dumps(self.structure))) == sorted(self.model.items())

    @precondition(lambda self: self.snapshots)
    @rule(which=st.integers(0, 2))
    def restore(self, which):
        snapshot, model = self.snapshots[which % len(self.snapshots)]
        self.structure.restore(snapshot)
        self.model = dict(model)

    @precondition(lambda self: hasattr(self.structure, "snapshot"))
    @rule()
    def snapshot(self):
        newer, new = self.structure.snapshot(), dict(self.model)
        for older, old in self.snapshots:
            difference = self.structure.diff(older, newer, like=self.backend.array([]))
            changed = sorted(key for key in old if key in new and old[key] != new[key])
            added, removed = sorted(new.keys() - old.keys()), sorted(old.keys() - new.keys())
            assert self.backend.read(*difference.added) == [added, [new[key] for key in added]]
            assert self.backend.read(*difference.removed) == [removed, [old[key] for key in removed]]
            assert self.backend.read(*difference.changed) == [changed, [new[key] for key in changed]]
            assert self.backend.read(difference.previous_values) == [[old[key] for key in changed]]
            replica = lw.VersionedBTree(older.key_dtype, "float32", older.device)
            replica.insert(*older.export())
            replica.apply_diff(difference)
            assert self.exported(replica) == sorted(new.items())
        self.snapshots = [*self.snapshots[-2:], (newer, new)]

    @invariant()
    def has_the_model(self):
        for tree, model in [(self.structure, self.model), *self.snapshots]:
            assert len(tree) == len(model)
            assert self.exported(tree) == sorted(model.items())


class StoreMachine(RuleBasedStateMachine):
    """Its models have a dict for each tree, and are replaced, never changed."""

    TREES = ("int64", ("uint32", "int64", "float32"), "bytes")

    def __init__(self, backend, other_thread):
        super().__init__()
        self.backend, self.other_thread, self.store = backend, other_thread, lw.Store(backend.device)
        self.model, self.snapshots = {}, []
        self.transaction = self.before = None

    def committed(self):
        return self.before if self.transaction else self.model

    def pairs_in(self, trees):
        """Leaves out the empty trees, as one stays when its making is undone."""
        exports = {
            name: self.backend.read(*trees[name].export(like=self.backend.array([]))) for name in trees
        }
        return {name: dict(zip(*pairs, strict=True)) for name, pairs in exports.items() if pairs[0]}

    def check(self, trees, model):
        assert self.pairs_in(trees) == {name: pairs for name, pairs in model.items() if pairs}

    @rule(key=st.sampled_from(TREES), batch=batches, value=st.none() | values)
    def write(self, key, batch, value):
        tree, keys = self.store.tree(str(key), key, "int64"), list(map(KEYS[key], batch))
        pairs = {old: held for old, held in self.model.get(str(key), {}).items() if old not in keys}
        if value is None:
            tree.erase(self.backend.keys(keys, key))
        else:
            tree.insert(self.backend.keys(keys, key), self.backend.array([value] * len(keys)))
            pairs.update(dict.fromkeys(keys, value))
        self.model = {**self.model, str(key): pairs}

    @rule(key=st.sampled_from(TREES))
    def clear(self, key):
        self.store.tree(str(key), key, "int64").clear()
        self.model = {**self.model, str(key): {}}

    @precondition(lambda self: not self.transaction)
    @rule()
    def begin(self):
        self.transaction, self.before = self.store.transaction(), self.model
        self.transaction.__enter__()

    @precondition(lambda self: self.transaction)
    @rule(error=st.sampled_from([None, KeyError]))
    def end(self, error):
        self.transaction.__exit__(error, None, None)
        self.transaction, self.model = None, self.before if error else self.model

    @rule()
    def snapshot(self):
        self.snapshots = [*self.snapshots[-1:], (self.store.snapshot(), self.committed())]

    @precondition(lambda self: self.snapshots)
    @rule()
    def restore(self):
        snapshot, self.model = self.snapshots[0]
        self.store.restore(snapshot)

    @rule()
    def pickle(self):
        self.check(pickle.loads(pickle.dumps(self.store)), self.committed())

    @invariant()
    def has_the_models(self):
        for trees, model in [(self.store, self.model), *self.snapshots]:
            self.check(trees, model)
        self.other_thread.submit(self.check, self.store, self.committed()).result()

    def teardown(self):
        if self.transaction:
            self.end(KeyError)
        self.check(self.store, self.model)
        for name in self.store:
            self.store[name].validate()


class HashMachine(Machine):
    """A map, beside a set of its keys."""

    def __init__(self, backend):
        super().__init__(backend, lw.CuckooMap("int64", "float32", backend.device, seed=1))
        self.set = lw.CuckooSet("int64", backend.device, seed=2)

    @rule(keys=batches, value=values)
    def insert(self, keys, value):
        self.structure.insert(self.keys(keys), self.values([value] * len(keys)))
        self.set.insert(self.keys(keys))
        self.model.update(dict.fromkeys(keys, value))

    @rule(keys=batches, value=values)
    def insert_if_absent(self, keys, value):
        held, is_new = self.backend.read(
            *self.structure.insert_if_absent(self.keys(keys), self.values([value] * len(keys)))
        )
        for flags in (is_new, *self.backend.read(self.set.insert_if_absent(self.keys(keys)))):
            added = sorted(key for key, flag in zip(keys, flags, strict=True) if flag)
            assert added == sorted(set(keys) - self.model.keys())
        assert held == [self.model.setdefault(key, value) for key in keys]

    @rule(keys=batches, value=values, reduction=st.sampled_from(["add", "min", "max"]))
    def insert_or_reduce(self, keys, value, reduction):
        self.structure.insert_or_reduce(self.keys(keys), self.values([value] * len(keys)), reduction)
        self.set.insert(self.keys(keys))
        for key in keys:
            reduce = {"add": sum, "min": min, "max": max}[reduction]
            self.model[key] = reduce([self.model[key], value]) if key in self.model else value

    @rule(keys=batches)
    def erase(self, keys):
        self.structure.erase(self.keys(keys))
        self.set.erase(self.keys(keys))
        self.model = {key: value for key, value in self.model.items() if key not in keys}

    @rule(keys=batches)
    def read(self, keys):
        self.check_get(self.structure, self.model, keys)
        assert self.backend.read(self.set.contains(self.keys(keys))) == [[key in self.model for key in keys]]

    @rule()
    def pickle(self):
        self.structure, self.set = pickle.loads(pickle.dumps((self.structure, self.set)))

    @invariant()
    def has_the_model(self):
        assert len(self.structure) == len(self.set) == len(self.model)
        assert sorted(self.exported(self.structure)) == sorted(self.model.items())
        assert sorted(self.set.export().tolist()) == sorted(self.model)


class ListMachine(Machine):
    def draw_keys(self, data):
        return data.draw(st.lists(strings if self.structure.key_dtype == "bytes" else numbers, max_size=12))

    @rule(data=st.data(), first=values)
    def insert(self, data, first):
        keys = self.draw_keys(data)
        given = range(first, first + len(keys))
        self.structure.insert(self.keys(keys), self.values(given))
        self.model.update(zip(keys, given, strict=True))

    @rule(data=st.data(), limit=st.integers(0, 5), descending=st.booleans(), room=st.integers(0, 20))
    def read(self, data, limit, descending, room):
        keys = self.draw_keys(data)
        self.check_order(self.structure, self.model, keys)
        self.check_pages(self.structure, self.model, keys, limit, descending, room)

    @rule()
    def pickle(self):
        self.structure = pickle.loads(pickle.dumps(self.structure))

    @invariant()
    def has_the_model(self):
        assert self.exported(self.structure) == sorted(self.model.items())


class MemTableMachine(Machine):
    """Its model has the key and value of each sequence number. A delete has no value."""

    def as_of(self, sequence):
        return {key: value for number, (key, value) in self.model.items() if number <= sequence}

    @rule(writes=st.lists(st.tuples(strings, st.none() | strings), max_size=8))
    def write(self, writes):
        keys, given = [key for key, _ in writes], [value for _, value in writes]
        is_delete = self.backend.array([value is None for value in given], "bool")
        first = self.structure.last_sequence() + 1
        taken = self.structure.write(self.keys(keys), self.keys([value or b"" for value in given]), is_delete)
        assert taken == range(first, first + len(writes))
        self.model.update(zip(taken, writes, strict=True))

    @rule(gap=st.sampled_from([1, 2**40]))
    def skip(self, gap):
        self.structure.skip_to(self.structure.last_sequence() + gap)

    @rule(
        keys=st.lists(strings, min_size=3, max_size=3),
        back=st.integers(0, 9),
        limit=st.none() | st.integers(0, 3),
    )
    def read(self, keys, back, limit):
        sequence = max(self.structure.last_sequence() - back, 0)
        seen = self.as_of(sequence)
        live = {key: value for key, value in seen.items() if value is not None}
        assert self.backend.read(*self.structure.get(self.keys(keys), sequence=sequence)) == [
            [live.get(key, b"") for key in keys],
            [key in live for key in keys],
            [key in seen and key not in live for key in keys],
        ]
        ends = self.keys(keys), self.keys(keys[::-1])
        ranges = [in_range(live, *ends) for ends in zip(keys, keys[::-1], strict=True)]
        rows = split(*self.backend.read(*self.structure.range(*ends, limit, sequence=sequence)))
        assert rows == [pairs[:limit] for pairs in ranges]
        assert self.backend.read(self.structure.count(*ends, sequence=sequence)) == [list(map(len, ranges))]
        rows = split(*self.backend.read(*self.structure.scan_prefix(self.keys(keys), sequence=sequence)))
        assert rows == [in_range(live, prefix, prefix + b"\xff" * 9) for prefix in keys]

    @rule()
    def pickle(self):
        last, self.structure = self.structure.last_sequence(), pickle.loads(pickle.dumps(self.structure))
        assert self.structure.last_sequence() == last

    def teardown(self):
        flushed = self.backend.read(*self.structure.flush("all", like=self.backend.array([])))
        entries = [(key, number, value or b"", value is None) for number, (key, value) in self.model.items()]
        assert list(zip(*flushed, strict=True)) == sorted(entries, key=lambda entry: (entry[0], -entry[1]))
        super().teardown()


@pytest.mark.parametrize("kind", [lw.BTree, lw.VersionedBTree])
def test_trees(backend, kind):
    run_state_machine_as_test(lambda: TreeMachine(backend, kind("int64", "float32", backend.device)))


@pytest.mark.parametrize("key", list(KEYS)[1:], ids=str)
@pytest.mark.parametrize("kind", [lw.BTree, lw.VersionedBTree])
def test_trees_of_other_keys(backend, kind, key):
    run_state_machine_as_test(
        lambda: TreeMachine(backend, kind(key, "float32", backend.device)), settings=settings(max_examples=4)
    )


def test_store(backend):
    with ThreadPoolExecutor(1) as other_thread:
        run_state_machine_as_test(lambda: StoreMachine(backend, other_thread))


def test_map_and_set(backend):
    run_state_machine_as_test(lambda: HashMachine(backend))


@pytest.mark.parametrize("key", ["int64", "bytes"])
def test_skip_list(backend, key):
    run_state_machine_as_test(lambda: ListMachine(backend, lw.SkipList(key, "float32", backend.device)))


def test_memtable(backend):
    run_state_machine_as_test(lambda: MemTableMachine(backend, lw.MemTable(backend.device)))
