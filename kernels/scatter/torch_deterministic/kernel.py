"""Tensor.index_add_ with deterministic algorithms switched on."""

from reducelab.backends.cuda.libraries.torch import index_add, operation, widened
from reducelab.backends.operation import Operation, Request


def make(request: Request) -> Operation:
    dtype = request.problem.dtype
    return operation(index_add(request, deterministic=True), widened(dtype), dtype)
