"""torch.sum under torch.compile."""

import torch

from reducelab.backends.cuda.libraries.torch import compiled


@compiled
def reduce(x: torch.Tensor) -> torch.Tensor:
    return x.sum()
