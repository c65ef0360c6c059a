#!/usr/bin/env python3
"""Times torch on the work of the factorize and isin rows. It is run as `PROGRAM SIZE RUNS [PREFIX...]`."""

import sys

import torch
from torch_timing import report


def key_of(numbers: torch.Tensor) -> torch.Tensor:
    """MurmurHash3's 64-bit finaliser of each number plus one."""
    bits = numbers + 1
    for factor in (0xFF51AFD7ED558CCD - 2**64, 0xC4CEB9FE1A85EC53 - 2**64, 1):
        bits = (bits ^ (bits >> 33 & 2**31 - 1)) * factor
    return bits


def main() -> None:
    size = 1 << int(sys.argv[1])
    uniform = key_of(torch.arange(2 * size, device="cuda")).double() / 2.0**64 % 1
    skewed = (18 * uniform).exp().long() * (0x9E3779B97F4A7C15 - 2**64)
    report(
        "relational.factorize",
        "torch.unique",
        1e3,
        lambda: torch.unique(skewed, return_inverse=True),
    )
    report(
        "relational.factorize_1m",
        "torch.unique",
        1e6,
        lambda: torch.unique(skewed[: size // 32], return_inverse=True),
    )
    keys = key_of(torch.randperm(8 * size, device="cuda")[: size // 2])
    among = key_of(torch.arange(4 * size, device="cuda"))
    report("relational.isin", "torch.isin", 1e3, lambda: torch.isin(keys, among))


if __name__ == "__main__":
    main()
