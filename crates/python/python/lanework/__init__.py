"""Ordered maps, hash tables, joins, top-k and exact vector search, on the GPU or the CPU.

Calls take batches from NumPy, PyTorch, CuPy or JAX, and give arrays of the same library.

>>> import lanework as lw
>>> tree = lw.VersionedBTree("int64", "float32")
>>> tree.insert([30, 10, 20], [3.0, 1.0, 2.0])
>>> values, found = tree.get([10, 11])
>>> values.tolist(), found.tolist()
([1.0, 0.0], [True, False])
"""

from ._cuckoo import CuckooMap, CuckooSet
from ._devices import why_not_gpu
from ._errors import DeviceFullError, NotCapturableError, PartlyAppliedError
from ._knn import knn
from ._libraries import trim
from ._memtable import MemTable
from ._native import VERSION
from ._nulls import Nullable
from ._relational import Factorizer, Matches, MultiMap, factorize, isin, join, take
from ._rows import RowTable
from ._scopes import Scope, get_include
from ._skiplist import SkipList
from ._store import Store, StoreSnapshot, Transaction
from ._strings import ByteStrings
from ._topk import topk
from ._trees import BTree, Difference, Op, Snapshot, VersionedBTree
from ._vectors import VectorIndex, repair
from ._wide import WideKeys

__version__ = VERSION

__all__ = [
    "BTree",
    "ByteStrings",
    "CuckooMap",
    "CuckooSet",
    "DeviceFullError",
    "Difference",
    "Factorizer",
    "Matches",
    "MemTable",
    "MultiMap",
    "NotCapturableError",
    "Nullable",
    "Op",
    "PartlyAppliedError",
    "RowTable",
    "Scope",
    "SkipList",
    "Snapshot",
    "Store",
    "StoreSnapshot",
    "Transaction",
    "VectorIndex",
    "VersionedBTree",
    "WideKeys",
    "factorize",
    "get_include",
    "isin",
    "join",
    "knn",
    "repair",
    "take",
    "topk",
    "trim",
    "why_not_gpu",
]

# Pickles name their classes, and must outlive this package's layout.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
