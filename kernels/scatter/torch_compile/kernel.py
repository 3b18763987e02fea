"""Tensor.index_add_ into zeroed bins, under torch.compile."""

import torch

from reducelab.backends.cuda.libraries.torch import compiled


@compiled
def reduce(x: torch.Tensor, index: torch.Tensor, bins: int) -> torch.Tensor:
    return x.new_zeros(bins, *x.shape[1:]).index_add_(0, index, x)
