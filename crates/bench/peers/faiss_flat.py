#!/usr/bin/env python3
"""Times Faiss's flat CPU indexes on the shapes of the vector and knn rows. Takes SIZE and RUNS."""

import json
import statistics
import sys
import time
from typing import Any

import faiss
import numpy as np

# Bits or dimensions, millions of rows at the standard size, and each row's name, queries and k.
# Faiss has only Hamming for bits, so that stands in for cosine.
BITS = [
    (64, 500, [("bits64", 1, 1000), ("bits64_batch", 64, 10)]),
    (256, 100, [("bits256", 1, 100), ("bits256_batch", 1024, 100)]),
    (1024, 30, [("bits1024_batch", 1024, 100)]),
]
FLOATS = [(128, 10, [("f32", 1, 100), ("f32_batch", 1024, 100)])]
# Dimensions and queries, and whether the metric is cosine, for which Faiss gets an inner product of f32.
KNN = {
    "embed_f16": (768, 1000, True),
    "embed_f32": (768, 1000, True),
    "embed_8": (768, 8, True),
    "narrow": (768, 1000, True),
    "sift": (128, 10_000, False),
    "points": (3, 10_000, False),
}


def median_seconds(index: Any, queries: np.ndarray, k: int, runs: int) -> float:
    seconds = []
    for _ in range(runs + 1):
        start = time.perf_counter()
        index.search(queries, k)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])


def random_vectors(count: int, width: int, are_bits: bool) -> np.ndarray:
    random = np.random.default_rng(count)
    if are_bits:
        return random.integers(256, size=(count, width // 8), dtype=np.uint8)
    return random.random((count, width), dtype=np.float32)


def main() -> None:
    size, runs = (int(argument) for argument in sys.argv[1:3])
    for are_bits, shapes in [(True, BITS), (False, FLOATS)]:
        for width, millions, searches in shapes:
            rows = (millions * 1_000_000 << size) >> 25
            index: Any = (
                faiss.IndexBinaryFlat(width) if are_bits else faiss.IndexFlatL2(width)
            )
            index.add(random_vectors(rows, width, are_bits))
            for name, queries, k in searches:
                seconds = median_seconds(
                    index, random_vectors(queries, width, are_bits), k, runs
                )
                is_rate = are_bits and queries > 1
                value = rows * queries / seconds / 1e9 if is_rate else seconds * 1e3
                print(
                    json.dumps(
                        {"name": f"vector.{name}", "peer": "faiss-cpu", "value": value}
                    )
                )
    for name, (width, queries, is_cosine) in KNN.items():
        index = (faiss.IndexFlatIP if is_cosine else faiss.IndexFlatL2)(width)
        index.add(random_vectors((1_000_000 << size) >> 25, width, False))
        asked = random_vectors(min(queries, index.ntotal), width, False)
        value = 1e3 * median_seconds(index, asked, 10, runs)
        print(json.dumps({"name": f"knn.{name}", "peer": "faiss-cpu", "value": value}))


if __name__ == "__main__":
    main()
