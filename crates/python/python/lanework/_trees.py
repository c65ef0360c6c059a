"""The two trees, and snapshots."""

from collections.abc import Callable
from enum import IntEnum
from os import PathLike
from typing import Any, NamedTuple, NoReturn, Self, TypeAlias

from . import _native
from ._convert import Array, count_or_all, scalar_name
from ._devices import open_device
from ._keys import Keys, form_for_tree
from ._libraries import Context, lend
from ._ordered import OrderedMap
from ._scopes import Launch, T, run_scope
from ._structure import Structure

FilePath: TypeAlias = str | PathLike[str]


class Op(IntEnum):
    """The kind of one operation of `apply`."""

    GET = 0
    INSERT = 1
    ERASE = 2


class Difference(NamedTuple):
    """What differs between two snapshots. The first three are keys and values, in key order."""

    added: tuple[Keys, Array]
    changed: tuple[Keys, Array]
    """With their newer values."""
    removed: tuple[Keys, Array]
    previous_values: Array
    """The older values of the changed keys."""


class TreeReads(OrderedMap[_native.Tree]):
    def _adopt(self, native: _native.Tree, device: Any, **options: Any) -> None:
        key, self._value = native.types()
        self._keys, self._native = form_for_tree(key), native
        Structure.__init__(self, device, key=self.key_dtype, value=self._value, **options)

    def _look_up(self, context: Context, keys: Any, count: int, values: Any) -> Array:
        found = context.output((count,), "bool")
        self._native.get(context.stream, keys, values, found)
        return context.filled(found)

    def reduce(self, lows: Keys, highs: Keys, reduction: str = "sum") -> Array:
        """The "sum", "min" or "max" of each range's values. Sums have 64 bits, and those of integers wrap.

        An empty range has the value that would change no other: 0, or the type's greatest or least.

        >>> import lanework as lw
        >>> tree = lw.BTree("int32", "int32")
        >>> tree.insert([1, 2, 3], [10, 20, 30])
        >>> tree.reduce([2, 7], [9, 9], "sum").tolist()
        [50, 0]
        """
        context = self._context(lows)
        ends, _ = self._ends(context, lows, highs)
        return context.result(self._native.reduce(context.stream, ends, str(reduction)))


class Tree(TreeReads):
    _is_versioned: bool

    def __init__(
        self,
        key: Any,
        value: Any,
        device: Any = None,
        memory_limit: int | None = None,
        *,
        capacity: int | None = None,
    ) -> None:
        """`value` is a 32- or 64-bit type, and `memory_limit` is in bytes. It takes memory at once for `capacity` pairs.

        `key` is such a type, a tuple of them with up to 16 bytes in all, "uint128", "int128", "bytes16", or
        "bytes" for strings. Tuples go in and come out as a tuple of arrays, strings come out as `ByteStrings`,
        and the other three as `WideKeys`.
        """
        types = form_for_tree(key).dtype, scalar_name(value, "values")
        stream, limit = open_device(device).stream, count_or_all(memory_limit, "memory_limit")
        self._adopt(
            _native.Tree(stream, *types, self._is_versioned, limit),
            device,
            memory_limit=memory_limit,
            capacity=capacity,
        )
        if capacity is not None:
            self.reserve(count_or_all(capacity, "capacity"))

    def insert(self, keys: Keys, values: Array) -> None:
        """Adds pairs or replaces their values, as a whole or not at all. Of equal keys, the last wins."""
        context = self._context(keys)
        context.grow(self._native.write, *self._lend_pairs(context, keys, values))

    def insert_returning(self, keys: Keys, values: Array) -> tuple[Array, Array]:
        """Like `insert`. Returns the value that each key had before the batch or 0, and whether it had one."""
        context = self._context(keys)
        return self._write(context, self._native.write_returning, *self._lend_pairs(context, keys, values))

    def insert_if_absent(self, keys: Keys, values: Array) -> tuple[Array, Array]:
        """Adds the pairs whose keys are absent. Returns each key's value now, and whether the element added it.

        >>> import lanework as lw
        >>> ids = lw.BTree("bytes", "int32")
        >>> ids.insert(["ash"], [0])
        >>> [array.tolist() for array in ids.insert_if_absent(["ash", "elm"], [1, 2])]
        [[0, 2], [False, True]]
        """
        context = self._context(keys)
        return self._write(context, self._native.insert_if_absent, *self._lend_pairs(context, keys, values))

    def erase(self, keys: Keys) -> None:
        """Erases the keys that are present."""
        context = self._context(keys)
        context.grow(self._native.write, self._keys.lend(context, keys)[0], None)

    def erase_returning(self, keys: Keys) -> tuple[Array, Array]:
        """Like `erase`, and returns what `insert_returning` does."""
        context = self._context(keys)
        return self._write(context, self._native.write_returning, self._keys.lend(context, keys)[0], None)

    def erase_range(self, low: Any, high: Any) -> None:
        """Erases the keys from one to another, both included."""
        self._erase_between(self._keys.one(low, "low"), self._keys.one(high, "high"))

    def apply(self, ops: Array, keys: Keys, values: Array = None) -> tuple[Array, Array]:
        """Runs gets, inserts and erases concurrently, in no particular order. `ops` has each one's `Op`, as uint8.

        Returns the value that each found or 0, and whether it found one.

        >>> import lanework as lw
        >>> tree = lw.BTree("int64", "int64")
        >>> tree.insert([1], [10])
        >>> tree.apply([lw.Op.ERASE, lw.Op.INSERT], [1, 2], [0, 20])[0].tolist()
        [10, 0]
        """
        context = self._context(ops)
        kinds, (asked, count) = lend(context, ops, "uint8", "ops"), self._keys.lend(context, keys)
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

    def _erase_between(self, low: bytes | list[int], high: bytes | list[int]) -> None:
        self._own_context().grow(self._native.erase_range, low, high)

    def _lend_pairs(self, context: Context, keys: Keys, values: Array) -> tuple[Any, _native.Tensor]:
        return self._keys.lend(context, keys)[0], lend(context, values, self._value, "values")

    def _write(self, context: Context, write: Callable[..., Any], *columns: Any) -> tuple[Array, Array]:
        """For a write that has a value and a flag for each key."""
        values, flags = context.grow(write, *columns)
        return context.result(values), context.bools(flags, values.shape[0])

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


