"""The collectives of a process group."""

from collections.abc import Callable
from itertools import accumulate
from math import prod
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

MESSAGE_BYTES = 1024


class Link:
    """Its `device` is the one whose tensors the group carries."""

    def __init__(self, group: Any, device: Any, field_words: list[int]) -> None:
        """`field_words` has the length of each field of a header."""
        self._group, self.rank, self.size = group, dist.get_rank(group), dist.get_world_size(group)
        self.bytes_sent, self.is_broken = 0, False
        # These are made now, as there may be no memory when they matter most.
        with torch.inference_mode(False):
            self._message = torch.zeros(MESSAGE_BYTES, dtype=torch.uint8, device=device)
            self.device = self._message.device
            # This rank's header, and then all.
            shape, is_pinned = (1 + self.size, sum(field_words)), self._message.is_cuda
            self._staged = torch.zeros(shape, dtype=torch.int64, device="cpu", pin_memory=is_pinned)
            self._headers = self._staged.to(self.device)
            self._own, self._all = self._headers[0], self._headers[1:].view(-1)
            self._fields = dict(
                zip(accumulate([0, *field_words[:-1]]), self._own.split(field_words), strict=True)
            )
        self._words = self._staged.numpy()

    def gather_headers(self, fields: dict[int, Tensor | list[int]]) -> Any:
        """`fields` has this rank's words, under the places where they start. The first word isn't 0.

        The result has a row for each rank, and lasts until the next call.
        """
        self._words.fill(0)
        for start, words in fields.items():
            if type(words) is list:
                self._words[0, start : start + len(words)] = words
        self._headers.copy_(self._staged, non_blocking=True)
        for start, words in fields.items():
            if isinstance(words, Tensor):
                self._fields[start].copy_(words)
        self._run(dist.all_gather_into_tensor, self._all, self._own)
        self._staged.copy_(self._headers)
        self.bytes_sent += (self.size - 1) * self._words[0].nbytes
        # A collective that NCCL aborts just ends, without its data.
        if 0 in self._words[1:, 0].tolist():
            self.is_broken = True
            raise RuntimeError("the process group was aborted")
        return self._words[1:]

    def broadcast_text(self, text: str, source: int) -> str:
        padded = text.encode(errors="replace")[:MESSAGE_BYTES].ljust(MESSAGE_BYTES, b"\0")
        self._message.copy_(torch.frombuffer(bytearray(padded), dtype=torch.uint8))
        self._run(dist.broadcast, self._message, group_src=source)
        return bytes(self._message.tolist()).rstrip(b"\0").decode(errors="ignore")

    def exchange(self, room: Tensor, sent: Tensor, arriving: list[int], leaving: list[int]) -> None:
        """Sends so many rows to each rank, and puts those that arrive at the start of `room`, whose rows are as wide."""
        width = prod(room.shape[1:]) * room.itemsize
        sizes_in, sizes_out = [rows * width for rows in arriving], [rows * width for rows in leaving]
        self._run(
            dist.all_to_all_single,
            bytes_of(room, sum(sizes_in)),
            bytes_of(sent, sum(sizes_out)),
            sizes_in,
            sizes_out,
        )
        self.bytes_sent += sum(sizes_out) - sizes_out[self.rank]

    def _run(self, collective: Callable[..., object], *arguments: Any, **options: Any) -> None:
        """After one has failed, no other waits for its own timeout."""
        if self.is_broken:
            raise RuntimeError(
                "a collective has failed, as when a rank dies, so the ranks are no longer in step"
            )
        self.is_broken = True
        collective(*arguments, **options, group=self._group)
        self.is_broken = False


def bytes_of(tensor: Tensor, count: int) -> Tensor:
    """Back ends carry only some types."""
    return tensor.as_strided((count // tensor.itemsize,), (1,)).view(torch.uint8)
