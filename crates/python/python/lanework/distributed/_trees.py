"""The sharded tree and its snapshots.

A shard is the one tree of a `Store`, so that a write can be a transaction, which is undone without memory if any
rank fails.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Self, TypeVar
from weakref import WeakSet

from .._convert import Array
from .._errors import PartlyAppliedError
from .._keys import Keys, form_for_tree
from .._store import Store
from .._trees import BTree, VersionedBTree
from ._columns import Column, whole_columns
from ._maps import Request
from ._ranks import Step
from ._routes import Route, gather_objects
from ._splitters import Splitters, is_uneven, sample_stride
from ._structure import Writable
from ._tree_reads import ShardedTreeReads

T = TypeVar("T")

# A step's note, in place of a shard's length.
IS_FULL = -1


class ShardedSnapshot(ShardedTreeReads):
    """All shards of a tree at one moment. It has the tree's reads, and `save`.

    Each rank releases its own, by `release`, at the end of a `with`, or when it is collected.
    """

    version: int
    """Later snapshots of the same tree have greater versions."""

    def __init__(self, tree: "ShardedVersionedBTree") -> None:
        self._keys, self._value, self._arguments = tree._keys, tree._value, tree._arguments
        self._tree, self._splitters, self._lens = tree, tree._splitters, tree._lens
        with tree._ranks.step("snapshot"):
            self._local = tree._local.snapshot()
        tree._version += 1
        self.version, self._ranks = tree._version, tree._ranks.for_version(tree._version)
        tree._snapshots.add(self)

    def release(self) -> None:
        """Lets this rank's shard free what only this version has. Any later call is a `ValueError`."""
        self._local.release()
        self._tree._snapshots.discard(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def _description(self) -> dict[str, Any]:
        return self._tree._description()


class ShardedVersionedBTree(ShardedTreeReads, Writable):
    """A `VersionedBTree` whose keys are spread over the ranks by range.

    A write takes effect on all shards or on none. Once a shard has a quarter more than its share, keys move by
    themselves to make them even.
    """

    _kind = "ShardedVersionedBTree"
    _local: VersionedBTree

    def __init__(
        self, key: Any, value: Any, device: Any = None, memory_limit: int | None = None, *, group: Any = None
    ) -> None:
        """The limit is for this rank's shard."""

        def make() -> None:
            self._store = Store(self.device, memory_limit)
            self._local = self._store.tree("shard", key, value)
            self._keys, self._value = form_for_tree(key), self._local.value_dtype
            self._splitters = Splitters(self._ranks, self._keys)
            self._arguments = {"key": self._keys.dtype, "value": self._value}

        self._open(group, device, make)
        self._snapshots: WeakSet[ShardedSnapshot] = WeakSet()
        self._version = 0
        # While a transaction is open: what ends it, and whether the store's own has begun.
        self._undo, self._has_begun = ExitStack(), False
        # After a rebalance has found no room, none is tried by itself while the tree's length is in this.
        self._resting = range(0)

    def insert(self, keys: Keys, values: Array) -> None:
        """Adds pairs or replaces their values. Of equal keys, the highest rank's last wins."""

        def write(request: Request, before: Step) -> None:
            with self._writing(before):
                own, given = request.received()
                self._local.insert(self._as_keys(own), *given)

        self._insert("insert", keys, values, write)

    def insert_returning(self, keys: Keys, values: Array) -> tuple[Array, Array]:
        """Like `insert`. Returns the value that each key had before the call or 0, and whether it had one."""
        return self._insert("insert_returning", keys, values, self._write_returning)

    def insert_if_absent(self, keys: Keys, values: Array) -> tuple[Array, Array]:
        """Adds the pairs whose keys are absent. Returns each key's value now, and whether the element added it."""

        def write(request: Request, before: Step) -> tuple[Any, ...]:
            results, (*own, given), step = self._find_absent(request, before)
            with self._writing(step):
                self._local.insert(self._as_keys(own), given)
            return results

        return self._insert("insert_if_absent", keys, values, write)

    def erase(self, keys: Keys) -> None:
        """Erases the keys that are present."""
        request, step = self._post("erase", keys)
        with step.next():
            own = self._as_keys(request.received()[0])
        self._erase(lambda: self._local.erase(own))

    def erase_returning(self, keys: Keys) -> tuple[Array, Array]:
        """Like `erase`, and returns what `insert_returning` does."""
        request, step = self._post("erase_returning", keys)
        with self._transaction():
            results = self._write_returning(request, step)
        self._even_out()
        return results

    def erase_range(self, low: Any, high: Any) -> None:
        """Erases the keys from one to another, both included. Each rank may give other ends."""
        with self._ranks.step("erase_range"):
            # Any end that is refused must be before the first range is erased.
            BTree(self.key_dtype, self._value, "cpu").erase_range(low, high)
            own = self._keys.one(low, "low"), self._keys.one(high, "high")
        ranges = {repr(ends): ends for ends in gather_objects(self._ranks, own)}

        def erase() -> None:
            for ends in ranges.values():
                self._local._erase_between(*ends)

        self._erase(erase)

    def clear(self) -> None:
        """Erases all keys, and gives back the memory that no snapshot needs."""
        self._ranks.confirm("clear")
        self._erase(self._local.clear)
        # A transaction gives back no memory.
        with suppress(MemoryError):
            self._local.clear()

    def snapshot(self) -> ShardedSnapshot:
        """The present version of all shards. It copies nothing."""
        return ShardedSnapshot(self)

    def restore(self, snapshot: ShardedSnapshot) -> None:
        """Returns to one of its snapshots. It writes only what differs in each shard."""
        with self._ranks.step() as step:
            if not isinstance(snapshot, ShardedSnapshot) or snapshot._tree is not self:
                raise TypeError("restore takes a snapshot of the tree")
            step.call = ("restore", snapshot.version)
        with self._transaction(), self._writing(step):
            self._splitters = snapshot._splitters
            self._local.restore(snapshot._local)

    def rebalance(self) -> None:
        """Makes the shards even now. Writes do so by themselves, unless there is no room for it."""
        with self._transaction():
            self._rebalance(None, 0)

    def reserve(self, additional: int) -> None:
        """Takes memory now, for so many more keys in this rank's shard."""
        self._on_each("reserve", additional)

    def validate(self) -> None:
        """Checks every shard, and that it has only keys of its own range."""
        self._on_each("validate")
        with self._ranks.step("validate"):
            if (self._owners(self._contents(self._ranks.kernels.numbers(0))[:-1]) != self._ranks.rank).any():
                raise RuntimeError("the shard has keys of another's range")

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        """A failure in any of its steps undoes the writes of all."""
        before, self._has_begun = (self._lens, self._splitters), False
        try:
            with self._undo:
                yield
        except BaseException:
            self._lens, self._splitters = before
            raise

    @contextmanager
    def _writing(self, before: Step) -> Iterator[Step]:
        """The next step of a transaction, in which the shard is written."""
        with before.next() as step:
            if not self._has_begun:
                self._undo.enter_context(self._store.transaction())
                self._has_begun = True
            yield step
            step.note = len(self._local)
        self._lens = step.notes

    def _write_returning(self, request: Request, before: Step) -> tuple[Any, ...]:
        with self._writing(before) as step:
            own, given = request.received()
            write = self._local.insert_returning if given else self._local.erase_returning
            request.route.reply(step, write(self._as_keys(own), *given))
        with step.next():
            return request.results(request.answers())

    def _erase(self, erase: Callable[[], None]) -> None:
        """A transaction copies leaves, which a full shard can't. If there is no snapshot, such a shard erases without
        one. It goes last, so that the others are undone if it fails."""
        with self._ranks.step("erase") as step:
            step.note = len(self._snapshots)
        has_snapshots, lens = any(step.notes), self._lens
        try:
            with self._transaction():
                with step.next() as step:
                    is_full = not self._erase_undoably(erase, has_snapshots)
                    step.note = IS_FULL if is_full else len(self._local)
                if IS_FULL in step.notes:
                    with step.next() as step:
                        if is_full:
                            erase()
                        step.note = len(self._local)
                self._lens = step.notes
        except MemoryError as error:
            self._share_lens()
            if self._lens == lens:
                raise
            raise PartlyAppliedError(f"{error}. A full shard has erased its keys: call it again") from error
        self._even_out()

    def _erase_undoably(self, erase: Callable[[], None], must: bool) -> bool:
        """Returns whether there was room. If not, nothing has changed."""
        try:
            with ExitStack() as own:
                own.enter_context(self._store.transaction())
                erase()
                self._undo.enter_context(own.pop_all())
        except MemoryError:
            if must:
                raise
            return False
        return True

    def _insert(self, name: str, keys: Keys, values: Array, write: Callable[[Request, Step], T]) -> T:
        """If the new keys would make the shards uneven, it rebalances first, so that no rank is swamped."""
        request, step = self._post(name, keys, values)
        if self._is_due(request.route.rows.totals):
            absent, arriving = self._new_keys(request)
            if self._is_due(arriving):
                with self._unless_full(len(self) + sum(arriving)):
                    with self._transaction():
                        self._rebalance(absent, sum(arriving))
                        results = write(request, self._post_again(request))
                    self._even_out()
                    return results
                step = self._post_again(request)
        with self._transaction():
            results = write(request, step)
        self._even_out()
        return results

    def _post_again(self, request: Request) -> Step:
        with self._ranks.step("insert") as step:
            request.post(step)
        return step

    def _new_keys(self, request: Request) -> tuple[list[Column], list[int]]:
        """This rank's, and how many each shard would get from all."""
        kernels, found = self._ranks.kernels, self.contains(self._as_keys(request.keys))
        with self._ranks.step("insert") as step:
            absent = kernels.gather(request.keys, (~found).nonzero()[:, 0])
            absent = kernels.gather(absent, kernels.first_of_equal(absent).rows)
            route = Route(step, absent, self._owners(absent))
        return absent, route.rows.totals

    def _is_due(self, arriving: list[int]) -> bool:
        lens = [held + new for held, new in zip(self._lens, arriving, strict=True)]
        return is_uneven(lens) and sum(lens) not in self._resting

    @contextmanager
    def _unless_full(self, length: int) -> Iterator[None]:
        """For a rebalance that nobody asked for, of a tree of that length."""
        try:
            yield
        except MemoryError:
            self._resting = range(length * 7 // 8, length * 9 // 8)

    def _even_out(self) -> None:
        if self._is_due([0] * self._ranks.size):
            with self._unless_full(len(self)):
                self.rebalance()

    def _rebalance(self, new_keys: list[Column] | None, new: int) -> None:
        """In a transaction. It is for the keys that the tree holds, and for `new` more, of which this rank has `new_keys`."""
        ranks, kernels = self._ranks, self._ranks.kernels
        stride = sample_stride(len(self) + new, ranks)
        with ranks.step("rebalance"):
            pairs = self._contents(kernels.numbers(0))
            samples = [kernels.every(keys, stride) for keys in (pairs[:-1], new_keys) if keys is not None]
        splitters = self._splitters.chosen_from(samples)
        with ranks.step("rebalance") as step:
            owners = splitters.owners(pairs[:-1])
            rows = (owners != ranks.rank).nonzero()[:, 0]
            pairs = kernels.gather(pairs, rows)
            route = Route(step, pairs, owners[rows])
        with self._writing(step):
            self._splitters = splitters
            self._local.erase(self._as_keys(pairs[:-1]))
            *keys, values = route.received()
            self._local.insert(self._as_keys(keys), values)

    def _load(self, manifest: dict[str, Any], pieces: Callable[[], Iterator[list[Any] | None]]) -> None:
        # Pieces come in order, so the splitters are chosen first, from all of them.
        kernels, total, samples = self._ranks.kernels, sum(manifest["rows"]), []
        for piece in pieces():
            with self._ranks.step("load"):
                keys = whole_columns(self._keys, self._pairs_in(piece)[0], "keys", kernels.device)
                samples.append(kernels.every(keys, sample_stride(total, self._ranks)))
        self._splitters, self._resting = self._splitters.chosen_from(samples), range(total + 1)
        for piece in pieces():
            self.insert(*self._pairs_in(piece))
        self._resting = range(0)
