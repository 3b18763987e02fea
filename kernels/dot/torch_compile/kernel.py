"""A product and its sum, which torch.compile fuses."""

import torch

from reducelab.backends.cuda.libraries.torch import compiled


@compiled
def reduce(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return (x * y).sum()
