"""Rows that travel between ranks, and the room for them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._convert import HostArray
from ._link import Link


class Flow:
    """Tensors whose rows are grouped by the rank that they go to."""

    leaving: list[int]
    arriving: list[int]
    totals: list[int]
    """What arrives at each rank."""

    def __init__(
        self,
        link: Link,
        tensors: list[Tensor],
        counts: Tensor | list[int],
        room: int | None = None,
        keeps_own: bool = False,
    ) -> None:
        """`counts` has the rows for each rank. If it `keeps_own`, this rank's come last, and don't travel."""
        self._link, self._home, self.counts, self._keeps_own = link, tensors[0].device, counts, keeps_own
        self._sent = [tensor.to(link.device) for tensor in tensors]
        # Where ranks send alike, this guess saves a step.
        self.make_room(tensors[0].shape[0] * 9 // 8 + 256 if room is None else room)

    def make_room(self, rows: int) -> None:
        # The old room goes first, so that the two are never held at once.
        self.room, self._buffers = rows, list[Tensor]()
        self._buffers = [tensor.new_empty((rows, *tensor.shape[1:])) for tensor in self._sent]

    def learn(self, words: HostArray) -> bool:
        """From each rank's room and counts. Says whether all have enough."""
        counts, rank = words[:, 1:], self._link.rank
        if self._keeps_own:
            np.fill_diagonal(counts, 0)
        self.leaving, self.arriving = counts[rank].tolist(), counts[:, rank].tolist()
        self.totals = np.add.reduce(counts).tolist()
        return all(total <= room for total, room in zip(self.totals, words[:, 0].tolist(), strict=True))

    def deliver(self) -> None:
        for sent, buffer in zip(self._sent, self._buffers, strict=True):
            self._link.exchange(buffer, sent, self.arriving, self.leaving)
        self._sent = []

    def received(self) -> list[Tensor]:
        """In the order of their senders."""
        return [buffer[: sum(self.arriving)].to(self._home) for buffer in self._buffers]


class RoundTrip(Flow):
    """Rows that each get an answer back, with no step between.

    All the room is taken before anything travels. A rank that fails to answer sends any bytes instead, so it can
    still take part, and report its failure afterwards.
    """

    def __init__(
        self,
        link: Link,
        tensors: list[Tensor],
        counts: Tensor | list[int],
        keeps_own: bool,
        types: Sequence[Any],
    ) -> None:
        self._answers, self._widest = list[Tensor](), max(dtype.itemsize for dtype in types)
        super().__init__(link, tensors, counts, None, keeps_own)
        self._returned = [self._sent[0].new_empty(tensors[0].shape[0], dtype=dtype) for dtype in types]

    def make_room(self, rows: int) -> None:
        self._stand_in = list[Tensor]()
        super().make_room(rows)
        # The room for the keys can stand in for answers that are no wider.
        keys, needed = self._buffers[0], rows * self._widest
        self._stand_in = [keys if keys.nbytes >= needed else keys.new_empty(needed, dtype=torch.uint8)]

    def answer(self, answers: Sequence[Tensor]) -> None:
        self._answers = [answer.to(self._link.device) for answer in answers]

    def send_back(self) -> None:
        answers = self._answers or [self._stand_in[0].view(-1).view(torch.uint8)] * len(self._returned)
        for sent, room in zip(answers, self._returned, strict=True):
            self._link.exchange(room, sent, self.leaving, self.arriving)

    def returned(self) -> list[Tensor]:
        return [answers[: sum(self.leaving)].to(self._home) for answers in self._returned]
