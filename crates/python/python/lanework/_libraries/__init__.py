"""What differs between array libraries. None is imported before one of its arrays is seen."""

from functools import cache
from importlib import import_module
from typing import Any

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
    "trim",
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
