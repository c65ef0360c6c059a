"""Columns of keys that have 16 bytes, for which no array library has a type."""

import operator
from typing import Any
from uuid import UUID

import numpy as np

from ._convert import Array, HostArray, refuse_nulls
from ._libraries import library_of, prepare

# The type and the number of the elements of one key.
ROWS = {"uint128": ("uint64", 2), "int128": ("uint64", 2), "bytes16": ("uint8", 16)}


class WideKeys:
    """Keys of "uint128", "int128" or "bytes16", as results have them.

    `data` has a row for each key: its 16 bytes, or an integer's low and then its high 64 bits.

    >>> import lanework as lw
    >>> tree = lw.BTree("uint128", "int32")
    >>> tree.insert([2**64 + 5], [1])
    >>> keys, _ = tree.export()
    >>> keys.data.tolist(), keys.to_list() == [2**64 + 5]
    ([[5, 1]], True)
    """

    def __init__(self, dtype: str, data: Array) -> None:
        self.dtype, self.data = dtype, data

    def __len__(self) -> int:
        return len(self.data)

    def __repr__(self) -> str:
        return f"WideKeys({len(self)} of {self.dtype})"

    def to_list(self) -> list[Any]:
        """Copies the keys to the host, as `int` or `bytes`."""
        rows = as_rows(np.asarray(library_of(self.data).to_numpy(self.data)), self.dtype, "keys")
        keys = rows.reshape(-1).view("V16").tolist()
        if self.dtype == "bytes16":
            return list(keys)
        return [int.from_bytes(key, "little", signed=self.dtype == "int128") for key in keys]


def packed(key: Any, dtype: str, what: str) -> bytes:
    """One key, as it lies in a row."""
    if dtype == "bytes16":
        key = key.bytes if isinstance(key, UUID) else key
        if not isinstance(key, bytes | bytearray | memoryview):
            raise TypeError(f"{what} must be bytes or UUIDs, and {key!r} is neither")
        if len(whole := bytes(key)) != 16:
            raise ValueError(f"{what} must have 16 bytes each, and {whole!r} has {len(whole)}")
        return whole
    try:
        number = key.int if isinstance(key, UUID) else operator.index(key)
        return number.to_bytes(16, "little", signed=dtype == "int128")
    except TypeError:
        raise TypeError(f"{what} must be integers, and {key!r} is not") from None
    except OverflowError:
        raise OverflowError(f"{what} must fit in {dtype}, and {key} doesn't") from None


def pack_all(column: Any, dtype: str, what: str) -> HostArray:
    if isinstance(column, str | bytes | bytearray | set | dict) or not hasattr(column, "__len__"):
        raise TypeError(f"{what} must be an array or a list, not {type(column).__name__}")
    refuse_nulls(column, what)
    if dtype == "bytes16" and isinstance(column, np.ndarray) and column.dtype in ("S16", "V16"):
        # The items of "S16" lack their trailing zeros.
        joined = column.tobytes()
    else:
        keys = column.to_pylist() if hasattr(column, "to_pylist") else column
        joined = b"".join(packed(key, dtype, what) for key in keys)
    element, width = ROWS[dtype]
    return np.frombuffer(joined, element).reshape(-1, width)


def as_rows(column: Any, dtype: str, what: str) -> Array:
    """A contiguous array with a row for each key, on the column's device."""
    if isinstance(column, WideKeys):
        if column.dtype != dtype:
            raise TypeError(f"{what} must be {dtype}, not {column.dtype}")
        column = column.data
    library, shape, (element, width) = library_of(column), getattr(column, "shape", ()), ROWS[dtype]
    if len(shape) < 2 and not library.is_on_gpu(column):
        return pack_all(library.to_numpy(column), dtype, what)
    if tuple(shape[1:]) != (width,):
        raise ValueError(f"{what} of {dtype} must have the shape (n, {width}), not {tuple(shape)}")
    given = library.type_of(column) if hasattr(column, "dtype") else type(column).__name__
    # Only the bits matter, and torch can do little with uint64.
    if given != element and (given, element) != ("int64", "uint64"):
        raise TypeError(f"{what} of {dtype} must be rows of {element}, not {given}")
    return prepare(column, given, what, ndim=2)
