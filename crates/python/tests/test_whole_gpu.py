"""Tests that need a GPU of 80 GB to themselves, and so run only if `LANEWORK_WHOLE_GPU` is set."""

import gc
import os
from contextlib import contextmanager, suppress

import lanework as lw
import numpy as np
import pytest
from backends import host, needs_gpu

torch = pytest.importorskip("torch")

pytestmark = [
    needs_gpu,
    pytest.mark.skipif("LANEWORK_WHOLE_GPU" not in os.environ, reason="takes a whole GPU"),
]

PAST_31, PAST_32 = 2**31 + 77, 2**32 + 77
LACK_OF_ROOM = (MemoryError, torch.OutOfMemoryError)


@pytest.fixture(autouse=True)
def give_memory_back():
    yield
    gc.collect()
    lw.trim()
    torch.cuda.empty_cache()


@contextmanager
def only_free(spare_bytes):
    """torch has all the rest, and `spare_bytes` are in its cache."""
    lw.trim()
    torch.cuda.empty_cache()
    spare, taken = torch.empty(spare_bytes, dtype=torch.uint8, device="cuda"), []
    for size in (max(0, torch.cuda.mem_get_info()[0] - (16 << 20)), 1 << 20, 1 << 16):
        with suppress(torch.OutOfMemoryError):
            while size > 0:
                taken.append(torch.empty(size, dtype=torch.uint8, device="cuda"))
    del spare
    try:
        yield
    finally:
        taken.clear()
        torch.cuda.empty_cache()


class Everything:
    """One of each structure, with a batch for it."""

    def __init__(self, device):
        random = np.random.default_rng(1)

        def place(array):
            return torch.from_numpy(array).to(device)

        self.keys, self.others = (place(random.permutation(300_000) * step) for step in (3, 5))
        self.ends = place(np.arange(0, 900_000, 9000)), place(np.arange(8000, 908_000, 9000))
        self.floats = place(random.integers(-9, 9, (20_000, 64)).astype("float32"))
        self.words = lw.ByteStrings(
            place(np.arange(0, 240_001, 12)), place(random.integers(97, 99, 240_000, "uint8"))
        )
        self.store, self.map = lw.Store(device), lw.CuckooMap("int64", "int64", device)
        self.tree, self.list = (
            lw.VersionedBTree("int64", "int64", device),
            lw.SkipList("int64", "int64", device),
        )
        self.pairs, self.names = (
            self.store.tree("pairs", ("int64", "int64"), "int64"),
            self.store.tree("names", "bytes", "int64"),
        )
        self.rows, self.ids = lw.RowTable("int64", "float32", 64, device=device), lw.Factorizer(device)
        self.index = lw.VectorIndex(64, device=device)

    def transact(self):
        with self.store.transaction():
            self.pairs.insert((self.keys, self.others), self.keys)
            self.names.insert(self.words, self.keys[:20_000])

    def erase_under_snapshot(self):
        with self.tree.snapshot():
            self.tree.erase(self.others)

    def calls(self):
        keys, others, floats = self.keys, self.others, self.floats
        return {
            "tree insert": lambda: self.tree.insert(keys, others),
            "tree get": lambda: self.tree.get(others),
            "tree range": lambda: self.tree.range(*self.ends),
            "tree erase": self.erase_under_snapshot,
            "tree sum": lambda: [self.tree.reduce(*self.ends)],
            "tree erase_range": lambda: self.tree.erase_range(1000, 400_000),
            "tree compact": self.tree.compact,
            "tree export": self.tree.export,
            "transaction": self.transact,
            "tuples get": lambda: self.pairs.get((keys, others)),
            "strings get": lambda: self.names.get(self.words),
            "map add": lambda: self.map.insert_or_reduce(keys, others),
            "map erase": lambda: self.map.erase(others),
            "map get": lambda: self.map.get(keys),
            "list insert": lambda: self.list.insert(keys, others),
            "list range": lambda: self.list.range(*self.ends),
            "rows insert": lambda: self.rows.insert(keys[:20_000], floats) and None,
            "rows get": lambda: self.rows.get(others),
            "factorizer": lambda: [self.ids.factorize(keys)],
            "factorize": lambda: lw.factorize(others),
            "isin": lambda: [lw.isin(keys, others)],
            "join": lambda: lw.join(keys, others),
            "topk": lambda: lw.topk(floats.view(4, -1), 500),
            "knn": lambda: lw.knn(floats[:300], floats, 5),
            "index add": lambda: [self.index.add(floats)],
            "index search": lambda: self.index.search(floats[:300], 5),
        }


# The first case also meets kernels that the driver has yet to load.
@pytest.mark.parametrize("spare_mib", [0, 4, 24, 90])
def test_every_call_on_a_full_gpu_is_refused_or_right_and_works_once_there_is_room(spare_mib):
    # Most of the memory is taken once, as that is slow.
    _most = torch.empty(torch.cuda.mem_get_info()[0] - (1 << 30), dtype=torch.uint8, device="cuda")
    plain, refused = Everything("cpu").calls(), []
    for name, call in Everything("cuda").calls().items():
        try:
            with only_free(spare_mib << 20):
                results = call()
        except LACK_OF_ROOM:
            refused.append(name)
            results = call()
        for ours, expected in zip(results or (), plain[name]() or (), strict=True):
            assert np.array_equal(host(ours), host(expected)), name
    print(len(refused), "refused")
    assert refused or spare_mib > 0


