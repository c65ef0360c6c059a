"""Factorize, isin and joins, against pandas and NumPy."""

import pickle

import lanework as lw
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from backends import host, lists

RANDOM = np.random.default_rng(1)
ODD_FLOATS = np.array([0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1.5, 1e-40])
NUMBERS = {
    "empty": np.array([], "int64"),
    "all equal": np.full(1000, 7, "int32"),
    "all distinct": RANDOM.permutation(5000) - 2500,
    "sorted": np.sort(RANDOM.integers(0, 300, 5000)).astype("uint16"),
    "high bits": RANDOM.integers(0, 256, 3000).astype("uint64") << np.uint64(56),
    "int8": RANDOM.integers(-128, 128, 1000).astype("int8"),
    "int16": RANDOM.integers(-900, 900, 1000).astype("int16"),
    "bool": RANDOM.random(100) < 0.5,
    "float16": RANDOM.choice(ODD_FLOATS, 500).astype("float16"),
    "float32": RANDOM.choice(ODD_FLOATS, 500).astype("float32"),
    "float64": RANDOM.choice(ODD_FLOATS, 500),
}
WORDS = [
    None if number < 20 else "é\0"[: number % 3] * (number // 30) for number in RANDOM.integers(0, 300, 900)
]
WITH_NULLS = {
    "a list": [None if number % 7 == 0 else int(number) for number in RANDOM.integers(0, 99, 500)],
    "Int64": pd.Series([2**60 + 1, None, 2**60, 2**60 + 1, 0], dtype="Int64"),
    "Arrow, sliced": pa.array([5, 0, None, 3, None, 0, 3, 9, None, 9], "int16")[1:],
    "chunks": pa.chunked_array([WORDS[:400], WORDS[400:]]),
    "Arrow's strings": pa.array(WORDS)[3:],
    "Arrow's large strings": pa.array(WORDS, "large_string"),
    "a dictionary": pa.array(WORDS).dictionary_encode(),
    "pandas' strings": pd.Series(["b", None, "", "a", "b"], dtype="str"),
    "objects": pd.Series(["b", np.nan, "", None, "b"], dtype=object),
    "categories": pd.Series(["b", None, "a", "b"], dtype="category"),
    "only nulls": pa.array([None, None], "string"),
}


def as_list(column):
    items = column.to_pylist() if hasattr(column, "to_pylist") else list(column)
    return [None if pd.isna(item) else item.encode() if isinstance(item, str) else item for item in items]


def merged(left, right, how):
    """By pandas, in order of left and then right row. It would join nulls to each other, so they are dropped."""
    left, right = pd.DataFrame(left), pd.DataFrame(right)
    on = list(left.columns)
    pairs = left.assign(left=range(len(left))).merge(
        right.assign(right=range(len(right))).dropna(), how, on=on
    )
    return sorted(zip(pairs.left, pairs.right.fillna(-1).astype(int), strict=True))


def pairs_in(rows):
    return list(zip(*lists(*rows), strict=True))


@pytest.mark.parametrize("name", NUMBERS)
def test_numbers_agree_with_pandas(backend, name):
    keys = NUMBERS[name]
    wide = keys.astype("float64") if keys.dtype.kind == "f" else keys
    codes, uniques = pd.factorize(wide, use_na_sentinel=False)
    given, half = backend.array(keys, keys.dtype), backend.array(keys[: len(keys) // 20], keys.dtype)
    got = lw.factorize(given, return_index=True, return_counts=True, device=backend.device)
    _, first_rows, counts = np.unique(codes, return_index=True, return_counts=True)
    assert backend.read(got[0], *got[2:]) == [codes.tolist(), first_rows.tolist(), counts.tolist()]
    assert host(got[1]).dtype == keys.dtype and np.array_equal(host(got[1]), uniques, equal_nan=True)

    found = np.isin(codes, codes[: len(keys) // 20])
    assert backend.read(lw.isin(given, half, device=backend.device)) == [found.tolist()]
    for how in ("inner", "left"):
        expected = merged({"key": codes}, {"key": codes[: len(keys) // 20]}, how)
        assert pairs_in(lw.join(given, half, how, device=backend.device)) == expected
    assert sorted(pairs_in(lw.join(half, given, device=backend.device))) == merged(
        {"key": codes[: len(keys) // 20]}, {"key": codes}, "inner"
    )


@pytest.mark.parametrize("name", WITH_NULLS)
def test_nulls_get_no_code_and_join_nothing(device, name):
    keys, known = WITH_NULLS[name], {}
    codes = [-1 if key is None else known.setdefault(key, len(known)) for key in as_list(keys)]
    assert lists(*lw.factorize(keys, device=device)) == [codes, list(known)]
    assert lw.isin(keys, keys, device=device).tolist() == [code >= 0 for code in codes]
    table = {"key": pd.Series([None if code < 0 else code for code in codes], dtype="Int64")}
    assert pairs_in(lw.join(keys, keys, "left", device=device)) == merged(table, table, "left")


def test_several_columns_and_matrices(backend):
    matrix = RANDOM.integers(0, 3, (800, 4))
    _, first_rows = np.unique(matrix, axis=0, return_index=True)
    codes, uniques = lw.factorize(backend.array(matrix), device=backend.device)
    assert np.array_equal(host(uniques), matrix[np.sort(first_rows)]) and np.array_equal(
        host(uniques)[host(codes)], matrix
    )
    assert lists(lw.factorize(backend.array(matrix.T).T, device=backend.device)[0]) == lists(codes)

    words, valid = [b"x" * size for size in matrix[:, 0]], matrix[:, 3] != 0
    keys = (
        backend.strings(words),
        lw.Nullable(backend.array(matrix[:, 1], "float32"), backend.array(valid, "bool")),
    )
    frame = pd.DataFrame({"word": words, "number": np.where(valid, matrix[:, 1], np.nan)})
    codes, uniques = lw.factorize(keys, device=backend.device)
    assert backend.read(codes) == [frame.groupby(["word", "number"], sort=False).ngroup().fillna(-1).tolist()]
    assert host(uniques) == list(frame.dropna().drop_duplicates().itertuples(index=False, name=None))
    left, right = lw.join(keys, ([b"x", b"", b"x"], [2, 9, 2]), "left", device=backend.device)
    assert pairs_in((left, right)) == merged(
        frame, {"word": [b"x", b"", b"x"], "number": [2.0, 9.0, 2.0]}, "left"
    )
    names, found = lw.take(backend.strings([b"a", b"bb", b"ccc"]), right, device=backend.device)
    assert backend.read(names, found) == [
        [[b"a", b"bb", b"ccc", b""][row] for row in host(right)],
        (host(right) >= 0).tolist(),
    ]


def test_tables_times_and_mixed_types(device):
    frame = pd.DataFrame({"name": ["a", "b", "a", "a"], "day": np.array([1, 1, 1, "NaT"], "datetime64[s]")})
    for table in (frame, pa.table(frame)):
        codes, (names, days) = lw.factorize(table, device=device)
        assert lists(codes, names) == [[0, 1, 0, -1], [b"a", b"b"]] and np.array_equal(days, frame.day[:2])
    assert lw.isin(frame.day, np.array([1000], "datetime64[ms]"), device=device).tolist() == [True] * 3 + [
        False
    ]
    assert lw.isin(np.array([-1, 1], "int8"), np.array([255, 1], "uint8"), device=device).tolist() == [
        False,
        True,
    ]
    assert lw.isin(np.array([1, 0], "int32"), [2**32 + 1, 0], device=device).tolist() == [False, True]
    assert lw.isin(np.array([2**53 + 1, 2]), [2.0**53, 2.0], device=device).tolist() == [False, True]
    assert (
        lw.isin(["a"], [], device=device).tolist() == [False]
        and len(lw.join([], ["a"], device=device)[0]) == 0
    )
    assert lw.factorize(np.ma.array([0, 5, 0], mask=[1, 0, 0]), device=device)[0].tolist() == [-1, 0, 1]
    halves = torch.tensor([1.5, -0.0, 0.0], dtype=torch.bfloat16, device=device)
    assert torch.equal(lw.factorize(halves)[1], halves[:2])


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: lw.isin([1], ["a"]), TypeError, "bytes can't be compared with int64"),
        (lambda: lw.isin([1], [1.5]), TypeError, "would change 1.5"),
        (lambda: lw.isin([[1, 2]], [[1, 2, 3]]), TypeError, "rows of 3"),
        (lambda: lw.join(([1], [1]), [1]), ValueError, "2 columns, not 1"),
        (lambda: lw.join([1], [1], "outer"), ValueError, "inner or left"),
        (lambda: lw.factorize(([1], [1, 2])), ValueError, "1 keys but 2"),
        (lambda: lw.factorize(np.zeros((2, 2, 2))), ValueError, "shape"),
        (lambda: lw.factorize([1j]), TypeError, "complex"),
        (lambda: lw.factorize(["a", 1]), TypeError, "neither"),
        (lambda: lw.factorize([1, "a"]), TypeError, "numbers"),
        (lambda: lw.factorize("abc"), (TypeError, ValueError), "keys"),
        (lambda: lw.factorize(lw.Nullable([1, 2], [True])), ValueError, "validity for 1"),
        (lambda: lw.take([1], [1]), ValueError, "not in a column of 1"),
    ],
)
def test_bad_input_is_named(call, error, cause):
    with pytest.raises(error, match=cause):
        call()


def test_a_factorizer_keeps_its_codes(backend):
    batches = [RANDOM.integers(0, 100 * turn, 300) for turn in range(1, 9)]
    ids = lw.Factorizer(backend.device)
    assert lists(ids.factorize([None]), ids.uniques()) == [[-1], []]
    codes = [backend.read(ids.factorize(backend.array(batch)))[0] for batch in batches]
    expected, uniques = pd.factorize(np.concatenate(batches))
    assert [code for batch in codes for code in batch] == expected.tolist()
    for held in (ids, pickle.loads(pickle.dumps(ids))):
        assert len(held) == len(uniques) and backend.read(held.uniques(like=backend.array([]))) == [
            uniques.tolist()
        ]
        assert held.get(np.array([uniques[5], -1], "int16")).tolist() == [5, -1]
    with pytest.raises(TypeError):
        ids.factorize([0.5])
    with pytest.raises(MemoryError, match="1000 bytes"):
        lw.Factorizer(backend.device, memory_limit=1000).factorize(np.arange(1000))


def test_a_multimap_counts_and_gives_pieces(device):
    keys = pa.array(WORDS), np.arange(len(WORDS)) % 2
    built, expected = lw.MultiMap(keys, device), pairs_in(lw.join(keys, keys, "left"))
    for held in (built, pickle.loads(pickle.dumps(built))):
        matches = held.probe(keys, "left")
        assert [pair for piece in matches.pieces(1000) for pair in pairs_in(piece)] == expected
        assert len(matches) == len(expected)
        assert np.diff(matches.offsets()).tolist() == np.bincount([left for left, _ in expected]).tolist()
    assert pairs_in(lw.MultiMap([], device).join(["a"], "left")) == [(0, -1)]

    hot = np.zeros(1_000_000, "int8")
    with pytest.raises(MemoryError, match="1000000000000 rows"):
        lw.join(hot, hot, device=device)
    assert pairs_in(lw.MultiMap(hot, device).probe(hot).piece(10**12 - 1, 10**12)) == [(999_999, 999_999)]


@pytest.mark.parametrize("kind", [lw.BTree, lw.VersionedBTree, lw.CuckooMap, lw.SkipList])
def test_one_calls_results_feed_the_next(backend, kind):
    parents = kind("int64", "int64", backend.device)
    parents.insert([0, 1, 2], [2, 0, 7])
    first = lw.Nullable(*parents.get(backend.array([1, 9, 0])))
    assert backend.read(*parents.get(first)) == [[2, 0, 7], [True, False, True]]
    assert backend.read(lw.factorize(first, device=backend.device)[0]) == [[0, -1, 1]]
    assert parents.contains(pa.array([None, 0])).tolist() == [False, True]
    with pytest.raises(ValueError, match="row 1 is null"):
        parents.insert(first, [5, 5, 5])
    assert parents.get([0])[0].tolist() == [2]


@pytest.mark.parametrize(
    ("dtype", "key"), [("bytes", b""), ("int128", 0), ("bytes16", bytes(16)), (("int32", "int64"), (0, 0))]
)
def test_wide_keys_can_be_null(device, dtype, key):
    tree = lw.BTree(dtype, "int32", device)
    tree.insert([key], [5])
    assert lists(*tree.get([None, key])) == [[0, 5], [False, True]] and not tree.contains([None])[0]
    with pytest.raises(ValueError, match="null"):
        tree.erase([None])
