"""The skip list."""

from typing import Any

from . import _native
from ._convert import Array, count_or_all, scalar_name, type_name
from ._keys import Numbers, Strings
from ._libraries import Context, lend
from ._scopes import Launch, T, run_scope
from ._structure import Map


class SkipList(Map[_native.SkipList]):
    """An ordered map that only grows, whose keys are numbers or, with the type "bytes", strings.

    Strings go in as a list of `bytes` or `str`, an Arrow array or `ByteStrings`, and come out as `ByteStrings`.

    >>> import lanework as lw
    >>> trees = lw.SkipList("bytes", "int32")
    >>> trees.insert(["elm", "ash"], [1, 2])
    >>> keys, values, found = trees.ceil(["birch"])
    >>> keys.to_list(), values.tolist()
    ([b'elm'], [1])
    """

    def __init__(
        self,
        key: Any,
        value: Any,
        device: Any = None,
        memory_limit: int | None = None,
        *,
        descending: bool = False,
    ) -> None:
        """`memory_limit` is in bytes, for the arena that has the values and the strings."""
        number = None if type_name(key) == "bytes" else scalar_name(key, "keys")
        self._keys, self._value = Numbers(number) if number else Strings(), scalar_name(value, "values")
        super().__init__(
            device, key=self.key_dtype, value=self._value, memory_limit=memory_limit, descending=descending
        )
        limit = count_or_all(memory_limit, "memory_limit")
        self._native = _native.SkipList(self._stream, number, self._value, descending, limit)

    def insert(self, keys: Array, values: Array) -> None:
        """Adds pairs or replaces their values, as a whole or not at all. Of equal keys, the last wins."""
        context = self._context(keys)
        context.grow(
            self._native.insert,
            self._keys.lend(context, keys)[0],
            lend(context, values, self._value, "values"),
        )

    def ceil(self, keys: Array) -> tuple[Array, Array, Array]:
        """For each key, the first key that doesn't come before it, that one's value, and whether there is one."""
        return self._nearest(keys, True)

    def floor(self, keys: Array) -> tuple[Array, Array, Array]:
        """Like `ceil`, for the last key that doesn't come after each."""
        return self._nearest(keys, False)

    def range(self, lows: Array, highs: Array) -> tuple[Array, Array, Array]:
        """The offsets, keys and values of the ranges, in the list's order, with both ends included."""
        context = self._context(lows)
        (starts, _), (ends, _) = (
            self._keys.lend(context, lows, "lows"),
            self._keys.lend(context, highs, "highs"),
        )
        offsets, keys, values = self._native.range(context.stream, starts, ends)
        return context.result(offsets), self._keys.result(context, keys), context.result(values)

    def export(self, *, like: Array = None) -> tuple[Array, Array]:
        """All keys and values, in order, as arrays of `like`'s library."""
        context = self._context(like)
        keys, values = self._native.export(context.stream)
        return self._keys.result(context, keys), context.result(values)

    def reserve(self, inserts: int, key_bytes: int = 0) -> None:
        """Grows now, so that so many more keys fit, with `key_bytes` of strings in all."""
        room = count_or_all(inserts, "inserts"), count_or_all(key_bytes, "key_bytes")
        self._own_context().grow(self._native.reserve, *room)

    def check(self) -> None:
        """Waits for the stream, and raises the error of any replay since the last check."""
        self._native.check(self._stream)

    def validate(self) -> None:
        """Checks every level's order and links."""
        self._native.validate(self._stream)

    def stats(self) -> dict[str, int]:
        """Its size and memory. It waits for the stream."""
        return self._native.stats(self._stream)

    def read_scope(self, launch: Launch[T], *, like: Array = None) -> T:
        """Calls `launch` with a `Scope`, to queue kernels that read. Returns what it does."""
        return run_scope(self, self._native.read_scope, launch, like)

    def write_scope(self, inserts: int, launch: Launch[T], *, key_bytes: int = 0, like: Array = None) -> T:
        """Makes room as `reserve` does, calls `launch` with a `Scope`, and waits for the kernels that it queues."""
        room = count_or_all(inserts, "inserts"), count_or_all(key_bytes, "key_bytes")
        return run_scope(self, self._native.write_scope, launch, like, *room)

    def _look_up(self, context: Context, keys: Any, count: int, values: Any) -> Array:
        return context.bools(self._native.get(context.stream, keys, values), count)

    def _nearest(self, keys: Array, is_ceil: bool) -> tuple[Array, Array, Array]:
        context = self._context(keys)
        near, values, found = self._native.nearest(context.stream, self._keys.lend(context, keys)[0], is_ceil)
        return self._keys.result(context, near), context.result(values), context.result(found)

    def _contents(self) -> tuple[Any, ...]:
        return self.export()

    def _load(self, *contents: Any) -> None:
        self.insert(*contents)
