"""CUDA, through CuPy and NVRTC."""

from reducelab.backends.cuda import toolkit
from reducelab.backends.record import Backend

BACKEND = Backend(
    "cuda",
    asks_for_gpu=True,
    older_targets=True,
    packages=("cupy", "nvidia-cu", "torch"),
    variables=("CUDA_DEVICE_ORDER", "CUDA_HOME", "CUDA_PATH", "CUPY_ACCEL", "NVCC_"),
    compilers=toolkit.compilers,
    prepare=toolkit.load_nvrtc_first,
)
