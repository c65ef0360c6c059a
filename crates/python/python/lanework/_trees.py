"""The two trees, and snapshots."""

from enum import IntEnum
from typing import Any, NamedTuple, NoReturn, Self

from . import _native
from ._convert import Array, bits_of, count_or_all, scalar_name
from ._libraries import Context, lend
from ._scopes import Launch, T, run_scope
from ._structure import Map


class Op(IntEnum):
    """The kind of one operation of `apply`."""

    GET = 0
    INSERT = 1
    ERASE = 2


class Difference(NamedTuple):
    """What differs between two snapshots. The first three are keys and values, in key order."""

    added: tuple[Array, Array]
    changed: tuple[Array, Array]
    """With their newer values."""
    removed: tuple[Array, Array]
    previous_values: Array
    """The older values of the changed keys."""


class TreeReads(Map[_native.Tree]):
    def _look_up(self, context: Context, keys: Any, count: int, values: Any) -> Array:
        found = context.output((count,), "bool")
        self._native.get(context.stream, keys, values, found)
        return context.filled(found)

    def ceil(self, keys: Array) -> tuple[Array, Array, Array]:
        """For each key, the least key that is at least it, that one's value, and whether there is one."""
        context = self._context(keys)
        return context.results(*self._native.nearest(context.stream, self._keys(context, keys)[0], True))

    def floor(self, keys: Array) -> tuple[Array, Array, Array]:
        """Like `ceil`, for the greatest key that is at most each."""
        context = self._context(keys)
        return context.results(*self._native.nearest(context.stream, self._keys(context, keys)[0], False))

    def range(
        self, lows: Array, highs: Array, limit: int | None = None, *, room: int | None = None
    ) -> tuple[Array, Array, Array]:
        """The offsets, keys and values of the ranges, with both ends included and at most `limit` pairs each.

        Range `i` has the rows from `offsets[i]` to before `offsets[i + 1]`. The call waits for their number.
        With `room` it doesn't, and the keys and values have that length. The offsets are still complete, so
        they show what didn't fit. What lies after the last row is unspecified.

        >>> import lanework as lw
        >>> tree = lw.BTree("int32", "int32")
        >>> tree.insert([1, 2, 3, 4], [10, 20, 30, 40])
        >>> [array.tolist() for array in tree.range([0, 4], [2, 9])]
        [[0, 2, 3], [1, 2, 4], [10, 20, 40]]
        """
        context, most = self._context(lows), count_or_all(limit, "limit")
        (starts, count), (ends, _) = self._keys(context, lows, "lows"), self._keys(context, highs, "highs")
        if room is None:
            return context.results(*self._native.range(context.stream, starts, ends, most))
        offsets, shape = context.output((count + 1,), "int64"), (count_or_all(room, "room"),)
        keys, values = context.output(shape, self._key), context.output(shape, self._value)
        self._native.range_into(context.stream, starts, ends, most, (offsets, keys, values))
        return context.filled(offsets), context.filled(keys), context.filled(values)

    def count(self, lows: Array, highs: Array) -> Array:
        """The number of pairs in each range."""
        context = self._context(lows)
        (starts, _), (ends, _) = self._keys(context, lows, "lows"), self._keys(context, highs, "highs")
        return context.result(self._native.count(context.stream, starts, ends))

    def export(self, *, like: Array = None) -> tuple[Array, Array]:
        """All keys and values, in order, as arrays of `like`'s library."""
        context = self._context(like)
        return context.results(*self._native.export(context.stream))

    def read_scope(self, launch: Launch[T], *, like: Array = None) -> T:
        """Calls `launch` with a `Scope`, to queue kernels that read. Returns what it does."""
        return run_scope(self, self._native.read_scope, launch, like)


