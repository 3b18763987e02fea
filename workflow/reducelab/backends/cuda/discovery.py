"""Finding CUDA devices, or the reason why a GPU that is present cannot be used."""

import ctypes
import re
from pathlib import Path

from reducelab.backends import machine
from reducelab.backends.cuda import nvrtc, toolkit
from reducelab.backends.protocol import Device, DeviceInfo
from reducelab.catalogue.launch import Limits
from reducelab.hashing import digest

SINGLE_TO_DOUBLE_RATIO = 87  # cudaDevAttrSingleToDoublePrecisionPerfRatio
INSTALL = "run `make setup`, or install reducelab with its `cuda12` or `cuda13` extra"


def _without(status: str, reason: str) -> list[DeviceInfo]:
    return [DeviceInfo("cuda", "NVIDIA GPU", "gpu", status, reason)]


def list_devices() -> list[DeviceInfo]:
    if machine.gpus_hidden("NVIDIA"):
        return _without("absent", "CUDA_VISIBLE_DEVICES hides every GPU.")
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        if "NVIDIA" not in machine.gpu_vendors():
            return _without("absent", "This machine has no NVIDIA GPU.")
        return _without(
            "unusable",
            "An NVIDIA GPU is present, but its driver (libcuda.so.1) does not load. Install the "
            "NVIDIA driver; in a container, start it with GPU access.",
        )
    try:
        toolkit.library("nvrtc")  # before CuPy chooses one for its own kernels
        import cupy
    except (ImportError, toolkit.Missing) as error:
        cause = str(error).strip().splitlines()[0]
        return _without("unusable", f"CuPy does not load ({cause}). To mend it, {INSTALL}.")
    try:
        return [describe(ordinal) for ordinal in range(cupy.cuda.runtime.getDeviceCount())]
    except (RuntimeError, OSError) as error:
        if "NoDevice" in str(error) and "NVIDIA" not in machine.gpu_vendors():
            return _without("absent", "This machine has no NVIDIA GPU.")
        return _without(
            "unusable",
            f"CUDA does not start ({str(error).strip().splitlines()[0]}). Check that `nvidia-smi` "
            "works, that CUDA_VISIBLE_DEVICES names a GPU, and that the driver is as new as CuPy's "
            f"CUDA (525 for CUDA 12, 580 for 13). If a library is missing, {INSTALL}.",
        )


def describe(ordinal: int) -> DeviceInfo:
    import cupy

    runtime = cupy.cuda.runtime
    card = runtime.getDeviceProperties(ordinal)
    arch = f"sm_{card['major']}{card['minor']}"
    float64_cost = runtime.deviceGetAttribute(SINGLE_TO_DOUBLE_RATIO, ordinal)
    usable = arch in nvrtc.architectures()
    reason = (
        f"{nvrtc.toolkit()} cannot compile for {arch}. Use the `cuda12` or `cuda13` extra that can."
    )
    return DeviceInfo(
        "cuda",
        card["name"].decode(),
        "gpu",
        "ok" if usable else "unusable",
        None if usable else reason,
        ordinal=ordinal,
        hardware=nvidia_hardware(_uuid(ordinal)),
        arch=arch,
        limits=Limits(
            cpu=False,
            units=card["multiProcessorCount"],
            max_block=card["maxThreadsPerBlock"],
            local_bytes=card["sharedMemPerBlockOptin"],
            features=frozenset(["slow_float64"] if float64_cost > 4 else []),
        ),
        memory_bytes=card["totalGlobalMem"],
        cache_bytes=card["l2CacheSize"],
        versions={
            "driver": _driver_release(),
            "cuda driver": _dotted(runtime.driverGetVersion()),
            "cuda runtime": _dotted(runtime.runtimeGetVersion()),
            "compiler": nvrtc.toolkit(),
            "cupy": cupy.__version__,
        },
    )


def _uuid(ordinal: int) -> bytes:
    """From the driver, because CuPy cuts a UUID short at its first zero byte."""
    driver = ctypes.CDLL("libcuda.so.1")
    device, uuid = ctypes.c_int(), ctypes.create_string_buffer(16)
    status = driver.cuDeviceGet(ctypes.byref(device), ordinal)
    if status := status or driver.cuDeviceGetUuid_v2(uuid, device):
        raise RuntimeError(f"the driver gives no UUID for GPU {ordinal}: error {status}")
    return uuid.raw


def visible_hardware() -> list[str]:
    """The cards that CUDA_VISIBLE_DEVICES allows, as the driver itself reads it."""
    try:
        driver, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
    except OSError:
        return []
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return []
    return [nvidia_hardware(_uuid(ordinal)) for ordinal in range(count.value)]


def nvidia_hardware(uuid: bytes) -> str:
    # NVIDIA's UUIDs are random, so six bytes tell cards apart. Stored ids end at a later zero byte.
    return digest((uuid[:6] + uuid[6:].partition(b"\0")[0]).hex())


def _dotted(version: int) -> str:
    return f"{version // 1000}.{version % 1000 // 10}"


def _driver_release() -> str:
    loaded = re.search(r"libcuda\.so\.(\d+\.[\d.]+)", Path("/proc/self/maps").read_text())
    return loaded[1] if loaded else "unknown"


def open_device(info: DeviceInfo) -> Device:
    toolkit.library("nvrtc")  # before CuPy chooses one for its own kernels
    from reducelab.backends.cuda.device import CudaDevice

    device = CudaDevice(info)
    device.make_current()
    return device
