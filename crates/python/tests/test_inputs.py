"""Arrays as people have them, and conversions that would change a value."""

import lanework as lw
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from backends import Backend, lists, needs_gpu

SCALARS = ["int32", "int64", "uint32", "uint64", "float32", "float64"]
MAPS = [lw.BTree, lw.VersionedBTree, lw.CuckooMap, lw.SkipList]


def extremes(dtype):
    if np.dtype(dtype).kind == "f":
        return [-np.inf, float(np.finfo(dtype).tiny), float(np.finfo(dtype).max)]
    return [np.iinfo(dtype).min, 7, np.iinfo(dtype).max]


def stored(values, dtype):
    tree = lw.BTree("int64", dtype, "cpu")
    tree.insert(np.arange(len(values)), values)
    return tree.export()[1].tolist()


@pytest.mark.parametrize("kind", MAPS)
def test_every_pair_of_types_keeps_its_extremes(backend, kind):
    for key in SCALARS:
        for value in SCALARS:
            structure, keys = kind(key, value, backend.device), backend.array(extremes(key), key)
            structure.insert(keys, backend.array(extremes(value), value))
            assert backend.read(*structure.get(keys)) == [extremes(value), [True] * 3]
            assert sorted(structure.export()[0].tolist()) == extremes(key)


def test_views_give_the_right_answers(backend):
    tree = lw.BTree("int64", "int64", backend.device)
    matrix = backend.array(np.arange(60).reshape(20, 3))
    with backend.module.enable_x64(True) if backend.library == "jax" else np.errstate():
        views = [
            matrix[:, 1],
            matrix.T[2],
            matrix[3:4, 0],
            matrix[5],
            matrix[:0, 0],
            matrix.reshape(-1)[1::7],
        ]
    tree.insert(views[0], views[1])
    model = dict(zip(*lists(*views[:2]), strict=True))
    for view in views:
        assert backend.read(tree.get(view)[0]) == [[model.get(key, 0) for key in lists(view)[0]]]


@pytest.mark.parametrize("kind", MAPS)
@pytest.mark.parametrize("count", [1, 9, 1 << 14, (1 << 14) + 1, 70_001])
def test_found_is_right_at_each_size(backend, kind, count):
    structure, keys = kind("int64", "int64", backend.device), np.arange(count)
    structure.insert(keys[::3], keys[::3])
    expected = keys % 3 == 0
    answers = *structure.get(backend.array(keys)), structure.contains(backend.array(keys))
    assert backend.read(*answers) == lists(keys * expected, expected, expected)


def misaligned(values):
    return np.frombuffer(b"\0" + np.array(values, np.int64).tobytes(), np.int64, offset=1)


@pytest.mark.parametrize(
    "keys",
    [
        [3, 1, 2],
        (3.0, 1.0, 2.0),
        np.array([2, 1, 3])[::-1],
        np.array([3, 1, 2], ">i8"),
        np.array([3, 1, 2], "uint8"),
        np.array([3, 1, 2], object),
        np.frombuffer(np.array([3, 1, 2]).tobytes(), np.int64),
        misaligned([3, 1, 2]),
        torch.frombuffer(bytearray(b"\0" + np.array([3, 1, 2]).tobytes()), dtype=torch.int64, offset=1),
        torch.tensor([3.0, 1.0, 2.0], dtype=torch.bfloat16, requires_grad=True),
        pd.Series([3, 1, 2], index=[9, 8, 7]),
        pd.Series([3, 1, 2], dtype="Int64"),
        pd.Series([3, 1, 2], dtype="category"),
        pd.Index([3, 1, 2]),
        pa.array([0, 3, 1, 2])[1:],
        pa.chunked_array([[3], [1, 2]]),
    ],
    ids=lambda keys: type(keys).__name__,
)
def test_host_input(keys, device):
    tree = lw.BTree("int64", "int64", device)
    tree.insert(keys, [30, 10, 20])
    assert lists(*tree.export(), tree.get(keys)[0]) == [[1, 2, 3], [10, 20, 30], [30, 10, 20]]


@needs_gpu
def test_a_misaligned_array_on_the_gpu():
    cupy = pytest.importorskip("cupy")
    block = cupy.asarray(np.frombuffer(b"\0" + np.array([3, 1, 2]).tobytes(), np.uint8))
    tree = lw.BTree("int64", "int64", "cuda")
    tree.insert(cupy.ndarray(3, "int64", block.data + 1), [30, 10, 20])
    assert lists(*tree.export()) == [[1, 2, 3], [10, 20, 30]]


@pytest.mark.parametrize(
    ("values", "dtype", "error"),
    [
        ([2**31], "int32", OverflowError),
        ([-1], "uint64", OverflowError),
        ([2**64], "uint64", OverflowError),
        ([-1, 2**63], "int64", OverflowError),
        (np.array([2**63], "uint64"), "int64", OverflowError),
        (np.array([2.0**63]), "int64", OverflowError),
        (torch.tensor([2**40]), "int32", OverflowError),
        ([10**400], "float64", OverflowError),
        ([1.5], "int64", TypeError),
        ([np.nan], "int64", TypeError),
        ([np.inf], "int64", TypeError),
        ([0.1], "float32", TypeError),
        ([1e300], "float32", TypeError),
        ([2**24 + 1], "float32", TypeError),
        ([2**53 + 1], "float64", TypeError),
        ([2**53 + 1, 0.5], "float64", TypeError),
        (np.array([2**63 - 1]), "float64", TypeError),
        (["1"], "int64", TypeError),
        ([1j], "float64", TypeError),
        ([None], "float64", ValueError),
        (np.array(["2020-01-01"], "datetime64[ns]"), "int64", TypeError),
        (pa.array([1.0, None]), "float64", ValueError),
        (pd.Series([1, None], dtype="Int64"), "float64", ValueError),
        (np.ma.array([1, 2], mask=[0, 1]), "int64", ValueError),
        ([[1], [2]], "int64", ValueError),
    ],
    ids=lambda given: given if isinstance(given, str) else None,
)
def test_no_value_is_changed_in_silence(values, dtype, error):
    with pytest.raises(error):
        stored(values, dtype)


