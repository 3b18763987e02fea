"""Finding the parts of the CUDA toolkit whose major version is CuPy's.

Several toolkits are often installed: PyPI's torch brings CUDA 13, which drops the cards before
Turing and the drivers before 580. cuda-pathfinder always takes the newest, so it is not enough.
"""

import ctypes
import os
import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from reducelab.backends import machine

SYSTEM = Path("/usr/local")
# What each library loads in turn, and does not always find beside itself.
COMPANIONS = {"nvrtc": "nvrtc-builtins", "cublas": "cublasLt"}


class Missing(RuntimeError):
    """A library of the right version is not installed."""


def major() -> int:
    """The CUDA that CuPy was built for. Raises ImportError without CuPy."""
    from cupy_backends.cuda.api import driver

    return int(driver.get_build_version()) // 1000


def driver_major() -> int | None:
    """The newest CUDA that the driver can run, if there is a driver."""
    version = ctypes.c_int()
    with suppress(OSError):
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    return version.value // 1000 or None


def _find(*patterns: str) -> list[Path]:
    """Matching files in NVIDIA's wheels, then in conda's environment, then in whole toolkits."""
    wheels = [each for folder in sys.path for each in sorted(Path(folder).glob("nvidia/*"))]
    named = [sys.prefix, *map(os.environ.get, ("CONDA_PREFIX", "CUDA_PATH", "CUDA_HOME"))]
    roots = [*wheels, *(Path(each) for each in named if each), SYSTEM / "cuda"]
    roots += sorted(SYSTEM.glob("cuda-*"), reverse=True)
    return [file for root in roots for pattern in patterns for file in sorted(root.glob(pattern))]


@cache
def library(name: str) -> ctypes.CDLL:
    """Load NVRTC or cuBLAS. CuPy too finds it from then on, unless a newer one was loaded first."""
    from cuda import pathfinder

    soname = f"lib{name}.so.{major()}"
    files = _find(f"lib*/{soname}")[:1]
    try:
        for file in files:
            for companion in file.parent.glob(f"lib{COMPANIONS[name]}.so.{major()}*"):
                ctypes.CDLL(str(companion))
        loaded = ctypes.CDLL(str(files[0]) if files else soname)
    except OSError as error:
        raise Missing(f"CuPy is for CUDA {major()}, and needs {soname}: {error}") from None
    pathfinder.load_nvidia_dynamic_lib(name)  # CuPy asks it, and it keeps to its first answer
    return loaded


@cache
def headers() -> list[Path]:
    """The folders of the runtime's headers and of CCCL, which serves every major version."""
    from cuda import pathfinder

    runtime, cccl = map(pathfinder.find_nvidia_header_directory, ("cudart", "cccl"))
    files = _find("include/cuda_runtime_api.h", "targets/*/include/cuda_runtime_api.h")
    files += Path(runtime).glob("cuda_runtime_api.h") if runtime else []
    version = re.compile(rf"#define\s+CUDART_VERSION\s+{major()}\d\d\d\b".encode())
    matching = next((file.parent for file in files if version.search(file.read_bytes())), None)
    return [Path(folder) for folder in (matching, cccl) if folder]


def nvccs() -> list[Path]:
    """Every nvcc that is installed, those on the PATH first."""
    return list(dict.fromkeys([*machine.executables("nvcc"), *_find("bin/nvcc")]))


def compilers() -> list[Path]:
    """Every nvcc and NVRTC that is installed."""
    return [*nvccs(), *_find("lib*/libnvrtc.so.*")]


def load_nvrtc_first() -> None:
    """Or CuPy would compile its own kernels with the newer one that PyTorch brings."""
    if not machine.gpus_hidden("NVIDIA") and driver_major():
        with suppress(ImportError, Missing):  # discovery says why
            library("nvrtc")
