"""Top-k."""

import operator
import sys

import numpy as np

from . import _native
from ._convert import SCALARS, Array, as_numpy, holds_all
from ._devices import open_device
from ._libraries import NUMPY, Context, library_of, prepare, prepare_rows, type_in_place


def topk(
    x: Array, k: int, largest: bool = True, sorted: bool = True, lengths: Array = None
) -> tuple[Array, Array]:
    """The `k` largest or smallest elements along the last axis, and their indices, on `x`'s device.

    The best comes first unless `sorted` is false, and of equal elements the one with the lower index. Every NaN
    ranks above infinity. A `k` above the axis's length stands for that length. With torch it has a gradient,
    and works under `torch.compile`.

    With `lengths`, only the first so many of each row count. A place that is then left over gets the index -1,
    and the value that would be chosen last: an infinity, or the least or greatest integer.

    >>> import lanework as lw
    >>> values, indices = lw.topk([[5, 9, 1, 9], [4, 3, 2, 1]], 2)
    >>> values.tolist(), indices.tolist()
    ([[9, 9], [4, 3]], [[1, 3], [0, 1]])
    >>> lw.topk([[5.0, 9.0, 1.0], [4.0, 7.0, 8.0]], 2, lengths=[3, 1])[1].tolist()
    [[1, 0], [0, -1]]
    """
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(x, torch.Tensor):
        return select(x, operator.index(k), bool(largest), bool(sorted), lengths)
    if torch.compiler.is_compiling():
        from ._torch_op import topk_op

        lengths = None if lengths is None else torch.as_tensor(lengths, device=x.device)
        values, indices = topk_op(x.detach(), k, largest, sorted, lengths)
    else:
        values, indices = select(x, operator.index(k), bool(largest), bool(sorted), lengths)
    if not x.requires_grad:
        return values, indices
    # A gather has the gradient of torch's own top-k.
    if lengths is None:
        return x.gather(-1, indices), indices
    return torch.where(indices < 0, values, x.gather(-1, indices.clamp(min=0))), indices


def widened(dtype: str) -> str:
    """The type in which such elements are ranked."""
    for wide in (dtype, "int32", "float32"):
        if wide in SCALARS and holds_all(wide, dtype):
            return wide
    raise TypeError(f"topk takes integers or floats of one type, not {dtype}")


def lend_lengths(context: Context, lengths: Array, shape: tuple[int, ...]) -> _native.Tensor:
    library = library_of(lengths)
    if library.is_on_gpu(lengths):
        # To refuse a negative one would be to wait for the stream.
        with library.wide_types():
            given, flat = tuple(lengths.shape), prepare(lengths.reshape(-1), "int64", "lengths").clip(min=0)
    else:
        lengths = as_numpy(library.to_numpy(lengths), "lengths")
        given, flat = lengths.shape, prepare(lengths.reshape(-1), "uint64", "lengths")
    if given != shape:
        raise ValueError(f"lengths must have the shape {shape}, with one for each row, not {given}")
    return context.lend(flat)


def select(x: Array, k: int, largest: bool, is_sorted: bool, lengths: Array) -> tuple[Array, Array]:
    library = library_of(x)
    if library is NUMPY and not library.is_on_gpu(x):
        x = as_numpy(x, "x")
    if k < 0 or len(x.shape) == 0:
        raise ValueError(
            f"topk takes a k of 0 or more and at least one axis, not {k} and the shape {tuple(x.shape)}"
        )
    context, dtype = library.context(open_device(library.device_of(x))), library.type_of(x)
    wide = dtype if dtype.endswith("float16") and type_in_place(x) else widened(dtype)
    keys, shape = (
        context.lend(prepare_rows(x, wide, "x", len(x.shape)), True),
        (*x.shape[:-1], min(k, x.shape[-1])),
    )
    own_lengths = None if lengths is None else lend_lengths(context, lengths, shape[:-1])
    values, indices = context.output(shape, wide), context.output(shape, "int64")
    if 0 not in shape:
        _native.topk(context.stream, keys, own_lengths, largest, is_sorted, values, indices)
    chosen = context.filled(values)
    if wide == "int32" != dtype and lengths is not None:
        # The padding must stay the worst of the narrower type.
        chosen = chosen.clip(*((0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)))
    return chosen if wide == dtype else library.contiguous(chosen, dtype), context.filled(indices)
