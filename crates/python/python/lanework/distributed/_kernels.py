"""Partitions, gathers and merges, on torch's current stream."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _native
from .._devices import Device
from .._relational import factorize, take
from .._strings import ByteStrings
from ._columns import TORCH, Column


class Distinct(NamedTuple):
    """One row for each key of a batch."""

    rows: Tensor
    codes: Tensor
    """For each of the batch's rows, the place of its key's in `rows`."""

    def is_chosen(self) -> Tensor:
        return torch.zeros_like(self.codes, dtype=torch.bool).index_fill_(0, self.rows, True)


def lend(stream: _native.Stream, *tensors: Tensor) -> list[_native.Tensor]:
    return [_native.Tensor(stream, tensor, False) for tensor in tensors]


class Kernels:
    """Row numbers are int64."""

    def __init__(self, device: Device) -> None:
        self._own, self.device = device, torch.device(device.name)

    def numbers(self, *bounds: int) -> Tensor:
        return torch.arange(*bounds, device=self.device)

    def partition(
        self, columns: list[Column], owners: Tensor | None, shards: int, last: int
    ) -> tuple[list[Column], Tensor, Tensor]:
        """The columns grouped by shard, with `last` at the end. Also each shard's count, and each row's place.

        With no `owners`, the first column is hashed.
        """
        counts, places = self._room(shards), self._room(len(columns[0]))
        by = columns[0] if owners is None else owners
        hashed = [torch.empty_like(by)] if owners is None else []
        stream = self._stream()
        lent = lend(stream, by, counts, places, *hashed)
        _native.partition(stream, lent[0], last, lent[1], lent[2], lent[3] if hashed else None)
        return hashed + self._scatter(columns[len(hashed) :], places), counts, places

    def count_repeats(self, keys: Tensor) -> Tensor:
        stream, repeats = self._stream(), self._room(1)
        _native.count_repeats(stream, *lend(stream, keys, repeats))
        return repeats

    def gather(self, columns: Sequence[Column], rows: Tensor, tails: Sequence[Tensor] = ()) -> list[Column]:
        """Row -1 gives zeroes. Each of the `tails` continues a column."""
        if any(isinstance(column, ByteStrings) for column in columns):
            return [
                take(column, rows)[0] if isinstance(column, ByteStrings) else self.gather([column], rows)[0]
                for column in columns
            ]
        return self._move(columns, tails, rows, False)

    def every(self, columns: list[Column], stride: int) -> list[Column]:
        return self.gather(columns, self.numbers(0, len(columns[0]), stride))

    def first_of_equal(self, keys: list[Column]) -> Distinct:
        """Keys are equal if their bits are."""
        bits = {torch.float32: torch.int32, torch.float64: torch.int64}
        codes, _, rows = factorize(
            tuple(
                key.view(bits.get(key.dtype, key.dtype)) if isinstance(key, Tensor) else key for key in keys
            ),
            return_index=True,
        )
        return Distinct(rows, codes)

    def last_of_equal(self, keys: list[Column]) -> Distinct:
        """The rows ascend, so keys that were in order stay so."""
        last = len(keys[0]) - 1
        rows, codes = self.first_of_equal(self.gather(keys, self.numbers(last, -1, -1)))
        return Distinct(last - rows.flip(0), len(rows) - 1 - codes.flip(0))

    def merge(
        self, runs: Sequence[Tensor], rows: int, distances: Tensor | None, limit: int
    ) -> tuple[Tensor, Tensor]:
        """The offsets of the queries, and their rows. `runs` has the number of each one's, their starts, and their
        lengths. With no `distances`, runs are joined end to end."""
        stream, offsets, merged = self._stream(), self._room(len(runs[0]) + 1), self._room(rows)
        order = None if distances is None else lend(stream, distances)[0]
        lent_offsets, lent_merged = lend(stream, offsets, merged)
        _native.merge(stream, lend(stream, *runs), order, limit, lent_offsets, lent_merged)
        return offsets, merged[: offsets[-1]]

    def _scatter(self, columns: list[Column], places: Tensor) -> list[Column]:
        if any(isinstance(column, ByteStrings) for column in columns):
            return self.gather(columns, self._scatter([self.numbers(len(places))], places)[0])
        return self._move(columns, (), places, True)

    def _move(
        self, columns: Sequence[Any], tails: Sequence[Tensor], indices: Tensor, scatters: bool
    ) -> list[Column]:
        outputs = [column.new_empty((len(indices), *column.shape[1:])) for column in columns]
        if outputs:
            stream = self._stream()
            first, second, to = (lend(stream, *some) for some in (columns, tails, outputs))
            moved = [(first[n], second[n] if second else None, to[n]) for n in range(len(to))]
            _native.move_rows(stream, moved, lend(stream, indices)[0], scatters)
        return outputs

    def _room(self, count: int) -> Tensor:
        return torch.empty(count, dtype=torch.int64, device=self.device)

    def _stream(self) -> _native.Stream:
        return TORCH.context(self._own).stream
