"""The row table."""

import operator
from typing import Any

from . import _native
from ._convert import Array, as_numpy, count_or_all, scalar_name
from ._errors import NotCapturableError
from ._hashed import HashTable
from ._keys import Numbers
from ._libraries import NUMPY, Context, library_of, prepare


class RowTable(HashTable[_native.RowTable]):
    """A hash table from keys to rows of `width` values, such as embeddings.

    It takes memory at once for `capacity` rows, and grows past that. With `evict=True` it never holds more: each
    new key then evicts one that was used least recently, approximately. `get` and all writes count as uses.

    A write takes a row for each key, or one for them all. It returns the keys and rows that it evicted, and waits
    to learn how many. With `padded=True` it doesn't wait, and can be captured: both then have room for the whole
    batch, and an array of one number follows, which says how many at their start are real. A table that doesn't
    evict needs no such wait.

    >>> import lanework as lw
    >>> cache = lw.RowTable("int64", "float32", width=2, capacity=2, evict=True)
    >>> _ = cache.insert([7, 8], [[0.5, 1.5], [2.5, 3.5]])
    >>> cache.get([7, 9])[0].tolist()
    [[0.5, 1.5], [0.0, 0.0]]
    >>> [evicted.tolist() for evicted in cache.insert([9], [[4.5, 5.5]])]
    [[8], [[2.5, 3.5]]]
    """

    def __init__(
        self,
        key: Any,
        value: Any,
        width: int,
        capacity: int | None = None,
        evict: bool = False,
        device: Any = None,
        memory_limit: int | None = None,
        *,
        seed: int | None = None,
    ) -> None:
        self._keys, self._value = Numbers(key), scalar_name(value, "values")
        super().__init__(
            device,
            key=self._keys.dtype,
            value=self._value,
            width=operator.index(width),
            capacity=capacity,
            evict=bool(evict),
            memory_limit=memory_limit,
            seed=seed,
        )
        for name in ("width", "capacity", "memory_limit", "seed"):
            count_or_all(self._options[name], name)
        self._native = _native.RowTable(self._stream, self._options)

    @property
    def value_dtype(self) -> str:
        """The name of the values' type."""
        return self._value

    @property
    def width(self) -> int:
        """The values in a row."""
        return int(self._options["width"])

    def get(self, keys: Array) -> tuple[Array, Array]:
        """Each key's row or zeroes, and whether it was found."""
        context = self._context(keys)
        asked, count = self._keys.lend(context, keys)
        rows = context.output((count, self.width), self._value)
        found = self._look_up(context, asked, count, rows)
        return context.filled(rows), found

    def insert(self, keys: Array, rows: Array, *, padded: bool = False) -> tuple[Array, ...]:
        """Adds keys or replaces their rows, and returns what it evicts. Of equal keys, the last wins."""
        return self._write("insert", keys, rows, padded)

    def add(self, keys: Array, rows: Array, *, padded: bool = False) -> tuple[Array, ...]:
        """Adds each row to its key's, which starts as zeroes if it is absent, and returns what it evicts."""
        return self._write("add", keys, rows, padded)

    def get_or_insert(self, keys: Array, rows: Array, *, padded: bool = False) -> tuple[Array, ...]:
        """Gives the absent keys these rows. Of equal keys, the first wins.

        Returns each key's row, whether it was there before, and then what it evicts.
        """
        return self._write("get_or_insert", keys, rows, padded)

    def export(self, *, like: Array = None) -> tuple[Array, Array]:
        """All keys and rows, in no particular order, as arrays of `like`'s library."""
        context = self._context(like)
        return context.results(*self._native.export(context.stream))

    def validate(self) -> None:
        """Checks the index, and that each row belongs to one key or is free."""
        self._native.validate(self._stream)

    def stats(self) -> dict[str, int]:
        """Its size and its memory."""
        return self._native.stats(self._stream)

    def _write(self, kind: str, keys: Array, rows: Array, padded: bool) -> tuple[Array, ...]:
        context, evicts = self._context(keys), self._options["evict"]
        if evicts and not padded and context.is_captured():
            raise NotCapturableError(f"{kind} waits to count what it evicts: capture it with padded=True")
        asked, count = self._keys.lend(context, keys)
        given = self._lend_rows(context, rows, count)
        # Whatever can fail for lack of memory comes before the write, whose evicted rows would be lost.
        outputs = [((count, self.width), self._value), ((count,), "bool")] if kind == "get_or_insert" else []
        if padded or not evicts:
            most = count if evicts else 0
            outputs += [
                ((most,), self._keys.dtype),
                ((most, self.width), self._value),
                *[((1,), "int64")] * padded,
            ]
        arrays = [context.output(*output) for output in outputs]
        held = arrays[0] if kind == "get_or_insert" else None
        found, evicted = context.grow(
            self._native.write, kind, asked, given, held, arrays[-3:] if padded else []
        )
        if found is not None:
            context.stream.expand(found, arrays[1])
        return *map(context.filled, arrays), *context.results(*evicted or ())

    def _lend_rows(self, context: Context, rows: Array, count: int) -> _native.Tensor:
        if library_of(rows) is NUMPY and not NUMPY.is_on_gpu(rows):
            rows = as_numpy(rows, "rows")
        given = prepare(rows, self._value, "rows", 1 if len(rows.shape) == 1 else 2)
        shape = tuple(given.shape)
        if shape not in ((count, self.width), (1, self.width), (self.width,)) and (count, shape) != (0, (0,)):
            raise ValueError(
                f"rows must have the shape {(count, self.width)} or {(self.width,)}, not {shape}"
            )
        return context.lend(given)

    def _contents(self) -> tuple[Any, ...]:
        return self.export()

    def _load(self, *contents: Any) -> None:
        self.insert(*contents)
