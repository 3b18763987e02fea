"""numpy.add.at into zeroed bins."""

import numpy as np

from reducelab.backends.host.libraries.numpy import arrays, operation
from reducelab.backends.operation import Operation, Request


def make(request: Request) -> Operation:
    (x, index), problem = arrays(request), request.problem
    out = np.zeros(problem.bins or 1, x.dtype)

    def write() -> None:
        out.fill(0)
        np.add.at(out, index, x)

    return operation(write, out, problem.dtype)
