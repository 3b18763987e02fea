"""torch.dot."""

import torch

from reducelab.backends.cuda.libraries.torch import operation, tensors, widened
from reducelab.backends.operation import Operation, Request
from reducelab.errors import Unsupported


def make(request: Request) -> Operation:
    (x, y), dtype = tensors(request), request.problem.dtype
    if request.problem.n >= 2**31:
        raise Unsupported("torch.dot takes fewer than 2^31 elements")
    return operation(lambda: torch.dot(x, y), widened(dtype), dtype)
