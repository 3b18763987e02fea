"""numpy.add.at into zeroed bins."""

import numpy as np

from reducelab.backends.host.libraries.numpy import arrays, operation
from reducelab.backends.operation import Operation, Request

VALUES = 2**15  # at a time, so that their flat index stays in the cache


def make(request: Request) -> Operation:
    (x, index), problem = arrays(request), request.problem
    out, width = np.zeros(problem.cells, x.dtype), x.shape[1]
    columns, rows = np.arange(width), max(1, VALUES // width)

    def write() -> None:
        out.fill(0)
        for start in range(0, len(x), rows):
            cells = index[start : start + rows, None] * width + columns
            np.add.at(out, cells.reshape(-1), x[start : start + rows].reshape(-1))

    return operation(write, out, problem.dtype)
