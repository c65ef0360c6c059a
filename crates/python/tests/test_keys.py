"""The trees' tuples, strings and keys of 16 bytes, as people have them, and the types of reductions."""

import pickle
from uuid import UUID

import lanework as lw
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from backends import lists

TREES = [lw.BTree, lw.VersionedBTree]
IDS = [UUID(int=2**127), UUID(int=1), UUID(int=256)]


def test_the_latest_orders_of_each_customer(backend):
    orders = lw.BTree(("int64", "uint32"), "int64", backend.device)
    customers, times = np.arange(3000) % 3 - 1, np.arange(3000)
    orders.insert((backend.array(customers), backend.array(times, "uint32")), backend.array(times))
    asked = backend.array([1, -1])
    lows, highs = (asked, [0, 0]), (asked, [2**32 - 1] * 2)
    assert backend.read(*orders.range(lows, highs, limit=2, descending=True)) == [
        [0, 2, 4],
        [(1, 2999), (1, 2996), (-1, 2997), (-1, 2994)],
        [2999, 2996, 2997, 2994],
    ]
    orders.erase_range((-1, 0), (0, 2**32 - 1))
    assert orders.get([(1, 2), (0, 1)])[1].tolist() == [True, False]
    assert (1, 2) in orders and (0, 1) not in orders
    assert "key=('int64', 'uint32')" in repr(orders)


def test_bad_tuples_are_refused():
    for key in [(), ("int64",), ("int64",) * 3, ("int32",) * 5, ("int64", "bytes"), ("int64", ("int32",))]:
        with pytest.raises(TypeError):
            lw.BTree(key, "int64", "cpu")
    tree = lw.BTree((torch.int64, np.uint32), "int64", "cpu")
    for keys, error, cause in [
        ([[1, 2], [3, 4]], TypeError, "a tuple of arrays"),
        (np.ones((2, 2), int), TypeError, "a tuple of arrays"),
        (([1, 2],), ValueError, "2 fields, not 1"),
        ([(1, 2), (3, 4, 5)], ValueError, "2 fields, not 3"),
        (([1, 2], [3]), ValueError, "2 keys but 1"),
        (([1, 2], [3, -4]), OverflowError, "uint32"),
    ]:
        with pytest.raises(error, match=cause):
            tree.insert(keys, [1, 2])
    with pytest.raises(TypeError, match="low must be a tuple of numbers"):
        tree.erase_range(1, (2, 3))
    with pytest.raises(TypeError, match="needs keys of bytes"):
        tree.scan_prefix([b""])
    assert len(tree) == 0


@pytest.mark.parametrize("kind", TREES)
def test_urls(backend, kind):
    urls = [
        f"https://example.com/users/{user}/posts/{post}".encode() for user in range(120) for post in range(25)
    ]
    tree = kind("bytes", "int64", backend.device)
    tree.insert(backend.strings(urls), backend.array(range(len(urls))))
    prefixes = [b"https://example.com/users/11", b"https://example.com/users/11/", b"http:", b""]
    expected = [url for prefix in prefixes for url in sorted(urls) if url.startswith(prefix)]
    offsets, keys, values = backend.read(*tree.scan_prefix(backend.strings(prefixes)))
    assert (np.diff(offsets).tolist(), keys) == ([275, 25, 0, 3000], expected)
    assert [urls[value] for value in values] == keys
    tree.erase_range("https://example.com/users/1", "https://example.com/users/2")
    assert len(tree) == 3000 - 31 * 25
    tree.validate()


@pytest.mark.parametrize("kind", TREES)
def test_empty_keys_zero_bytes_and_prefixes(kind, device):
    keys = [b"", *(byte * count for byte in (b"\0", b"a", b"\xff") for count in (1, 2, 8, 9, 1023, 1024))]
    tree = kind(bytes, "int32", device)
    tree.insert(pa.array(keys[::-1]), range(len(keys))[::-1])
    assert lists(*tree.export()) == [keys, list(range(len(keys)))]
    assert tree.scan_prefix([b"\xff" * 9], descending=True)[1].to_list() == keys[:-4:-1]
    assert lists(*tree.floor([b"\0" * 3, b"a\0"])) == [[b"\0\0", b"a"], [2, 7], [True, True]]
    assert lists(*tree.erase_returning(["", "aaa"])) == [[0, 0], [True, False]]
    assert "" not in tree and b"\0" in tree


