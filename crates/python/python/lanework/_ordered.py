"""The reads that the trees, their snapshots and the skip list share."""

from typing import Any, TypeVar

from . import _native
from ._convert import Array, count_or_all
from ._keys import Keys
from ._libraries import Context
from ._scopes import Launch, T, run_scope
from ._structure import Map

Native = TypeVar("Native", _native.Tree, _native.SkipList)


class OrderedMap(Map[Native]):
    def ceil(self, keys: Keys) -> tuple[Keys, Array, Array]:
        """For each key, the first key that doesn't come before it, that one's value, and whether there is one."""
        return self._nearest(keys, True)

    def floor(self, keys: Keys) -> tuple[Keys, Array, Array]:
        """Like `ceil`, for the last key that doesn't come after each."""
        return self._nearest(keys, False)

    def range(
        self,
        lows: Keys,
        highs: Keys,
        limit: int | None = None,
        descending: bool = False,
        *,
        room: int | None = None,
    ) -> tuple[Array, Keys, Array]:
        """The offsets, keys and values of the ranges, with both ends included and at most `limit` pairs each.

        A `descending` range starts at its high end, and so does its limit.

        Range `i` has the rows from `offsets[i]` to before `offsets[i + 1]`. The call waits for their number.
        With `room` it doesn't, and the keys and values have that length. The offsets are still complete, so
        they show what didn't fit. What lies after the last row is unspecified.

        >>> import lanework as lw
        >>> tree = lw.BTree("int32", "int32")
        >>> tree.insert([1, 2, 3, 4], [10, 20, 30, 40])
        >>> [array.tolist() for array in tree.range([0, 4], [2, 9])]
        [[0, 2, 3], [1, 2, 4], [10, 20, 40]]
        >>> tree.range([0], [9], limit=2, descending=True)[1].tolist()
        [4, 3]
        """
        context, page = self._context(lows), (count_or_all(limit, "limit"), bool(descending))
        ends, count = self._ends(context, lows, highs)
        if room is None:
            return self._rows(context, *self._native.range(context.stream, ends, page))
        offsets, room = context.output((count + 1,), "int64"), count_or_all(room, "room")
        keys, values = self._keys.outputs(context, room), context.output((room,), self._value)
        self._native.range_into(context.stream, ends, page, (offsets, keys, values))
        return context.filled(offsets), self._keys.filled(context, keys), context.filled(values)

    def scan_prefix(
        self, prefixes: Keys, limit: int | None = None, descending: bool = False
    ) -> tuple[Array, Keys, Array]:
        """Like `range`, of the strings that start with each prefix.

        >>> import lanework as lw
        >>> pages = lw.BTree("bytes", "int32")
        >>> pages.insert(["/a", "/a/b", "/c"], [1, 2, 3])
        >>> pages.scan_prefix(["/a"])[1].to_list()
        [b'/a', b'/a/b']
        """
        if self.key_dtype != "bytes":
            raise TypeError(f"scan_prefix needs keys of bytes, and these are {self.key_dtype}")
        context, page = self._context(prefixes), (count_or_all(limit, "limit"), bool(descending))
        starts, _ = self._keys.lend(context, prefixes, "prefixes")
        return self._rows(context, *self._native.scan_prefix(context.stream, starts, page))

    def count(self, lows: Keys, highs: Keys) -> Array:
        """The number of pairs in each range."""
        context = self._context(lows)
        return context.result(self._native.count(context.stream, self._ends(context, lows, highs)[0]))

    def export(self, *, like: Array = None) -> tuple[Keys, Array]:
        """All keys and values, in order, as arrays of `like`'s library."""
        context = self._context(like)
        return self._pairs(context, *self._native.export(context.stream))

    def read_scope(self, launch: Launch[T], *, like: Array = None) -> T:
        """Calls `launch` with a `Scope`, to queue kernels that read. Returns what it does."""
        return run_scope(self, self._native.read_scope, launch, like)

    def _nearest(self, keys: Keys, is_ceil: bool) -> tuple[Keys, Array, Array]:
        context = self._context(keys)
        near, values, found = self._native.nearest(context.stream, self._keys.lend(context, keys)[0], is_ceil)
        return self._keys.result(context, near), context.result(values), context.result(found)

    def _ends(self, context: Context, lows: Keys, highs: Keys) -> tuple[tuple[Any, Any], int]:
        starts, count = self._keys.lend(context, lows, "lows")
        return (starts, self._keys.lend(context, highs, "highs")[0]), count

    def _pairs(self, context: Context, keys: Any, values: _native.Array) -> tuple[Keys, Array]:
        return self._keys.result(context, keys), context.result(values)

    def _rows(
        self, context: Context, offsets: _native.Array, keys: Any, values: _native.Array
    ) -> tuple[Array, Keys, Array]:
        return context.result(offsets), *self._pairs(context, keys, values)
