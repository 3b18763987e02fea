"""torch.sum, of the whole array or along an axis."""

from reducelab.backends.cuda.libraries.torch import operation, tensors, widened
from reducelab.backends.operation import Operation, Request


def make(request: Request) -> Operation:
    (x,), dtype, axis = tensors(request), request.problem.dtype, request.problem.axis
    if dtype == "int32":
        return operation(lambda: x.sum(axis), "int64", "int64")
    return operation(lambda: x.sum(axis), widened(dtype), dtype)
