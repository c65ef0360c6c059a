"""The ids of a sharded index, which travel as numbers if all ranks' are, and otherwise as text."""

import re
import zlib
from typing import Any, TypeAlias

import numpy as np

from .._convert import Array, HostArray
from .._strings import ByteStrings
from .._vectors import prepare_ids
from ._columns import Column, strings_of, tensor_of

Ids: TypeAlias = HostArray | list[str]

DECIMAL = re.compile("0|[1-9][0-9]{0,19}")


def number_in(text: str) -> int | None:
    """The number that is the same id, if there is one."""
    return int(text) if DECIMAL.fullmatch(text) and int(text) < 2**64 else None


def own_ids(given: Array) -> Ids:
    """Numbers, if all are."""
    ids = prepare_ids(given)
    if isinstance(ids, list) and all(number_in(text) is not None for text in ids):
        return np.array(list(map(int, ids)), np.uint64)
    return ids


def texts_of(ids: Any) -> list[str]:
    if isinstance(ids, ByteStrings):
        return [text.decode() for text in ids.to_list()]
    return ids if isinstance(ids, list) else list(map(str, ids.tolist()))


def are_int64(ids: Ids) -> bool:
    """Whether results can have them as numbers."""
    return not isinstance(ids, list) and not (ids >= 2**63).any()


def id_columns(ids: Ids, as_text: bool, device: Any) -> list[Column]:
    """The first decides the owner, and the last is the ids."""
    if not as_text:
        return [tensor_of(ids, device)]
    texts = texts_of(ids)
    hashed = [zlib.crc32(text.encode()) if (number := number_in(text)) is None else number for text in texts]
    return [tensor_of(np.array(hashed, np.uint64), device), strings_of(texts, "ids", device)]


def ids_in(column: Column) -> Ids:
    return texts_of(column) if isinstance(column, ByteStrings) else np.asarray(column.numpy(force=True))


def result_ids(column: Column, device: Any) -> Any:
    """A tensor of int64 if all are numbers, or else an array of `str`."""
    if not isinstance(column, ByteStrings):
        return column
    texts = texts_of(column)
    if all((number := number_in(text)) is not None and number < 2**63 for text in texts):
        return tensor_of(np.array(list(map(int, texts)), np.int64), device)
    return np.array(texts, object)
