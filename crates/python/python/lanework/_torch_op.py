"""Top-k as an operator of torch's, so that `torch.compile` needn't look inside."""

import torch

from ._topk import select


def run(
    x: torch.Tensor, k: int, largest: bool, is_sorted: bool, lengths: torch.Tensor | None
) -> tuple[torch.Tensor, torch.Tensor]:
    return select(x, k, largest, is_sorted, lengths)


def shaped_like_results(
    x: torch.Tensor, k: int, largest: bool, is_sorted: bool, lengths: torch.Tensor | None
) -> tuple[torch.Tensor, torch.Tensor]:
    shape = (*x.shape[:-1], torch.sym_min(k, x.shape[-1]))
    return x.new_empty(shape), x.new_empty(shape, dtype=torch.int64)


topk_op = torch.library.custom_op("lanework::topk", run, mutates_args=())
topk_op.register_fake(shaped_like_results)
