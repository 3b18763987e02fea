"""torch.sum."""

from reducelab.backends.cuda.libraries.torch import operation, tensors, widened
from reducelab.backends.operation import Operation, Request


def make(request: Request) -> Operation:
    (x,), dtype = tensors(request), request.problem.dtype
    if dtype == "int32":
        return operation(x.sum, "int64", "int64")
    return operation(x.sum, widened(dtype), dtype)
