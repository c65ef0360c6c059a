"""Batches as columns of torch tensors, from any library's arrays and back."""

from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from .._convert import Array, type_name
from .._devices import open_device
from .._keys import KeyForm, Keys, Numbers, Tuples, Wide
from .._libraries import NUMPY, framework, library_of, prepare
from .._nulls import split_nulls
from .._strings import ByteStrings, as_strings
from .._structure import first_array
from .._wide import WideKeys, as_rows

Column: TypeAlias = Tensor | ByteStrings
"""Strings are made of tensors too. Their offsets are int64, and start at 0."""

TORCH = framework("torch")


def tensor_of(prepared: Array, device: Any) -> Tensor:
    if isinstance(prepared, np.ndarray):
        # An axis of one element can have any stride in NumPy, but not in torch.
        fits = prepared.flags.carray and all(
            step >= 0 and step % prepared.itemsize == 0 for step in prepared.strides
        )
        return torch.from_numpy(prepared if fits else prepared.copy()).to(device)
    tensor = prepared if isinstance(prepared, Tensor) else torch.from_dlpack(prepared)
    if tensor.device != device:
        raise ValueError(f"an array on {tensor.device} was given to a structure on {device}")
    return tensor.contiguous()


def strings_of(column: Any, what: str, device: Any) -> ByteStrings:
    strings = as_strings(column, what)
    offsets = tensor_of(prepare(strings.offsets, "int64", "offsets"), device)
    data = tensor_of(prepare(strings.data, "uint8", what), device)
    offsets = offsets if len(offsets) > 0 else offsets.new_zeros(1)
    if offsets[0] < 0 or offsets[-1] > len(data) or (offsets.diff() < 0).any():
        raise ValueError(f"the offsets of {what} must ascend, and lie within their {len(data)} bytes")
    return ByteStrings(offsets - offsets[0], data[offsets[0] : offsets[-1]])


def key_columns(form: KeyForm, keys: Keys, what: str, device: Any) -> tuple[list[Column], Tensor | None]:
    """Also which rows aren't null, if any may be."""
    keys, valid = split_nulls(keys, form.blank)
    if isinstance(form, Numbers):
        columns = [tensor_of(prepare(keys, form.dtype, what), device)]
    elif isinstance(form, Tuples):
        columns = []
        for field, dtype in zip(form.columns(keys, what), form.dtype, strict=True):
            own, is_valid = key_columns(Numbers(dtype), field, what, device)
            columns += own
            if is_valid is not None:
                valid = is_valid if valid is None else is_valid & mask_of(valid, len(is_valid), device)
        check_lengths(columns, "fields")
    elif isinstance(form, Wide):
        rows = tensor_of(as_rows(keys, form.dtype, what), device)
        columns = [rows if form.dtype == "bytes16" else rows.view(torch.uint64)]
    else:
        columns = [strings_of(keys, what, device)]
    return columns, None if valid is None else mask_of(valid, len(columns[0]), device)


def whole_columns(form: KeyForm, keys: Keys, what: str, device: Any) -> list[Column]:
    """Refuses nulls."""
    columns, valid = key_columns(form, keys, what, device)
    if valid is not None and not valid.all():
        raise ValueError(f"{what} can't be null, and row {int((~valid).nonzero()[0])} is")
    return columns


def mask_of(valid: Array, rows: int, device: Any) -> Tensor:
    mask = tensor_of(prepare(valid, "bool", "valid"), device)
    if len(mask) != rows:
        raise ValueError(f"a column of {rows} rows has validity for {len(mask)}")
    return mask


def check_lengths(columns: list[Column], what: str) -> None:
    if len(lengths := {len(column) for column in columns}) > 1:
        raise ValueError(f"the batch's {what} differ in length: {sorted(lengths)}")


def as_keys(form: KeyForm, columns: list[Any]) -> Keys:
    if isinstance(form, Tuples):
        return tuple(columns)
    return WideKeys(form.dtype, *columns) if isinstance(form, Wide) else columns[0]


def as_columns(keys: Keys) -> list[Column]:
    """For a result of a local structure."""
    return list(keys) if isinstance(keys, tuple) else [keys.data if isinstance(keys, WideKeys) else keys]


def result_like(like: Any, column: Column) -> Any:
    """The column in the library of the caller's input."""
    if isinstance(column, ByteStrings):
        return ByteStrings(result_like(like, column.offsets), result_like(like, column.data))
    library = library_of(first_array(like))
    if library is TORCH:
        return column
    if library is NUMPY:
        return column.numpy(force=True)
    context = library.context(open_device(column.device))
    output = context.output(tuple(column.shape), type_name(column.dtype))
    context.lend(column).copy_to(context.stream, output)
    return context.filled(output)
