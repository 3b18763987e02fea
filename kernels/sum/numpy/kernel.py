"""numpy.sum."""

import numpy as np

from reducelab.backends.host.libraries.numpy import arrays, operation
from reducelab.backends.operation import Operation, Request


def make(request: Request) -> Operation:
    (x,), dtype = arrays(request), request.problem.dtype
    out = np.zeros(1, x.dtype)

    def write() -> None:
        out[0] = x.sum(dtype=x.dtype)

    return operation(write, out, "float32" if dtype == "float16" else dtype)
