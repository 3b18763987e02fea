"""CUDA, through CuPy and NVRTC."""

from importlib import import_module

from reducelab.backends.cuda import toolkit
from reducelab.backends.record import Backend

BACKEND = Backend(
    "cuda",
    asks_for_gpu=True,
    older_targets=True,
    packages=("cupy", "jax", "numba", "nvidia-cu", "torch", "triton"),
    variables=("CUDA_DEVICE_ORDER", "CUDA_HOME", "CUDA_PATH", "CUPY_ACCEL", "NVCC_"),
    compilers=toolkit.compilers,
    whole_call=lambda: import_module("reducelab.backends.cuda.fence").Fence().around,
    prepare=toolkit.load_nvrtc_first,
)