def test_exact_conversions_are_made():
    assert stored([0, 2**64 - 1], "uint64") == [0, 2**64 - 1]
    assert stored([2**53 + 1, 2.0], "int64") == [2**53 + 1, 2]
    assert stored([2**60, 0.5, -np.inf], "float32") == [2**60, 0.5, -np.inf]
    assert stored(np.array([True, False]), "int32") == [1, 0]
    assert np.isnan(stored([np.nan], "float32")[0])


@needs_gpu
@pytest.mark.parametrize("library", ["torch", "cupy", "jax"])
def test_on_the_gpu_a_type_may_only_widen(library):
    backend, tree = Backend(library, "cuda"), lw.BTree("int64", "float32", "cuda")
    tree.insert(backend.array([1], "int16"), backend.array([0.5], "float16"))
    assert lists(*tree.export()) == [[1], [0.5]]
    with pytest.raises(TypeError, match="values must be float32.*float64"):
        tree.insert(backend.array([1]), backend.array([0.5], "float64"))
    with pytest.raises(ValueError, match="cuda.*cpu"):
        lw.BTree("int64", "int64", "cpu").get(backend.array([1]))


@needs_gpu
def test_libraries_mix_in_one_call():
    backends = [Backend(library, "cuda") for library in ("numpy", "torch", "cupy", "jax")]
    for first in backends:
        for second in backends:
            table = lw.CuckooMap("int64", "int64", "cuda")
            assert first.read(table.insert_if_absent(first.array([1, 2]), second.array([5, 6]))[0]) == [
                [5, 6]
            ]
    assert table.get(torch.tensor([1]).pin_memory())[0].is_cuda


def test_an_array_on_another_gpu_is_refused_unread(device):
    class OnGpuSeven:
        __cuda_array_interface__, shape, dtype = None, (1,), np.dtype("int64")

        def __dlpack_device__(self):
            return 2, 7

    tree = lw.BTree("int64", "int64", device)
    with pytest.raises(ValueError, match=f"on cuda:7 .* on {tree.device}"):
        tree.get(OnGpuSeven())


def test_bad_shapes_and_types_are_named():
    tree = lw.BTree("int64", "int64", "cpu")
    with pytest.raises(ValueError, match="2 keys but 1 values"):
        tree.insert([1, 2], [1])
    with pytest.raises(ValueError, match=r"keys must be an array with one axis.*\(\)"):
        tree.get(5)
    with pytest.raises(TypeError, match="an array or a list, not set"):
        tree.get({5})
    with pytest.raises(ValueError, match="capacity can't be negative"):
        lw.CuckooSet("int64", capacity=-1)
    with pytest.raises(ValueError, match="limit can't be negative"):
        tree.range([1], [2], -1)
    with pytest.raises(OverflowError, match="high must fit in int64"):
        tree.erase_range(0, 2**63)
    with pytest.raises(TypeError, match="keys can't be float16"):
        lw.BTree(torch.float16, "int64")
    with pytest.raises(ValueError, match="not a device"):
        lw.BTree("int64", "int64", "tpu")
    assert len(tree) == 0


def test_types_and_devices_of_the_frameworks(backend):
    model = backend.array([1], "int32")
    place = backend.device if backend.library == "numpy" else model.device
    tree = lw.BTree(model.dtype, float, place)
    assert (tree.key_dtype, tree.value_dtype, tree.device.partition(":")[0]) == (
        "int32",
        "float64",
        backend.device,
    )


@pytest.mark.parametrize(
    "keys",
    [
        ["é", b"", "a\0"],
        pd.Series(["é", "", "a\0"]),
        pa.array(["x", "é", "", "a\0"])[1:],
        pa.chunked_array([["é"], ["", "a\0"]], pa.large_string()),
        pa.array(["é", "", "a\0"]).dictionary_encode(),
    ],
    ids=lambda keys: type(keys).__name__,
)
def test_strings(keys, device):
    names = lw.SkipList("bytes", "int32", device, descending=True)
    names.insert(keys, [1, 2, 3])
    assert lists(*names.export()) == [["é".encode(), b"a\0", b""], [1, 3, 2]]


def test_bad_strings_are_refused():
    names = lw.SkipList(bytes, "int32", "cpu")
    for keys, error in [
        ("ab", TypeError),
        ([1, 2], TypeError),
        (pa.array(["a", None]), ValueError),
        (lw.ByteStrings([0, 1, 9], b"ab"), ValueError),
        (lw.ByteStrings([0, -1, 2], b"ab"), ValueError),
        (lw.ByteStrings([], b""), ValueError),
    ]:
        with pytest.raises(error):
            names.insert(keys, [1, 2])
    assert len(names) == 0
