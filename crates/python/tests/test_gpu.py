"""Streams, memory, graphs and kernels."""

import gc
import time

import lanework as lw
import numpy as np
import pytest
import torch
from backends import lists, needs_gpu

pytestmark = needs_gpu

COUNT = 1 << 20
# About half a second.
SLOW_CYCLES = 1 << 30


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


def filled(kind=lw.VersionedBTree):
    keys = torch.arange(COUNT, device="cuda")
    structure = kind("int64", "int64", "cuda")
    structure.insert(keys, -keys)
    return structure


@pytest.mark.parametrize("kind", [lw.VersionedBTree, lw.CuckooMap, lw.SkipList])
def test_torch_inputs_outlive_a_slow_side_stream(kind):
    structure, side = filled(kind), torch.cuda.Stream()
    structure.reserve(4 * COUNT)
    for cycles in (0, SLOW_CYCLES):
        # It belongs to the default stream, which would reuse it at once.
        keys = torch.arange(COUNT, device="cuda") + COUNT + cycles
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            torch.cuda._sleep(cycles)
            structure.insert(keys, keys)
            values, found = structure.get(keys)
            lw.topk(keys, 5)
        # The first turn loads the kernels, which waits.
        assert cycles == 0 or not side.query(), "a call waited for the stream"
        del keys
        rubbish = [torch.full((COUNT,), -1, device="cuda") for _ in range(8)]
        side.synchronize()
        assert found.all() and torch.equal(values, torch.arange(COUNT, device="cuda") + COUNT + cycles)
        del rubbish


def test_cupy_inputs_outlive_a_slow_side_stream_and_are_then_freed(cupy):
    tree, side, pool = filled(), cupy.cuda.Stream(non_blocking=True), cupy.get_default_memory_pool()
    with side:
        tree.get(cupy.arange(COUNT))
    keys = cupy.arange(COUNT)
    cupy.cuda.Device().synchronize()
    with side:
        with torch.cuda.stream(torch.cuda.ExternalStream(side.ptr)):
            torch.cuda._sleep(SLOW_CYCLES)
        values, _ = tree.get(keys)
    assert not side.done, "the call waited for the stream"
    held = pool.used_bytes()
    del keys
    rubbish = [cupy.full(COUNT, -1) for _ in range(8)]
    side.synchronize()
    assert np.array_equal(values.get(), -np.arange(COUNT))
    del rubbish
    deadline = time.monotonic() + 30
    while pool.used_bytes() > held - 8 * COUNT:
        assert time.monotonic() < deadline, "the input was never released"
        time.sleep(0.01)


def test_jax_inputs_outlive_their_deletion():
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("needs JAX's CUDA plugin")
    tree, keys = filled(lw.BTree), jax.numpy.arange(COUNT)
    narrow = lw.BTree("int32", "int64", "cuda")
    narrow.insert(*tree.export())
    # The write holds up the lookup, which is on another stream.
    torch.cuda._sleep(SLOW_CYCLES)
    narrow.erase(torch.zeros(1, dtype=torch.int32, device="cuda"))
    values, _ = narrow.get(keys)
    keys.delete()
    rubbish = [jax.numpy.full(COUNT, -1) for _ in range(8)]
    assert np.array_equal(np.asarray(values), -np.arange(COUNT))
    del rubbish


def test_jax_results_outlive_their_deletion():
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("needs JAX's CUDA plugin")

    @jax.jit
    def read_late(values, matrix):
        slow = jax.lax.fori_loop(0, 100, lambda _, product: product @ matrix, matrix, unroll=True)
        return values + slow[0, 0].astype(values.dtype)

    tree, matrix = lw.BTree("int32", "int32", "cuda"), jax.numpy.zeros((8192, 8192))
    tree.insert(np.arange(COUNT), np.arange(COUNT))
    keys, absent = jax.numpy.arange(COUNT), jax.numpy.full(COUNT, -1)
    for _ in range(3):
        late = read_late(tree.get(keys)[0], matrix)
        gc.collect()
        # These would take the memory of the result that has just been dropped.
        rubbish = [tree.get(absent) for _ in range(8)]
        assert np.array_equal(np.asarray(late), np.arange(COUNT))
        del rubbish


def test_a_structure_outlives_the_streams_that_it_grew_on(cupy):
    tree = lw.BTree("int64", "int64", "cuda")
    for turn in range(40):
        with cupy.cuda.Stream(non_blocking=True):
            keys = cupy.arange(turn * 1000, (turn + 1) * 1000)
            tree.insert(keys, keys)
    gc.collect()
    assert tree.export()[0].tolist() == list(range(40_000))


def test_results_and_scratch_come_from_torch():
    tree, keys = filled(), torch.arange(COUNT, device="cuda")
    lw.trim()
    before = torch.cuda.memory_allocated()
    exported = tree.export(like=keys)
    assert torch.cuda.memory_allocated() >= before + 16 * COUNT
    del exported
    lw.trim()
    assert torch.cuda.memory_allocated() == before
    torch.cuda.reset_peak_memory_stats()
    tree.erase(keys)
    assert torch.cuda.max_memory_allocated() > before


def test_a_structure_gets_the_memory_that_torch_has_cached():
    tree = filled()
    torch.cuda.empty_cache()
    free, _ = torch.cuda.mem_get_info()
    cached = torch.empty(free - (1 << 29), dtype=torch.uint8, device="cuda")
    with pytest.raises(lw.DeviceFullError):
        tree.reserve(1 << 27)
    del cached
    tree.reserve(1 << 27)
    assert tree.stats()["device_bytes"] > 1 << 31


