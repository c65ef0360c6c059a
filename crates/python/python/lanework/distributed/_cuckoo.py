"""The sharded hash map."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from torch import Tensor

from .._convert import Array
from .._cuckoo import CuckooMap
from .._errors import PartlyAppliedError
from .._keys import Numbers
from ._columns import Column
from ._maps import Request, ShardedMap
from ._ranks import Step
from ._structure import Writable


class ShardedCuckooMap(ShardedMap, Writable):
    """A `CuckooMap` whose keys are spread over the ranks by hash. Equal keys are combined before they travel."""

    _kind = "ShardedCuckooMap"
    _local: CuckooMap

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
        group: Any = None,
    ) -> None:
        """The limit and the capacities are for this rank's shard."""

        def make() -> None:
            self._local = CuckooMap(
                key,
                value,
                self.device,
                memory_limit,
                capacity=capacity,
                fixed_capacity=fixed_capacity,
                max_load=max_load,
                seed=seed,
            )
            self._keys, self._value = Numbers(key), self._local.value_dtype
            self._arguments = {"key": self._keys.dtype, "value": self._value}

        self._open(group, device, make)

    def insert(self, keys: Array, values: Array) -> None:
        """Adds pairs or replaces their values. Of equal keys, the highest rank's last wins."""
        request, step = self._post("insert", keys, values)
        with step.next() as step:
            own, given = request.received()
            pairs = self._ranks.kernels.gather(own + given, self._ranks.kernels.last_of_equal(own).rows)
            self._make_room(pairs[0])
        self._write(request, step, lambda: self._local.insert(*pairs))

    def insert_or_reduce(self, keys: Array, values: Array, reduction: str = "add") -> None:
        """Combines the values of equal keys, in the map and in all ranks' batches, by "add", "min" or "max"."""
        request, step = self._post("reduce", keys, values, reduction=str(reduction))
        with step.next() as step:
            (own,), (given,) = request.received()
            self._make_room(own)
        self._write(request, step, lambda: self._local.insert_or_reduce(own, given, reduction))

    def insert_if_absent(self, keys: Array, values: Array) -> tuple[Array, Array]:
        """Adds the pairs whose keys are absent. Returns each key's value now, and whether the element added it."""
        request, step = self._post("insert_if_absent", keys, values)
        results, pairs, step = self._find_absent(request, step)
        with step.next() as step:
            self._make_room(pairs[0])
        self._write(request, step, lambda: self._local.insert(*pairs))
        return results

    def erase(self, keys: Array) -> None:
        """Erases the keys that are present."""
        request, step = self._post("erase", keys)
        with step.next() as step:
            (own,), _ = request.received()
        self._write(request, step, lambda: self._local.erase(own))

    def clear(self) -> None:
        """Erases all keys, and keeps the memory."""
        self._ranks.confirm("clear")
        self._on_each("clear")
        self._share_lens()

    def reserve(self, additional: int) -> None:
        """Grows this rank's shard now, for so many more keys."""
        self._on_each("reserve", additional)

    def validate(self) -> None:
        """Checks every shard."""
        self._on_each("validate")

    def _owners(self, keys: list[Column]) -> None:
        return None

    def _make_room(self, keys: Tensor) -> None:
        """All shards do so before any is written, so a write that meets a limit changes nothing."""
        kernels, is_absent = self._ranks.kernels, ~self._local.contains(keys)
        try:
            self._local.reserve(int(is_absent.sum()))
        except MemoryError:
            self._local.reserve(int(is_absent[kernels.first_of_equal([keys]).rows].sum()))

    def _write(self, request: Request, before: Step, write: Callable[[], None]) -> None:
        try:
            with before.next() as step:
                write()
                step.note = len(self._local)
        except MemoryError as error:
            # The device had no scratch memory left, and those shards are as they were.
            self._share_lens()
            owners = np.searchsorted(
                np.cumsum(request.route.rows.leaving), request.route.places.cpu(), "right"
            )
            owners = owners if request.distinct is None else owners[request.distinct.codes.cpu().numpy()]
            raise PartlyAppliedError(
                str(error), np.isin(owners, step.failed).nonzero()[0].tolist()
            ) from error
        self._lens = step.notes

    def _load(self, manifest: dict[str, Any], pieces: Callable[[], Iterator[list[Any] | None]]) -> None:
        for piece in pieces():
            self.insert(*self._pairs_in(piece))
