#!/usr/bin/env python3
"""Times torch on the shapes of the topk and knn rows. It is run as `PROGRAM SIZE RUNS [PREFIX...]`.

Its searches are a matrix product and `topk`, 1,000 queries at a time, on normal numbers whose norms are known
beforehand. They are not exact.
"""

import sys
from functools import partial

import torch
from torch_timing import report

TOP_K = {
    "sampling": (64, 131_072, 50, torch.float32),
    "sampling_bf16": (64, 131_072, 50, torch.bfloat16),
    "wide": (256, 151_936, 1024, torch.float32),
    "attention": (128, 65_536, 2048, torch.float32),
    "routing": (16_384, 256, 8, torch.float32),
    "tiny_rows": (262_144, 64, 4, torch.float32),
    "square": (4096, 4096, 32, torch.float32),
}
# Queries, width, type, whether it may use tf32, and whether the metric is l2.
KNN = {
    "embed_f16": (1000, 768, torch.float16, False, False),
    "embed_f32": (1000, 768, torch.float32, True, False),
    "embed_8": (8, 768, torch.float16, False, False),
    "narrow": (1000, 768, torch.float32, False, False),
    "sift": (10_000, 128, torch.float32, True, True),
    "points": (10_000, 3, torch.float32, False, True),
}


def scaled(count: int) -> int:
    return max((count << int(sys.argv[1])) >> 25, 1)


def search(
    queries: torch.Tensor, rows: torch.Tensor, bias: torch.Tensor | None
) -> None:
    for part in queries.split(1000):
        (part @ rows.T if bias is None else torch.addmm(bias, part, rows.T)).topk(10)


def main() -> None:
    for name, (count, length, k, dtype) in TOP_K.items():
        keys = torch.randn(scaled(count), length, dtype=dtype, device="cuda")
        report(f"topk.{name}", "torch.topk", 1e6, partial(torch.topk, keys, k))
    for name, (count, width, dtype, may_round, is_l2) in KNN.items():
        torch.backends.cuda.matmul.allow_tf32 = may_round
        queries, rows = (
            torch.randn(size, width, dtype=dtype, device="cuda")
            for size in (count, scaled(1_000_000))
        )
        bias = rows.square().sum(1) / -2 if is_l2 else None
        precision = "tf32" if may_round else "f16" if dtype == torch.float16 else "f32"
        report(
            f"knn.{name}",
            f"torch in {precision}",
            1e3,
            partial(search, queries, rows, bias),
        )


if __name__ == "__main__":
    main()