def test_bad_strings_are_refused():
    tree = lw.BTree("bytes", "int32", "cpu")
    with pytest.raises(ValueError, match="at most 32768 bytes"):
        tree.insert([bytes(32769)], [1])
    with pytest.raises(ValueError, match="room can't be given for strings"):
        tree.range(["a"], ["b"], room=5)
    with pytest.raises(ValueError):
        tree.insert(lw.ByteStrings([0, 9], b"ab"), [1])
    with pytest.raises(TypeError, match="high must be bytes or str"):
        tree.erase_range("a", 5)
    assert len(tree) == 0


@pytest.mark.parametrize(
    "keys",
    [
        IDS,
        [key.bytes for key in IDS],
        pd.Series(IDS),
        pa.array([key.bytes for key in IDS], pa.binary(16)),
        pa.array([key.bytes for key in IDS], pa.uuid()),
        np.array([key.bytes for key in IDS], "S16"),
        np.array([list(key.bytes) for key in IDS], "uint8", order="F"),
    ],
    ids=lambda keys: type(keys).__name__,
)
def test_uuids(keys, device):
    tree = lw.BTree("bytes16", "int32", device)
    tree.insert(keys, [3, 1, 2])
    assert lists(*tree.export()) == [[key.bytes for key in sorted(IDS)], [1, 2, 3]]
    assert IDS[0] in tree


@pytest.mark.parametrize(
    ("key", "numbers"),
    [("uint128", [0, 2**64 - 1, 2**64, 2**128 - 1]), ("int128", [-(2**127), -(2**64), -1, 2**127 - 1])],
)
def test_wide_integers(backend, key, numbers):
    tree = lw.BTree(key, "int32", backend.device)
    tree.insert(numbers[::-1], [3, 2, 1, 0])
    keys, _ = tree.export(like=backend.array([]))
    assert backend.read(keys, tree.get(keys)[0]) == [numbers, [0, 1, 2, 3]]
    assert repr(keys) == f"WideKeys(4 of {key})"
    signed = backend.array(np.array(lists(keys.data)[0], "uint64").view("int64"))
    assert backend.read(tree.contains(signed)) == [[True] * 4]
    tree.insert(np.array([7]), [9])
    assert pickle.loads(pickle.dumps(tree)).get([7, UUID(int=7)])[0].tolist() == [9, 9]


@pytest.mark.parametrize(
    ("key", "keys", "error"),
    [
        ("uint128", [-1], OverflowError),
        ("uint128", [2**128], OverflowError),
        ("int128", [2**127], OverflowError),
        ("int128", [1.5], TypeError),
        ("int128", 5, TypeError),
        ("int128", np.ones((1, 2), "int32"), TypeError),
        ("int128", np.ones((1, 3), "int64"), ValueError),
        ("int128", lw.WideKeys("uint128", np.ones((1, 2), "uint64")), TypeError),
        ("bytes16", [b"short"], ValueError),
        ("bytes16", [str(IDS[0])], TypeError),
        ("bytes16", IDS[0].bytes, TypeError),
        ("bytes16", np.ones((1, 2), "uint64"), ValueError),
    ],
    ids=lambda given: given if isinstance(given, str) else None,
)
def test_no_wide_key_is_changed_in_silence(key, keys, error):
    with pytest.raises(error, match="keys"):
        lw.BTree(key, "int32", "cpu").insert(keys, [1])


@pytest.mark.parametrize("keys", [[None], pa.array([None], pa.int64())])
def test_a_null_wide_key_is_not_written(keys):
    with pytest.raises(ValueError, match="row 0 is null"):
        lw.BTree("int128", "int32", "cpu").insert(keys, [1])


@pytest.mark.parametrize("value", ["int32", "uint32", "int64", "uint64"])
def test_reductions_of_integers(backend, value):
    tree, limits = lw.BTree("int32", value, backend.device), np.iinfo(value)
    large = limits.max // (1 if limits.bits == 32 else 2)
    tree.insert([1, 2, 3], [large, large, 1])
    ends = backend.array([1, 5], "int32"), backend.array([3, 9], "int32")
    assert backend.read(*(tree.reduce(*ends, name) for name in ("sum", "min", "max"))) == [
        [2 * large + 1, 0],
        [1, limits.max],
        [large, limits.min],
    ]
    with pytest.raises(ValueError, match="not a reduction"):
        tree.reduce(*ends, "mean")
