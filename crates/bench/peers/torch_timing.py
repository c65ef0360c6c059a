"""How the peers that use torch time a row."""

import json
import statistics
import sys
import time
from collections.abc import Callable

import torch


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
                "name": row,
                "peer": peer,
                "value": scale * statistics.median(times[1:]),
            }
        )
    )
