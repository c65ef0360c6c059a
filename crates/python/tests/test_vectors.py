import pickle

import lanework as lw
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from backends import host, lists

RANDOM = np.random.default_rng(1)
ROWS, QUERIES = (RANDOM.integers(-9, 9, (count, 20)).astype(np.float32) for count in (500, 6))
SQUARED = ((QUERIES[:, None] - ROWS) ** 2).sum(-1)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_searches_match_brute_force(backend, dtype):
    index = lw.VectorIndex(dims=20, dtype=dtype, device=backend.device)
    queries = backend.array(QUERIES.T, "float32").T
    assert [result.shape for result in index.search(queries, 3)] == [(6, 0), (6, 0)]
    assert backend.read(index.add(backend.array(ROWS, dtype))) == [list(range(500))]

    order = np.argsort(SQUARED, kind="stable")
    assert backend.read(*index.search(queries, 9)) == lists(np.sort(SQUARED)[:, :9], order[:, :9])
    assert index.search(queries, 999)[1].shape == (6, 500)
    assert index.search(backend.array(QUERIES[:0], "float32"), 4)[1].shape == (0, 4)
    among = host(index.search(queries, 5, among=backend.array([7, 3, 9999]))[1])
    assert np.sort(among).tolist() == [[3, 7]] * 6

    offsets, _, ids = backend.read(*index.within(queries, 700))
    counts = (SQUARED <= 700).sum(1)
    assert offsets == [0, *np.cumsum(counts)] and offsets[-1] > 0
    assert ids == [row for rows, count in zip(order, counts, strict=True) for row in rows[:count]]

    assert backend.read(index.delete(backend.array([4, 600]))) == [[True, False]]
    assert backend.read(*index.get(backend.array([4, 5]))) == [[[0] * 20, ROWS[5].tolist()], [False, True]]


def test_bits(device):
    index = lw.VectorIndex(bits=12, metric="tanimoto", device=device)
    index.upsert(["a", 7], np.packbits([[1] * 12, [1] * 6 + [0] * 6], axis=1))
    assert lists(*index.search([[255, 240]], 2)) == [[[0, 0.5]], [["a", "7"]]]
    assert lists(*index.within([[255, 240]], min_similarity=0.6)) == [[0, 1], [0], ["a"]]
    with pytest.raises(ValueError, match="row 0: a bit is set past"):
        index.add([[255, 255]])


def test_a_filter_for_each_query(backend):
    index = lw.VectorIndex(1, dtype="int8", device=backend.device)
    index.add(backend.array([[0], [1], [2], [3]], "int8"))
    queries, tenant = backend.array([[0], [3], [0]], "float32"), backend.array([1, 2])
    assert backend.read(*index.search(queries, 2, among_each=[tenant, tenant, [3, 0]])) == [
        [[1, 4], [1, 4], [0, 9]],
        [[1, 2], [2, 1], [0, 3]],
    ]
    assert backend.read(*index.search(queries, 2, among_each=[tenant, [0], []])) == [
        [[1, 4], [9, np.inf], [np.inf, np.inf]],
        [[1, 2], [0, -1], [-1, -1]],
    ]
    assert backend.read(*index.within(queries, 1, among_each=[tenant, [0], [0]])) == [
        [0, 1, 1, 2],
        [1, 0],
        [1, 0],
    ]
    with pytest.raises(ValueError, match="3 queries, but filters for 1"):
        index.search(queries, 2, among_each=[tenant])


def test_pairs(backend):
    index = lw.VectorIndex(20, device=backend.device)
    index.add(ROWS)
    squared, like = ((ROWS[:, None] - ROWS) ** 2).sum(-1), backend.array([0])
    radius = np.sort(squared, None)[2000]
    first, second = np.nonzero(np.triu(squared <= radius, 1))
    expected = sorted(zip(first, second, squared[first, second], strict=True))
    assert sorted(zip(*backend.read(*index.pairs(radius, like=like)), strict=True)) == expected
    pieces = index.iter_pairs(radius, like=like)
    assert sorted(pair for piece in pieces for pair in zip(*backend.read(*piece), strict=True)) == expected
    assert backend.read(*index.pairs(-1, like=like)) == [[], [], []]


