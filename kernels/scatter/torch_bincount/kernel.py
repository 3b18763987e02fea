"""torch.bincount with weights."""

import torch

from reducelab.backends.cuda.libraries.torch import operation, tensors
from reducelab.backends.operation import Operation, Request
from reducelab.errors import Unsupported


def make(request: Request) -> Operation:
    (x, index), problem = tensors(request), request.problem
    if problem.n == 0:
        raise Unsupported("torch.bincount gives integers for empty input")
    return operation(lambda: torch.bincount(index, x, problem.bins), problem.dtype, problem.dtype)
