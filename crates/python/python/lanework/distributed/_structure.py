"""What all sharded structures share."""

from collections.abc import Callable, Iterator
from typing import Any, NoReturn, Self

from .._trees import FilePath
from . import _checkpoints
from ._columns import Column
from ._ranks import Ranks


class Sharded:
    # As checkpoints name it.
    _kind: str
    _ranks: Ranks
    # This rank's shard.
    _local: Any
    # Every write shares these, so that `len` needn't be collective.
    _lens: list[int]
    # What makes an empty structure of the same types, on any number of ranks.
    _arguments: dict[str, Any]

    @property
    def device(self) -> str:
        """This rank's, as `"cpu"` or `"cuda:N"`."""
        return str(self._ranks.kernels.device)

    @property
    def shard_lens(self) -> list[int]:
        """The length of each rank's shard. Like `len` and the other properties, it is not collective."""
        return list(self._lens)

    @property
    def bytes_sent(self) -> int:
        """From this rank to the others, in all calls so far."""
        return self._ranks.link.bytes_sent

    def __len__(self) -> int:
        return sum(self._lens)

    def __repr__(self) -> str:
        shown = self._arguments | {"device": self.device, "ranks": self._ranks.size, "len": len(self)}
        fields = (f"{name}={value!r}" for name, value in shown.items() if value not in (None, {}))
        return f"{type(self).__name__}({', '.join(fields)})"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a sharded structure can't be pickled: use its save and load")

    def save(self, path: FilePath) -> None:
        """Writes a checkpoint, in a folder that all ranks see. It appears whole or not at all, also over another."""
        _checkpoints.save(self._ranks, path, self._description(), self._contents, self._piece_rows())

    def _description(self) -> dict[str, Any]:
        return {"kind": self._kind, "arguments": self._arguments}

    def _contents(self) -> list[Column]:
        """Of this rank's shard, on the host."""
        raise NotImplementedError

    def _piece_rows(self) -> int:
        return 1 << 22

    def _on_each(self, name: str, *arguments: Any) -> Any:
        with self._ranks.step(name):
            return getattr(self._local, name)(*arguments)

    def _share_lens(self) -> None:
        with self._ranks.step("len") as step:
            step.note = len(self._local)
        self._lens = step.notes


class Writable(Sharded):
    def _open(self, group: Any, device: Any, make: Callable[[], None]) -> None:
        """`make` sets `_local` and `_arguments`."""
        self._ranks = Ranks(group, device)
        self._lens = [0] * self._ranks.size
        with self._ranks.step() as step:
            make()
            step.call = (self._kind, self._arguments)

    @classmethod
    def load(
        cls, path: FilePath, device: Any = None, memory_limit: int | None = None, *, group: Any = None
    ) -> Self:
        """Reads what `save` wrote, on any number of ranks. A checkpoint that is damaged or cut short is an `OSError`."""
        checkpoint = _checkpoints.Checkpoint(Ranks(group, device), path, cls._kind)
        own = {"device": device, "memory_limit": memory_limit, "group": group}
        loaded = cls(**checkpoint.manifest["arguments"], **own)
        loaded._load(checkpoint.manifest, checkpoint.pieces)
        return loaded

    def _load(self, manifest: dict[str, Any], pieces: Callable[[], Iterator[list[Any] | None]]) -> None:
        """Every rank has as many `pieces`, of which some may be `None`."""
        raise NotImplementedError

    def compact(self) -> None:
        """Gives back the memory that each shard can do without."""
        self._on_each("compact")

    def stats(self) -> dict[str, Any]:
        """Those of this rank's shard."""
        return dict(self._on_each("stats"))
