"""Columns that have nulls."""

from typing import Any

import numpy as np

from ._convert import Array


class Nullable:
    """A column, and an array of bool that is false where it is null. A null key is never found, and can't be written.

    It is the way to pass one call's results to the next. Nulls of Arrow, pandas and masked arrays, and `None` in a
    list, need no wrapping.

    >>> import lanework as lw
    >>> parents = lw.CuckooMap("int64", "int64")
    >>> parents.insert([2, 0], [0, 5])
    >>> parents.get(lw.Nullable(*parents.get([2, 9])))[1].tolist()
    [True, False]
    """

    def __init__(self, values: Array, valid: Array) -> None:
        self.values, self.valid = values, valid

    def __len__(self) -> int:
        return len(self.valid)

    def __repr__(self) -> str:
        return f"Nullable({self.values!r}, {self.valid!r})"


def split_nulls(column: Any, blank: Any = 0) -> tuple[Any, Array | None]:
    """The column with some value in place of each null, and which rows are valid, if any may not be.

    That value is one of the column's own, so that it has the column's type. If there are none, it is `blank`.
    """
    if isinstance(column, Nullable):
        return column.values, column.valid
    if isinstance(column, np.ma.MaskedArray):
        is_null = np.ma.getmaskarray(column)
        valid = ~is_null.any(tuple(range(1, is_null.ndim)))
        return np.where(
            is_null, np.zeros((), column.dtype) if column.dtype != object else blank, column.data
        ), valid
    if isinstance(column, list) or (
        type(column) is np.ndarray and column.dtype == object and column.ndim == 1
    ):
        if not any(item is None for item in column):
            return column, None
        filler = next((item for item in column if item is not None), blank)
        return [filler if item is None else item for item in column], np.array(
            [item is not None for item in column]
        )
    if hasattr(column, "is_valid") and getattr(column, "null_count", False):
        valid, held = np.asarray(column.is_valid()), column.drop_null()
        return column.fill_null(held[0]) if len(held) > 0 else [blank] * len(column), valid
    # A NaN among NumPy's floats is a value.
    if hasattr(column, "isna") and column.ndim == 1 and not is_plain(column.dtype):
        valid = ~np.asarray(column.isna())
        if not valid.all():
            rows = np.where(valid, np.arange(len(valid)), valid.argmax())
            return column.take(rows) if valid.any() else [blank] * len(column), valid
    return column, None


def is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind != "O"
