"""How ranks stay in step, and fail together.

A call is a series of *steps*. In each, a rank does work of its own, which may raise, and posts the rows that it wants
to send. At the step's end, all ranks gather a small *header* from each: whether it failed, which call it is in, and
its counts. Only if none failed do the rows travel. Nothing between two steps allocates, so no rank can drop out of a
collective that the others are waiting in.
"""

import copy
import secrets
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, Self

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from .._convert import HostArray
from .._devices import Device, open_device, why_not_gpu
from .._errors import DeviceFullError
from ._kernels import Kernels

# A header's words. Then each flow has its room, and the rows for each rank.
CALL, FAILURE, NOTE, FLOWS = range(4)
MOST_FLOWS = 3

MESSAGE_BYTES = 1024

# What the other ranks raise for a failure: the first that it is an instance of, or else the last.
FAILURES: tuple[type[Exception], ...] = (
    DeviceFullError,
    MemoryError,
    FileNotFoundError,
    FileExistsError,
    PermissionError,
    OSError,
    OverflowError,
    TypeError,
    ValueError,
    RuntimeError,
)


def failure_of(error: Exception) -> type[Exception]:
    # torch has no class for the host's lack of memory.
    if isinstance(error, torch.OutOfMemoryError) or "DefaultCPUAllocator" in str(error):
        return DeviceFullError
    return next((kind for kind in FAILURES if isinstance(error, kind)), RuntimeError)


def own_device(given: Any) -> Device:
    """By default, and for "cuda", a rank's GPU is torch's current one."""
    if given is None:
        given = "cuda" if torch.cuda.is_available() and why_not_gpu() is None else "cpu"
    return open_device(torch.device("cuda") if isinstance(given, str) and given == "cuda" else given)


@dataclass
class Traffic:
    bytes_sent: int = 0


class Wire:
    """The device whose tensors the group carries, with room for headers and a message.

    That room is taken at the start, as there may be no memory when it matters most.
    """

    def __init__(self, device: Any, ranks: int) -> None:
        with torch.inference_mode(False):
            self.message = torch.zeros(MESSAGE_BYTES, dtype=torch.uint8, device=device)
            self.device = self.message.device
            # This rank's header, and then all.
            shape = (1 + ranks, FLOWS + MOST_FLOWS * (1 + ranks))
            self.staged = torch.zeros(shape, dtype=torch.int64, device="cpu", pin_memory=self.message.is_cuda)
            self.headers = self.staged.to(self.device)
            self.own, self.all, self.words = self.headers[0], self.headers[1:].view(-1), self.staged.numpy()


class Ranks:
    """One structure's view of a process group."""

    def __init__(self, group: Any, device: Any) -> None:
        if not dist.is_initialized():
            raise RuntimeError(
                "a sharded structure needs a process group: call torch.distributed.init_process_group"
            )
        self.group, self.rank, self.size = group, dist.get_rank(group), dist.get_world_size(group)
        if self.rank < 0:
            raise ValueError("this process is not in the group")
        self._identity: object = None
        # Shared with its snapshots.
        self.traffic = Traffic()
        # The first step's wire can't depend on the structure's device, which a rank may fail to open.
        backends, failure = dist.get_backend_config(group), None
        try:
            self.kernels = Kernels(own_device(device))
        except (TypeError, ValueError, RuntimeError, MemoryError) as error:
            failure = error
        is_on_gpu = failure is None and self.kernels.device.type == "cuda"
        self.wire = Wire(
            "cpu" if "cpu:" in backends else self.kernels.device if is_on_gpu else "cuda", self.size
        )
        step = self.step("open")
        step.note = secrets.randbits(61) << 1 | is_on_gpu
        step.agree(failure)
        self._identity = step.notes[0]
        if "cpu:" in backends and "cuda:nccl" in backends and all(note & 1 for note in step.notes):
            with self.step("open"):
                wire = Wire(self.kernels.device, self.size)
            self.wire = wire

    def for_version(self, version: int) -> "Ranks":
        """For a snapshot, whose calls aren't those of its tree."""
        other = copy.copy(self)
        other._identity = (self._identity, version)
        return other

    def step(self, *call: object) -> "Step":
        """`call` names it, with the arguments that must be the same on all ranks."""
        return Step(self, call)

    def confirm(self, *call: object) -> "Step":
        """A step with no work, for a call that mustn't begin unless all ranks make it."""
        with self.step(*call) as step:
            return step

    def gather_headers(
        self, call: tuple[object, ...], fields: dict[int, Tensor | Sequence[int]]
    ) -> HostArray:
        """`fields` has this rank's words, under the places where they start."""
        # Zeroes show if a collective ends without its data, as NCCL's does when it is aborted.
        wire = self.wire
        wire.words[:] = 0
        wire.words[0, CALL] = 1 + zlib.crc32(repr((self._identity, call)).encode())
        for start, words in fields.items():
            if not isinstance(words, Tensor):
                wire.words[0, start : start + len(words)] = words
        wire.headers.copy_(wire.staged, non_blocking=True)
        for start, words in fields.items():
            if isinstance(words, Tensor):
                wire.own[start : start + words.shape[0]] = words
        dist.all_gather_into_tensor(wire.all, wire.own, self.group)
        wire.staged.copy_(wire.headers)
        self.traffic.bytes_sent += (self.size - 1) * wire.own.nbytes
        if not wire.words[1:, CALL].all():
            raise RuntimeError("the process group was aborted")
        return np.array(wire.words[1:])

    def broadcast_text(self, text: str, source: int) -> str:
        padded = text.encode(errors="replace")[:MESSAGE_BYTES].ljust(MESSAGE_BYTES, b"\0")
        self.wire.message.copy_(torch.frombuffer(bytearray(padded), dtype=torch.uint8))
        dist.broadcast(self.wire.message, group=self.group, group_src=source)
        return bytes(self.wire.message.tolist()).rstrip(b"\0").decode(errors="ignore")


