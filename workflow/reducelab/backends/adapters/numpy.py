"""NumPy on the host: `sum`, `dot` and `add.at`.

Beside an OpenCL CPU device it runs on the same cores, so the two can be timed in one run.
"""

import numpy as np

from reducelab.backends.operation import Operation, Request
from reducelab.numerics.dtypes import DTYPES, Array


def make(request: Request) -> Operation:
    device, problem = request.device, request.problem
    arrays = {
        role: device.read(request.inputs[role], dtype, problem.n)
        for role, dtype in problem.input_dtypes().items()
    }
    x, dtype = arrays["x"], DTYPES[problem.dtype]
    out = np.zeros(problem.bins or 1, dtype)

    @np.errstate(all="ignore")
    def enqueue() -> None:
        if problem.op == "sum":
            out[0] = x.sum(dtype=dtype)
        elif problem.op == "dot":
            out[0] = np.dot(x, arrays["y"])
        else:
            out.fill(0)
            np.add.at(out, arrays["index"], x)

    def fetch() -> Array:
        return out.copy()

    widened = problem.dtype == "float16" and problem.op != "scatter"
    accumulator = "float32" if widened else problem.dtype
    return Operation(enqueue, fetch, accumulator, problem.dtype, on_host=True)
