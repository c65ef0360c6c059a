"""Taking rows to their owners, and answers back."""

import pickle
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor

from .._strings import ByteStrings
from ._columns import Column
from ._ranks import Ranks, Step


def offsets_of(lengths: Tensor) -> Tensor:
    return torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])


def sums_for_ranks(offsets: Tensor, counts: Tensor | list[int]) -> Tensor:
    """The items in each rank's rows, where each row has some."""
    return offsets[offsets_of(torch.as_tensor(counts, device=offsets.device))].diff()


class Parcel:
    """Columns that one step posts, and the next opens. Strings travel as their lengths and their bytes."""

    def __init__(
        self,
        step: Step,
        columns: Sequence[Column],
        counts: Tensor | list[int],
        room: int | None = None,
        keeps_own: bool = False,
    ) -> None:
        fixed = [column.offsets.diff() if isinstance(column, ByteStrings) else column for column in columns]
        self.rows = step.post(fixed, counts, room, keeps_own)
        self._bytes = {
            number: step.post([column.data], sums_for_ranks(column.offsets, counts))
            for number, column in enumerate(columns)
            if isinstance(column, ByteStrings)
        }

    def open(self) -> list[Column]:
        columns = self.rows.received()
        for number, flow in self._bytes.items():
            columns[number] = ByteStrings(offsets_of(columns[number]), *flow.received())
        return columns


def post_to_all(step: Step, columns: list[Column]) -> Parcel:
    kernels, size, count = step.ranks.kernels, step.ranks.size, len(columns[0])
    return Parcel(step, kernels.gather(columns, kernels.numbers(count).repeat(size)), [count] * size)


def gather_objects(ranks: Ranks, own: Any) -> list[Any]:
    with ranks.step("objects") as step:
        pickled = torch.frombuffer(bytearray(pickle.dumps(own)), dtype=torch.uint8)
        flow = step.post([pickled.repeat(ranks.size)], [len(pickled)] * ranks.size)
    with step.next():
        joined = flow.received()[0].numpy(force=True)
        return [pickle.loads(joined[start:end]) for start, end in pairwise([0, *accumulate(flow.arriving)])]


class Route:
    """The way of a batch's rows to their owners. Each owner gets them by rank, and each rank's in their order."""

    def __init__(
        self, step: Step, columns: list[Column], owners: Tensor | None = None, keeps_own: bool = False
    ) -> None:
        """With no `owners`, the first column is hashed. If it `keeps_own`, this rank's rows don't travel."""
        ranks, self._kernels = step.ranks, step.ranks.kernels
        last = ranks.rank if keeps_own else ranks.size - 1
        grouped, counts, self.places = self._kernels.partition(columns, owners, ranks.size, last)
        self._parcel = Parcel(step, grouped, counts, keeps_own=keeps_own)
        self.rows, self._grouped = self._parcel.rows, grouped if keeps_own else []

    def received(self) -> list[Column]:
        return self._parcel.open()

    def kept(self) -> list[Tensor]:
        return [column[sum(self.rows.leaving) :] for column in self._grouped if isinstance(column, Tensor)]

    def reply(self, step: Step, answers: Sequence[Tensor]) -> None:
        """With an answer for each row that was received."""
        self._answers = step.post(list(answers), self.rows.arriving, sum(self.rows.leaving))

    def answers(self, places: Tensor | None = None, kept: Sequence[Tensor] = ()) -> list[Any]:
        """In the batch's order, or for other places. `kept` has the answers to the rows that didn't travel."""
        return self._kernels.gather(self._answers.received(), self.places if places is None else places, kept)


class Fan(Route):
    """The way of queries that each go to a run of ranks, and get rows back."""

    def __init__(self, step: Step, columns: list[Column], first: Tensor, last: Tensor) -> None:
        """A query's ranks answer in the order from its `first` to its `last`, which may be downward."""
        kernels, self.count = step.ranks.kernels, len(first)
        self._widths = (last - first).abs().long() + 1
        self.queries = torch.repeat_interleave(self._widths)
        """Of each copy."""
        steps = kernels.numbers(len(self.queries)) - offsets_of(self._widths)[self.queries]
        owners = first[self.queries] + (last - first).sign()[self.queries] * steps
        super().__init__(step, kernels.gather(columns, self.queries), owners.int())

    def reply_with_rows(self, step: Step, offsets: Tensor, columns: list[Column]) -> None:
        self.reply(step, [offsets.diff()])
        self._found = Parcel(step, columns, sums_for_ranks(offsets, self.rows.arriving))

    def merged(self, limit: int, by_distance: bool = False) -> tuple[Tensor, list[Column]]:
        """The offsets, and each query's first rows. The first column may be distances to merge by."""
        (lengths,), columns = self._answers.received(), self._found.open()
        runs = [self._widths, *self._kernels.gather([offsets_of(lengths)[:-1], lengths], self.places)]
        offsets, rows = self._kernels.merge(runs, len(columns[0]), columns[0] if by_distance else None, limit)
        return offsets, self._kernels.gather(columns, rows)
