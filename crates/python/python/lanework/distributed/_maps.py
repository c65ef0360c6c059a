"""What the sharded map and tree share: batches of keys, each of which has one owner."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .._convert import Array
from .._cuckoo import CuckooMap
from .._keys import KeyForm, Keys, KeyType, Numbers
from .._native import REPEATS_WORTH_COMBINING
from ._columns import Column, as_columns, as_keys, check_lengths, key_columns, result_like, whole_columns
from ._kernels import Distinct
from ._ranks import Step
from ._routes import Route
from ._structure import Sharded

# In a longer batch of numbers, a sample first shows whether to look for equal keys.
ALWAYS_COMBINED = 1 << 20

Answers: TypeAlias = Sequence[Tensor]


class Request:
    """One rank's batch, on its way."""

    route: Route

    def __init__(
        self, owner: "ShardedMap", keys: Keys, values: Sequence[Array], answer_types: Sequence[str]
    ) -> None:
        """Only a lookup has `answer_types`."""
        self._owner, self._kernels, self._like = owner, owner._ranks.kernels, keys
        self._answer_types, device = [getattr(torch, name) for name in answer_types], self._kernels.device
        self.valid: Tensor | None = None
        if answer_types:
            self.keys, self.valid = key_columns(owner._keys, keys, "keys", device)
        else:
            self.keys = whole_columns(owner._keys, keys, "keys", device)
        self.values = [whole_columns(Numbers(owner._value), own, "values", device)[0] for own in values]
        check_lengths(self.keys + self.values, "keys and values")
        self.distinct: Distinct | None = None
        self._sent = self.keys + self.values

    def combine(self, reduction: str | None) -> None:
        """Sends each key once, with its last value or the reduction of its values."""
        choose = self._kernels.last_of_equal if self.values else self._kernels.first_of_equal
        self.distinct = choose(self.keys)
        self._sent = self._kernels.gather(self.keys + self.values, self.distinct.rows)
        if reduction is not None:
            self._sent[-1] = reduce_by(
                self.distinct.codes, self.values[0], len(self.distinct.rows), reduction
            )

    def post(self, step: Step) -> None:
        owners = self._owner._owners(self._sent[: len(self.keys)])
        self.route = Route(step, self._sent, owners, self._answer_types)

    def received(self) -> tuple[list[Column], list[Tensor]]:
        """The keys, and the values if it has any."""
        columns = self.route.received()
        return columns[: len(self.keys)], columns[len(self.keys) :]

    def places(self) -> Tensor:
        """Of each row's answer."""
        places = self.route.places if self.distinct is None else self.route.places[self.distinct.codes]
        return places if self.valid is None else torch.where(self.valid, places, -1)

    def answers(self) -> list[Tensor]:
        return self.route.answers(self.places())

    def results(self, answers: Answers) -> tuple[Any, ...]:
        return tuple(result_like(self._like, answer) for answer in answers)


def reduce_by(groups: Tensor, values: Tensor, count: int, reduction: str) -> Tensor:
    """For groups that are numbered from 0, and have at least one value each."""
    table = CuckooMap("int64", values.dtype, values.device, capacity=count)
    table.insert_or_reduce(groups, values, reduction)
    return table.get(torch.arange(count, device=values.device))[0]


class ShardedMap(Sharded):
    _keys: KeyForm
    _value: str

    @property
    def key_dtype(self) -> KeyType:
        """The name of the keys' type, or a tuple of names."""
        return self._keys.dtype

    @property
    def value_dtype(self) -> str:
        """The name of the values' type."""
        return self._value

    def get(self, keys: Keys) -> tuple[Array, Array]:
        """Each key's value or 0, and whether it was found."""
        return self._look_up("get", keys, [self._value, "bool"], lambda own: self._local.get(own))

    def contains(self, keys: Keys) -> Array:
        """Whether each key is present."""
        return self._look_up("contains", keys, ["bool"], lambda own: [self._local.contains(own)])[0]

    def __contains__(self, key: Any) -> bool:
        """For one key from each rank."""
        return bool(self.contains([key.item() if hasattr(key, "item") else key])[0])

    def export(self, *, like: Array = None) -> tuple[Keys, Array]:
        """The keys and values of this rank's shard, as arrays of `like`'s library. A tree's follow by rank."""
        with self._ranks.step("export"):
            keys, values = self._local.export(like=like)
            return keys, values

    def _owners(self, keys: list[Column]) -> Tensor | None:
        """Each key's rank as int32, or `None` to hash."""
        raise NotImplementedError

    def _as_keys(self, columns: list[Any]) -> Keys:
        return as_keys(self._keys, columns)

    def _post(
        self,
        name: str,
        keys: Keys,
        *values: Array,
        answer_types: Sequence[str] = (),
        reduction: str | None = None,
    ) -> tuple[Request, Step]:
        with self._ranks.step(name, reduction) as step:
            request = Request(self, keys, values, answer_types)
            if isinstance(self._keys, Numbers) and len(request.keys[0]) > ALWAYS_COMBINED:
                step.note = self._ranks.kernels.count_repeats(request.keys[0])
            else:
                request.combine(reduction)
            request.post(step)
        if max(repeats := step.notes) >= REPEATS_WORTH_COMBINING:
            with self._ranks.step(name) as step:
                if repeats[self._ranks.rank] >= REPEATS_WORTH_COMBINING:
                    request.combine(reduction)
                request.post(step)
        return request, step

    def _look_up(
        self, name: str, keys: Keys, types: Sequence[str], answer: Callable[[Keys], Answers]
    ) -> tuple[Any, ...]:
        request, posted = self._post(name, keys, answer_types=types)
        with posted.next(delivers=False):
            return request.results(
                request.route.ask(posted, lambda own: answer(self._as_keys(own)), request.places)
            )

    def _find_absent(self, request: Request, before: Step) -> tuple[tuple[Any, ...], list[Column], Step]:
        """The results of `insert_if_absent`, and the pairs that this rank's shard must then get."""
        kernels = self._ranks.kernels
        with before.next() as step:
            keys, (values,) = request.received()
            # Of equal keys, the last is the highest rank's.
            distinct = kernels.last_of_equal(keys)
            held, found = self._local.get(self._as_keys(keys))
            sources = torch.where(
                found, kernels.numbers(len(found)), len(found) + distinct.rows[distinct.codes]
            )
            is_new = distinct.is_chosen() & ~found
            request.route.reply(step, [*kernels.gather([held], sources, [values]), is_new])
            pairs = kernels.gather([*keys, values], is_new.nonzero()[:, 0])
        with step.next() as step:
            held, is_new = request.answers()
            is_new = is_new if request.distinct is None else is_new & request.distinct.is_chosen()
            return request.results([held, is_new]), pairs, step

    def _contents(self, like: Array = None) -> list[Column]:
        keys, values = self._local.export(like=like)
        return [*as_columns(keys), values]

    def _pairs_in(self, piece: list[Any] | None) -> tuple[Keys, Array]:
        return ([], []) if piece is None else (self._as_keys(piece[:-1]), piece[-1])