@pytest.mark.parametrize("kind", [lw.BTree, lw.VersionedBTree, lw.CuckooMap, lw.SkipList])
def test_torch_graphs(kind):
    structure, keys = kind("int64", "int64", "cuda"), torch.arange(1000, device="cuda")
    structure.reserve(10_000)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        structure.insert(keys, 2 * keys)
        if kind is not lw.SkipList:
            structure.erase(keys[::2])
        values, found = structure.get(keys)
        best, _ = lw.topk(values, 2)
        near = values if kind is lw.CuckooMap else structure.ceil(keys)[1]
        with pytest.raises(lw.NotCapturableError):
            len(structure)
        with pytest.raises(lw.NotCapturableError):
            structure.get([1])
    for turn in range(3):
        keys.copy_(torch.arange(1000) + 1000 * turn)
        graph.replay()
        is_kept = (keys % 2 == 1) | (kind is lw.SkipList)
        assert torch.equal(found, is_kept) and torch.equal(values, 2 * keys * is_kept)
        assert best[0] == near[-1] == 2 * keys[-1]
        assert len(structure) == (turn + 1) * is_kept.sum()
    structure.check()
    structure.validate()


@pytest.mark.parametrize("key", [("int64", "int64"), "int128"], ids=str)
def test_wide_keys_in_a_graph(key):
    tree, numbers = lw.BTree(key, "int64", "cuda"), torch.arange(1000, device="cuda")
    tree.reserve(10_000)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        keys = torch.stack([numbers, numbers], 1) if key == "int128" else (numbers, numbers)
        tree.insert(keys, 2 * numbers)
        values, _ = tree.get(keys)
        sums = tree.reduce(keys, keys, "sum")
    for turn in range(3):
        numbers.copy_(torch.arange(1000) + 1000 * turn)
        graph.replay()
        assert torch.equal(values, 2 * numbers) and torch.equal(sums, values)
        assert len(tree) == 1000 * (turn + 1)
    tree.check()


def test_an_undo_follows_the_writes_of_a_slow_side_stream():
    store, side = lw.Store("cuda"), torch.cuda.Stream()
    tree, keys = store.tree("numbers", "int64", "int64"), torch.arange(COUNT, device="cuda")
    tree.insert(keys, keys)
    torch.cuda.synchronize()
    with pytest.raises(KeyError), store.transaction(), torch.cuda.stream(side):
        torch.cuda._sleep(SLOW_CYCLES)
        tree.insert(keys, -keys)
        raise KeyError
    assert torch.equal(tree.get(keys)[0], keys)


def test_cupy_graphs(cupy):
    tree, keys = filled(), cupy.arange(1000)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        values, _ = tree.get(keys)
        graph = stream.end_capture()
        keys += 5
        graph.launch()
        assert values.get().tolist() == [-key for key in range(5, 1005)]


def test_the_index_refuses_capture():
    index, rows = lw.VectorIndex(2, device="cuda"), torch.ones(1, 2, device="cuda")
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        rows += 1
        with pytest.raises(lw.NotCapturableError):
            index.add(rows)
    assert index.add(rows).tolist() == [0]


KERNELS = """
#include <lanework/HEADER>
using namespace lanework;

extern "C" __global__ void put(KINDWriteRef<long long, float> map) {
  map.insert(Solo{}, static_cast<long long>(threadIdx.x) - 5, threadIdx.x / 2.0f);
}

extern "C" __global__ void get(KINDReadRef<long long, float> map, float* out) {
  out[threadIdx.x] = map.get(Solo{}, static_cast<long long>(threadIdx.x) - 5).value;
}
"""

OF_A_SNAPSHOT = """
extern "C" __global__ void get_then(KINDReadRef<long long, float> map, SnapshotRef then, float* out) {
  out[threadIdx.x] = map.at(then).get(Solo{}, static_cast<long long>(threadIdx.x) - 5).value;
}
"""


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (lw.BTree, "btree"),
        (lw.VersionedBTree, "mvbtree"),
        (lw.CuckooMap, "cuckoo"),
        (lw.SkipList, "skiplist"),
    ],
)
def test_a_raw_kernel_takes_refs(cupy, kind, name):
    source = KERNELS + (OF_A_SNAPSHOT if kind is lw.VersionedBTree else "")
    source = source.replace("HEADER", f"{name}/{name}.hpp").replace("KIND", kind.__name__)
    options = ("--std=c++20", "--device-as-default-execution-space", f"-I{lw.get_include()}")
    kernel = cupy.RawModule(code=source, options=options).get_function
    structure, out, halves = kind("int64", "float32", "cuda"), cupy.zeros(64, "float32"), np.arange(64) / 2

    structure.write_scope(64, lambda scope: kernel("put")((1,), (64,), (scope.ref,)))
    structure.read_scope(lambda scope: kernel("get")((1,), (64,), (scope.ref, out)))
    assert lists(out, structure.get(np.arange(64) - 5)[0]) == lists(halves, halves)
    if kind is lw.VersionedBTree:
        before, out = structure.snapshot(), cupy.zeros(64, "float32")
        structure.clear()
        before.read_scope(lambda scope: kernel("get_then")((1,), (64,), (scope.ref, scope.snapshot, out)))
        assert lists(out) == lists(halves)
