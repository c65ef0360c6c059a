"""Columns of byte strings."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from . import _native
from ._convert import Array, refuse_nulls
from ._libraries import Context, lend, library_of, with_validity
from ._nulls import split_nulls

ARROW_STRINGS = ("binary", "large_binary", "binary_view", "string", "large_string", "string_view")


class ByteStrings:
    """Strings in Arrow's layout: string `i` is `data[offsets[i]:offsets[i + 1]]`. Offsets have 32 or 64 bits.

    Results have this form, and it is the way to give strings that are on the GPU.

    >>> import lanework as lw
    >>> lw.ByteStrings([0, 2, 2, 3], list(b"abc")).to_list()
    [b'ab', b'', b'c']
    """

    def __init__(self, offsets: Array, data: Array) -> None:
        self.offsets = offsets
        self.data = np.frombuffer(data, np.uint8) if isinstance(data, bytes) else data

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        return f"ByteStrings({len(self)} strings in {len(self.data)} bytes)"

    def to_list(self) -> list[bytes]:
        """Copies the strings to the host."""
        offsets, data = (library_of(array).to_numpy(array) for array in (self.offsets, self.data))
        joined = np.asarray(data, np.uint8).tobytes()
        return [joined[start:end] for start, end in pairwise(np.asarray(offsets).tolist())]


def from_arrow(column: Any) -> ByteStrings:
    is_narrow = str(column.type) in ("binary", "string") and not hasattr(column, "combine_chunks")
    whole = column if is_narrow else column.cast("large_binary")
    if hasattr(whole, "combine_chunks"):
        whole = whole.combine_chunks()
    _, offsets, data = whole.buffers()
    bounds = np.frombuffer(offsets, np.int32 if is_narrow else np.int64)[
        whole.offset : whole.offset + len(whole) + 1
    ]
    # A slice shares its array's bytes, which needn't all be uploaded.
    return ByteStrings(bounds - bounds[0], np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]])


def encoded(item: Any, what: str) -> bytes:
    if isinstance(item, str):
        return item.encode()
    if isinstance(item, bytes | bytearray | memoryview):
        return bytes(item)
    raise TypeError(f"{what} must be bytes or str, and {item!r} is neither")


def as_strings(column: Any, what: str) -> ByteStrings:
    """Text is encoded as UTF-8."""
    if isinstance(column, ByteStrings):
        return column
    if isinstance(column, str | bytes | bytearray):
        raise TypeError(f"{what} must be a list of strings, not one string")
    refuse_nulls(column, what)
    if getattr(getattr(column, "dtype", None), "storage", None) == "pyarrow":
        # A column of pandas, which has Arrow's arrays inside.
        column = getattr(column, "array", column).__arrow_array__()
    if str(getattr(column, "type", "")) in ARROW_STRINGS and len(column) > 0:
        return from_arrow(column)
    strings = [
        encoded(item, what) for item in (column.to_pylist() if hasattr(column, "to_pylist") else column)
    ]
    return ByteStrings(np.array([0, *accumulate(map(len, strings))], np.int64), b"".join(strings))


def lend_strings(context: Context, column: Any, what: str) -> tuple[_native.Tensor, _native.Tensor]:
    column, valid = split_nulls(column, b"")
    strings = as_strings(column, what)
    is_narrow = (
        hasattr(strings.offsets, "dtype") and library_of(strings.offsets).type_of(strings.offsets) == "int32"
    )
    offsets = lend(context, strings.offsets, "int32" if is_narrow else "int64", "offsets")
    return with_validity(context, offsets, valid), lend(context, strings.data, "uint8", what)


def strings_from(context: Context, arrays: tuple[_native.Array, _native.Array]) -> ByteStrings:
    return ByteStrings(*context.results(*arrays))
