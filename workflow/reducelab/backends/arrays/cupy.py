"""CuPy arrays, on CuPy's current stream."""

from collections.abc import Sequence
from typing import Any

import cupy

from reducelab.backends.arrays import pointers, result_shape
from reducelab.catalogue.launch import Problem
from reducelab.errors import OutOfMemory
from reducelab.numerics.dtypes import DTYPES

NAME = "CuPy"
_NAMES = {dtype: name for name, dtype in DTYPES.items()}  # dtype.name takes microseconds


def describe(array: Any) -> tuple[str, tuple[int, ...], str]:
    dtype = array.dtype
    return _NAMES.get(dtype) or str(dtype), array.shape, f"cuda:{array.data.device_id}"


def _allocate(nbytes: int) -> tuple[object, int]:
    memory = cupy.cuda.alloc(nbytes)
    return memory, memory.ptr


def reduce(problem: Problem, arrays: Sequence[Any], device: str | None) -> Any:
    ordinal = arrays[0].data.device_id
    if ordinal != cupy.cuda.runtime.getDevice():
        with cupy.cuda.Device(ordinal):
            return reduce(problem, arrays, device)
    first, last = arrays[0].flags, arrays[-1].flags
    try:
        # The order cannot change an exact result, so column-major arrays need no copy either.
        if not (first.c_contiguous and last.c_contiguous) and not (
            first.f_contiguous and last.f_contiguous
        ):
            arrays = [cupy.ascontiguousarray(array) for array in arrays]
        out = cupy.ndarray(result_shape(problem), DTYPES[problem.result_dtype or problem.dtype])
        addresses = [array.data.ptr for array in (*arrays, out)]
        pointers.reduce(ordinal, cupy.cuda.get_current_stream().ptr, problem, addresses, _allocate)
    except cupy.cuda.memory.OutOfMemoryError as error:
        raise OutOfMemory(str(error)) from None
    return out
