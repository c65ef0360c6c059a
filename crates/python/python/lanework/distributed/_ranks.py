"""How ranks stay in step, and fail together.

A call is a series of *steps*. In each, a rank does work of its own, which may raise, and posts the rows that it wants
to send. At the step's end, all ranks gather a small *header* from each: whether it failed, which call it is in, and
its counts. Only if none failed do the rows travel. Nothing between two steps allocates, so no rank can drop out of a
collective that the others are waiting in.
"""

import copy
import secrets
import zlib
from typing import Any, Self, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from .._devices import Device, open_device, why_not_gpu
from .._errors import DeviceFullError
from ._flows import Flow
from ._kernels import Kernels
from ._link import Link

AnyFlow = TypeVar("AnyFlow", bound=Flow)

# A header's words. Then each flow has its room, and the rows for each rank.
CALL, FAILURE, NOTE, FLOWS = range(4)
MOST_FLOWS = 3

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


class Ranks:
    """One structure's view of a process group."""

    def __init__(self, group: Any, device: Any) -> None:
        if not dist.is_initialized():
            raise RuntimeError(
                "a sharded structure needs a process group: call torch.distributed.init_process_group"
            )
        self.rank, self.size = dist.get_rank(group), dist.get_world_size(group)
        if self.rank < 0:
            raise ValueError("this process is not in the group")
        self.identity: object = None
        words = [1] * FLOWS + [1, self.size] * MOST_FLOWS
        # The first step's link can't depend on the structure's device, which a rank may fail to open.
        backends, failure = dist.get_backend_config(group), None
        try:
            self.kernels = Kernels(own_device(device))
        except (TypeError, ValueError, RuntimeError, MemoryError) as error:
            failure = error
        is_on_gpu = failure is None and self.kernels.device.type == "cuda"
        self.link = Link(
            group, "cpu" if "cpu:" in backends else self.kernels.device if is_on_gpu else "cuda", words
        )
        step = self.step("open")
        step.note = secrets.randbits(61) << 1 | is_on_gpu
        step.agree(failure)
        self.identity = step.notes[0]
        if "cpu:" in backends and "cuda:nccl" in backends and all(note & 1 for note in step.notes):
            with self.step("open"):
                link = Link(group, self.kernels.device, words)
            self.link = link

    def for_version(self, version: int) -> "Ranks":
        """For a snapshot, whose calls aren't those of its tree."""
        other = copy.copy(self)
        other.identity = (self.identity, version)
        return other

    def step(self, *call: object) -> "Step":
        """`call` names it, with the arguments that must be the same on all ranks."""
        return Step(self, call)

    def confirm(self, *call: object) -> "Step":
        """A step with no work, for a call that mustn't begin unless all ranks make it."""
        with self.step(*call) as step:
            return step


class Step:
    """For a `with`, which raises on every rank if its body does on any."""

    notes: list[int]

    def __init__(self, ranks: Ranks, call: tuple[object, ...]) -> None:
        self.ranks, self.call = ranks, call
        self.note: int | Tensor = 0
        """A number that all ranks then have in `notes`."""
        self.failed: list[int] = []
        self._flows: list[Flow] = []
        self._has_room, self._has_agreed = True, False

    def post(self, flow: AnyFlow) -> AnyFlow:
        self._flows.append(flow)
        return flow

    def next(self, delivers: bool = True) -> "Step":
        """Unless it `delivers` what was posted, the next step must call this one's `deliver`, whatever fails."""
        if not self._has_room:
            with Step(self.ranks, self.call):
                for flow in self._flows:
                    if flow.room < sum(flow.arriving):
                        flow.make_room(sum(flow.arriving))
        if delivers:
            self.deliver()
        return Step(self.ranks, self.call)

    def deliver(self) -> None:
        for flow in self._flows:
            flow.deliver()

    def agree(self, error: Exception | None = None) -> None:
        """Ends the step. All ranks raise the first one's failure, so that they can handle it alike."""
        self._has_agreed, ranks = True, self.ranks
        call = 1 + zlib.crc32(repr((ranks.identity, self.call)).encode())
        fields: dict[int, Tensor | list[int]] = {
            CALL: [call, 0 if error is None else 1 + FAILURES.index(failure_of(error))]
        }
        flows = {FLOWS + number * (1 + ranks.size): flow for number, flow in enumerate(self._flows)}
        if error is None:
            fields[NOTE] = self.note if isinstance(self.note, Tensor) else [self.note]
            for place, flow in flows.items():
                fields[place], fields[place + 1] = [flow.room], flow.counts
        headers = ranks.link.gather_headers(fields)

        calls, failures, self.notes = headers[:, :FLOWS].T.tolist()
        if any(failures):
            self.failed = [rank for rank, failure in enumerate(failures) if failure]
            first = self.failed[0]
            text = ranks.link.broadcast_text(str(error), first)
            raise FAILURES[failures[first] - 1](f"rank {first}: {text}") from error
        if calls.count(call) < ranks.size:
            raise ValueError(
                "every rank must make the same call on the same structure, with the same options:"
                f" rank {ranks.rank}'s is {self.call}"
            )
        for place, flow in flows.items():
            self._has_room &= flow.learn(headers[:, place : place + 1 + ranks.size])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # An interrupt doesn't wait for the others.
        if not (self._has_agreed or (error and self.ranks.link.is_broken)) and isinstance(
            error, Exception | None
        ):
            self.agree(error)
