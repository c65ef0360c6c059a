"""Several trees that change together."""

import sys
import threading
from collections.abc import Iterator
from operator import getitem
from typing import Any, Self
from weakref import WeakSet, WeakValueDictionary, ref

from . import _native
from ._convert import count_or_all, scalar_name
from ._keys import form_for_tree
from ._libraries import Context, Library
from ._structure import Structure
from ._trees import FilePath, Releasable, Snapshot, VersionedBTree


def current_task() -> object:
    asyncio = sys.modules.get("asyncio")
    return asyncio.current_task() if asyncio and asyncio._get_running_loop() else None


class NamedTrees(Structure[Any]):
    def names(self) -> list[str]:
        """Its trees' names, in the order in which they were made."""
        names: list[str] = self._native.names(self._device.stream)
        return names

    def __len__(self) -> int:
        return len(self.names())

    def __iter__(self) -> Iterator[str]:
        return iter(self.names())

    def __contains__(self, name: object) -> bool:
        return name in self.names()

    def _find(self, name: str) -> _native.Tree:
        found: _native.Tree | None = self._native.find(self._device.stream, name)
        if found is None:
            raise KeyError(name)
        return found


class Store(NamedTrees):
    """Named `VersionedBTree`s that share one clock and one memory limit.

    >>> import lanework as lw
    >>> store = lw.Store()
    >>> accounts = store.tree("accounts", "int64", "int64")
    >>> entries = store.tree("entries", ("int64", "uint32"), "int64")
    >>> with store.transaction():
    ...     accounts.insert([7], [100])
    ...     entries.insert(([7], [1]), [100])
    >>> with store.snapshot() as view:
    ...     view["accounts"].get([7])[0].tolist(), len(view["entries"])
    ([100], 1)
    """

    _native: _native.Store
    # A transaction that a task of asyncio has begun. The thread's other tasks would otherwise join it unawares.
    _in_task: "ref[Transaction] | None" = None

    def __init__(self, device: Any = None, memory_limit: int | None = None) -> None:
        """`memory_limit` is in bytes, for all of its trees' nodes, old versions and strings."""
        super().__init__(device, memory_limit=memory_limit)
        self._native = _native.Store(self._stream, count_or_all(memory_limit, "memory_limit"))
        self._trees: WeakValueDictionary[str, StoreTree] = WeakValueDictionary()

    @classmethod
    def load(cls, path: FilePath, device: Any = None, memory_limit: int | None = None) -> Self:
        """Reads what `save` wrote, on any device. A save that is damaged or cut short is an `OSError`."""
        store = cls(device, memory_limit)
        store._native = _native.Store.load(store._stream, path, count_or_all(memory_limit, "memory_limit"))
        return store

    def save(self, path: FilePath) -> None:
        """Saves a snapshot of the present."""
        with self.snapshot() as view:
            view.save(path)

    def tree(self, name: str, key: Any, value: Any) -> VersionedBTree:
        """The tree of this name, which is made if there is none. It stays, if its transaction is undone."""
        self._native.add(self._device.stream, name, form_for_tree(key).dtype, scalar_name(value, "values"))
        return self[name]

    def __getitem__(self, name: str) -> VersionedBTree:
        return self._trees.setdefault(name, StoreTree(self, name))

    def transaction(self) -> "Transaction":
        """For a `with`, whose writes other threads see all at once, at its end. An exception undoes them.

        It waits for other writers. All of this thread's calls on the store's trees are then part of it, and
        read its writes. Other threads read what was there before, and their writes wait.
        """
        return Transaction(self)

    def snapshot(self) -> "StoreSnapshot":
        """All trees at present, less the writes of a transaction that is open. It copies nothing."""
        return StoreSnapshot(self)

    def restore(self, snapshot: "StoreSnapshot") -> None:
        """Returns every tree to a snapshot, as a whole or not at all, and empties those that were made since."""
        if not isinstance(snapshot, StoreSnapshot):
            raise TypeError("restore takes a snapshot of the store")
        self._refuse_other_tasks()
        self._own_context().grow(self._native.restore, snapshot._native)

    def _refuse_other_tasks(self) -> None:
        transaction = self._in_task and self._in_task()
        if transaction and getattr(transaction._thread, "task", None) not in (None, current_task()):
            raise RuntimeError("another task on this thread has a transaction open: don't await in one")

    def _contents(self) -> tuple[Any, ...]:
        with self.snapshot() as view:
            return view._contents()

    def _load(self, *contents: Any) -> None:
        for name, key, value, pairs in contents:
            self.tree(name, key, value).insert(*pairs)


