"""Taking rows to their owners, and answers back."""

import pickle
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any, cast

import torch
from torch import Tensor

from .._strings import ByteStrings
from ._columns import Column
from ._flows import Flow, RoundTrip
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
        keeps_own: bool = False,
        answer_types: Sequence[Any] = (),
    ) -> None:
        """With `answer_types`, its `rows` are a `RoundTrip`."""
        link = step.ranks.link
        fixed = [column.offsets.diff() if isinstance(column, ByteStrings) else column for column in columns]
        self.rows = step.post(
            RoundTrip(link, fixed, counts, keeps_own, answer_types)
            if answer_types
            else Flow(link, fixed, counts)
        )
        self._bytes = {
            number: step.post(Flow(link, [column.data], sums_for_ranks(column.offsets, counts)))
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
        flow = step.post(Flow(ranks.link, [pickled.repeat(ranks.size)], [len(pickled)] * ranks.size))
    with step.next():
        joined = flow.received()[0].numpy(force=True)
        return [pickle.loads(joined[start:end]) for start, end in pairwise([0, *accumulate(flow.arriving)])]


class Route:
    """The way of a batch's rows to their owners. Each owner gets them by rank, and each rank's in their order."""

    def __init__(
        self,
        step: Step,
        columns: list[Column],
        owners: Tensor | None = None,
        answer_types: Sequence[Any] = (),
    ) -> None:
        """With no `owners`, the first column is hashed. `answer_types` are for `ask`."""
        ranks, self._kernels = step.ranks, step.ranks.kernels
        # A read's rows needn't come in the order of their ranks.
        keeps_own = owners is None and bool(answer_types)
        last = ranks.rank if keeps_own else ranks.size - 1
        grouped, counts, self.places = self._kernels.partition(columns, owners, ranks.size, last)
        self._parcel = Parcel(step, grouped, counts, keeps_own, answer_types)
        self.rows, self._grouped = self._parcel.rows, grouped[0] if keeps_own else None

    def received(self) -> list[Column]:
        return self._parcel.open()

    def ask(
        self, posted: Step, answer: Callable[[list[Column]], Sequence[Tensor]], places: Callable[[], Tensor]
    ) -> list[Any]:
        """Has the owners answer, and gives the answers of those `places`. This is all of the step after `posted`."""
        trip, own = cast(RoundTrip, self.rows), self._grouped
        try:
            try:
                # It goes first, so that the host's work on the collectives hides behind it.
                kept = answer([own[sum(trip.leaving) :]]) if isinstance(own, Tensor) else ()
            finally:
                posted.deliver()
            trip.answer(answer(self.received()))
        finally:
            trip.send_back()
        return self._kernels.gather(trip.returned(), places(), kept)

    def reply(self, step: Step, answers: Sequence[Tensor]) -> None:
        """With an answer for each row that was received."""
        self._answers = step.post(
            Flow(step.ranks.link, list(answers), self.rows.arriving, sum(self.rows.leaving))
        )

    def answers(self, places: Tensor | None = None) -> list[Any]:
        """Those of the reply, in the batch's order or for other places."""
        return self._kernels.gather(self._answers.received(), self.places if places is None else places)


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
