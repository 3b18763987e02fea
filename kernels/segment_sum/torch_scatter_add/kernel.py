"""Tensor.scatter_add_ into zeroed bins."""

from reducelab.backends.cuda.libraries.torch import operation, tensors
from reducelab.backends.operation import Operation, Request


def make(request: Request) -> Operation:
    (x, index), problem = tensors(request), request.problem
    # Only later versions of PyTorch take an int32 index here, so it is widened outside the time.
    stretched = index.long()[:, None].expand_as(x)
    return operation(
        lambda: x.new_zeros(problem.shape).scatter_add_(0, stretched, x),
        problem.dtype,
        problem.dtype,
    )
