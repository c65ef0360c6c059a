"""How each type of key goes to the native module, and comes back."""

import struct
from typing import Any, TypeAlias

from ._convert import SCALARS, bits_of, scalar_name, type_name
from ._libraries import Context, lend, with_validity
from ._nulls import Nullable, split_nulls
from ._strings import encoded, lend_strings, strings_from
from ._wide import ROWS, WideKeys, as_rows, packed

KeyType: TypeAlias = str | tuple[str, ...]

Keys: TypeAlias = Any
"""A batch of keys: an array, a tuple of arrays, `ByteStrings` or `WideKeys`. As an input, also a list."""


class KeyForm:
    dtype: KeyType
    # What stands for a null, in a batch that has nothing else.
    blank: Any = 0

    def lend(self, context: Context, keys: Keys, what: str = "keys") -> tuple[Any, int]:
        """The native form of some keys, and their number."""
        raise NotImplementedError

    def one(self, key: Any, what: str) -> bytes | list[int]:
        """The native form of one key: a string, or the bits of its fields from the most significant on."""
        raise NotImplementedError

    def result(self, context: Context, keys: Any) -> Keys:
        raise NotImplementedError

    def outputs(self, context: Context, count: int) -> list[Any]:
        """Room for a call to fill."""
        raise NotImplementedError

    def filled(self, context: Context, outputs: list[Any]) -> Keys:
        raise NotImplementedError


class Numbers(KeyForm):
    dtype: str

    def __init__(self, dtype: Any) -> None:
        self.dtype = scalar_name(dtype, "keys")

    def lend(self, context: Context, keys: Keys, what: str = "keys") -> tuple[Any, int]:
        tensor = lend(context, keys, self.dtype, what)
        return tensor, len(tensor)

    def one(self, key: Any, what: str) -> list[int]:
        return [bits_of(key, self.dtype, what)]

    def result(self, context: Context, keys: Any) -> Keys:
        return context.result(keys)

    def outputs(self, context: Context, count: int) -> list[Any]:
        return [context.output((count,), self.dtype)]

    def filled(self, context: Context, outputs: list[Any]) -> Keys:
        return context.filled(*outputs)


class Tuples(KeyForm):
    dtype: tuple[str, ...]

    def __init__(self, fields: tuple[Any, ...] | list[Any]) -> None:
        self.dtype = tuple(scalar_name(field, "a key's fields") for field in fields)
        self.blank = (0,) * len(self.dtype)

    def lend(self, context: Context, keys: Keys, what: str = "keys") -> tuple[Any, int]:
        keys, valid = split_nulls(keys, self.blank) if isinstance(keys, Nullable | list) else (keys, None)
        columns = zip(self.columns(keys, what), self.dtype, strict=True)
        tensors = [lend(context, column, dtype, what) for column, dtype in columns]
        return tensors, len(with_validity(context, tensors[0], valid))

    def one(self, key: Any, what: str) -> list[int]:
        fields = zip(self.checked(key, what, "numbers"), self.dtype, strict=True)
        return [bits_of(number, dtype, what) for number, dtype in fields]

    def result(self, context: Context, keys: Any) -> Keys:
        return context.results(*keys)

    def outputs(self, context: Context, count: int) -> list[Any]:
        return [context.output((count,), dtype) for dtype in self.dtype]

    def filled(self, context: Context, outputs: list[Any]) -> Keys:
        return tuple(map(context.filled, outputs))

    def columns(self, keys: Keys, what: str) -> tuple[Any, ...]:
        if isinstance(keys, list) and all(isinstance(row, tuple) for row in keys):
            rows = [self.checked(row, what, "numbers") for row in keys]
            keys = tuple([row[field] for row in rows] for field in range(len(self.dtype)))
        return self.checked(keys, what, "arrays, or a list of tuples")

    def checked(self, fields: Any, what: str, items: str) -> tuple[Any, ...]:
        # A list of lists, or a matrix, could be either rows or columns.
        if not isinstance(fields, tuple):
            raise TypeError(f"{what} must be a tuple of {items}, not {type(fields).__name__}")
        if len(fields) != len(self.dtype):
            raise ValueError(f"{what} must have {len(self.dtype)} fields, not {len(fields)}")
        return fields


class Wide(KeyForm):
    dtype: str

    def __init__(self, dtype: str) -> None:
        self.dtype, self.blank = dtype, bytes(16) if dtype == "bytes16" else 0

    def lend(self, context: Context, keys: Keys, what: str = "keys") -> tuple[Any, int]:
        keys, valid = split_nulls(keys, self.blank)
        rows = as_rows(keys, self.dtype, what)
        return with_validity(context, context.lend(rows), valid), rows.shape[0]

    def one(self, key: Any, what: str) -> list[int]:
        row = packed(key, self.dtype, what)
        return list(struct.unpack(">2Q", row if self.dtype == "bytes16" else row[::-1]))

    def result(self, context: Context, keys: Any) -> Keys:
        return WideKeys(self.dtype, context.result(keys))

    def outputs(self, context: Context, count: int) -> list[Any]:
        element, width = ROWS[self.dtype]
        return [context.output((count, width), element)]

    def filled(self, context: Context, outputs: list[Any]) -> Keys:
        return WideKeys(self.dtype, context.filled(*outputs))


class Strings(KeyForm):
    dtype = "bytes"
    blank = b""

    def lend(self, context: Context, keys: Keys, what: str = "keys") -> tuple[Any, int]:
        offsets, data = lend_strings(context, keys, what)
        return (offsets, data), max(len(offsets) - 1, 0)

    def one(self, key: Any, what: str) -> bytes:
        return encoded(key, what)

    def result(self, context: Context, keys: Any) -> Keys:
        return strings_from(context, keys)

    def outputs(self, context: Context, count: int) -> list[Any]:
        raise ValueError("room can't be given for strings, as their size isn't known beforehand")


def form_for_tree(key: Any) -> KeyForm:
    if isinstance(key, tuple | list):
        return Tuples(key)
    name = key if isinstance(key, str) and key in ROWS else type_name(key)
    if name not in (names := (*SCALARS, *ROWS, "bytes")):
        raise TypeError(f"keys can't be {name}: give one of {', '.join(names)}, or a tuple of numbers")
    return Wide(name) if name in ROWS else Strings() if name == "bytes" else Numbers(name)
