"""numpy.sum along an axis."""

import numpy as np

from reducelab.backends.host.libraries.numpy import arrays, operation
from reducelab.backends.operation import Operation, Request


def make(request: Request) -> Operation:
    (x,), problem = arrays(request), request.problem
    out = np.zeros(problem.array_shape("out"), x.dtype)

    def write() -> None:
        x.sum(problem.axis, x.dtype, out)

    widens = problem.dtype == "float16" and problem.sizes()["inner"] == 1
    return operation(write, out, "float32" if widens else problem.dtype)
