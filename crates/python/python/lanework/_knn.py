"""Nearest neighbours among the caller's own rows, and the forms in which searches take vectors."""

import operator

import numpy as np

from . import _native
from ._convert import Array, as_numpy, convert
from ._devices import open_device
from ._libraries import library_of, prepare, prepare_rows, type_in_place

NUMBERS = ("float32", "float16", "bfloat16", "int8", "uint8")
METRICS_OF_BITS = ("hamming", "tanimoto", "dice")


def prepare_vectors(vectors: Array, are_bits: bool, what: str) -> Array:
    """A matrix of bytes, or of one of the `NUMBERS`, which may have gaps between its rows."""
    if are_bits:
        return prepare(vectors, "uint8", what, ndim=2)
    if isinstance(vectors, list | tuple):
        # Python's floats have no narrower type to be written in. One that overflows becomes an infinity.
        exact = convert(as_numpy(vectors, what), "float64", what)
        with np.errstate(over="ignore", under="ignore"):
            vectors = exact.astype(np.float32)
        if exact.ndim == 2 and (is_lost := exact.any(1) & ~vectors.any(1)).any():
            raise ValueError(
                f"row {is_lost.argmax()} of the {what} would be all zeroes as float32: scale it up"
            )
    own = type_in_place(vectors)
    return prepare_rows(vectors, own if own in NUMBERS else "float32", what)


def knn(queries: Array, data: Array, k: int, metric: str = "l2") -> tuple[Array, Array]:
    """The distances and row numbers of each query's `k` nearest rows of `data`, or of all if there are fewer.

    It is exact, runs on `data`'s device, reads `data` in place, and doesn't wait. Distances are float64, as
    a `VectorIndex` gives them, and one that is NaN ranks last. Rows are float32, float16, bfloat16, int8 or
    uint8, under "l2" (squared), "dot" or "cosine". Under "hamming", "tanimoto" or "dice" they are bytes of bits.

    >>> import lanework as lw
    >>> distances, rows = lw.knn([[3, 3]], [[0, 0], [3, 4], [1, 0]], 2)
    >>> distances.tolist(), rows.tolist()
    ([[1.0, 13.0]], [[1, 2]])
    """
    if (k := operator.index(k)) < 0:
        raise ValueError(f"k can't be negative, and is {k}")
    library, are_bits = library_of(data), metric.strip().lower() in METRICS_OF_BITS
    context = library.context(open_device(library.device_of(data)))
    queries, data = prepare_vectors(queries, are_bits, "queries"), prepare_vectors(data, are_bits, "data")
    shape = (queries.shape[0], min(k, data.shape[0]))
    if queries.shape[0] > 0 and data.shape[0] > 0 and queries.shape[1] != data.shape[1]:
        raise ValueError(f"the queries have {queries.shape[1]} columns, and the data has {data.shape[1]}")
    distances, rows = context.output(shape, "float64"), context.output(shape, "int64")
    if 0 not in shape:
        _native.knn(
            context.stream, context.lend(queries, True), context.lend(data, True), metric, distances, rows
        )
    return context.filled(distances), context.filled(rows)