class Flow:
    """Tensors whose rows are grouped by the rank that they go to."""

    leaving: list[int]
    arriving: list[int]
    totals: list[int]
    """What arrives at each rank."""

    def __init__(
        self,
        ranks: Ranks,
        tensors: list[Tensor],
        counts: Tensor | list[int],
        room: int | None,
        keeps_own: bool,
    ) -> None:
        self._ranks, self.counts, self._keeps_own = ranks, counts, keeps_own
        self._sent = [tensor.to(ranks.wire.device) for tensor in tensors]
        # Where ranks send alike, this guess saves a step.
        self.make_room(len(tensors[0]) * 9 // 8 + 256 if room is None else room)

    def make_room(self, rows: int) -> None:
        self.room, self._buffers = rows, list[Tensor]()
        self._buffers = [tensor.new_empty((rows, *tensor.shape[1:])) for tensor in self._sent]

    def learn(self, words: HostArray) -> bool:
        """From each rank's room and counts. Says whether all have enough."""
        rooms, counts, rank = words[:, 0], words[:, 1:], self._ranks.rank
        if self._keeps_own:
            np.fill_diagonal(counts, 0)
        totals = counts.sum(0)
        self.leaving, self.arriving, self.totals = (
            counts[rank].tolist(),
            counts[:, rank].tolist(),
            totals.tolist(),
        )
        return bool((totals <= rooms).all())

    def deliver(self) -> None:
        ranks = self._ranks
        for sent, buffer in zip(self._sent, self._buffers, strict=True):
            width = prod(sent.shape[1:]) * sent.itemsize
            arriving, leaving = (
                [count * width for count in counts] for counts in (self.arriving, self.leaving)
            )
            dist.all_to_all_single(
                bytes_of(buffer, sum(arriving)), bytes_of(sent, sum(leaving)), arriving, leaving, ranks.group
            )
            ranks.traffic.bytes_sent += sum(leaving) - leaving[ranks.rank]
        self._sent = []

    def received(self) -> list[Tensor]:
        """In the order of their senders."""
        return [buffer[: sum(self.arriving)].to(self._ranks.kernels.device) for buffer in self._buffers]


def bytes_of(tensor: Tensor, count: int) -> Tensor:
    """Back ends carry only some types."""
    return tensor.as_strided((tensor.numel(),), (1,)).view(torch.uint8)[:count]


class Step:
    """For a `with`, which raises on every rank if its body does on any."""

    notes: list[int]

    def __init__(self, ranks: Ranks, call: tuple[object, ...]) -> None:
        self.ranks, self.call = ranks, call
        self.note: int | Tensor = 0
        """A number that all ranks then have in `notes`."""
        self.failed: list[int] = []
        self._flows: list[Flow] = []
        self._has_room = self._has_agreed = False

    def post(
        self,
        tensors: list[Tensor],
        counts: Tensor | list[int],
        room: int | None = None,
        keeps_own: bool = False,
    ) -> Flow:
        """`counts` has the rows for each rank. If it `keeps_own`, this rank's come last, and don't travel."""
        self._flows.append(Flow(self.ranks, tensors, counts, room, keeps_own))
        return self._flows[-1]

    def next(self) -> "Step":
        """Delivers what was posted."""
        if not self._has_room:
            with Step(self.ranks, self.call):
                for flow in self._flows:
                    if flow.room < sum(flow.arriving):
                        flow.make_room(sum(flow.arriving))
        for flow in self._flows:
            flow.deliver()
        return Step(self.ranks, self.call)

    def agree(self, error: Exception | None = None) -> None:
        """Ends the step. All ranks raise the first one's failure, so that they can handle it alike."""
        self._has_agreed, ranks = True, self.ranks
        places = range(FLOWS, FLOWS + len(self._flows) * (1 + ranks.size), 1 + ranks.size)
        fields: dict[int, Tensor | Sequence[int]] = {
            NOTE: self.note if isinstance(self.note, Tensor) else [self.note]
        }
        for place, flow in zip(places, self._flows, strict=True):
            fields |= {place: [flow.room], place + 1: flow.counts}
        headers = ranks.gather_headers(
            self.call, {FAILURE: [1 + FAILURES.index(failure_of(error))]} if error else fields
        )

        self.failed = headers[:, FAILURE].nonzero()[0].tolist()
        if self.failed:
            first = self.failed[0]
            kind, text = FAILURES[headers[first, FAILURE] - 1], ranks.broadcast_text(str(error), first)
            raise kind(f"rank {first}: {text}") from error
        if (headers[:, CALL] != headers[0, CALL]).any():
            raise ValueError(
                "every rank must make the same call on the same structure, with the same options:"
                f" rank {ranks.rank}'s is {self.call}"
            )
        self.notes = headers[:, NOTE].tolist()
        rooms = [
            flow.learn(headers[:, place : place + 1 + ranks.size])
            for place, flow in zip(places, self._flows, strict=True)
        ]
        self._has_room = all(rooms)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # An interrupt doesn't wait for the others.
        if not self._has_agreed and isinstance(error, Exception | None):
            self.agree(error)
