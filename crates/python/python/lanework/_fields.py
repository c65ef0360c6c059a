"""Keys of any columns, whose types come from the data: for `factorize`, `isin` and joins."""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from . import _native
from ._convert import SCALARS, Array, as_numpy, convert, holds_all
from ._libraries import NUMPY, Context, Library, library_of, prepare, with_validity
from ._nulls import Nullable, split_nulls
from ._strings import ARROW_STRINGS, ByteStrings, lend_strings
from ._structure import first_array

AnyKeys: TypeAlias = Any
"""A column of numbers or strings, a matrix whose rows are keys, or a tuple or table of those."""

NUMBERS = ("uint8", "int8", "uint16", "int16", *SCALARS)

# What a column holds that has no type of its own, being an empty list or all nulls.
UNTYPED = "nothing"


@dataclass(frozen=True)
class FieldType:
    dtype: str
    # Of one row: empty, or the width of a matrix.
    shape: tuple[int, ...] = ()

    def __str__(self) -> str:
        return f"rows of {self.shape[0]} {self.dtype}" if self.shape else self.dtype

    @property
    def is_time(self) -> bool:
        return self.dtype.startswith(("datetime64", "timedelta64"))

    @property
    def stored(self) -> str:
        """The type in which its numbers are compared."""
        if self.is_time or self.dtype == UNTYPED:
            return "int64"
        for wide in (self.dtype, "uint8", "float32"):
            if wide in NUMBERS and holds_all(wide, self.dtype):
                return wide
        raise TypeError(f"keys must be numbers, times or strings, not {self.dtype}")

    def result(self, context: Context, arrays: list[_native.Array]) -> Any:
        if self.dtype == "bytes":
            return ByteStrings(*context.results(*arrays))
        numbers = context.result(*arrays)
        library = library_of(numbers)
        with library.wide_types():
            numbers = (
                numbers.reshape(numbers.shape[0] // self.shape[0], *self.shape) if self.shape else numbers
            )
        if self.is_time:
            return numbers.view(self.dtype) if library is NUMPY else numbers
        return numbers if self.dtype in (UNTYPED, self.stored) else library.contiguous(numbers, self.dtype)


@dataclass(frozen=True)
class Field:
    data: Any
    valid: Array | None
    type: FieldType

    @property
    def is_on_gpu(self) -> bool:
        array = first_array(self.data)
        return library_of(array).is_on_gpu(array)

    def lend(self, context: Context, wanted: FieldType, what: str) -> Any:
        """As the native module takes a column of that type."""
        data, own = self.data, self.type
        if own.dtype == UNTYPED:
            is_text = wanted.dtype == "bytes"
            data = [b""] * len(data) if is_text else np.zeros((len(data), *wanted.shape), wanted.stored)
        elif (own.shape, own.dtype == "bytes", own.is_time) != (
            wanted.shape,
            wanted.dtype == "bytes",
            wanted.is_time,
        ):
            raise TypeError(f"{what} of {own} can't be compared with {wanted}")
        if wanted.dtype == "bytes":
            return lend_strings(context, data if self.valid is None else Nullable(data, self.valid), what)
        if own.is_time:
            data = data.astype(wanted.dtype, casting="safe").view("int64")
        numbers = context.lend(prepare(data, wanted.stored, what, 1 + len(wanted.shape)))
        return with_validity(context, numbers, self.valid), wanted.shape[0] if wanted.shape else 1


def has_strings(column: Any) -> bool:
    if isinstance(column, ByteStrings) or str(getattr(column, "type", "")) in ARROW_STRINGS:
        return True
    if not hasattr(column, "__iter__") or isinstance(column, str | bytes | dict | set):
        return False
    return getattr(column, "ndim", 1) == 1 and isinstance(next(iter(column), None), str | bytes)


def field_of(column: Any, what: str) -> Field:
    if hasattr(column, "null_count") and hasattr(getattr(column, "type", None), "index_type"):
        column = column.cast(column.type.value_type)
    data, valid = split_nulls(column)
    library = library_of(data)
    if isinstance(data, list) and (
        not data or (valid is not None and data is not getattr(column, "values", None) and not valid.any())
    ):
        return Field(data, valid, FieldType(UNTYPED))
    if library is NUMPY and not library.is_on_gpu(data):
        if has_strings(data):
            return Field(data, valid, FieldType("bytes"))
        data = as_numpy(data, what)
        if data.dtype.kind in "SUO" and data.size == 0:
            return Field([], valid, FieldType(UNTYPED))
        if data.dtype.kind == "O":
            data = convert(
                data, "float64" if any(isinstance(item, float) for item in data.flat) else "int64", what
            )
        if data.dtype.kind in "Mm" and data.ndim == 1 and np.isnat(data).any():
            valid = ~np.isnat(data) if valid is None else ~np.isnat(data) & np.asarray(valid, bool)
    if len(data.shape) not in (1, 2) or 0 in data.shape[1:]:
        raise ValueError(f"{what} must be a column or a matrix, and have the shape {tuple(data.shape)}")
    return Field(data, valid, FieldType(library.type_of(data), tuple(data.shape[1:])))


class Fields:
    """A batch of keys."""

    def __init__(self, keys: AnyKeys, what: str = "keys") -> None:
        if hasattr(keys, "iloc") and keys.ndim == 2:
            keys = tuple(column for _, column in keys.items())
        elif hasattr(keys, "num_columns"):
            keys = tuple(keys.columns)
        self.what, self.is_tuple = what, isinstance(keys, tuple)
        self.fields = [field_of(column, what) for column in (keys if self.is_tuple else [keys])]
        if not self.fields:
            raise ValueError(f"{what} must have at least one column")
        self.like = first_array(self.fields[0].data)

    @property
    def types(self) -> list[FieldType]:
        return [field.type for field in self.fields]

    @property
    def stored_types(self) -> list[FieldType]:
        """For a structure, whose later batches may need more than a bool's or a half float's values."""
        return [
            kind if kind.is_time or kind.dtype in ("bytes", UNTYPED) else replace(kind, dtype=kind.stored)
            for kind in self.types
        ]

    @property
    def library(self) -> Library:
        return library_of(self.like)

    @property
    def gpu(self) -> str | None:
        """The one that any of its columns is on."""
        arrays = (first_array(field.data) for field in self.fields if field.is_on_gpu)
        return next((library_of(array).device_of(array) for array in arrays), None)

    def lend(self, context: Context, types: list[FieldType]) -> list[Any]:
        self.check_columns(len(types))
        return [
            field.lend(context, wanted, self.what) for field, wanted in zip(self.fields, types, strict=True)
        ]

    def check_columns(self, count: int) -> None:
        if len(self.fields) != count:
            raise ValueError(f"{self.what} must have {count} columns, not {len(self.fields)}")

    def common_types(self, others: "Fields") -> list[FieldType]:
        others.check_columns(len(self.fields))
        return [common_type(*pair) for pair in zip(self.fields, others.fields, strict=True)]


def common_type(one: Field, other: Field) -> FieldType:
    """One that holds both. Failing that, a column on the host is checked against the other's type."""
    first, second = one.type, other.type
    if UNTYPED in (first.dtype, second.dtype):
        return second if first.dtype == UNTYPED else first
    if first.is_time and second.is_time:
        return FieldType(np.promote_types(first.dtype, second.dtype).name)
    if first == second or first.is_time or second.is_time or "bytes" in (first.dtype, second.dtype):
        return first
    for wide in sorted(NUMBERS, key=lambda name: np.dtype(name).itemsize):
        if holds_all(wide, first.stored) and holds_all(wide, second.stored):
            return replace(first, dtype=wide)
    # Between an integer of 64 bits and a float, a whole float converts exactly.
    prefers_first = not other.is_on_gpu and (one.is_on_gpu or "int64" in first.dtype)
    return replace(first, dtype=(first if prefers_first else second).stored)


def keys_from(
    context: Context, types: list[FieldType], columns: list[list[_native.Array]], is_tuple: bool
) -> AnyKeys:
    results = tuple(kind.result(context, arrays) for kind, arrays in zip(types, columns, strict=True))
    return results if is_tuple else results[0]
