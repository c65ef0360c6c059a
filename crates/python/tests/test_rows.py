"""The row table."""

import pickle

import lanework as lw
import numpy as np
import pytest
import torch
from backends import host, lists, needs_gpu


def as_dict(keys, rows):
    return dict(zip(*lists(keys, rows), strict=True))


@pytest.mark.parametrize("capacity", [None, 50])
def test_it_matches_a_dict_and_loses_nothing(backend, capacity):
    table = lw.RowTable("int64", "float32", 3, capacity, evict=capacity is not None, device=backend.device)
    random, model = np.random.default_rng(1), {}
    for turn in range(24):
        keys = random.integers(-60, 60, [0, 30, 90][turn % 3])
        rows = random.integers(0, 9, (len(keys), 3)).astype("float32")
        given, pairs = (
            (backend.array(keys), backend.array(rows, "float32")),
            list(zip(keys, rows.tolist(), strict=True)),
        )
        is_there = [key in model for key in keys]
        if turn % 4 == 0:
            model.update(pairs)
            evicted = table.insert(*given)
        elif turn % 4 == 1:
            for key, row in pairs:
                model[key] = np.add(model.get(key, 0), row).tolist()
            *evicted, count = table.add(*given, padded=True)
            evicted = [backend.array(host(array)[: host(count)[0]], host(array).dtype) for array in evicted]
        elif turn % 4 == 2:
            held, found, *evicted = table.get_or_insert(*given)
            assert backend.read(held, found) == [[model.setdefault(key, row) for key, row in pairs], is_there]
        else:
            assert backend.read(*table.get(given[0])) == [[model.get(key, [0] * 3) for key in keys], is_there]
            table.erase(keys[:10])
            model = {key: row for key, row in model.items() if key not in keys[:10]}
            continue
        assert evicted[1].shape == (max(len(model) - (capacity or 999), 0), 3)
        assert all(model.pop(key) == row for key, row in zip(*backend.read(*evicted), strict=True))
        assert as_dict(*table.export()) == model and len(table) == len(model)
    table.validate()
    assert as_dict(*pickle.loads(pickle.dumps(table)).export()) == model


def test_shapes_nulls_and_limits(device):
    table = lw.RowTable("uint32", "int32", width=2, device=device, memory_limit=100_000)
    table.insert([], [])
    table.insert([0, 1], [7, 8])
    assert lists(*table.get([None, 0])) == [[[0, 0], [7, 8]], [False, True]] and 1 in table
    for keys, rows in [
        ([1, 2], [[1, 2, 3], [4, 5, 6]]),
        ([1, 2, 3], [[1, 2], [3, 4]]),
        ([None], [1, 2]),
        ([1], 5),
    ]:
        with pytest.raises(ValueError):
            table.insert(keys, rows)
    with pytest.raises(MemoryError, match="100000 bytes"):
        table.add(np.arange(10_000), [1, 1])
    assert as_dict(*table.export()) == {0: [7, 8], 1: [7, 8]} and "width=2" in repr(table)
    with pytest.raises(ValueError, match="capacity"):
        lw.RowTable("int64", "float32", 4, evict=True, device=device)


@needs_gpu
def test_it_evicts_in_a_torch_graph():
    table, keys = lw.RowTable("int64", "float32", 8, 150, True, "cuda"), torch.arange(100, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        rows = keys[:, None].expand(-1, 8).float()
        with pytest.raises(lw.NotCapturableError, match="padded"):
            table.insert(keys, rows)
        gone, gone_rows, count = table.insert(keys, rows, padded=True)
        _, found = table.get(lw.Nullable(keys, keys % 2 == 0))
    seen = {}
    for turn in range(4):
        keys.copy_(torch.arange(100) + 100 * turn)
        graph.replay()
        seen |= as_dict(gone[: count.item()], gone_rows[: count.item()])
        assert torch.equal(found, keys % 2 == 0)
    assert seen | as_dict(*table.export()) == {key: [key] * 8 for key in range(400)} and len(table) == 150