def test_pairs_and_weights_of_bits(device):
    index = lw.VectorIndex(bits=8, metric="dice", device=device)
    index.upsert(["whole", 1, "part"], [[0b1110], [0b1], [0b110]])
    assert lists(*index.pairs(min_similarity=0.8)) == [["whole"], ["part"], [0.2]]
    assert lists(*index.within([[0b110]], min_similarity=1, tversky=(1, 0))) == [
        [0, 2],
        [0, 0],
        ["whole", "part"],
    ]
    assert lists(*index.search([[0b110]], 2, among_each=[["part"]])) == [[[0, np.inf]], [["part", None]]]


def test_columns_of_lists_and_of_ids():
    rows = [[0.5, 1.0], [2.0, 3.0]]
    for vectors in (pa.array(rows, pa.list_(pa.float32(), 2)), pd.Series(rows), pd.DataFrame(rows)):
        for ids in (pa.array(["x\0", "007"]), pd.Series(["x\0", "007"]), ["x\0", b"007"]):
            index = lw.VectorIndex(2, device="cpu")
            index.upsert(ids, vectors)
            assert lists(*index.export()) == [["x\0", "007"], rows]
    index.upsert([2**63], [[0.1, 0.2]])
    assert index.export()[0][-1] == str(2**63)


def test_bad_input_changes_nothing():
    index = lw.VectorIndex(2, device="cpu")
    for ids, vectors, error, cause in [
        ([1], [1.0, 2.0], ValueError, "a row for each"),
        ([1, 2], np.zeros((1, 4), "float32"), ValueError, "4 dimensions"),
        ([1, 2], [[1, 2]], ValueError, "more ids"),
        ([1], np.array([[0.1, 0.2]]), TypeError, "must be float32"),
        ([1], [[1e300, 0]], ValueError, "inf"),
        ([-1], [[1, 2]], OverflowError, "uint64"),
        ([1.5], [[1, 2]], TypeError, "integers or text"),
        ("a", [[1, 2]], TypeError, "one string"),
    ]:
        with pytest.raises(error, match=cause):
            index.upsert(ids, vectors)
    assert len(index) == 0


def test_a_file(tmp_path, device):
    path = tmp_path / "rows.index"
    with pytest.raises(FileNotFoundError):
        lw.VectorIndex.open(path, device=device)
    with lw.VectorIndex.create(path, 20, "cosine", device=device, metadata={"model": "m"}) as index:
        index.add(ROWS)
        with pytest.raises(OSError, match="has a writer"):
            lw.VectorIndex.open(path, device=device)
        with pytest.raises(PermissionError):
            lw.VectorIndex.open(path, read_only=True, device=device).add(ROWS)
    with pytest.raises(ValueError, match="closed"):
        index.search(QUERIES, 1)
    with pytest.raises(FileExistsError):
        lw.VectorIndex.create(path, 20, device=device)
    with lw.VectorIndex.open(path, device=device) as index:
        assert (index.dims, index.bits, index.metric, index.metadata) == (20, None, "cosine", {"model": "m"})
        assert np.array_equal(index.export()[1], ROWS)

    assert lw.repair(path) is None
    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    path.write_bytes(damaged)
    with pytest.raises(OSError, match="damaged"):
        lw.VectorIndex.open(path, device=device)
    assert lw.repair(path)["saved_as"].exists()
    assert len(lw.VectorIndex.open(path, device=device)) == 0


def test_a_copy_repeats_no_automatic_id(device):
    index = lw.VectorIndex(20, "dot", "float16", device=device)
    index.add(ROWS[:3])
    index.delete([2])
    copy = pickle.loads(pickle.dumps(index))
    assert repr(copy) == repr(index) and lists(*copy.export()) == lists(*index.export())
    assert copy.add(ROWS[:1]).tolist() == [3]


def test_a_list_that_would_round_to_zeroes_is_refused():
    with pytest.raises(ValueError, match="row 1 of the vectors"):
        lw.VectorIndex(2, device="cpu").add([[0, 0], [1e-60, 0]])
