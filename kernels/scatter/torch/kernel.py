"""Tensor.index_add_ into zeroed bins."""

from reducelab.backends.cuda.libraries.torch import index_add, operation
from reducelab.backends.operation import Operation, Request


def make(request: Request) -> Operation:
    dtype = request.problem.dtype
    return operation(index_add(request, deterministic=False), dtype, dtype)
