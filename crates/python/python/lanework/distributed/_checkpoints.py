"""Checkpoints: a folder with a manifest, which names the folder inside it that has one save's pieces.

Every rank writes its pieces to a new inner folder. Once all are on the disk, rank 0 replaces the manifest.
"""

import fcntl
import io
import json
import os
import re
import secrets
import shutil
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from .._convert import HostArray
from .._strings import ByteStrings
from .._trees import FilePath
from ._ranks import Ranks

FORMAT = 1
MANIFEST = "lanework-checkpoint.zip"
PIECES = re.compile("pieces-[0-9a-f]{16}")


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def archive(path: Path) -> Iterator[zipfile.ZipFile]:
    """It checks each member's CRC-32 as it is read."""
    data = io.BytesIO(path.read_bytes())
    try:
        yield zipfile.ZipFile(data)
    except MemoryError:
        raise
    except Exception as error:
        raise OSError(f"{path} is damaged or cut short: {error}") from error


def write_piece(path: Path, columns: list[Any], rows: slice) -> None:
    arrays: dict[str, Any] = {}
    for number, column in enumerate(columns):
        if isinstance(column, ByteStrings):
            offsets = column.offsets[rows.start : rows.stop + 1]
            arrays[f"offsets{number}"] = offsets - offsets[0]
            arrays[f"column{number}"] = column.data[offsets[0] : offsets[-1]]
        else:
            arrays[f"column{number}"] = column[rows]
    np.savez(path, **arrays)
    sync(path)


def read_piece(path: Path, columns: int, rows: int) -> list[Any]:
    with archive(path) as members:

        def read(name: str) -> HostArray:
            return np.asarray(np.load(io.BytesIO(members.read(name))))

        piece: list[Any] = [read(f"column{number}.npy") for number in range(columns)]
        for number in range(columns):
            if (name := f"offsets{number}.npy") in members.namelist():
                piece[number] = ByteStrings(read(name), piece[number])
        if any(len(column) != rows for column in piece):
            raise ValueError(f"it should have {rows} rows")
        return piece


def read_manifest(folder: Path) -> dict[str, Any]:
    if not (folder / MANIFEST).exists():
        raise FileNotFoundError(f"there is no checkpoint at {folder}")
    with archive(folder / MANIFEST) as members:
        return dict(json.loads(members.read("manifest.json")))


def draft_beside(path: Path) -> Path:
    """Where a save is written if its folder doesn't exist yet."""
    return path.with_name(f".{path.name}.saving")


def remove_pieces(folder: Path, but: str | None) -> None:
    for entry in folder.iterdir():
        if PIECES.fullmatch(entry.name) and entry.name != but:
            shutil.rmtree(entry, ignore_errors=True)


def claim(path: Path, held: ExitStack) -> bool:
    """Locks out other saves, and removes what killed ones left. Says whether the folder is new."""
    is_new, has_manifest = not path.exists(), (path / MANIFEST).exists()
    if not (is_new or has_manifest or (path.is_dir() and all(map(PIECES.fullmatch, os.listdir(path))))):
        raise FileExistsError(f"{path} is neither a checkpoint nor an empty folder")
    folder = draft_beside(path) if is_new else path
    folder.mkdir(exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    held.callback(os.close, descriptor)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise OSError(f"another save to {path} is under way") from None
    # Beside a damaged manifest, all pieces stay until there are new ones.
    with suppress(OSError):
        remove_pieces(folder, but=read_manifest(folder)["pieces"] if (folder / MANIFEST).exists() else None)
    return is_new


def publish(folder: Path, path: Path, manifest: dict[str, Any]) -> None:
    pieces = folder / manifest["pieces"]
    with zipfile.ZipFile(pieces / MANIFEST, "w") as members:
        members.writestr("manifest.json", json.dumps(manifest))
    for written in (pieces / MANIFEST, pieces, folder):
        sync(written)
    os.replace(pieces / MANIFEST, folder / MANIFEST)
    sync(folder)
    remove_pieces(folder, but=pieces.name)
    if folder != path:
        os.replace(folder, path)
        sync(path.parent)


def save(
    ranks: Ranks,
    given: FilePath,
    description: dict[str, Any],
    contents: Callable[[], list[Any]],
    piece_rows: int,
) -> None:
    with ExitStack() as held:
        with ranks.step("save") as step:
            path = Path(given).resolve()
            if ranks.rank == 0:
                step.note = secrets.randbits(62) << 1 | claim(path, held)
        folder = draft_beside(path) if step.notes[0] & 1 else path
        pieces = folder / f"pieces-{step.notes[0]:016x}"
        try:
            with step.next() as step:
                if ranks.rank == 0:
                    pieces.mkdir()
            with step.next() as step:
                if not pieces.is_dir():
                    raise FileNotFoundError(
                        f"{path} must be the same folder on all ranks, as on a shared file system"
                    )
                columns = contents()
                step.note = len(columns[0])
                for number, start in enumerate(range(0, step.note, piece_rows)):
                    write_piece(
                        pieces / f"{ranks.rank}-{number}.npz", columns, slice(start, start + piece_rows)
                    )
                sync(pieces)
        except Exception:
            if ranks.rank == 0:
                shutil.rmtree(pieces if folder == path else folder, ignore_errors=True)
            raise
        layout = {
            "pieces": pieces.name,
            "columns": len(columns),
            "rows": step.notes,
            "piece_rows": piece_rows,
        }
        with step.next():
            if ranks.rank == 0:
                publish(folder, path, {"format": FORMAT} | description | layout)


class Checkpoint:
    def __init__(self, ranks: Ranks, given: FilePath, kind: str) -> None:
        self._ranks = ranks
        with ranks.step() as step:
            self._path = path = Path(given)
            self.manifest = read_manifest(path)
            if self.manifest["format"] > FORMAT:
                raise OSError(f"{path} has format {self.manifest['format']}, which needs a later Lanework")
            if self.manifest["kind"] != kind:
                raise ValueError(f"{path} holds a {self.manifest['kind']}, not a {kind}")
            step.call = ("load", self.manifest["pieces"])

    def pieces(self) -> Iterator[list[Any] | None]:
        """Deals them to the ranks, a round at a time."""
        ranks, most = self._ranks, self.manifest["piece_rows"]
        files = [
            (self._path / self.manifest["pieces"] / f"{rank}-{number}.npz", min(most, rows - start))
            for rank, rows in enumerate(self.manifest["rows"])
            for number, start in enumerate(range(0, rows, most))
        ]
        for first in range(0, len(files), ranks.size):
            with ranks.step("load"):
                own = files[first + ranks.rank :][:1]
                piece = read_piece(own[0][0], self.manifest["columns"], own[0][1]) if own else None
            yield piece
