"""A hash that changes when a backend's devices, driver or libraries do. It loads none of them."""

import os
import shutil
import sys
from collections.abc import Iterable
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

from reducelab.backends import machine
from reducelab.backends.host import compiler
from reducelab.hashing import digest

PACKAGES = {
    "cuda": ("cupy", "nvidia-", "torch"),
    "opencl": ("pyopencl", "pocl", "intel-opencl"),
    "host": (),
}
VARIABLES = {
    "cuda": ("CUDA_DEVICE_ORDER", "CUDA_HOME", "CUDA_PATH", "CUPY_ACCEL"),
    "opencl": ("OCL_ICD_", "POCL_"),
    "host": ("CC",),
}
LIBRARY_FOLDERS = ("/usr/lib64", "/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu")


@cache
def _installed() -> list[str]:
    # A distribution's folder is named for it and its version, which is quicker than its metadata.
    folders = (getattr(each, "_path", Path()).name for each in distributions())
    return sorted(name.lower().replace("_", "-") for name in folders)


def _stamps(files: Iterable[Path]) -> list[tuple[str, int, int]]:
    real = sorted({file.resolve() for file in files if file.is_file()})
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in real]


def _libraries(name: str) -> list[Path]:
    folders = [*os.environ.get("LD_LIBRARY_PATH", "").split(":"), *LIBRARY_FOLDERS]
    return [Path(folder, name) for folder in folders if folder]


def _opencl_drivers() -> list[Path]:
    folders = ["/etc/OpenCL/vendors", f"{sys.prefix}/etc/OpenCL/vendors"]
    folders += filter(None, [os.environ.get("OCL_ICD_VENDORS")])
    entries = [file for folder in folders for file in Path(folder).glob("*.icd")]
    return [*entries, *(lib for file in entries for lib in _libraries(file.read_text().strip()))]


def _nvidia() -> list[object]:
    proc = Path("/proc/driver/nvidia")
    files = sorted([*proc.glob("version"), *proc.glob("gpus/*/information")])
    lines = [line for file in files for line in file.read_text().splitlines()]
    lasting = [line for line in lines if line.startswith(("NVRM", "Model", "GPU UUID"))]
    return [lasting, _stamps(_libraries("libcuda.so.1"))]


def packages(backend: str) -> list[str]:
    """The backend's part of the Python environment, which all the nodes of a cluster share."""
    conda = Path(sys.prefix, "lib").glob("libnvrtc.so.*") if backend == "cuda" else ()
    names = [name for name in _installed() if name.startswith(PACKAGES[backend])]
    return names + sorted(file.name for file in conda)


def software(backend: str) -> str:
    """What this machine adds to the packages, short of its drivers and of which machine it is."""
    settings = {k: value for k, value in os.environ.items() if k.startswith(VARIABLES[backend])}
    nvcc = shutil.which("nvcc") if backend == "cuda" else None
    return digest(packages(backend), settings, _stamps([Path(nvcc)] if nvcc else []))


@cache
def fingerprint(backend: str) -> str:
    parts: list[object] = [machine.cpu_hardware(), software(backend)]
    if backend != "host":
        parts += [_nvidia(), os.environ.get("CUDA_VISIBLE_DEVICES")]
    if backend == "opencl":
        parts += [_stamps(_opencl_drivers()), machine.cores()]
    elif backend == "host":
        parts += [compiler.version(), machine.cores()]
    return digest(parts)
