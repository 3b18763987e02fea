"""cupy.bincount with weights."""

import cupy

from reducelab.backends.cuda.libraries.cupy import arrays, operation
from reducelab.backends.operation import Operation, Request
from reducelab.errors import Unsupported


def make(request: Request) -> Operation:
    (x, index), problem = arrays(request), request.problem
    if problem.n == 0:
        raise Unsupported("cupy.bincount does not take empty input with weights")
    return operation(lambda: cupy.bincount(index, x, problem.bins), "float64", "float64")
