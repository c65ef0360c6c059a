"""The hash map and set."""

from typing import Any

from . import _native
from ._convert import Array, count_or_all, scalar_name
from ._hashed import HashTable
from ._keys import Numbers
from ._libraries import lend
from ._scopes import Launch, T, run_scope
from ._structure import Map


class Table(HashTable[_native.Table]):
    def _build(self, value: str | None) -> None:
        for name in ("capacity", "fixed_capacity", "memory_limit", "seed"):
            count_or_all(self._options[name], name)
        self._native = _native.Table(self._stream, self._keys.dtype, value, self._options)

    def validate(self) -> None:
        """Checks that every key is stored once, where a lookup finds it."""
        self._native.validate(self._stream)

    def stats(self) -> dict[str, float]:
        """Its size, its memory and the cost of its lookups. It reads the whole table."""
        return self._native.stats(self._stream)

    def read_scope(self, launch: Launch[T], *, like: Array = None) -> T:
        """Calls `launch` with a `Scope`, to queue kernels that read. Returns what it does."""
        return run_scope(self, self._native.read_scope, launch, like)

    def write_scope(self, inserts: int, launch: Launch[T], *, like: Array = None) -> T:
        """Makes room for `inserts`, calls `launch` with a `Scope`, and waits for the kernels that it queues."""
        return run_scope(self, self._native.write_scope, launch, like, count_or_all(inserts, "inserts"))


class CuckooMap(Table, Map[_native.Table]):
    """A hash map. Keys are equal if their bits are.

    >>> import lanework as lw
    >>> sales = lw.CuckooMap("int64", "float32")
    >>> sales.insert_or_reduce([7, 9, 7], [1.5, 4.0, 2.0], "add")
    >>> sales.get([7, 8])[0].tolist()
    [3.5, 0.0]
    """

    def __init__(
        self,
        key: Any,
        value: Any,
        device: Any = None,
        memory_limit: int | None = None,
        *,
        capacity: int | None = None,
        fixed_capacity: int | None = None,
        max_load: float | None = None,
        seed: int | None = None,
    ) -> None:
        """It takes memory at once for `capacity` keys, and grows above `max_load`, or 0.9, unless that is fixed."""
        self._keys, self._value = Numbers(key), scalar_name(value, "values")
        super().__init__(
            device,
            key=self._keys.dtype,
            value=self._value,
            memory_limit=memory_limit,
            capacity=capacity,
            fixed_capacity=fixed_capacity,
            max_load=max_load,
            seed=seed,
        )
        self._build(self._value)

    def insert(self, keys: Array, values: Array) -> None:
        """Adds pairs or replaces their values. Of equal keys in the batch, any one wins."""
        self._insert(keys, values, None)

    def insert_or_reduce(self, keys: Array, values: Array, reduction: str = "add") -> None:
        """Combines the values of equal keys, in the map and in the batch, by "add", "min" or "max"."""
        self._insert(keys, values, str(reduction))

    def insert_if_absent(self, keys: Array, values: Array) -> tuple[Array, Array]:
        """Adds the pairs whose keys are absent. Returns each key's value now, and whether the element added it."""
        context = self._context(keys)
        columns = self._keys.lend(context, keys)[0], lend(context, values, self._value, "values")
        is_new, held = context.grow(self._native.insert_if_absent, *columns)
        return context.results(held, is_new)

    def export(self, *, like: Array = None) -> tuple[Array, Array]:
        """All keys and values, in no particular order, as arrays of `like`'s library."""
        context = self._context(like)
        return context.results(*self._native.export(context.stream))

    def _insert(self, keys: Array, values: Array, reduction: str | None) -> None:
        context = self._context(keys)
        columns = self._keys.lend(context, keys)[0], lend(context, values, self._value, "values")
        context.grow(self._native.insert, *columns, reduction)

    def _contents(self) -> tuple[Any, ...]:
        return self.export()

    def _load(self, *contents: Any) -> None:
        self.insert(*contents)


class CuckooSet(Table):
    """A hash set, with `CuckooMap`'s options.

    >>> import lanework as lw
    >>> seen = lw.CuckooSet("uint64")
    >>> seen.insert([3, 5])
    >>> seen.insert_if_absent([5, 6]).tolist()
    [False, True]
    """

    def __init__(
        self,
        key: Any,
        device: Any = None,
        memory_limit: int | None = None,
        *,
        capacity: int | None = None,
        fixed_capacity: int | None = None,
        max_load: float | None = None,
        seed: int | None = None,
    ) -> None:
        self._keys = Numbers(key)
        super().__init__(
            device,
            key=self._keys.dtype,
            memory_limit=memory_limit,
            capacity=capacity,
            fixed_capacity=fixed_capacity,
            max_load=max_load,
            seed=seed,
        )
        self._build(None)

    def insert(self, keys: Array) -> None:
        """Adds keys."""
        context = self._context(keys)
        context.grow(self._native.insert, self._keys.lend(context, keys)[0], None, None)

    def insert_if_absent(self, keys: Array) -> Array:
        """Adds keys, and says which elements added theirs. Of equal keys in the batch, at most one did."""
        context = self._context(keys)
        (is_new,) = context.grow(self._native.insert_if_absent, self._keys.lend(context, keys)[0], None)
        return context.result(is_new)

    def export(self, *, like: Array = None) -> Array:
        """All keys, in no particular order, as an array of `like`'s library."""
        context = self._context(like)
        return context.result(*self._native.export(context.stream))

    def _contents(self) -> tuple[Any, ...]:
        return (self.export(),)

    def _load(self, *contents: Any) -> None:
        self.insert(*contents)
