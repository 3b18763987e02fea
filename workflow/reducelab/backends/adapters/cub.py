"""CUB's DeviceReduce, through the shim in kernels/sum/cub."""

import ctypes
from functools import partial

import cupy

from reducelab.backends.cuda import shim
from reducelab.backends.operation import Operation, Request
from reducelab.catalogue.launch import accumulator_dtype
from reducelab.errors import Unsupported
from reducelab.numerics.dtypes import DTYPES

NOT_SUPPORTED = 801  # cudaErrorNotSupported


def make(request: Request) -> Operation:
    device, problem = request.device, request.problem
    library, flags = shim.load(request.shim)
    result_dtype = accumulator_dtype(request.variant, problem.dtype)
    out = device.allocate(DTYPES[result_dtype].itemsize)
    function = getattr(library, f"{request.variant.name}_{problem.dtype}")
    scratch_bytes = ctypes.c_size_t()

    def call(scratch: cupy.ndarray | None) -> None:
        status = function(
            ctypes.c_void_p(None if scratch is None else scratch.data.ptr),
            ctypes.byref(scratch_bytes),
            ctypes.c_void_p(request.inputs["x"].data.ptr),
            ctypes.c_int64(problem.n),
            ctypes.c_void_p(out.data.ptr),
            ctypes.c_void_p(cupy.cuda.get_current_stream().ptr),
        )
        if status == NOT_SUPPORTED:
            raise Unsupported(f"CUB lacks this mode for {problem.dtype} on {device.info.arch}")
        if status:
            raise cupy.cuda.runtime.CUDARuntimeError(status)

    call(None)  # asks how much scratch it needs
    return Operation(
        enqueue=partial(call, device.allocate(scratch_bytes.value)),
        fetch=partial(device.read, out, DTYPES[result_dtype], 1),
        accumulator="binned" if request.variant.name == "cub_reproducible" else result_dtype,
        result_dtype=result_dtype,
        flags=flags,
    )
