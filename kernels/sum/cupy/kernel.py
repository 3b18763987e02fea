"""cupy.sum, of the whole array or along an axis."""

from reducelab.backends.cuda.libraries.cupy import arrays, operation
from reducelab.backends.operation import Operation, Request


def make(request: Request) -> Operation:
    (x,), dtype, axis = arrays(request), request.problem.dtype, request.problem.axis
    result_dtype = "int64" if dtype == "int32" else dtype
    accumulator = {"float16": "float32", "bfloat16": "CuPy's own"}.get(dtype, result_dtype)
    return operation(lambda: x.sum(axis), accumulator, result_dtype)
