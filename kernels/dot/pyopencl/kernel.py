"""pyopencl.array.dot."""

import pyopencl.array

from reducelab.backends.opencl.libraries.pyopencl import reduction
from reducelab.backends.operation import Operation, Request


def make(request: Request) -> Operation:
    return reduction(request, pyopencl.array.dot)
