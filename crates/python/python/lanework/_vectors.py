"""The vector index."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self, TypeAlias

import numpy as np

from . import _native
from ._convert import Array, HostArray, count_or_all, refuse_nulls, type_name
from ._devices import open_device
from ._errors import NotCapturableError
from ._knn import prepare_vectors
from ._libraries import Context, library_of, prepare

Path: TypeAlias = str | os.PathLike[str]
Weights: TypeAlias = tuple[float, float] | None
Ids: TypeAlias = _native.Array | list[str]


class VectorIndex:
    """Vectors with ids, and exact searches over them, in memory or with a durable file.

    Vectors are rows of floats or, with `bits`, of bytes as `numpy.packbits` makes them. Ids are numbers or
    text. They come out as int64 where all are numbers, and otherwise as a NumPy array of `str`.

    >>> import lanework as lw
    >>> index = lw.VectorIndex(dims=2, metric="l2")
    >>> index.upsert(["home", "work", "park"], [[0, 0], [3, 4], [1, 0]])
    0
    >>> distances, ids = index.search([[3, 3]], 2)
    >>> distances.tolist(), ids.tolist()
    ([[1.0, 13.0]], [['work', 'park']])
    """

    def __init__(
        self,
        dims: int | None = None,
        metric: str | None = None,
        dtype: Any = None,
        *,
        bits: int | None = None,
        device: Any = None,
        memory_limit: int | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> None:
        """For `dims` floats, stored as "float32", "float16", "bfloat16", "int8" or "uint8", under "l2"
        (squared), "dot" or "cosine". Or for `bits`, under "hamming", "tanimoto", "dice" or "cosine". The first of
        each is the default."""
        self._create(None, define(dims, metric, dtype, bits, metadata), device, memory_limit)

    @classmethod
    def create(
        cls,
        path: Path,
        dims: int | None = None,
        metric: str | None = None,
        dtype: Any = None,
        *,
        bits: int | None = None,
        device: Any = None,
        memory_limit: int | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> Self:
        """An empty index in a new file. Each write is on the disk when it returns."""
        index = cls.__new__(cls)
        index._create(path, define(dims, metric, dtype, bits, metadata), device, memory_limit)
        return index

    @classmethod
    def open(
        cls, path: Path, *, read_only: bool = False, device: Any = None, memory_limit: int | None = None
    ) -> Self:
        """The index in a file, which has one writer at a time."""
        index, limit = cls.__new__(cls), count_or_all(memory_limit, "memory_limit")
        index._adopt(
            _native.Index.open(open_device(device).stream, path, read_only, limit), device, memory_limit
        )
        for warning in index._native.warnings():
            warnings.warn(f"{os.fspath(path)}: {warning}", stacklevel=2)
        return index

    def _create(
        self, path: Path | None, definition: dict[str, Any], device: Any, limit: int | None, first_id: int = 0
    ) -> None:
        most = count_or_all(limit, "memory_limit")
        self._adopt(
            _native.Index(open_device(device).stream, path, definition, most, first_id), device, limit
        )

    def _adopt(self, native: _native.Index, device: Any, memory_limit: int | None) -> None:
        self._native, self._device, self._memory_limit = native, open_device(device), memory_limit
        self._definition = native.definition()
        # All of an index's work is on the stream that it was made with.
        self._own = Context(self._device.stream)

    @property
    def device(self) -> str:
        """`"cpu"` or `"cuda:N"`."""
        return self._device.name

    @property
    def dims(self) -> int | None:
        """The floats in a vector, unless it has bits."""
        return None if self.bits else int(self._definition["width"])

    @property
    def bits(self) -> int | None:
        """The bits in a vector, unless it has floats."""
        return self._definition["width"] if self._definition["element"] == "bit" else None

    @property
    def metric(self) -> str:
        """The name of its metric."""
        return str(self._definition["metric"])

    @property
    def metadata(self) -> dict[str, str]:
        """The notes that it was made with."""
        return dict(self._definition["metadata"])

    def add(self, vectors: Array) -> Array:
        """Adds vectors, as a whole or not at all, and returns the numbers that it chose as their ids."""
        context = self._context(vectors)
        ids, failure = self._native.add(self._vectors(vectors, "vectors"))
        warn_of_compaction(failure)
        return context.from_numpy(np.from_dlpack(ids))

    def upsert(self, ids: Array, vectors: Array) -> int:
        """Adds or replaces vectors, as a whole or not at all, and returns how many it replaced."""
        self._context(vectors)
        replaced, failure = self._native.upsert(self._ids(ids), self._vectors(vectors, "vectors"), None)
        warn_of_compaction(failure)
        return replaced

    def delete(self, ids: Array) -> Array:
        """Deletes rows, and says for each id whether it had one."""
        context = self._context(ids)
        was_deleted, failure = self._native.delete(self._ids(ids), None)
        warn_of_compaction(failure)
        return context.from_numpy(np.from_dlpack(was_deleted))

    def search(
        self,
        queries: Array,
        k: int,
        *,
        among: Array = None,
        among_each: Iterable[Array] | None = None,
        tversky: Weights = None,
    ) -> tuple[Array, Array]:
        """The distances and ids of each query's `k` nearest rows, or of all if there are fewer, nearest first.

        With `among`, it looks only at the rows with those ids. `among_each` has such ids for each query: pass
        one object for all that share them. A query with too few is padded with infinity, and -1 or `None`.
        `tversky` measures bits with these weights for those that only the query has, and only the row.
        """
        context, most = self._context(queries), count_or_all(k, "k")
        wanted = self._wanted(among, among_each, tversky) | {"k": most}
        offsets, distances, ids = self._native.search(self._vectors(queries, "queries"), wanted)
        host, count = context.for_numpy(), offsets.shape[0] - 1
        width = distances.shape[0] // count if count > 0 and among_each is None else min(most, len(self))
        lengths = np.full(count, width) if among_each is None else np.diff(host.copy_of(offsets))
        if np.all(lengths == width):
            return context.copy_of(distances, (count, width)), ids_for(context, ids, (count, width))
        is_filled = np.arange(max(width, lengths.max())) < lengths[:, None]
        own = padded(ids_for(host, ids), is_filled, None if isinstance(ids, list) else -1)
        return context.from_numpy(padded(host.copy_of(distances), is_filled, np.inf)), (
            own if isinstance(ids, list) else context.from_numpy(own)
        )

    def within(
        self,
        queries: Array,
        radius: float | None = None,
        *,
        min_similarity: float | None = None,
        limit: int | None = None,
        among: Array = None,
        among_each: Iterable[Array] | None = None,
        tversky: Weights = None,
    ) -> tuple[Array, Array, Array]:
        """The offsets, distances and ids of the rows within a radius of each query, nearest first.

        Under "tanimoto", "dice", "cosine" or `tversky`, `min_similarity` can stand for the radius.
        """
        context, most = self._context(queries), None if limit is None else count_or_all(limit, "limit")
        wanted = self._wanted(among, among_each, tversky) | bound_of(radius, min_similarity) | {"k": most}
        offsets, distances, ids = self._native.search(self._vectors(queries, "queries"), wanted)
        return context.copy_of(offsets), context.copy_of(distances), ids_for(context, ids)

    def pairs(
        self,
        radius: float | None = None,
        *,
        min_similarity: float | None = None,
        among: Array = None,
        tversky: Weights = None,
        like: Array = None,
    ) -> tuple[Array, Array, Array]:
        """The earlier id, the later id and the distance of each pair of rows within a radius of each other.

        They are arrays of `like`'s library. `iter_pairs` gives a result that is too large for memory.

        >>> import lanework as lw
        >>> index = lw.VectorIndex(dims=1)
        >>> _ = index.add([[0], [5], [1], [7]])
        >>> [column.tolist() for column in index.pairs(4)]
        [[0, 1], [2, 3], [1.0, 4.0]]
        """
        context, none = self._context(like), np.empty(0, np.int64)
        pieces = self.iter_pairs(radius, min_similarity=min_similarity, among=among, tversky=tversky)
        first, second, distances = zip((none, none, np.empty(0)), *pieces, strict=True)

        def joined(column: tuple[HostArray, ...]) -> Array:
            return context.from_numpy(np.concatenate(column))

        if any(ids.dtype == object for ids in first):
            return joined_as_text(first), joined_as_text(second), joined(distances)
        return joined(first), joined(second), joined(distances)

    def iter_pairs(
        self,
        radius: float | None = None,
        *,
        min_similarity: float | None = None,
        among: Array = None,
        tversky: Weights = None,
        like: Array = None,
    ) -> Iterator[tuple[Array, Array, Array]]:
        """Likewise, in pieces of up to about 4 million pairs, of the index as it is now."""
        self._context(like)
        pieces = self._native.pairs(self._wanted(among, None, tversky) | bound_of(radius, min_similarity))

        def convert(first: Ids, second: Ids, distances: _native.Array) -> tuple[Array, Array, Array]:
            context = self._context(like)
            return ids_for(context, first), ids_for(context, second), context.copy_of(distances)

        return (convert(*piece) for piece in iter(pieces.next, None))

    def get(self, ids: Array) -> tuple[Array, Array]:
        """Each id's vector or zeroes, and whether it was found."""
        context = self._context(ids)
        vectors, found = self._native.get(self._ids(ids))
        return context.from_numpy(self._rows(vectors)), context.from_numpy(np.from_dlpack(found))

    def contains(self, ids: Array) -> Array:
        """Whether each id has a row."""
        return self._context(ids).from_numpy(np.from_dlpack(self._native.contains(self._ids(ids))))

    def export(self, *, like: Array = None) -> tuple[Array, Array]:
        """All ids and vectors, in the order in which they were written, as arrays of `like`'s library."""
        context = self._context(like)
        ids, vectors = self._native.export()
        own = np.array(ids, object) if isinstance(ids, list) else context.from_numpy(np.from_dlpack(ids))
        return own, context.from_numpy(self._rows(vectors))

    def compact(self) -> None:
        """Gives back the room of deleted and replaced rows now. Writes do so by themselves, in time."""
        self._native.compact()

    def check(self) -> None:
        """Raises if the index can't work any more, as when its file has been removed."""
        self._native.check()

    def stats(self) -> dict[str, int]:
        """Its size, in rows, in memory and on the disk."""
        return self._native.stats()

    def close(self) -> None:
        """Frees its memory, and lets another writer have its file. Any later use is a `ValueError`."""
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self._native.len()

    def __repr__(self) -> str:
        shape = (
            f"bits={self.bits}" if self.bits else f"dims={self.dims}, dtype={self._definition['element']!r}"
        )
        try:
            state = f"len={len(self)}"
        except (RuntimeError, ValueError):
            state = "closed"
        return f"VectorIndex({shape}, metric={self.metric!r}, device={self.device!r}, {state})"

    def __getstate__(self) -> dict[str, Any]:
        """It comes back in memory, with no file."""
        return {
            "definition": self._definition,
            "device": self.device,
            "memory_limit": self._memory_limit,
            "contents": self.export(),
            "next_id": self._native.next_id(),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._create(None, state["definition"], state["device"], state["memory_limit"], state["next_id"])
        self.upsert(*state["contents"])

    def _context(self, like: Array) -> Context:
        """For the results."""
        context = library_of(like).context(self._device)
        if context.is_captured():
            raise NotCapturableError("a vector index's calls can't be captured in a graph")
        return context

    @property
    def _row_len(self) -> int:
        return int(-(-self.bits // 8) if self.bits else self._definition["width"])

    def _rows(self, flat: _native.Array) -> HostArray:
        return np.from_dlpack(flat).reshape(-1, self._row_len)

    def _prepare(self, vectors: Array, what: str) -> Array:
        rows = prepare_vectors(vectors, bool(self.bits), what)
        if rows.shape[0] > 0 and rows.shape[1] != self._row_len:
            unit = "bytes" if self.bits else "dimensions"
            raise ValueError(f"the {what} have {rows.shape[1]} {unit}, and the index's have {self._row_len}")
        return rows

    def _vectors(self, vectors: Array, what: str) -> _native.Tensor:
        return self._own.lend(self._prepare(vectors, what), True)

    def _ids(self, ids: Array) -> _native.Tensor | list[str]:
        prepared = prepare_ids(ids)
        return prepared if isinstance(prepared, list) else self._own.lend(prepared)

    def _wanted(self, among: Array, among_each: Iterable[Array] | None, tversky: Weights) -> dict[str, Any]:
        wanted: dict[str, Any] = dict.fromkeys(("k", "radius", "similarity", "among", "among_each"))
        if among is not None and among_each is not None:
            raise TypeError("give either among or among_each")
        if among is not None:
            wanted["among"] = self._ids(among)
        if among_each is not None:
            lists = list(among_each)
            distinct = {id(ids): ids for ids in lists}
            numbers = {key: number for number, key in enumerate(distinct)}
            wanted["among_each"] = (
                list(map(self._ids, distinct.values())),
                [numbers[id(ids)] for ids in lists],
            )
        return wanted | {"tversky": None if tversky is None else tuple(tversky)}


def bound_of(radius: float | None, min_similarity: float | None) -> dict[str, float | None]:
    if (radius is None) == (min_similarity is None):
        raise TypeError("give either a radius or min_similarity")
    return {"radius": radius, "similarity": min_similarity}


def define(
    dims: int | None, metric: str | None, dtype: Any, bits: int | None, metadata: Mapping[str, str] | None
) -> dict[str, Any]:
    if (dims is None) == (bits is None) or (bits is not None and dtype is not None):
        raise TypeError("give either dims, and perhaps a dtype, or bits")
    return {
        "element": type_name("float32" if dtype is None else dtype) if bits is None else "bit",
        "width": count_or_all(dims if bits is None else bits, "the width"),
        "metric": metric or ("l2" if bits is None else "hamming"),
        "metadata": dict(metadata or {}),
    }


def prepare_ids(ids: Array) -> HostArray | list[str]:
    """Numbers of uint64, or else text."""
    if isinstance(ids, str | bytes):
        raise TypeError("ids must be a list, not one string")
    refuse_nulls(ids, "ids")
    host = library_of(ids).to_numpy(ids)
    # NumPy's own strings would lose their trailing NULs.
    array = np.array(host, object) if isinstance(host, list | tuple) else np.asarray(host)
    if array.ndim != 1 or array.dtype.kind not in "OSTU":
        return np.asarray(prepare(array, "uint64", "ids"))
    return [text_of(item) for item in array.tolist()]


def text_of(given: Any) -> str:
    """A number's id is its decimal text."""
    if isinstance(given, str):
        return given
    if isinstance(given, bytes):
        return given.decode()
    if not isinstance(given, int | np.integer):
        raise TypeError(f"ids must be integers or text, and {given!r} is neither")
    if not 0 <= given < 2**64:
        raise OverflowError(f"ids must fit in uint64, and {given} doesn't: give it as text")
    return str(int(given))


def ids_for(context: Context, ids: Ids, shape: tuple[int, ...] | None = None) -> Array:
    return (
        np.array(ids, object).reshape(shape or -1) if isinstance(ids, list) else context.copy_of(ids, shape)
    )


def joined_as_text(pieces: Iterable[HostArray]) -> HostArray:
    return np.array([str(item) for piece in pieces for item in piece.tolist()], object)


def padded(flat: HostArray, is_filled: HostArray, padding: Any) -> HostArray:
    matrix = np.full(is_filled.shape, padding, flat.dtype)
    matrix[is_filled] = flat
    return matrix


def warn_of_compaction(failure: str | None) -> None:
    if failure is not None:
        warnings.warn(f"the write succeeded, but the compaction after it failed: {failure}", stacklevel=3)


def repair(path: Path) -> dict[str, Any] | None:
    """Cuts a damaged index file back to its last good batch, and moves the rest into a file beside it.

    Returns what it cut, or `None` if there was no damage.
    """
    return _native.repair(path)
