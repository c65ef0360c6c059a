"""Saved trees and stores."""

import lanework as lw
import pandas as pd
import pytest
from backends import lists

KEYS = {
    "float32": [-1.5, 2.0],
    ("int64", "uint32"): [(-1, 7), (2, 0)],
    "int128": [-(2**100), 5],
    "uint128": [5, 2**127],
    "bytes16": [bytes(16), b"\xff" * 16],
    "bytes": [b"", b"a\0"],
}


@pytest.fixture
def store(device):
    store = lw.Store(device)
    for key, keys in KEYS.items():
        store.tree(str(key), key, "int32").insert(keys, [1, 2])
    return store


def test_a_store_loads_as_its_snapshot_was(store, device, tmp_path):
    with store.snapshot() as view:
        store["bytes"].clear()
        view.save(tmp_path / "before")
    store.save(str(tmp_path / "after"))
    for place in {"cpu", device}:
        loaded = lw.Store.load(tmp_path / "before", device=place)
        assert loaded.names() == store.names()
        for key, keys in KEYS.items():
            assert (loaded[str(key)].key_dtype, lists(*loaded[str(key)].export())) == (key, [keys, [1, 2]])
    assert len(lw.Store.load(tmp_path / "after", device)["bytes"]) == 0


def test_a_tree_loads_and_is_written_again(backend, tmp_path):
    for key, keys in KEYS.items():
        tree = lw.VersionedBTree(key, "int32", backend.device)
        tree.insert(backend.keys(keys, key), backend.array([1, 2], "int32"))
        tree.snapshot().save(tmp_path / "tree.arrow")
        loaded = lw.VersionedBTree.load(tmp_path / "tree.arrow", backend.device)
        assert repr(loaded) == repr(tree)
        assert backend.read(loaded.erase_returning(backend.keys(keys, key))[0]) == [[1, 2]]


def test_pandas_reads_a_tree(store, tmp_path):
    for key, rows in {
        "float32": [(-1.5, 1), (2.0, 2)],
        ("int64", "uint32"): [(-1, 7, 1), (2, 0, 2)],
        "bytes": [(b"", 1), (b"a\0", 2)],
    }.items():
        store[str(key)].snapshot().save(tmp_path / "tree.arrow")
        assert list(pd.read_feather(tmp_path / "tree.arrow").itertuples(index=False, name=None)) == rows


@pytest.mark.parametrize("kind", [lw.Store, lw.VersionedBTree])
def test_problems_with_files_are_os_errors(store, kind, tmp_path):
    view, path = store.snapshot() if kind is lw.Store else store["bytes"].snapshot(), tmp_path / "saved"
    with pytest.raises(FileNotFoundError, match="saved"):
        kind.load(path)
    with pytest.raises(FileNotFoundError, match="absent"):
        view.save(tmp_path / "absent" / "saved")
    view.save(path)
    with pytest.raises(MemoryError):
        kind.load(path, memory_limit=1)
    file = next(path.glob("bytes.*")) if kind is lw.Store else path
    whole = file.read_bytes()
    for damaged in (b"", whole[: len(whole) // 2], whole[:-1], b"\xff" * len(whole)):
        file.write_bytes(damaged)
        with pytest.raises(OSError, match="saved"):
            kind.load(path)
