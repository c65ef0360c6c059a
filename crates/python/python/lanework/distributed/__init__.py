"""Maps, trees and vector indexes that are spread over the ranks of a `torch.distributed` group.

Every call is collective: all ranks make it, in the same order. Each passes its own batch, which may be empty, and
gets its own answers. If a call fails on one rank, it raises on all.
"""

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ImportError("lanework.distributed needs torch: install lanework[distributed]")

from ._cuckoo import ShardedCuckooMap
from ._trees import ShardedSnapshot, ShardedVersionedBTree
from ._vectors import ShardedVectorIndex

__all__ = ["ShardedCuckooMap", "ShardedSnapshot", "ShardedVectorIndex", "ShardedVersionedBTree"]