class Releasable:
    def release(self) -> None:
        """Lets a tree free what only this version has. Any later use is a `ValueError`."""
        self.__dict__.pop("_native", None)

    def __getattr__(self, name: str) -> NoReturn:
        if name == "_native":
            raise ValueError("the snapshot has been released")
        raise AttributeError(f"a snapshot has no {name!r}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()


class Snapshot(Releasable, TreeReads):
    """One version of a `VersionedBTree`, which no later write changes. It has all of the tree's reads.

    It is released by `release`, at the end of a `with`, or when it is collected.
    """

    version: int
    """Later snapshots of the same tree have greater versions."""

    def __init__(self, tree: "VersionedBTree") -> None:
        self._follow(tree, tree._native.snapshot(tree._stream))

    def _follow(self, source: Structure[Any], native: _native.Tree) -> None:
        self.version, self._framework = native.version(), source._framework
        self._adopt(native, source.device, version=self.version)

    def save(self, path: FilePath) -> None:
        """Writes an Arrow IPC file, while other threads go on writing. It appears whole or not at all."""
        self._own_context().grow(self._native.save, path)

    def __reduce__(self) -> tuple[Any, ...]:
        """It comes back as a snapshot of a tree of its own."""
        copy = VersionedBTree(self.key_dtype, self._value, self.device)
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

    @staticmethod
    def load(path: FilePath, device: Any = None, memory_limit: int | None = None) -> "VersionedBTree":
        """Reads what `Snapshot.save` wrote, on any device. A file that is damaged or cut short is an `OSError`."""
        native = _native.Tree.load(
            open_device(device).stream, path, count_or_all(memory_limit, "memory_limit")
        )
        tree = VersionedBTree.__new__(VersionedBTree)
        tree._adopt(native, device, memory_limit=memory_limit)
        return tree

    def snapshot(self) -> Snapshot:
        """The present version, less the writes of a transaction that is open. It copies nothing."""
        return Snapshot(self)

    def diff(self, older: Snapshot, newer: Snapshot, *, like: Array = None) -> Difference:
        """What changed between two of its snapshots. It reads only the leaves that did."""
        if not isinstance(older, Snapshot) or not isinstance(newer, Snapshot):
            raise TypeError("diff takes two snapshots")
        context = self._context(like)
        lists, previous = self._native.diff(context.stream, older._native, newer._native)
        added, changed, removed = (self._pairs(context, *pairs) for pairs in lists)
        return Difference(added, changed, removed, context.result(previous))

    def apply_diff(self, difference: Difference) -> None:
        """Applies any tree's difference, as a whole or not at all.

        A tree that equalled its older snapshot then equals the newer.
        """
        if not isinstance(difference, Difference):
            raise TypeError("apply_diff takes a Difference")
        context = self._context(difference.added)
        inserts = [self._lend_pairs(context, *pairs) for pairs in (difference.added, difference.changed)]
        context.grow(self._native.apply_changes, self._keys.lend(context, difference.removed[0])[0], inserts)

    def restore(self, snapshot: Snapshot) -> None:
        """Returns to one of its snapshots, as a whole or not at all. It writes only what differs.

        >>> import lanework as lw
        >>> tree = lw.VersionedBTree("int64", "int64")
        >>> with tree.snapshot() as before:
        ...     tree.insert([1], [10])
        ...     tree.restore(before)
        >>> len(tree)
        0
        """
        if not isinstance(snapshot, Snapshot):
            raise TypeError("restore takes a snapshot of the tree")
        self._own_context().grow(self._native.restore, snapshot._native)
