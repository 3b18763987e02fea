"""torch.sum along an axis, under torch.compile."""

import torch

from reducelab.backends.cuda.libraries.torch import compiled


@compiled
def reduce(x: torch.Tensor, axis: int) -> torch.Tensor:
    return x.sum(axis)