class StoreTree(VersionedBTree):
    """A tree of a `Store`."""

    def __init__(self, store: Store, name: str) -> None:
        self._store, self._name = store, name
        self._adopt(store._find(name), store.device, name=name)

    @property
    def _framework(self) -> Library:
        """A store's own calls follow the last library that used any of its trees."""
        return self._store._framework

    @_framework.setter
    def _framework(self, library: Library) -> None:
        self._store._framework = library

    def _context(self, like: Any = None) -> Context:
        self._store._refuse_other_tasks()
        return super()._context(like)

    def _own_context(self) -> Context:
        self._store._refuse_other_tasks()
        return super()._own_context()

    def __reduce__(self) -> tuple[Any, ...]:
        """It comes back with its store, as alone it would be outside that one's transactions."""
        return getitem, (self._store, self._name)


class Transaction:
    """What `Store.transaction` gives. It belongs to the thread that enters it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        # A thread's end drops what it has here, which undoes a transaction that it left open.
        self._thread = threading.local()

    def __enter__(self) -> None:
        self._thread.open = self._store._native.begin(self._store._stream)
        self._thread.task = current_task()
        self._store._in_task = None if self._thread.task is None else ref(self)

    def __exit__(self, exception: object, *details: object) -> None:
        transaction: _native.Transaction | None = vars(self._thread).pop("open", None)
        if transaction is None:
            raise RuntimeError(
                "this thread hasn't begun the transaction, and only the one that has can end it"
            )
        self._thread.task = None
        transaction.end(self._store._device.stream, exception is None)

    def __repr__(self) -> str:
        return f"Transaction({self._store!r})"


class StoreSnapshot(Releasable, NamedTrees):
    """All of a `Store`'s trees at one moment. `view[name]` is one tree's `Snapshot`.

    It is released by `release`, at the end of a `with`, or when it is collected.
    """

    _native: _native.StoreSnapshot

    def __init__(self, store: Store) -> None:
        self._native = store._native.snapshot(store._stream)
        self.version = self._native.version()
        """Snapshots of later states have greater versions."""
        super().__init__(store.device, version=self.version)
        self._framework = store._framework
        self._given: WeakSet[Snapshot] = WeakSet()

    def __getitem__(self, name: str) -> Snapshot:
        snapshot = Snapshot.__new__(Snapshot)
        snapshot._follow(self, self._find(name))
        self._given.add(snapshot)
        return snapshot

    def save(self, path: FilePath) -> None:
        """Writes a folder for `Store.load`, while other threads go on writing. It appears whole or not at all."""
        self._own_context().grow(self._native.save, path)

    def release(self) -> None:
        """Releases it, and the trees' snapshots that it gave. Any later use is a `ValueError`."""
        super().release()
        for snapshot in list(self._given):
            snapshot.release()

    def _contents(self) -> tuple[Any, ...]:
        trees = {name: self[name] for name in self}
        return tuple((name, tree.key_dtype, tree.value_dtype, tree.export()) for name, tree in trees.items())

    def __reduce__(self) -> tuple[Any, ...]:
        """It comes back as a snapshot of a store of its own."""
        copy = Store(self.device)
        copy._load(*self._contents())
        return StoreSnapshot, (copy,)
