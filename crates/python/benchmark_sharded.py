"""Measures the sharded structures, under torchrun. It writes `lanework-bench`'s lines.

On one rank it times them against the plain structures. On several it counts the bytes that calls send, and how even
the shards are.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import lanework as lw
import torch
import torch.distributed as dist
from lanework.distributed import ShardedCuckooMap, ShardedVectorIndex, ShardedVersionedBTree

from benchmark import RUNS, STANDARD_SIZE, WARM_UP, keys_of

Row = dict[str, Any]


def median_ms(call: Callable[[torch.Tensor], object], draw: Callable[[], torch.Tensor]) -> float:
    """From the call until the stream is idle, with a fresh batch each time."""
    times = []
    for _ in range(WARM_UP + RUNS):
        batch = draw()
        wait = torch.cuda.synchronize if batch.is_cuda else lambda: None
        wait()
        start = time.perf_counter()
        call(batch)
        wait()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[WARM_UP:])


def overhead(
    name: str,
    pair: Sequence[Any],
    call: Callable[[Any, torch.Tensor], object],
    draw: Callable[[], torch.Tensor],
) -> Row:
    sharded, plain = (median_ms(partial(call, own), draw) for own in pair)
    return {
        "name": name,
        "value": sharded / plain,
        "unit": "x",
        "baseline": plain,
        "baseline_name": "the plain call",
        "baseline_unit": "ms",
    }


def time_pairs(prefix: str, pair: Sequence[Any], built: int, size: int) -> Iterator[Row]:
    numbers = torch.arange(built, device=pair[0].device)
    for own in pair:
        own.insert(keys_of(numbers), numbers)

    def hits(count: int) -> Callable[[], torch.Tensor]:
        return lambda: keys_of(torch.randint(built, (count,), device=numbers.device))

    for own in pair:
        values, found = own.get(keys := hits(size // 2)())
        assert found.all() and torch.equal(keys_of(values), keys), "a lookup gave a wrong answer"
    yield overhead(f"{prefix}overhead", pair, lambda own, keys: own.get(keys), hits(size // 2))
    yield overhead(f"{prefix}get_1k", pair, lambda own, keys: own.get(keys), hits(1 << 10))
    yield overhead(
        f"{prefix}insert",
        pair,
        lambda own, keys: own.insert(keys, keys),
        lambda: torch.randint(2**62, (size // 32,), device=numbers.device),
    )


def time_one_rank(size: int, device: str) -> Iterator[Row]:
    maps: list[Any] = [
        kind("int64", "int64", device, capacity=int(8 * size * 0.9))
        for kind in (ShardedCuckooMap, lw.CuckooMap)
    ]
    yield from time_pairs("sharded.", maps, 4 * size, size)
    # What one rank of a larger group would do, less the transfers.
    kernels, keys = maps[0]._ranks.kernels, keys_of(torch.arange(size // 2, device=device))
    found = keys > 0
    for shards in (8, 64):

        def route(batch: torch.Tensor, shards: int = shards) -> None:
            (grouped,), _, places = kernels.partition([batch], None, shards, 0)
            kernels.gather([grouped, found], places)

        yield {"name": f"sharded.route_{shards}", "value": median_ms(route, lambda: keys), "unit": "ms"}
    del maps

    trees = [kind("int64", "int64", device) for kind in (ShardedVersionedBTree, lw.VersionedBTree)]
    yield from time_pairs("sharded.tree_", trees, 2 * size, size)
    del trees

    rows = torch.randn(size // 32, 768, device=device, dtype=torch.float16)
    indexes = [kind(768, "cosine", "float16", device=device) for kind in (ShardedVectorIndex, lw.VectorIndex)]
    for index in indexes:
        index.add(rows)
    assert torch.equal(*(index.search(rows[:100], 10)[0] for index in indexes)), "the distances differ"
    yield overhead(
        "sharded.search",
        indexes,
        lambda own, queries: own.search(queries, 10),
        lambda: torch.randn_like(rows[:1000]),
    )


def count_bytes(batch: int, device: str) -> Iterator[Row]:
    rank, ranks = dist.get_rank(), dist.get_world_size()

    def sent(name: str, own: Any, items: int, call: Callable[[], object]) -> Row:
        before = own.bytes_sent
        call()
        total = torch.tensor([own.bytes_sent - before], device=device)
        dist.all_reduce(total)
        return {"name": f"sharded.{name}_bytes", "value": int(total) / ranks / items, "unit": "B"}

    def balance(name: str, own: Any) -> Row:
        return {
            "name": f"sharded.{name}_balance",
            "value": max(own.shard_lens) * ranks / len(own),
            "unit": "x",
        }

    numbers = torch.arange(rank, batch * ranks, ranks, device=device)
    keys, zipf = (
        keys_of(numbers),
        keys_of(((batch * ranks) ** torch.rand(batch, device=device).double()).long()),
    )
    table, tree, log = (
        kind("int64", "int64", device) for kind in (ShardedCuckooMap, *[ShardedVersionedBTree] * 2)
    )
    yield sent("map_insert", table, batch, lambda: table.insert(keys, numbers))
    yield sent("map_get", table, batch, lambda: table.get(keys))
    yield sent("map_get_zipf", table, batch, lambda: table.get(zipf))
    yield sent("empty_get", table, 1, lambda: table.get(keys[:0]))
    yield balance("map", table)

    tree.insert(keys, numbers)
    yield balance("tree", tree)
    yield sent("tree_insert", tree, batch, lambda: tree.insert(keys + 1, numbers))
    yield sent("tree_append", log, batch, lambda: [log.insert(some, some) for some in numbers.chunk(64)])
    yield balance("tree_append", log)
    lows = torch.randint(len(log) - 100, (batch // 100,), device=device)
    yield sent("tree_range", log, len(lows), lambda: log.range(lows, lows + 99))

    index = ShardedVectorIndex(768, "cosine", "float16", device=device)
    rows = torch.randn(batch // 64, 768, device=device, dtype=torch.float16)
    yield sent("index_add", index, len(rows), lambda: index.add(rows))
    yield sent("index_search", index, len(rows[:100]), lambda: index.search(rows[:100], 10))
    yield balance("index", index)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results as JSON Lines")
    parser.add_argument("--device", default="cuda", choices=["cpu", "cuda"], help="with Gloo or with NCCL")
    parser.add_argument(
        "--size",
        type=int,
        default=STANDARD_SIZE,
        choices=range(14, 29),
        metavar="N",
        help="scale by 2^(N - 25)",
    )
    options = parser.parse_args(arguments)
    dist.init_process_group("nccl" if options.device == "cuda" else "gloo")
    if options.device == "cuda":
        torch.cuda.set_device(dist.get_node_local_rank())
    torch.manual_seed(dist.get_rank())

    size, lines = 1 << options.size, []
    name = torch.cuda.get_device_name() if options.device == "cuda" else "CPU"
    is_alone = dist.get_world_size() == 1
    for row in time_one_rank(size, options.device) if is_alone else count_bytes(size // 128, options.device):
        row["name"] += "" if options.size == STANDARD_SIZE else f"@2^{options.size}"
        lines.append(json.dumps(row | {"device": name}) + "\n")
        if dist.get_rank() == 0:
            print(
                f"{row['name']:32} {row['value']:10.3f} {row['unit']:3}", row.get("baseline", ""), flush=True
            )
    if options.json and dist.get_rank() == 0:
        options.json.write_text("".join(lines))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
