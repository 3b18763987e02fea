"""CuPy arrays, on CuPy's current stream."""

from collections.abc import Sequence
from typing import Any

import cupy

from reducelab.api import cuda
from reducelab.api.libraries import DTYPE_NAMES
from reducelab.api.reduction import Reduction
from reducelab.api.views import View
from reducelab.backends.cuda import lifetimes
from reducelab.backends.cuda.contexts import Visit
from reducelab.errors import OutOfMemory

NAME = "CuPy"


def describe(array: Any) -> tuple[str, tuple[int, ...], str]:
    dtype = array.dtype
    return DTYPE_NAMES.get(dtype) or str(dtype), array.shape, f"cuda:{array.data.device_id}"


def copy(array: Any) -> Any:
    with Visit(array.data.device_id):
        return array.copy()


def reduce(reduction: Reduction, arrays: Sequence[Any], device: object) -> Any:
    addresses = [a.data.ptr for a in arrays]
    views = [View(a.data.ptr % cuda.LOAD_BYTES, a.itemsize, a.shape, a.strides) for a in arrays[:2]]
    ordinal = arrays[0].data.device_id
    with Visit(ordinal):
        stream, call = cupy.cuda.get_current_stream(), cuda.prepare(ordinal, reduction, *views)
        try:
            out = cupy.ndarray(call.prepared.out_shape, call.prepared.out_dtype)
        except cupy.cuda.memory.OutOfMemoryError as error:
            raise OutOfMemory(str(error)) from None
        cuda.run(ordinal, stream.ptr, call, addresses, out.data.ptr, _make_room)
        if lifetimes.capturing(stream.ptr):
            lifetimes.keep_with_graph(stream.ptr, (out.data, arrays[2:]))
        else:
            # While the stream lives no other has its pointer, so a temporary input is safe too.
            lifetimes.keep_until_done(stream.ptr, (out.data, arrays[2:], stream))
    return out


def _make_room() -> None:
    cupy.get_default_memory_pool().free_all_blocks()
