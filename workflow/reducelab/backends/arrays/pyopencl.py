"""PyOpenCL arrays, on the first array's queue and after the events of both."""

from collections.abc import Sequence
from copy import copy
from functools import lru_cache
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from reducelab.backends.arrays import buffers, result_shape
from reducelab.backends.opencl import discovery
from reducelab.backends.opencl.device import OpenClDevice
from reducelab.backends.protocol import Buffer
from reducelab.catalogue.launch import Problem
from reducelab.numerics.dtypes import DTYPES

NAME = "PyOpenCL"


def describe(array: Any) -> tuple[str, tuple[int, ...], str]:
    dtype = array.dtype.name if array.dtype.isnative else str(array.dtype)
    return dtype, array.shape, f"OpenCL context {array.context.int_ptr:#x}"


@lru_cache(maxsize=16)
def _compiler(context: Any, device: Any) -> OpenClDevice:
    """Holds a context's compiled programs, and an in-order queue of our own."""
    return OpenClDevice(discovery.describe(device), cl.CommandQueue(context, device))


def reduce(problem: Problem, arrays: Sequence[Any], device_name: str | None) -> Any:
    queue = arrays[0].queue
    if queue is None:
        raise ValueError("the array has no queue; give it one with x.with_queue(queue)")
    device = copy(_compiler(queue.context, queue.device))  # the copy shares the programs
    earlier = [event for array in arrays for event in array.events]
    # Our launches must run in order, so an out-of-order queue is only waited for.
    detour = queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    if detour:
        earlier.append(cl.enqueue_marker(queue))
        queue.flush()
    else:
        device.queue = queue
    if earlier:
        cl.enqueue_barrier(device.queue, wait_for=earlier)
    operation = buffers.reduce(device, problem, [_whole(device, array) for array in arrays])
    if detour:
        device.queue.flush()
        cl.enqueue_barrier(queue, wait_for=[device.last])
    dtype, out = DTYPES[operation.result_dtype], operation.buffers["out"]
    return cla.Array(queue, result_shape(problem), dtype, data=out, events=[device.last])


def _whole(device: OpenClDevice, array: Any) -> Buffer:
    """A buffer that holds just the array, in C order: its own where it can be, or else a copy."""
    if array.size == 0:
        return device.allocate(0)
    if not array.flags.c_contiguous:
        # PyOpenCL cannot gather a strided array on the device.
        raw = device.read(array.base_data, np.dtype(np.uint8), array.base_data.size)
        view = np.ndarray(array.shape, array.dtype, raw, array.offset, array.strides)
        return buffers.send(device, view)
    if array.offset == 0:
        return array.base_data
    buffer = device.allocate(array.nbytes)
    source, nbytes = array.base_data, array.nbytes
    cl.enqueue_copy(device.queue, buffer, source, src_offset=array.offset, byte_count=nbytes)
    return buffer
