"""CuPy arrays, on CuPy's current stream."""

import math
from collections.abc import Sequence
from typing import Any

import cupy

from reducelab.api import cuda, devices, integers
from reducelab.api.calls import Described, find_call
from reducelab.api.libraries import DTYPE_NAMES
from reducelab.api.reduction import TYPES, Request
from reducelab.backends.cuda import lifetimes
from reducelab.backends.cuda.contexts import Visit
from reducelab.errors import OutOfMemory

NAME = "CuPy"


def describe(array: Any) -> Described:
    dtype, data = array.dtype, array.data
    name = DTYPE_NAMES.get(dtype) or str(dtype)
    strides = None if array.flags.c_contiguous else array.strides
    return (data.device_id, name, data.ptr % 16, strides), array.shape


def copy(array: Any) -> Any:
    with Visit(array.data.device_id):
        return _aligned(array).copy()


def _aligned(array: Any) -> Any:
    """On a view that starts between two elements, CuPy's own kernels would lose the device."""
    if math.gcd(array.data.ptr, *array.strides) % array.itemsize == 0:
        return array
    octets = cupy.ndarray((*array.shape, array.itemsize), "u1", array.data, (*array.strides, 1))
    return cupy.ndarray(array.shape, array.dtype, octets.copy().data)


def reduce(request: Request, arrays: Sequence[Any], bins: int | None, device: object) -> Any:
    ordinal = arrays[0].data.device_id
    if device is not None:
        devices.check_names(device, ordinal)
    with Visit(ordinal):
        call, (shape, sizes) = find_call(cuda.Launches, request, bins, *map(describe, arrays[:2]))
        try:
            if not call.launches:
                arrays = list(map(_aligned, arrays))
                return integers.reduce(call.reduction, arrays, integers.Arithmetic(cupy, reduce))
            out = cupy.ndarray(shape, TYPES[call.out_dtype])
        except cupy.cuda.memory.OutOfMemoryError as error:
            raise OutOfMemory(str(error)) from None
        stream, addresses = cupy.cuda.get_current_stream(), [a.data.ptr for a in arrays]
        call.launches.run(call, stream.ptr, addresses, out.data.ptr, sizes, _make_room)
        if lifetimes.capturing(stream.ptr):
            lifetimes.keep_with_graph(stream.ptr, (out.data, arrays[2:]))
        else:
            # While the stream lives no other has its pointer, so a temporary input is safe too.
            lifetimes.keep_until_done(stream.ptr, (out.data, arrays[2:], stream))
    return out


def _make_room() -> None:
    cupy.get_default_memory_pool().free_all_blocks()
