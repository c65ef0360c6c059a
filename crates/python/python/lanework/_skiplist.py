"""The skip list."""

from typing import Any

from . import _native
from ._convert import Array, count_or_all, scalar_name, type_name
from ._keys import Keys, Numbers, Strings
from ._libraries import Context, lend
from ._ordered import OrderedMap
from ._scopes import Launch, T, run_scope


class SkipList(OrderedMap[_native.SkipList]):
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
        capacity: int | None = None,
        descending: bool = False,
    ) -> None:
        """`memory_limit` is in bytes. It takes memory at once for `capacity` keys, apart from strings' bytes.

        A `descending` list has the reverse order, which all its reads follow: `lows` are then the greater keys.
        """
        number = None if type_name(key) == "bytes" else scalar_name(key, "keys")
        self._keys, self._value = Numbers(number) if number else Strings(), scalar_name(value, "values")
        super().__init__(
            device,
            key=self.key_dtype,
            value=self._value,
            memory_limit=memory_limit,
            capacity=capacity,
            descending=descending,
        )
        limit = count_or_all(memory_limit, "memory_limit")
        self._native = _native.SkipList(self._stream, number, self._value, descending, limit)
        if capacity is not None:
            self.reserve(count_or_all(capacity, "capacity"))

    def insert(self, keys: Array, values: Array) -> None:
        """Adds pairs or replaces their values, as a whole or not at all. Of equal keys, the last wins."""
        context = self._context(keys)
        context.grow(
            self._native.insert,
            self._keys.lend(context, keys)[0],
            lend(context, values, self._value, "values"),
        )

    def scan_prefix(
        self, prefixes: Keys, limit: int | None = None, descending: bool = False
    ) -> tuple[Array, Keys, Array]:
        """Like `range`, of the strings that start with each prefix. The list must not be a descending one."""
        if self._options["descending"]:
            raise TypeError("scan_prefix needs a list in ascending order")
        return super().scan_prefix(prefixes, limit, descending)

    def reserve(self, additional: int, key_bytes: int = 0) -> None:
        """Grows now, so that so many more keys fit, with `key_bytes` of strings in all."""
        room = count_or_all(additional, "additional"), count_or_all(key_bytes, "key_bytes")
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

    def write_scope(self, inserts: int, launch: Launch[T], *, key_bytes: int = 0, like: Array = None) -> T:
        """Makes room as `reserve` does, calls `launch` with a `Scope`, and waits for the kernels that it queues."""
        room = count_or_all(inserts, "inserts"), count_or_all(key_bytes, "key_bytes")
        return run_scope(self, self._native.write_scope, launch, like, *room)

    def _look_up(self, context: Context, keys: Any, count: int, values: Any) -> Array:
        return context.bools(self._native.get(context.stream, keys, values), count)

    def _contents(self) -> tuple[Any, ...]:
        return self.export()

    def _load(self, *contents: Any) -> None:
        self.insert(*contents)
