"""CuPy arrays, on CuPy's current stream."""

from collections.abc import Sequence
from typing import Any

import cupy

from reducelab.api import cuda
from reducelab.api.libraries import DTYPE_NAMES
from reducelab.api.views import View, in_memory_order
from reducelab.backends.cuda import lifetimes
from reducelab.backends.cuda.contexts import Visit
from reducelab.errors import OutOfMemory
from reducelab.numerics.dtypes import DTYPES
from reducelab.ops.problem import Problem

NAME = "CuPy"


def describe(array: Any) -> tuple[str, tuple[int, ...], str]:
    dtype = array.dtype
    return DTYPE_NAMES.get(dtype) or str(dtype), array.shape, f"cuda:{array.data.device_id}"


def reduce(problem: Problem, arrays: Sequence[Any], device: object) -> Any:
    if arrays[0].flags.c_contiguous and arrays[-1].flags.c_contiguous:
        views = [View(a.data.ptr, a.itemsize) for a in arrays]
    else:
        views = in_memory_order([View(a.data.ptr, a.itemsize, a.shape, a.strides) for a in arrays])
    ordinal = arrays[0].data.device_id
    with Visit(ordinal):
        stream = cupy.cuda.get_current_stream()
        try:
            out = cupy.ndarray(problem.shape, DTYPES[problem.result_dtype or problem.dtype])
        except cupy.cuda.memory.OutOfMemoryError as error:
            raise OutOfMemory(str(error)) from None
        cuda.reduce(ordinal, stream.ptr, problem, views, out.data.ptr, _make_room)
        if lifetimes.capturing(stream.ptr):
            lifetimes.keep_with_graph(stream.ptr, out.data)
        else:
            # While the stream lives no other has its pointer, so a temporary input is safe too.
            lifetimes.keep_until_done(stream.ptr, (out.data, stream))
    return out


def _make_room() -> None:
    cupy.get_default_memory_pool().free_all_blocks()
