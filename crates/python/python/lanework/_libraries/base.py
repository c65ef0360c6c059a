"""NumPy's ways, which the frameworks override."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

import numpy as np

from .. import _native
from .._convert import Array, HostArray, type_name
from .._devices import Device
from .._errors import DeviceFullError
from .reaper import REAPER

# Each keeps up to 64 MiB of scratch memory.
MOST_STREAMS = 16

DLPACK_GPUS = (2, 13)

T = TypeVar("T")


class Context:
    """The stream of a call, and the way to its results. These go through host memory."""

    def __init__(
        self, stream: _native.Stream, from_numpy: Callable[[HostArray], Array] | None = None
    ) -> None:
        self.stream = stream
        self.from_numpy = from_numpy or (lambda array: array)

    def is_ready(self, column: Array, dtype: str) -> bool:
        """A quick test for the usual column, which needs no preparing."""
        return False

    def lend(self, prepared: Array, may_have_gaps: bool = False) -> _native.Tensor:
        tensor = _native.Tensor(self.stream, prepared, True, may_have_gaps)
        if type(prepared) is not np.ndarray:
            REAPER.wake()
        return tensor

    def output(self, shape: tuple[int, ...], dtype: str) -> Any:
        """Room for a call to fill."""
        return np.empty(shape, dtype)

    def filled(self, output: Any) -> Array:
        return self.from_numpy(output)

    def bools(self, bitmap: _native.Bitmap, count: int) -> Array:
        bools = self.output((count,), "bool")
        self.stream.expand(bitmap, bools)
        return self.filled(bools)

    def result(self, array: _native.Array) -> Array:
        if self.stream.ordinal is None:
            return self.from_numpy(np.from_dlpack(array))
        host = np.empty(array.shape, array.dtype)
        array.copy_to(self.stream, host)
        return self.from_numpy(host)

    def copy_of(self, array: _native.Array, shape: tuple[int, ...] | None = None) -> Array:
        """A result that another stream made, in this stream's memory."""
        output = self.output(tuple(array.shape) if shape is None else shape, array.dtype)
        array.copy_to(self.stream, output)
        return self.filled(output)

    def results(self, *arrays: _native.Array) -> tuple[Any, ...]:
        return tuple(map(self.result, arrays))

    def for_numpy(self) -> "Context":
        return Context(self.stream)

    def is_captured(self) -> bool:
        return False

    def release_cache(self) -> bool:
        """Has the framework give back the memory that it isn't using, if it can."""
        return False

    def grow(self, call: Callable[..., T], *arguments: Any) -> T:
        """Makes a call on this stream that may need memory from the driver, which a framework's cache may have."""
        try:
            return call(self.stream, *arguments)
        except DeviceFullError:
            if self.is_captured() or not self.release_cache():
                raise
        return call(self.stream, *arguments)


class Library:
    """NumPy, with all that converts to it, and any other array on a GPU that has DLPack."""

    def __init__(self) -> None:
        self.contexts: dict[tuple[int | None, int], Context] = {}

    def context(self, device: Device) -> Context:
        """For the library's current stream."""
        ordinal = device.ordinal
        key = (ordinal, 0 if ordinal is None else self.current_stream(ordinal))
        if known := self.contexts.get(key):
            return known
        for oldest in list(self.contexts)[: 1 - MOST_STREAMS]:
            self.contexts.pop(oldest, None)
        return self.contexts.setdefault(key, self.new_context(device))

    def forget_streams(self) -> None:
        for context in list(self.contexts.values()):
            context.stream.trim()
        self.contexts.clear()

    def current_stream(self, ordinal: int) -> int:
        return 0

    def new_context(self, device: Device) -> Context:
        return Context(device.stream)

    def is_on_gpu(self, array: Array) -> bool:
        return hasattr(array, "__cuda_array_interface__") and array.__dlpack_device__()[0] in DLPACK_GPUS

    def device_of(self, array: Array) -> str:
        return f"cuda:{array.__dlpack_device__()[1]}" if self.is_on_gpu(array) else "cpu"

    def to_numpy(self, array: Array) -> Any:
        """Something that NumPy can read. An array on a GPU is copied."""
        return array

    def type_of(self, array: Array) -> str:
        return type_name(array.dtype)

    def contiguous(self, array: Array, dtype: str) -> Array:
        return array if self.type_of(array) == dtype else array.astype(dtype)

    def has_only_gaps(self, matrix: Array) -> bool:
        """Whether each row is contiguous, and starts after the one before has ended."""
        row, step = getattr(matrix, "strides", (0, 0))
        size = matrix.dtype.itemsize
        return bool(step == size and row % size == 0 and row >= matrix.shape[1] * size)

    def wide_types(self) -> AbstractContextManager[Any]:
        """In this, arithmetic keeps 64 bits."""
        return nullcontext()


NUMPY = Library()
