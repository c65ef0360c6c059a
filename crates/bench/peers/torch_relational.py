#!/usr/bin/env python3
"""Times torch on the work of the factorize and isin rows. It is run as `PROGRAM SIZE RUNS [PREFIX...]`."""

import json
import statistics
import sys
import time
from collections.abc import Callable

import torch


def key_of(numbers: torch.Tensor) -> torch.Tensor:
    """MurmurHash3's 64-bit finaliser of each number plus one."""
    bits = numbers + 1
    for factor in (0xFF51AFD7ED558CCD - 2**64, 0xC4CEB9FE1A85EC53 - 2**64, 1):
        bits = (bits ^ (bits >> 33 & 2**31 - 1)) * factor
    return bits


def report(row: str, peer: str, scale: float, work: Callable[[], object]) -> None:
    times = []
    for _ in range(1 + max(int(sys.argv[2]), 15)):
        torch.cuda.synchronize()
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    print(
        json.dumps(
            {
                "name": f"relational.{row}",
                "peer": peer,
                "value": scale * statistics.median(times[1:]),
            }
        )
    )


def main() -> None:
    size = 1 << int(sys.argv[1])
    uniform = key_of(torch.arange(2 * size, device="cuda")).double() / 2**64 % 1
    skewed = (18 * uniform).exp().long() * (0x9E3779B97F4A7C15 - 2**64)
    report(
        "factorize",
        "torch.unique",
        1e3,
        lambda: torch.unique(skewed, return_inverse=True),
    )
    report(
        "factorize_1m",
        "torch.unique",
        1e6,
        lambda: torch.unique(skewed[: size // 32], return_inverse=True),
    )
    keys = key_of(torch.randperm(8 * size, device="cuda")[: size // 2])
    among = key_of(torch.arange(4 * size, device="cuda"))
    report("isin", "torch.isin", 1e3, lambda: torch.isin(keys, among))


if __name__ == "__main__":
    main()
