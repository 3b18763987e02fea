"""PyOpenCL arrays, on the first array's queue and after the events of both."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from reducelab import forks
from reducelab.api import devices, numpy
from reducelab.api.calls import Described, checked
from reducelab.api.libraries import DTYPE_NAMES
from reducelab.api.reduction import Request
from reducelab.api.views import View, gather
from reducelab.backends.opencl import discovery
from reducelab.backends.opencl.device import OpenClDevice

NAME = "PyOpenCL"


def describe(array: Any) -> Described:
    dtype = DTYPE_NAMES.get(array.dtype) or str(array.dtype)
    place = f"OpenCL context {array.context.int_ptr:#x}"
    return (place, dtype, array.offset, array.strides), array.shape


@lru_cache(maxsize=16)
def compiler_for(context: Any, device: Any) -> OpenClDevice:
    """Holds a context's compiled programs, and an in-order queue of our own."""
    return OpenClDevice(discovery.describe(device), cl.CommandQueue(context, device))


@lru_cache(maxsize=64)
def _for_thread(compiler: OpenClDevice, _thread: int) -> OpenClDevice:
    return compiler.on(None)


def _on(compiler: OpenClDevice, queue: Any) -> OpenClDevice:
    """Kernel objects are slow to make, and no two threads may set the arguments of one."""
    device = _for_thread(compiler, threading.get_ident())
    device.queue = queue
    return device


def copy(array: Any) -> Any:
    """PyOpenCL's own refuses a view with gaps."""
    forks.check_opencl()
    new = cla.empty(queue_of(array), array.shape, array.dtype)
    if array.size:
        device = _on(compiler_for(new.context, new.queue.device), new.queue)
        cl.enqueue_barrier(new.queue, wait_for=array.events)
        devices.launch_on(
            device,
            gather(view_of(array), device.info.limits),
            {"source": array.base_data, "target": new.base_data},
        )
        new.add_event(device.last)
    return new


def view_of(array: Any) -> View:
    return View(array.offset, array.dtype.itemsize, array.shape, array.strides)


def queue_of(array: Any) -> Any:
    if array.queue is None:
        raise ValueError("the array has no queue; give it one with x.with_queue(queue)")
    return array.queue


def reduce(request: Request, arrays: Sequence[Any], bins: int | None, named: object) -> Any:
    forks.check_opencl()
    if named is not None:
        devices.check_names(named, describe(arrays[0])[0][0])
    reduction, queue = checked(request, bins, *map(describe, arrays[:2])), queue_of(arrays[0])
    if reduction.of_integers:  # PyOpenCL has no sums along an axis, nor into bins
        function = "segment_sum" if reduction.grouping else request[0]
        on_host = [copy(array.with_queue(queue)).get() for array in arrays[:2]]
        result = numpy.reduce((function, *request[1:]), on_host, bins, None)
        return cla.to_device(queue, np.array(result, order="C"))
    compiler = compiler_for(queue.context, queue.device)
    earlier = [event for array in arrays for event in array.events]
    # Our launches must run in order, so an out-of-order queue is only waited for.
    detour = queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    if detour:
        earlier.append(cl.enqueue_marker(queue))
        queue.flush()
    device = _on(compiler, compiler.queue if detour else queue)
    if earlier:
        cl.enqueue_barrier(device.queue, wait_for=earlier)
    buffers = [device.allocate(0) if a.base_data is None else a.base_data for a in arrays]
    views = [view_of(array) for array in arrays]
    out, shape, dtype = devices.enqueue(device, reduction, buffers, views, compiler)
    if detour:
        device.queue.flush()
        cl.enqueue_barrier(queue, wait_for=[device.last])
    return cla.Array(queue, shape, dtype, data=out, events=[device.last])
