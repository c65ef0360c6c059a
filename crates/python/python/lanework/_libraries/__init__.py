"""What differs between array libraries. None is imported before one of its arrays is seen."""

from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from .._convert import Array, as_numpy, convert, holds_all
from .._devices import opened
from .._native import Tensor
from .._nulls import split_nulls
from .base import NUMPY, Context, Library

__all__ = [
    "NUMPY",
    "Context",
    "Library",
    "framework",
    "lend",
    "library_of",
    "prepare",
    "prepare_rows",
    "trim",
    "type_in_place",
    "with_validity",
]

FRAMEWORKS = {"torch": "torch", "cupy": "cupy", "jax": "jax", "jaxlib": "jax"}

in_use = {NUMPY}


@cache
def framework(name: str) -> Library:
    library: Library = import_module(f"{__name__}.{name}").LIBRARY
    in_use.add(library)
    return library


@cache
def library_of_type(kind: type) -> Library:
    packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((framework(FRAMEWORKS[name]) for name in packages if name in FRAMEWORKS), NUMPY)


def library_of(array: Any) -> Library:
    kind: type = type(array)
    return library_of_type(kind)


def prepare(array: Array, dtype: str, what: str, ndim: int = 1) -> Array:
    """A contiguous array with this type and the same values, on the same device. On the host, it is NumPy's."""
    library = library_of(array)
    is_on_gpu = library.is_on_gpu(array)
    if not is_on_gpu:
        array = as_numpy(library.to_numpy(array), what)
        if array.shape == (0,):
            array = array.reshape((0,) * ndim)
    if len(array.shape) != ndim:
        expected = "one axis" if ndim == 1 else "a row for each"
        raise ValueError(f"{what} must be an array with {expected}, and have the shape {tuple(array.shape)}")
    if not is_on_gpu:
        return convert(array, dtype, what)
    given = library.type_of(array)
    if given != dtype and not holds_all(dtype, given):
        # To look at the values would be to wait for the stream.
        raise TypeError(f"{what} must be {dtype}, which can't hold every {given}: convert them first")
    return library.contiguous(array, dtype)


def type_in_place(array: Array) -> str | None:
    """The type of an array that kernels can read as it is, or `None` for what must become NumPy's first."""
    library = library_of(array)
    if not library.is_on_gpu(array) and not hasattr(array, "__dlpack__"):
        return None
    name = library.type_of(array) if hasattr(array, "dtype") else None
    # NumPy lacks the one, and torch widens the other on its way there.
    is_widened = name == "bfloat16" or (name == "float16" and library is not NUMPY)
    return None if is_widened and not library.is_on_gpu(array) else name


def prepare_rows(array: Array, dtype: str, what: str, ndim: int = 2) -> Array:
    """Like `prepare`, but a matrix may keep gaps between its rows."""
    library = library_of(array)
    is_readable = array.dtype.isnative if type(array) is np.ndarray else library.is_on_gpu(array)
    is_matrix = is_readable and ndim == len(array.shape) == 2
    if is_matrix and library.type_of(array) == dtype and library.has_only_gaps(array):
        return array
    return prepare(array, dtype, what, ndim)


def lend(context: Context, array: Array, dtype: str, what: str) -> Tensor:
    """A column, as an input of one call."""
    if context.is_ready(array, dtype):
        return context.lend(array)
    array, valid = split_nulls(array)
    return with_validity(context, context.lend(prepare(array, dtype, what)), valid)


def with_validity(context: Context, tensor: Tensor, valid: Array | None) -> Tensor:
    if valid is not None:
        tensor.set_validity(context.stream, context.lend(prepare(valid, "bool", "valid")))
    return tensor


def trim() -> None:
    """Waits for the streams that calls have used, and gives back the scratch memory that is kept for them.

    >>> import lanework as lw
    >>> lw.trim()
    """
    for library in in_use.copy():
        library.forget_streams()
    for device in set(opened.values()):
        device.stream.trim()
