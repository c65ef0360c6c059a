"""PyTorch: its current stream, and its allocator."""

from functools import cache, partial
from math import prod
from typing import Any

import torch

from .. import _native
from .._convert import Array, type_name
from .._devices import Device
from .base import Context, Library

HAS_CUDA = torch.backends.cuda.is_built()


@cache
def dtype_named(name: str) -> Any:
    return getattr(torch, name)


name_of_dtype = cache(type_name)


def allocate(own: Any, size: int, handle: int) -> tuple[Any, int] | None:
    stream = own if handle == own.cuda_stream else torch.cuda.ExternalStream(handle, own.device)
    try:
        with torch.cuda.stream(stream), torch.inference_mode(False):
            block = torch.empty(size, dtype=torch.uint8, device=own.device)
    except torch.OutOfMemoryError:
        return None
    return block, block.data_ptr()


class TorchContext(Context):
    def __init__(self, device: Device) -> None:
        self.torch_stream = own = torch.cuda.current_stream(device.ordinal)
        self.device = place = own.device
        stream = device.stream.borrow(own.cuda_stream, partial(allocate, own))
        super().__init__(stream, lambda array: torch.from_numpy(array).to(place))

    def is_ready(self, column: Array, dtype: str) -> bool:
        return bool(
            type(column) is torch.Tensor
            and column.dtype is dtype_named(dtype)
            and column.is_cuda
            and column.ndim == 1
            and column.is_contiguous()
            and not (column.requires_grad or column.is_neg())
        )

    def lend(self, prepared: Array, may_have_gaps: bool = False) -> _native.Tensor:
        if not isinstance(prepared, torch.Tensor):
            return super().lend(prepared, may_have_gaps)
        tensor = _native.Tensor(self.stream, prepared, False, may_have_gaps)
        prepared.record_stream(self.torch_stream)
        return tensor

    def output(self, shape: tuple[int, ...], dtype: str) -> Any:
        return torch.empty(*shape, dtype=dtype_named(dtype), device=self.device)

    def filled(self, output: Any) -> Array:
        return output

    def result(self, array: _native.Array) -> Array:
        # Unlike a tensor from DLPack, a view of torch's own block heeds `record_stream`.
        dtype, shape = dtype_named(array.dtype), array.shape
        elements = array.block(self.stream)[: prod(shape) * dtype.itemsize].view(dtype)
        return elements if len(shape) == 1 else elements.view(shape)

    def is_captured(self) -> bool:
        return bool(torch.cuda.is_current_stream_capturing())

    def release_cache(self) -> bool:
        torch.cuda.empty_cache()
        return True


class Torch(Library):
    def current_stream(self, ordinal: int) -> int:
        if not HAS_CUDA:
            raise RuntimeError("the structure is on a GPU, and this torch was built without CUDA")
        # As torch's own compiled code does. The public call takes several microseconds.
        return int(torch._C._cuda_getCurrentRawStream(ordinal))

    def new_context(self, device: Device) -> Context:
        return Context(device.stream, torch.from_numpy) if device.ordinal is None else TorchContext(device)

    def is_on_gpu(self, array: Array) -> bool:
        return bool(array.is_cuda)

    def device_of(self, array: Array) -> str:
        return str(array.device)

    def to_numpy(self, array: Array) -> Any:
        if array.is_floating_point() and array.itemsize < 4:
            # NumPy lacks most of these.
            array = array.float()
        return array.numpy(force=True)

    def type_of(self, array: Array) -> str:
        return name_of_dtype(array.dtype)

    def has_only_gaps(self, matrix: Array) -> bool:
        row, step = matrix.stride()
        return bool(step == 1 and row >= matrix.shape[1] and not (matrix.requires_grad or matrix.is_neg()))

    def contiguous(self, array: Array, dtype: str) -> Array:
        if array.requires_grad or array.is_neg():
            array = array.detach().resolve_neg()
        wanted = dtype_named(dtype)
        return (array if array.dtype is wanted else array.to(wanted)).contiguous()


LIBRARY = Torch()
