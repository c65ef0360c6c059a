"""Which rank has which range of a tree's keys."""

from typing import Any

import torch
from torch import Tensor

from .._keys import KeyForm
from .._trees import BTree
from ._columns import Column, as_columns, as_keys
from ._ranks import Ranks
from ._routes import post_to_all

# A shard then differs from its share by about 3%.
SAMPLES_FOR_EACH_RANK = 1024


def is_uneven(lens: list[int]) -> bool:
    return max(lens) > 1.25 * sum(lens) / len(lens) + 64


def sample_stride(keys: int, ranks: Ranks) -> int:
    return max(1, keys // (SAMPLES_FOR_EACH_RANK * ranks.size))


class Splitters:
    """A small tree from the least key of each rank but the first to its number. Every rank has the same.

    Once chosen it never changes, so a snapshot can keep the one that its keys were placed by.
    """

    def __init__(self, ranks: Ranks, form: KeyForm) -> None:
        """All keys go to rank 0."""
        self._ranks, self._form = ranks, form
        self._tree = BTree(form.dtype, "int32", ranks.kernels.device)

    def owners(self, keys: list[Column]) -> Tensor:
        return self._tree.floor(as_keys(self._form, keys))[1]

    def last_owners_with(self, prefixes: Column) -> Tensor:
        """The last rank that may have strings that start with each."""
        offsets, _, numbers = self._tree.scan_prefix(prefixes, limit=1, descending=True)
        last = self.owners([prefixes])
        last[offsets.diff() > 0] = numbers
        return last

    def chosen_from(self, samples: list[list[Any]]) -> "Splitters":
        """New ones, that cut all ranks' samples into equal parts. Each rank gives as many batches."""
        ranks, kernels = self._ranks, self._ranks.kernels
        with ranks.step("splitters"):
            chosen, ordered = Splitters(ranks, self._form), BTree(self._form.dtype, "int32", kernels.device)
        for sample in samples:
            with ranks.step("sample") as step:
                parcel = post_to_all(step, sample)
            with step.next():
                keys = parcel.open()
                ordered.insert(
                    as_keys(self._form, keys),
                    torch.zeros(len(keys[0]), dtype=torch.int32, device=kernels.device),
                )
        with ranks.step("splitters"):
            numbers = kernels.numbers(1, ranks.size if len(ordered) > 0 else 1)
            least = kernels.gather(
                as_columns(ordered.export(like=numbers)[0]), numbers * len(ordered) // ranks.size
            )
            chosen._tree.insert(as_keys(self._form, least), numbers.int())
        return chosen
