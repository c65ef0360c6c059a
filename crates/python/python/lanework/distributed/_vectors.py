"""The sharded vector index."""

import hashlib
import math
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._convert import Array, HostArray, count_or_all, type_name
from .._knn import NUMBERS
from .._strings import ByteStrings, as_strings
from .._vectors import VectorIndex, Weights, padded, warn_of_compaction
from ._columns import Column, check_lengths, result_like, strings_of, tensor_of
from ._ids import Ids, are_int64, id_columns, ids_in, own_ids, result_ids, texts_of
from ._ranks import Step
from ._routes import Fan, Route, gather_objects, offsets_of
from ._structure import Writable

PIECE_BYTES = 64 << 20


class ShardedVectorIndex(Writable):
    """A `VectorIndex` whose rows are spread over the ranks by id. A search merges the nearest of every shard.

    A write takes effect on all shards or on none. Matches at equal distances come in the order of their ranks.
    """

    _kind = "ShardedVectorIndex"
    _local: VectorIndex

    def __init__(
        self,
        dims: int | None = None,
        metric: str | None = None,
        dtype: Any = None,
        *,
        bits: int | None = None,
        device: Any = None,
        memory_limit: int | None = None,
        metadata: Mapping[str, str] | None = None,
        group: Any = None,
    ) -> None:
        """The limit is for this rank's shard."""

        def make() -> None:
            self._local = own = VectorIndex(
                dims,
                metric,
                dtype,
                bits=bits,
                device=self.device,
                memory_limit=memory_limit,
                metadata=metadata,
            )
            stored = None if own.bits else own._definition["element"]
            self._arguments = {
                "dims": own.dims,
                "bits": own.bits,
                "metric": own.metric,
                "dtype": stored,
                "metadata": own.metadata,
            }

        self._open(group, device, make)
        # The same on all ranks. The two flags stay set, and only save work while they aren't.
        self._next_id, self._has_given_ids, self._has_text = 0, False, False

    @property
    def dims(self) -> int | None:
        """The floats in a vector, unless it has bits."""
        return self._local.dims

    @property
    def bits(self) -> int | None:
        """The bits in a vector, unless it has floats."""
        return self._local.bits

    @property
    def metric(self) -> str:
        """The name of its metric."""
        return self._local.metric

    @property
    def metadata(self) -> dict[str, str]:
        """The notes that it was made with."""
        return self._local.metadata

    def add(self, vectors: Array) -> Array:
        """Adds vectors, and returns the numbers that it chose as their ids. Lower ranks get the lower numbers."""
        with self._ranks.step("add") as step:
            rows = self._rows_of(vectors, "vectors")
            step.note = len(rows)
        first, end = sum(step.notes[: self._ranks.rank]), sum(step.notes)
        numbers = self._unused_ids(end)
        with self._ranks.step("add"):
            own = np.array(numbers[first : first + len(rows)], np.int64)
            ids = result_like(vectors, tensor_of(own, rows.device))
        self._upsert(own.astype(np.uint64), rows, int(numbers[-1]) + 1 if end > 0 else self._next_id)
        return ids

    def upsert(self, ids: Array, vectors: Array) -> int:
        """Adds or replaces vectors, and returns how many of this rank's replaced one. The highest rank's last wins."""
        with self._ranks.step("upsert"):
            own, rows = own_ids(ids), self._rows_of(vectors, "vectors")
        self._has_given_ids = True
        return self._upsert(own, rows, self._next_id)

    def delete(self, ids: Array) -> Array:
        """Deletes rows, and says for each id whether it had one. Of equal ids, only the lowest rank's first did."""
        route, step = self._post_ids("delete", ids)
        with step.next() as step:
            column = route.received()[-1]
            own = ids_in(column)
            route.reply(step, [self._is_held(own) & self._ranks.kernels.first_of_equal([column]).is_chosen()])
        with step.next() as step:
            was_deleted = result_like(ids, *route.answers())
        warn_of_compaction(
            self._commit(step, lambda approve: self._local._native.delete(self._local._ids(own), approve))
        )
        return was_deleted

    def get(self, ids: Array) -> tuple[Array, Array]:
        """Each id's vector or zeroes, and whether it was found."""
        return self._look_up("get", ids, self._local.get)

    def contains(self, ids: Array) -> Array:
        """Whether each id has a row."""
        return self._look_up("contains", ids, lambda own: [self._local.contains(own)])[0]

    def search(
        self,
        queries: Array,
        k: int,
        *,
        among: Array = None,
        among_each: Iterable[Array] | None = None,
        tversky: Weights = None,
    ) -> tuple[Array, Array]:
        """The distances and ids of each query's `k` nearest rows, as a `VectorIndex` gives them."""
        options = {
            "radius": math.inf,
            "limit": k,
            "among": among,
            "among_each": among_each,
            "tversky": tversky,
        }
        with self._searching(queries, options) as (offsets, distances, ids):
            count = len(offsets) - 1
            width = (
                len(distances) // count
                if count > 0 and among_each is None
                else min(count_or_all(k, "k"), len(self))
            )
            if len(distances) != count * width:
                is_filled = np.arange(width) < offsets.diff().numpy(force=True)[:, None]
                distances = padded(distances.numpy(force=True), is_filled, np.inf)
                ids = (
                    padded(ids.numpy(force=True), is_filled, -1)
                    if isinstance(ids, Tensor)
                    else padded(ids, is_filled, None)
                )
            return self._result(queries, distances.reshape(count, width)), self._result(
                queries, ids.reshape(count, width)
            )

    def within(
        self,
        queries: Array,
        radius: float | None = None,
        *,
        min_similarity: float | None = None,
        limit: int | None = None,
        among: Array = None,
        among_each: Iterable[Array] | None = None,
        tversky: Weights = None,
    ) -> tuple[Array, Array, Array]:
        """The offsets, distances and ids of the rows within a radius of each query, nearest first."""
        options: dict[str, Any] = {"radius": radius, "min_similarity": min_similarity, "limit": limit}
        options |= {"among": among, "among_each": among_each, "tversky": tversky}
        with self._searching(queries, options) as (offsets, distances, ids):
            return result_like(queries, offsets), result_like(queries, distances), self._result(queries, ids)

    def export(self, *, like: Array = None) -> tuple[Array, Array]:
        """The ids and vectors of this rank's shard, as arrays of `like`'s library."""
        with self._ranks.step("export"):
            return self._local.export(like=like)

    def _result(self, like: Array, array: Any) -> Array:
        if isinstance(array, np.ndarray) and array.dtype == object:
            return array
        return result_like(like, tensor_of(array, self._ranks.kernels.device))

    def _rows_of(self, vectors: Array, what: str) -> Tensor:
        rows = tensor_of(self._local._prepare(vectors, what), self._ranks.kernels.device)
        return rows.reshape(len(rows), self._local._row_len)

    def _is_held(self, ids: Ids) -> Tensor:
        return tensor_of(self._local.contains(ids), self._ranks.kernels.device)

    def _choose_forms(self, ids: Ids | None, rows: Tensor | None) -> tuple[bool, Any]:
        """Whether ids travel as text, and the type of the rows: the one that all ranks have, or else float32."""
        with self._ranks.step("forms") as step:
            kind = 0 if rows is None or len(rows) == 0 else 1 + NUMBERS.index(type_name(rows.dtype))
            step.note = 2 * kind + (ids is not None and not are_int64(ids))
        kinds = {NUMBERS[note // 2 - 1] for note in step.notes if note > 1}
        name = "uint8" if self.bits else kinds.pop() if len(kinds) == 1 else "float32"
        return any(note % 2 for note in step.notes), getattr(torch, name)

    def _post_ids(self, name: str, ids: Array) -> tuple[Route, Step]:
        with self._ranks.step(name):
            own = own_ids(ids)
        as_text, _ = self._choose_forms(own, None)
        with self._ranks.step(name) as step:
            return Route(step, id_columns(own, as_text, self._ranks.kernels.device)), step

    def _look_up(
        self, name: str, ids: Array, answer: Callable[[Ids], Iterable[HostArray]]
    ) -> tuple[Any, ...]:
        route, step = self._post_ids(name, ids)
        with step.next() as step:
            route.reply(
                step,
                [tensor_of(own, self._ranks.kernels.device) for own in answer(ids_in(route.received()[-1]))],
            )
        with step.next():
            return tuple(result_like(ids, column) for column in route.answers())

    def _unused_ids(self, count: int) -> range | HostArray:
        if not self._has_given_ids:
            return range(self._next_id, self._next_id + count)
        unused, start = np.empty(0, np.int64), self._next_id
        while len(unused) < count:
            with self._ranks.step("add"):
                window = np.arange(start, start + max(count, start - self._next_id))
                used = window[self._local.contains(window)]
            used = np.concatenate(gather_objects(self._ranks, used))
            unused, start = np.concatenate([unused, np.setdiff1d(window, used, True)]), start + len(window)
        return unused[:count]

    def _upsert(self, ids: Ids, rows: Tensor, next_id: int) -> int:
        ranks = self._ranks
        as_text, dtype = self._choose_forms(ids, rows)
        with ranks.step("upsert") as step:
            columns = [*id_columns(ids, as_text, rows.device), rows.to(dtype)]
            check_lengths(columns, "ids and vectors")
            route = Route(step, columns)
        with step.next() as step:
            *_, column, vectors = route.received()
            own = ids_in(column)
            route.reply(step, [self._is_held(own) | ~ranks.kernels.first_of_equal([column]).is_chosen()])
        with step.next() as step:
            replaced = int(route.answers()[0].sum())
        local = self._local
        with self._naming_own_rows(
            lambda: VectorIndex(**self._arguments, device=self.device).upsert(ids, rows)
        ):
            failure = self._commit(
                step,
                lambda approve: local._native.upsert(
                    local._ids(own), local._vectors(vectors, "vectors"), approve
                ),
            )
        self._has_text, self._next_id = self._has_text or as_text, next_id
        warn_of_compaction(failure)
        return replaced

    def _commit(
        self, before: Step, write: Callable[[Callable[[], None]], tuple[Any, str | None]]
    ) -> str | None:
        """The ranks agree once each has all that its write needs, and before any shows it. Gives the
        reason why a compaction failed, if one did."""
        with before.next() as step:
            _, failure = write(step.agree)
        self._share_lens()
        return failure

    @contextmanager
    def _naming_own_rows(self, check: Callable[[], object]) -> Iterator[None]:
        """An owner's error counts the rows that it received. So each rank then checks those that it gave."""
        try:
            yield
        except ValueError:
            with self._ranks.step("check"):
                check()
            raise

    @contextmanager
    def _searching(self, queries: Array, options: dict[str, Any]) -> Iterator[tuple[Tensor, Tensor, Any]]:
        """Gives the offsets, distances and ids to a last step. `options` are those of `VectorIndex.within`."""
        ranks = self._ranks
        with ranks.step("search") as step:
            rows, limit = self._rows_of(queries, "queries"), count_or_all(options["limit"], "k or the limit")
            options = with_prepared_filters(options)
            step.note = int.from_bytes(hashlib.blake2b(pickle.dumps(options), digest_size=7).digest())
        is_shared = len(set(step.notes)) == 1 and options["among_each"] is None
        all_options = [options] if is_shared else gather_objects(ranks, options)
        _, dtype = self._choose_forms(None, rows)
        with ranks.step("search") as step:
            first = torch.zeros(len(rows), dtype=torch.int32, device=rows.device)
            fan = Fan(step, [rows.to(dtype)], first, first + (ranks.size - 1))
        nearest_one: dict[str, Any] = options | {"limit": 1}
        with (
            self._naming_own_rows(lambda: self._local.within(rows, **nearest_one)),
            step.next() as step,
        ):
            counts = [sum(fan.rows.arriving)] if is_shared else fan.rows.arriving
            fan.reply_with_rows(step, *self._search_shard(fan.rows.received()[0], counts, all_options))
        with step.next():
            offsets, (distances, ids) = fan.merged(limit, by_distance=True)
            yield offsets, distances, result_ids(ids, rows.device)

    def _search_shard(
        self, queries: Tensor, counts: list[int], options: list[dict[str, Any]]
    ) -> tuple[Tensor, list[Column]]:
        found = [
            self._local.within(some, **own) for some, own in zip(queries.split(counts), options, strict=True)
        ]
        offsets, distances, ids = zip(*found, strict=True)
        if self._has_text:
            joined = strings_of([text for some in ids for text in texts_of(some)], "ids", queries.device)
        else:
            joined = torch.cat(ids)
        return offsets_of(torch.cat([own.diff() for own in offsets])), [torch.cat(distances), joined]

    def _description(self) -> dict[str, Any]:
        return super()._description() | {"next_id": self._next_id}

    def _piece_rows(self) -> int:
        return max(1, PIECE_BYTES // (4 * self._local._row_len + 8))

    def _contents(self) -> list[Column]:
        ids, vectors = self._local.export()
        # NumPy lacks bfloat16.
        stored = self._arguments["dtype"] if self._arguments["dtype"] != "bfloat16" else None
        return [
            as_strings(ids, "ids") if ids.dtype == object else ids,
            vectors.astype(stored or vectors.dtype, copy=False),
        ]

    def _load(self, manifest: dict[str, Any], pieces: Callable[[], Iterator[list[Any] | None]]) -> None:
        for piece in pieces():
            ids, vectors = piece or ([], [])
            self.upsert(texts_of(ids) if isinstance(ids, ByteStrings) else ids, vectors)
        self._next_id = manifest["next_id"]


def with_prepared_filters(options: dict[str, Any]) -> dict[str, Any]:
    """Their ids are then on the host. Queries that shared a list still do."""
    among, among_each = options["among"], options["among_each"]
    if among_each is not None:
        lists = list(among_each)
        prepared = {key: own_ids(ids) for key, ids in {id(ids): ids for ids in lists}.items()}
        among_each = [prepared[id(ids)] for ids in lists]
    return options | {"among": None if among is None else own_ids(among), "among_each": among_each}
