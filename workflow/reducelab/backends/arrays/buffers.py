"""Running `exact` on a Device's own buffers."""

from collections.abc import Sequence

import numpy as np

from reducelab.backends.arrays import bad_index
from reducelab.backends.operation import Operation, Request, kernel_operation
from reducelab.backends.protocol import Buffer, Device
from reducelab.catalogue.launch import Problem
from reducelab.catalogue.variants import builtin
from reducelab.numerics.dtypes import Array


def send(device: Device, array: Array) -> Buffer:
    buffer = device.allocate(array.nbytes)
    device.write(buffer, np.ascontiguousarray(array, array.dtype.newbyteorder("=")).reshape(-1))
    return buffer


def reduce(device: Device, problem: Problem, buffers: Sequence[Buffer]) -> Operation:
    """Queue the reduction. Only a scatter waits for it, to learn whether an index was bad."""
    inputs = dict(zip(problem.input_dtypes(), buffers, strict=True))
    variant = builtin(problem.op, "exact")[device.info.backend]
    operation = kernel_operation(Request(device, variant, problem, inputs))
    operation.enqueue()
    if problem.bins and device.read(operation.buffers["bad_index"], np.dtype(np.uint32), 1)[0]:
        raise bad_index(problem)
    return operation
