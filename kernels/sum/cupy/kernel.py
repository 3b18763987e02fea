"""cupy.sum."""

from reducelab.backends.cuda.libraries.cupy import arrays, operation
from reducelab.backends.operation import Operation, Request


def make(request: Request) -> Operation:
    (x,), dtype = arrays(request), request.problem.dtype
    result_dtype = "int64" if dtype == "int32" else dtype
    accumulator = {"float16": "float32", "bfloat16": "CuPy's own"}.get(dtype, result_dtype)
    return operation(x.sum, accumulator, result_dtype)