class Tree(TreeReads):
    _is_versioned: bool

    def __init__(self, key: Any, value: Any, device: Any = None, memory_limit: int | None = None) -> None:
        """`key` and `value` are 32- or 64-bit types. `memory_limit` is in bytes."""
        self._key, self._value = scalar_name(key, "keys"), scalar_name(value, "values")
        super().__init__(device, key=self._key, value=self._value, memory_limit=memory_limit)
        limit = count_or_all(memory_limit, "memory_limit")
        self._native = _native.Tree(self._stream, self._key, self._value, self._is_versioned, limit)

    def insert(self, keys: Array, values: Array) -> None:
        """Adds pairs or replaces their values, as a whole or not at all. Of equal keys, the last wins."""
        context = self._context(keys)
        context.grow(
            self._native.write, self._keys(context, keys)[0], lend(context, values, self._value, "values")
        )

    def erase(self, keys: Array) -> None:
        """Erases the keys that are present."""
        context = self._context(keys)
        context.grow(self._native.write, self._keys(context, keys)[0], None)

    def erase_range(self, low: Any, high: Any) -> None:
        """Erases the keys from one number to another, both included."""
        ends = bits_of(low, self._key, "low"), bits_of(high, self._key, "high")
        self._own_context().grow(self._native.erase_range, *ends)

    def apply(self, ops: Array, keys: Array, values: Array = None) -> tuple[Array, Array]:
        """Runs gets, inserts and erases concurrently, in no particular order. `ops` has each one's `Op`, as uint8.

        Returns the value that each found or 0, and whether it found one.

        >>> import lanework as lw
        >>> tree = lw.BTree("int64", "int64")
        >>> tree.insert([1], [10])
        >>> tree.apply([lw.Op.ERASE, lw.Op.INSERT], [1, 2], [0, 20])[0].tolist()
        [10, 0]
        """
        context = self._context(ops)
        kinds, (asked, count) = lend(context, ops, "uint8", "ops"), self._keys(context, keys)
        given = None if values is None else lend(context, values, self._value, "values")
        previous = context.output((count,), self._value)
        found = context.bools(context.grow(self._native.apply, kinds, asked, given, previous), count)
        return context.filled(previous), found

    def clear(self) -> None:
        """Erases all keys, and gives back the memory that no snapshot or graph needs."""
        self._native.clear(self._stream)

    def compact(self) -> None:
        """Packs the leaves full, and gives back the memory of the others."""
        self._own_context().grow(self._native.compact)

    def reserve(self, additional: int) -> None:
        """Takes memory now, so that so many inserts needn't wait, and can be replayed."""
        self._own_context().grow(self._native.reserve, count_or_all(additional, "additional"))

    def check(self) -> None:
        """Waits for the stream, and raises what the device has refused since the last check."""
        self._native.check(self._stream)

    def validate(self) -> None:
        """Checks every invariant, on a copy in host memory."""
        self._native.validate(self._stream)

    def stats(self) -> dict[str, int]:
        """Its size and memory. It waits for the stream."""
        return self._native.stats(self._stream)

    def to_graphviz(self) -> str:
        """A small tree's nodes, in Graphviz's language."""
        return self._native.to_graphviz(self._stream)

    def write_scope(self, writes: int, launch: Launch[T], *, like: Array = None) -> T:
        """Makes room for `writes`, calls `launch` with a `Scope`, and waits for the kernels that it queues."""
        return run_scope(self, self._native.write_scope, launch, like, count_or_all(writes, "writes"))

    def _contents(self) -> tuple[Any, ...]:
        return self.export()

    def _load(self, *contents: Any) -> None:
        self.insert(*contents)


class BTree(Tree):
    """An ordered map.

    >>> import lanework as lw
    >>> tree = lw.BTree("int64", "float32", device="cpu")
    >>> tree.insert([30, 10], [3.0, 1.0])
    >>> keys, values, found = tree.ceil([11])
    >>> keys.tolist(), values.tolist()
    ([30], [3.0])
    >>> tree
    BTree(key='int64', value='float32', device='cpu', len=2)
    """

    _is_versioned = False


class Snapshot(TreeReads):
    """One version of a `VersionedBTree`, which no later write changes. It has all of the tree's reads.

    It is released by `release`, at the end of a `with`, or when it is collected.
    """

    def __init__(self, tree: "VersionedBTree") -> None:
        self._key, self._value = tree._key, tree._value
        self._native = tree._native.snapshot(tree._stream)
        self.version = self._native.version()
        """Later snapshots of the same tree have greater versions."""
        super().__init__(tree.device, key=self._key, value=self._value, version=self.version)
        self._framework = tree._framework

    def release(self) -> None:
        """Lets the tree free what only this version has. Any later use is a `ValueError`."""
        self.__dict__.pop("_native", None)

    def __getattr__(self, name: str) -> NoReturn:
        if name == "_native":
            raise ValueError("the snapshot has been released")
        raise AttributeError(f"a snapshot has no {name!r}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def __reduce__(self) -> tuple[Any, ...]:
        """It comes back as a snapshot of a tree of its own."""
        copy = VersionedBTree(self._key, self._value, self.device)
        copy.insert(*self.export())
        return Snapshot, (copy,)


class VersionedBTree(Tree):
    """An ordered map with snapshots.

    >>> import lanework as lw
    >>> tree = lw.VersionedBTree("int64", "int64")
    >>> tree.insert([1, 2], [10, 20])
    >>> with tree.snapshot() as before:
    ...     tree.erase([2])
    ...     keys, values = tree.diff(before, tree.snapshot()).removed
    ...     len(before), len(tree), keys.tolist()
    (2, 1, [2])
    """

    _is_versioned = True

    def snapshot(self) -> Snapshot:
        """The present version. It copies nothing."""
        return Snapshot(self)

    def diff(self, older: Snapshot, newer: Snapshot, *, like: Array = None) -> Difference:
        """What changed between two of its snapshots. It reads only the leaves that did."""
        if not isinstance(older, Snapshot) or not isinstance(newer, Snapshot):
            raise TypeError("diff takes two snapshots")
        context = self._context(like)
        found = context.results(*self._native.diff(context.stream, older._native, newer._native))
        return Difference(found[0:2], found[2:4], found[4:6], found[6])
