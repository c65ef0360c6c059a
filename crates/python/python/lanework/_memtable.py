"""The memtable."""

import builtins
from itertools import pairwise
from typing import Any

import numpy as np

from . import _native
from ._convert import Array, count_or_all
from ._libraries import lend, library_of
from ._strings import ByteStrings, lend_strings, strings_from
from ._structure import Structure


class MemTable(Structure[_native.MemTable]):
    """A write buffer that keeps every version of its keys, as LevelDB's does. Keys and values are strings.

    Each put or delete gets the next sequence number, from 1. A read at a number sees the writes up to that
    one. `len` counts every version and tombstone.

    >>> import lanework as lw
    >>> table = lw.MemTable()
    >>> table.put(["a", "b"], ["1", "2"])
    range(1, 3)
    >>> table.delete(["a"])
    range(3, 4)
    >>> values, found, deleted = table.get(["a", "b"])
    >>> values.to_list(), found.tolist(), deleted.tolist()
    ([b'', b'2'], [False, True], [True, False])
    >>> table.get(["a"], sequence=2)[0].to_list()
    [b'1']
    """

    def __init__(
        self, device: Any = None, memory_limit: int | None = None, *, capacity: int | None = None
    ) -> None:
        """`memory_limit` is in bytes. It takes memory at once for `capacity` writes, apart from their strings' bytes."""
        super().__init__(device, memory_limit=memory_limit, capacity=capacity)
        self._native = _native.MemTable(self._stream, count_or_all(memory_limit, "memory_limit"))
        if capacity is not None:
            self.reserve(count_or_all(capacity, "capacity"))

    def last_sequence(self) -> int:
        """The sequence number of the last write, or 0."""
        return self._native.last_sequence()

    def skip_to(self, sequence: int) -> None:
        """Makes later writes' numbers higher than this, as when it takes over from a table that was flushed."""
        self._native.skip_to(self._stream, sequence)

    def put(self, keys: Array, values: Array) -> builtins.range:
        """Puts each value under its key, as a whole or not at all, and returns the writes' numbers."""
        return self.write(keys, values, None)

    def delete(self, keys: Array) -> builtins.range:
        """Writes a tombstone for each key."""
        context = self._context(keys)
        return range(*context.grow(self._native.write, lend_strings(context, keys, "keys"), None, None))

    def write(self, keys: Array, values: Array, is_delete: Array) -> builtins.range:
        """Puts and deletes in one batch. A delete's value is ignored."""
        context = self._context(keys)
        columns = lend_strings(context, keys, "keys"), lend_strings(context, values, "values")
        flags = None if is_delete is None else lend(context, is_delete, "uint8", "is_delete")
        return range(*context.grow(self._native.write, *columns, flags))

    def get(self, keys: Array, *, sequence: int | None = None) -> tuple[ByteStrings, Array, Array]:
        """Each key's value, whether it has one, and whether its newest write is a delete."""
        context = self._context(keys)
        asked = lend_strings(context, keys, "keys")
        values, native_tags = self._native.get(context.stream, asked, count_or_all(sequence, "sequence"))
        sequences, deleted = split_tags(context.result(native_tags))
        with library_of(sequences).wide_types():
            is_written = sequences > 0
        return strings_from(context, values), is_written & ~deleted, is_written & deleted

    def range(
        self, lows: Array, highs: Array, limit: int | None = None, *, sequence: int | None = None
    ) -> tuple[Array, ByteStrings, ByteStrings]:
        """The offsets, keys and values of the ranges, with both ends included and at most `limit` pairs each."""
        context = self._context(lows)
        ends = lend_strings(context, lows, "lows"), lend_strings(context, highs, "highs")
        bounds = count_or_all(limit, "limit"), count_or_all(sequence, "sequence")
        offsets, keys, values = self._native.range(context.stream, ends, *bounds)
        return context.result(offsets), strings_from(context, keys), strings_from(context, values)

    def scan_prefix(
        self, prefixes: Array, *, sequence: int | None = None
    ) -> tuple[Array, ByteStrings, ByteStrings]:
        """Like `range`, of the keys that start with each prefix."""
        context = self._context(prefixes)
        starts = lend_strings(context, prefixes, "prefixes")
        offsets, keys, values = self._native.scan_prefix(
            context.stream, starts, count_or_all(sequence, "sequence")
        )
        return context.result(offsets), strings_from(context, keys), strings_from(context, values)

    def count(self, lows: Array, highs: Array, *, sequence: int | None = None) -> Array:
        """The number of keys that have values in each range."""
        context = self._context(lows)
        ends = lend_strings(context, lows, "lows"), lend_strings(context, highs, "highs")
        return context.result(self._native.count(context.stream, ends, count_or_all(sequence, "sequence")))

    def flush(
        self, versions: str = "newest", *, like: Array = None
    ) -> tuple[ByteStrings, Array, ByteStrings, Array]:
        """A sorted copy of "all" entries or each key's "newest": keys, numbers, values, and which are deletes."""
        if versions not in ("all", "newest"):
            raise ValueError(f"versions must be 'all' or 'newest', not {versions!r}")
        context = self._context(like)
        keys, tags, values = self._native.flush(context.stream, versions == "all")
        sequences, deleted = split_tags(context.result(tags))
        return strings_from(context, keys), sequences, strings_from(context, values), deleted

    def reserve(self, additional: int, bytes: int = 0) -> None:
        """Grows now, so that so many more entries fit, with so many bytes of keys and values in all."""
        self._own_context().grow(
            self._native.reserve, count_or_all(additional, "additional"), count_or_all(bytes, "bytes")
        )

    def validate(self) -> None:
        """Checks every level's order and links."""
        self._native.validate(self._stream)

    def stats(self) -> dict[str, int]:
        """Its size and memory. It waits for the stream."""
        return self._native.stats(self._stream)

    def _contents(self) -> tuple[Any, ...]:
        return (*self.flush("all"), self.last_sequence())

    def _load(self, *contents: Any) -> None:
        keys, sequences, values, deleted, last = contents
        order, keys, values = np.argsort(sequences), keys.to_list(), values.to_list()
        # A batch takes consecutive numbers.
        starts = np.flatnonzero(np.diff(sequences[order], prepend=-1) != 1)
        for start, end in pairwise([*starts, len(order)]):
            run = order[start:end]
            self.skip_to(int(sequences[run[0]]) - 1)
            self.write([keys[i] for i in run], [values[i] for i in run], deleted[run])
        if last > self.last_sequence():
            self.skip_to(last)


def split_tags(tags: Array) -> tuple[Array, Array]:
    """A tag is twice a sequence number, and one more for a put."""
    with library_of(tags).wide_types():
        return tags >> 1, tags & 1 == 0
