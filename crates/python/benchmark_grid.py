"""Times `topk` and `knn` beside torch over a grid of shapes, on a GPU. It prints `lanework-bench`'s lines.

A row is named `PANEL/ROW/COLUMN`. torch's search is a matrix product and `topk` in the data's own type, or in tf32
for float32, on rows that are normalised beforehand. It is not exact.
"""

import itertools
import json
import statistics
import time
from collections.abc import Callable
from functools import partial

import lanework as lw
import torch

WARM_UP, RUNS = 2, 9


def median_microseconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(WARM_UP + RUNS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times[WARM_UP:])


def report(name: str, ours: Callable[[], object], theirs: Callable[[], object]) -> None:
    value, baseline = median_microseconds(ours), median_microseconds(theirs)
    line = {"name": name, "value": value, "unit": "us", "device": torch.cuda.get_device_name()}
    print(json.dumps(line | {"baseline": baseline, "baseline_name": "torch"}), flush=True)


def time_top_k() -> None:
    for total, k, length in itertools.product((18, 24), (1, 8, 64, 512, 4096), (6, 9, 12, 15, 18)):
        if k <= 1 << length:
            keys = torch.randn(1 << (total - length), 1 << length, device="cuda")
            assert torch.equal(lw.topk(keys, k)[0], keys.topk(k).values), "the wrong keys were chosen"
            name = f"top-k of 2^{total} f32, in rows of/k = {k:,}/{1 << length:,}"
            report(name, partial(lw.topk, keys, k), partial(keys.topk, k))


def search_with_torch(queries: torch.Tensor, rows: torch.Tensor) -> list[torch.Tensor]:
    return [(part @ rows.T).topk(10).indices for part in queries.split(1000)]


def time_searches() -> None:
    torch.backends.cuda.matmul.allow_tf32 = True
    for width, dtype in (
        (8, torch.float32),
        (128, torch.float32),
        (768, torch.float16),
        (1536, torch.bfloat16),
    ):
        every = torch.nn.functional.normalize(torch.randn(1_010_000, width, device="cuda")).to(dtype)
        for row_count, count in itertools.product((10_000, 100_000, 1_000_000), (1, 8, 64, 1000, 10_000)):
            queries, rows = every[-count:], every[:row_count]
            exact = torch.cosine_similarity(queries[-1:].double(), rows.double()).topk(10).indices
            assert torch.equal(lw.knn(queries, rows, 10, "cosine")[1][-1], exact), "the wrong rows were found"
            name = f"10 nearest of {width:,} {str(dtype).removeprefix('torch.')}, for queries/{row_count:,} rows/{count:,}"
            report(
                name, partial(lw.knn, queries, rows, 10, "cosine"), partial(search_with_torch, queries, rows)
            )


if __name__ == "__main__":
    torch.manual_seed(1)
    time_top_k()
    time_searches()
