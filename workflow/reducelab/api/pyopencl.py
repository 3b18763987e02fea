"""PyOpenCL arrays, on the first array's queue and after the events of both."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import pyopencl as cl
import pyopencl.array as cla

from reducelab import forks
from reducelab.api import devices
from reducelab.api.reduction import Reduction
from reducelab.api.views import View, gather
from reducelab.backends.opencl import discovery
from reducelab.backends.opencl.device import OpenClDevice

NAME = "PyOpenCL"


def describe(array: Any) -> tuple[str, tuple[int, ...], str]:
    dtype = array.dtype.name if array.dtype.isnative else str(array.dtype)
    return dtype, array.shape, f"OpenCL context {array.context.int_ptr:#x}"


@lru_cache(maxsize=16)
def _compiler(context: Any, device: Any) -> OpenClDevice:
    """Holds a context's compiled programs, and an in-order queue of our own."""
    return OpenClDevice(discovery.describe(device), cl.CommandQueue(context, device))


def copy(array: Any) -> Any:
    """Of one axis. PyOpenCL's own refuses a view with gaps."""
    forks.check_opencl()
    new = cla.empty(_queue(array), array.shape, array.dtype)
    if array.size:
        device = _compiler(new.context, new.queue.device).on(new.queue)
        cl.enqueue_barrier(new.queue, wait_for=array.events)
        devices.launch_on(
            device,
            gather(_view(array), device.info.limits),
            {"source": array.base_data, "target": new.base_data},
        )
        new.add_event(device.last)
    return new


def _view(array: Any) -> View:
    return View(array.offset, array.dtype.itemsize, array.shape, array.strides)


def _queue(array: Any) -> Any:
    if array.queue is None:
        raise ValueError("the array has no queue; give it one with x.with_queue(queue)")
    return array.queue


def reduce(reduction: Reduction, arrays: Sequence[Any], _: object) -> Any:
    forks.check_opencl()
    queue = _queue(arrays[0])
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
    buffers = [device.allocate(0) if a.base_data is None else a.base_data for a in arrays]
    out, shape, dtype = devices.enqueue(device, reduction, buffers, [_view(a) for a in arrays])
    if detour:
        device.queue.flush()
        cl.enqueue_barrier(queue, wait_for=[device.last])
    return cla.Array(queue, shape, dtype, data=out, events=[device.last])
