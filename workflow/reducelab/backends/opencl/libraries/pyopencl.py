"""One of PyOpenCL's own reductions as an operation."""

from collections.abc import Callable
from typing import Any, cast

import pyopencl.array as cla
from pyopencl.tools import ImmediateAllocator, MemoryPool

from reducelab.backends.opencl.device import OpenClDevice
from reducelab.backends.operation import Operation, Request, call_operation
from reducelab.errors import Unsupported


def reduction(request: Request, reduce: Callable[..., Any]) -> Operation:
    device, problem = cast(OpenClDevice, request.device), request.problem
    if problem.dtype == "float64" and "cl_khr_fp64" not in device.info.limits.features:
        raise Unsupported("the device lacks cl_khr_fp64")
    if problem.n >= 2**31:
        raise Unsupported("PyOpenCL's reductions count elements in 32 bits")
    # A pool keeps the allocation of partials out of the time, as it is for the other variants.
    pool = MemoryPool(ImmediateAllocator(device.queue))
    arrays = [
        cla.Array(device.queue, problem.n, dtype, data=request.inputs[role], allocator=pool)
        for role, dtype in problem.input_dtypes().items()
    ]

    def call() -> Any:
        result = reduce(*arrays)
        if result.events:
            device.last = result.events[-1]
        return result

    return call_operation(call, lambda total: total.get().reshape(1), problem.dtype, problem.dtype)
