"""cupy.add.at into zeroed bins."""

from typing import Any

import cupy

from reducelab.backends.cuda.libraries.cupy import arrays, operation
from reducelab.backends.operation import Operation, Request


def make(request: Request) -> Operation:
    (x, index), problem = arrays(request), request.problem

    def add_at() -> Any:
        out = cupy.zeros(problem.shape, x.dtype)
        cupy.add.at(out, index, x)
        return out

    return operation(add_at, problem.dtype, problem.dtype)
