"""The reads of a sharded tree, or of its snapshot."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._convert import Array, count_or_all
from .._keys import Keys
from ._columns import Column, as_columns, check_lengths, key_columns, result_like, whole_columns
from ._maps import ShardedMap, reduce_by
from ._ranks import Step
from ._routes import Fan, offsets_of
from ._splitters import Splitters


class ShardedTreeReads(ShardedMap):
    _splitters: Splitters

    def ceil(self, keys: Keys) -> tuple[Keys, Array, Array]:
        """For each key, the least key that is at least it, that one's value, and whether there is one."""
        return self._nearest("ceil", keys, 1)

    def floor(self, keys: Keys) -> tuple[Keys, Array, Array]:
        """Like `ceil`, for the greatest key that is at most each."""
        return self._nearest("floor", keys, -1)

    def range(
        self, lows: Keys, highs: Keys, limit: int | None = None, descending: bool = False
    ) -> tuple[Array, Keys, Array]:
        """The offsets, keys and values of the ranges, as a `VersionedBTree` gives them.

        `limit` and `descending` must be the same on all ranks.
        """
        with self._ranks.step() as step:
            most = int(count_or_all(limit, "limit"))
            step.call = ("range", most, bool(descending))
            fan = self._post_ranges(step, lows, highs, bool(descending))
        return self._rows(
            step, fan, lows, most, lambda: self._local.range(*self._ends(fan), limit, descending)
        )

    def scan_prefix(
        self, prefixes: Keys, limit: int | None = None, descending: bool = False
    ) -> tuple[Array, Keys, Array]:
        """Like `range`, of the strings that start with each prefix."""
        with self._ranks.step() as step:
            if self.key_dtype != "bytes":
                raise TypeError(f"scan_prefix needs keys of bytes, and these are {self.key_dtype}")
            most = int(count_or_all(limit, "limit"))
            step.call = ("scan_prefix", most, bool(descending))
            starts = whole_columns(self._keys, prefixes, "prefixes", self._ranks.kernels.device)
            first, last = self._owners(starts), self._splitters.last_owners_with(*starts)
            fan = Fan(step, starts, *((last, first) if descending else (first, last)))
        return self._rows(
            step, fan, prefixes, most, lambda: self._local.scan_prefix(*fan.received(), limit, descending)
        )

    def count(self, lows: Keys, highs: Keys) -> Array:
        """The number of pairs in each range."""
        return self._fold(("count",), lows, highs, "add", lambda *ends: self._local.count(*ends))

    def reduce(self, lows: Keys, highs: Keys, reduction: str = "sum") -> Array:
        """The "sum", "min" or "max" of each range's values, which must be the same choice on all ranks."""
        name = str(reduction)
        return self._fold(("reduce", name), lows, highs, name, lambda *ends: self._local.reduce(*ends, name))

    def _owners(self, keys: list[Column]) -> Tensor:
        return self._splitters.owners(keys)

    def _post_ranges(self, step: Step, lows: Keys, highs: Keys, descending: bool) -> Fan:
        device = self._ranks.kernels.device
        starts, ends = (
            whole_columns(self._keys, lows, "lows", device),
            whole_columns(self._keys, highs, "highs", device),
        )
        check_lengths(starts + ends, "lows and highs")
        first = self._owners(starts)
        # A range whose ends are the wrong way round gets its empty answer from one rank.
        last = self._owners(ends).maximum(first)
        return Fan(step, starts + ends, *((last, first) if descending else (first, last)))

    def _ends(self, fan: Fan) -> tuple[Keys, Keys]:
        columns = fan.received()
        return self._as_keys(columns[: len(columns) // 2]), self._as_keys(columns[len(columns) // 2 :])

    def _pairs_like(self, like: Any, columns: list[Column]) -> tuple[Keys, Array]:
        *keys, values = (result_like(like, column) for column in columns)
        return self._as_keys(keys), values

    def _rows(
        self, before: Step, fan: Fan, like: Any, limit: int, read: Callable[[], Any]
    ) -> tuple[Array, Keys, Array]:
        with before.next() as step:
            offsets, keys, values = read()
            fan.reply_with_rows(step, offsets, [*as_columns(keys), values])
        with step.next():
            offsets, columns = fan.merged(limit)
            return result_like(like, offsets), *self._pairs_like(like, columns)

    def _fold(
        self, call: tuple[str, ...], lows: Keys, highs: Keys, reduction: str, read: Callable[..., Tensor]
    ) -> Array:
        with self._ranks.step(*call) as step:
            fan = self._post_ranges(step, lows, highs, False)
        with step.next() as step:
            fan.reply(step, [read(*self._ends(fan))])
        with step.next():
            (parts,) = fan.answers()
            folded = reduce_by(fan.queries, parts, fan.count, reduction)
            if parts.is_floating_point():
                # A NaN is its range's minimum and maximum.
                folded[fan.queries[parts.isnan()]] = torch.nan
            return result_like(lows, folded)

    def _nearest(self, name: str, keys: Keys, direction: int) -> tuple[Keys, Array, Array]:
        ranks, kernels = self._ranks, self._ranks.kernels
        with ranks.step(name) as step:
            columns, valid = key_columns(self._keys, keys, "keys", kernels.device)
            # If a key's own shard has no answer, the next that isn't empty does.
            filled = [rank for rank, size in enumerate(self._lens) if size > 0][::direction]
            beyond = [
                next((other for other in filled if (other - rank) * direction > 0), rank)
                for rank in range(ranks.size)
            ]
            first = self._owners(columns)
            fan = Fan(step, columns, first, first.new_tensor(beyond)[first])
        with step.next() as step:
            near, values, found = getattr(self._local, name)(self._as_keys(fan.received()))
            pairs = kernels.gather([*as_columns(near), values], found.nonzero()[:, 0])
            fan.reply_with_rows(step, offsets_of(found.long()), pairs)
        with step.next():
            offsets, pairs = fan.merged(1)
            found = offsets.diff() > 0 if valid is None else (offsets.diff() > 0) & valid
            pairs = kernels.gather(pairs, torch.where(found, offsets[:-1], -1))
            return *self._pairs_like(keys, pairs), result_like(keys, found)
