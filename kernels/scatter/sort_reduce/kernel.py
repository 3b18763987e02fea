"""Sort then reduce: the backend's own stable sort groups the values by bin for our kernel."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, cast

import numpy as np

from reducelab.backends.operation import Operation, Request, kernel_operation
from reducelab.backends.protocol import Buffer
from reducelab.errors import Unsupported

Sort = Callable[[], None]


def make(request: Request) -> Operation:
    device, problem = request.device, request.problem
    grouped = {
        role: device.allocate(problem.n * dtype.itemsize)
        for role, dtype in problem.input_dtypes().items()
    }
    reduce = kernel_operation(replace(request, inputs=grouped))
    sort = (_cuda_sort if device.info.backend == "cuda" else _opencl_sort)(request, grouped)

    def enqueue() -> None:
        if problem.n:
            sort()
        reduce.enqueue()

    return replace(reduce, enqueue=enqueue)


def _bits(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Sorting only moves values, so an unsigned integer of their size serves for every type."""
    return np.dtype(f"u{dtype.itemsize}")


def _cuda_sort(request: Request, grouped: dict[str, Buffer]) -> Sort:
    import cupy

    def view(buffer: Buffer, role: str) -> Any:
        dtype = _bits(request.problem.input_dtypes()[role])
        return cupy.ndarray(request.problem.n, dtype, buffer.data)

    def sort() -> None:
        order = cupy.argsort(view(request.inputs["index"], "index"))
        for role, target in grouped.items():
            view(request.inputs[role], role).take(order, out=view(target, role))

    return sort


@cache
def _radix_sorter(context: Any, index: np.dtype[Any], value: np.dtype[Any]) -> Any:
    from pyopencl.algorithm import RadixSort
    from pyopencl.tools import dtype_to_ctype

    arguments = f"{dtype_to_ctype(index)} *bin, {dtype_to_ctype(value)} *value"
    return RadixSort(context, arguments, key_expr="bin[i]", sort_arg_names=["bin", "value"])


def _opencl_sort(request: Request, grouped: dict[str, Buffer]) -> Sort:
    import pyopencl.array as cla
    from pyopencl.tools import ImmediateAllocator, MemoryPool

    from reducelab.backends.opencl.device import OpenClDevice

    device, problem = cast(OpenClDevice, request.device), request.problem
    if problem.n >= 2**31:
        raise Unsupported("PyOpenCL's radix sort counts elements in 32 bits")
    roles, pool = ("index", "x"), MemoryPool(ImmediateAllocator(device.queue))
    arrays = [
        cla.Array(device.queue, problem.n, _bits(problem.input_dtypes()[r]), data=request.inputs[r])
        for r in roles
    ]
    sorter = _radix_sorter(device.queue.context, *(array.dtype for array in arrays))
    key_bits = max(1, ((problem.bins or 1) - 1).bit_length())

    def sort() -> None:
        in_order, _ = sorter(*arrays, key_bits=key_bits, allocator=pool)
        for role, array in zip(roles, in_order, strict=True):
            device.copy(grouped[role], array.data, array.nbytes)

    return sort
