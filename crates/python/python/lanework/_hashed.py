"""What the hash map, the hash set and the row table share."""

from typing import Any, TypeVar

from . import _native
from ._convert import Array, count_or_all
from ._keys import Numbers
from ._libraries import Context
from ._structure import Keyed

Native = TypeVar("Native", _native.Table, _native.RowTable)


class HashTable(Keyed[Native]):
    _keys: Numbers

    def _look_up(self, context: Context, keys: Any, count: int, values: Any) -> Array:
        return context.bools(self._native.get(context.stream, keys, values), count)

    def erase(self, keys: Array) -> None:
        """Erases the keys that are present."""
        context = self._context(keys)
        self._native.erase(context.stream, self._keys.lend(context, keys)[0])

    def clear(self) -> None:
        """Erases all keys, and keeps the memory."""
        self._native.clear(self._stream)

    def compact(self) -> None:
        """Moves to the smallest table that holds the keys, unless it has a fixed capacity or evicts."""
        self._own_context().grow(self._native.compact)

    def reserve(self, additional: int) -> None:
        """Grows now, so that so many inserts needn't wait, and can be replayed."""
        self._own_context().grow(self._native.reserve, count_or_all(additional, "additional"))

    def check(self) -> None:
        """Waits for the stream, and raises `MemoryError` if a replay has found no room since the last check."""
        self._native.check(self._stream)
