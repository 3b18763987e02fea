"""cuBLAS's dot, which cupy.dot is not."""

from functools import partial

from reducelab.backends.cuda.libraries.cupy import arrays, cublas, operation
from reducelab.backends.operation import Operation, Request
from reducelab.errors import Unsupported


def make(request: Request) -> Operation:
    (x, y), dtype = arrays(request), request.problem.dtype
    if request.problem.n >= 2**31:
        raise Unsupported("CuPy calls cuBLAS with a 32-bit length")
    return operation(partial(cublas().dot, x, y), dtype, dtype)
