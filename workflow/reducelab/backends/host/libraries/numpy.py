"""A NumPy call as an operation.

Beside an OpenCL CPU device it runs on the same cores, so the two can be timed in one run.
"""

from collections.abc import Callable

import numpy as np

from reducelab.backends.operation import Operation, Request
from reducelab.numerics.dtypes import Array


def arrays(request: Request) -> list[Array]:
    """Copies of the operation's inputs, in order."""
    problem = request.problem
    return [
        request.device.read(request.inputs[role], dtype, problem.length(role)).reshape(
            problem.array_shape(role)
        )
        for role, dtype in problem.input_dtypes().items()
    ]


def operation(write: Callable[[], None], out: Array, accumulator: str) -> Operation:
    """`write` leaves the answer in `out`."""
    quiet = np.errstate(all="ignore")(write)
    return Operation(quiet, out.flatten, accumulator, out.dtype.name, on_host=True)
