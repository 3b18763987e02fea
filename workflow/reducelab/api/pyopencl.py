"""PyOpenCL arrays, on the first array's queue and after the events of both."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import pyopencl as cl
import pyopencl.array as cla

from reducelab import forks
from reducelab.api import devices
from reducelab.api.views import View, gather, in_memory_order
from reducelab.backends.opencl import discovery
from reducelab.backends.opencl.device import OpenClDevice
from reducelab.backends.protocol import Buffer
from reducelab.numerics.dtypes import DTYPES
from reducelab.ops.problem import Problem

NAME = "PyOpenCL"


def describe(array: Any) -> tuple[str, tuple[int, ...], str]:
    dtype = array.dtype.name if array.dtype.isnative else str(array.dtype)
    return dtype, array.shape, f"OpenCL context {array.context.int_ptr:#x}"


@lru_cache(maxsize=16)
def _compiler(context: Any, device: Any) -> OpenClDevice:
    """Holds a context's compiled programs, and an in-order queue of our own."""
    return OpenClDevice(discovery.describe(device), cl.CommandQueue(context, device))


def reduce(problem: Problem, arrays: Sequence[Any], _: object) -> Any:
    forks.check_opencl()
    queue = arrays[0].queue
    if queue is None:
        raise ValueError("the array has no queue; give it one with x.with_queue(queue)")
    compiler = _compiler(queue.context, queue.device)
    earlier = [event for array in arrays for event in array.events]
    # Our launches must run in order, so an out-of-order queue is only waited for.
    detour = queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    if detour:
        earlier.append(cl.enqueue_marker(queue))
        queue.flush()
    device = compiler.on(compiler.queue if detour else queue)
    if earlier:
        cl.enqueue_barrier(device.queue, wait_for=earlier)
    views = in_memory_order([View(a.offset, a.dtype.itemsize, a.shape, a.strides) for a in arrays])
    buffers = [_dense(device, *pair) for pair in zip(arrays, views, strict=True)]
    operation = devices.enqueue(device, problem, buffers)
    if detour:
        device.queue.flush()
        cl.enqueue_barrier(queue, wait_for=[device.last])
    dtype, out = DTYPES[operation.result_dtype], operation.buffers["out"]
    return cla.Array(queue, problem.shape, dtype, data=out, events=[device.last])


def _dense(device: OpenClDevice, array: Any, view: View) -> Buffer:
    """A buffer that starts with just the view: the array's own where it can be, or else a copy."""
    if array.size and view.dense and view.start == 0:
        return array.base_data
    buffer = device.allocate(array.nbytes)
    if array.size:
        copy = gather(view, array.size, device.info.limits)
        ends = {"source": array.base_data, "target": buffer}
        device.bind(copy, [ends[arg] if isinstance(arg, str) else arg for arg in copy.args])()
    return buffer
