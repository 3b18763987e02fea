"""A reduction of CUB's, called through the C function in the variant's kernel.cu."""

import ctypes
from collections.abc import Sequence
from functools import cache, partial
from importlib.metadata import PackageNotFoundError, distribution

import cupy

from reducelab.backends.cuda import nvcc
from reducelab.backends.operation import Operation, Request
from reducelab.catalogue.launch import HALVES
from reducelab.catalogue.sources import Source
from reducelab.errors import CompileError, Unavailable, Unsupported
from reducelab.numerics.dtypes import DTYPES

NOT_SUPPORTED = 801  # cudaErrorNotSupported
C_TYPES = {
    "float16": "__half",
    "bfloat16": "__nv_bfloat16",
    "float32": "float",
    "float64": "double",
    "int32": "int32_t",
    "int64": "int64_t",
}


def device_reduce(
    request: Request, mode: str, accumulator: str | None = None, counts: Sequence[int] = ()
) -> Operation:
    """`mode` is a name in `cuda::execution::determinism`, and of the C function.

    Any `counts` are passed in place of n.
    """
    device, problem = request.device, request.problem
    result_dtype = "float32" if problem.dtype in HALVES else problem.dtype
    defines = (
        f"-DRL_BINNED={int(mode == 'gpu_to_gpu')}",
        f"-DRL_INPUT={C_TYPES[problem.dtype]}",
        f"-DRL_TOTAL={C_TYPES[result_dtype]}",
        # CUB indexes in the type of the length, so it gets the faster 32-bit one where that fits.
        f"-DRL_LENGTH={'int' if problem.n < 2**31 else 'int64_t'}",
        # Headers that go unused would take a fifth of the build.
        "-DCCCL_DISABLE_NVTX",
        f"-DCCCL_DISABLE_{'NVFP8' if problem.dtype in HALVES else 'FP16'}_SUPPORT",
    )
    built = _load(request.variant.source, defines, str(device.info.arch))
    if isinstance(built, CompileError):
        raise built
    library, flags = built
    function = getattr(library, mode)
    out = device.allocate(problem.cells * DTYPES[result_dtype].itemsize)
    scratch_bytes = ctypes.c_size_t()

    def call(scratch: cupy.ndarray | None) -> None:
        status = function(
            ctypes.c_void_p(None if scratch is None else scratch.data.ptr),
            ctypes.byref(scratch_bytes),
            ctypes.c_void_p(request.inputs["x"].data.ptr),
            *map(ctypes.c_int64, counts or [problem.n]),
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
        fetch=partial(device.read, out, DTYPES[result_dtype], problem.cells),
        accumulator=accumulator or result_dtype,
        result_dtype=result_dtype,
        flags=flags,
    )


@cache
def _load(
    source: Source, defines: tuple[str, ...], arch: str
) -> tuple[ctypes.CDLL, str] | CompileError:
    """The library and how it was built. A failure takes seconds too, so it is remembered."""
    try:
        cccl = distribution("nvidia-cuda-cccl")  # the toolkit's own may be too old for these modes
    except PackageNotFoundError:
        raise Unavailable("CUB needs the nvidia-cuda-cccl package") from None
    options = [*defines, f"-I{cccl.locate_file('nvidia/cu13/include/cccl')}"]
    try:
        path, flags = nvcc.compile_library(source, options, arch, headers=cccl.version)
    except CompileError as error:
        return error
    library = ctypes.CDLL(str(path))
    version = library.cub_version()
    return library, f"CUB {version // 100000}.{version // 100 % 1000}, {flags}"