def cycling(count, period=1000, dtype=torch.int32):
    """0, 1, … up to the period, again and again."""
    return torch.arange(period, dtype=dtype, device="cuda").repeat(-(-count // period))[:count]


def are_equal(one, other):
    """With little memory."""
    return one.shape == other.shape and all(
        torch.equal(a, b.to(a.dtype)) for a, b in zip(one.split(1 << 28), other.split(1 << 28), strict=True)
    )


@pytest.mark.parametrize("kind", [lw.CuckooMap, lw.VersionedBTree, lw.SkipList])
def test_a_lookup_of_more_than_2_to_the_32_keys(kind):
    own, keys = kind("int32", "int32", "cuda"), cycling(PAST_32)
    own.insert(keys[:999], keys[:999])
    keys[999::1000] = 1
    keys[-3] = -1
    values, found = own.get(keys)
    assert found[:-3].all() and found[-3:].tolist() == [False, True, True]
    keys[-3] = 0
    assert are_equal(values, keys)


def test_a_map_takes_more_than_2_to_the_32_elements_and_holds_more_than_2_to_the_31():
    counts, keys = lw.CuckooMap("int32", "int32", "cuda"), cycling(PAST_32)
    counts.insert_or_reduce(keys, torch.ones_like(keys))
    assert counts.get([0, 999])[0].tolist() == [PAST_32 // 1000 + 1, PAST_32 // 1000]
    del keys
    table, keys = (
        lw.CuckooMap("int32", "int32", "cuda"),
        torch.arange(-100, PAST_31 - 100, dtype=torch.int32, device="cuda"),
    )
    table.insert(keys, keys)
    assert len(table) == PAST_31 and are_equal(table.get(keys)[0], keys)
    table.erase(keys[5:])
    assert sorted(table.export()[0].tolist()) == list(range(-100, -95))


def test_a_tree_holds_more_than_2_to_the_31_pairs():
    tree, keys = (
        lw.VersionedBTree("int32", "int32", "cuda"),
        torch.arange(-100, PAST_31 - 100, dtype=torch.int32, device="cuda"),
    )
    # An insert takes room for the worst case, which for larger batches would pass 80 GB.
    for some in keys.split(1 << 26):
        tree.insert(some, some)
    everything = [-(2**31)], [2**31 - 1]
    assert [len(tree), *tree.count(*everything)] == [PAST_31] * 2
    assert tree.reduce(*everything).tolist() == [PAST_31 * (PAST_31 - 201) // 2]
    assert are_equal(tree.export(like=keys)[0], keys)
    tree.erase_range(0, 2**31 - 30)
    assert len(tree) == 106


def test_a_tree_takes_a_batch_of_more_than_2_to_the_31_and_gives_more_than_2_to_the_32_rows():
    tree, keys = lw.BTree("int32", "int32", "cuda"), cycling(PAST_32, 1 << 20)
    with pytest.raises(ValueError, match="keys"):
        tree.insert(keys, keys)
    lows = torch.zeros(4097, dtype=torch.int32, device="cuda")
    tree.insert(keys[: 1 << 20], keys[: 1 << 20])
    offsets, found, _ = tree.range(lows, lows + (1 << 20))
    assert offsets[-1] == 4097 << 20 and are_equal(found[:PAST_32], keys)
    del found, _
    keys = keys[:PAST_31].clone()
    keys[-1] = -7
    tree.erase(keys[5:])
    assert len(tree) == 0
    tree.insert(keys, keys)
    assert len(tree) == (1 << 20) + 1 and tree.get([-7, 9])[0].tolist() == [-7, 9]


def test_top_k_and_knn_of_more_than_2_to_the_32_numbers():
    scores, planted = cycling(PAST_32, dtype=torch.float32), [PAST_32 - 1, PAST_31, 5]
    scores[planted] = torch.tensor([3e3, 2e3, 1e3], device="cuda")
    assert lw.topk(scores, 4)[1].tolist() == [*planted, 999]
    rows = scores[: PAST_32 // 64 * 64].view(-1, 64)
    assert are_equal(lw.topk(rows, 1)[0][:, 0], torch.cat([some.amax(1) for some in rows.split(1 << 22)]))
    for width in (2, 64):
        rows = scores[: PAST_32 // width * width].view(-1, width)
        rows[-1] = -5
        for queries in (1, 200):
            assert lw.knn(rows[-1:].repeat(queries, 1), rows, 1)[1].unique().tolist() == [len(rows) - 1]
        rows[-1] = 0


def test_factorize_isin_and_join_past_2_to_the_32():
    keys = cycling(PAST_32, 200, torch.uint8)
    keys[-1] = 200
    codes, _, first_rows, counts = lw.factorize(keys, return_index=True, return_counts=True)
    assert are_equal(codes, keys) and (first_rows[-1], counts.sum()) == (PAST_32 - 1, PAST_32)
    del codes
    members = lw.isin(keys, [200])
    assert members[-1] and not members[:-1].any()
    assert [rows.tolist() for rows in lw.join(keys, keys[-1:])] == [[PAST_32 - 1], [0]]
    same = torch.zeros(70_000, dtype=torch.int32, device="cuda")
    matches = lw.MultiMap(same).probe(same)
    assert len(matches) == 70_000**2 and [rows.tolist() for rows in matches.piece(PAST_32, PAST_32 + 1)] == [
        [PAST_32 // 70_000],
        [PAST_32 % 70_000],
    ]


def test_a_row_table_of_more_than_2_to_the_32_numbers():
    count = PAST_32 // 256 + 1
    table, keys = (
        lw.RowTable("int64", "float32", 256, capacity=count, device="cuda"),
        torch.arange(count, device="cuda"),
    )
    rows = cycling(count * 256, 1001, torch.float32).view(count, 256)
    table.insert(keys, rows)
    assert are_equal(table.get(keys)[0].view(-1), rows.view(-1))
