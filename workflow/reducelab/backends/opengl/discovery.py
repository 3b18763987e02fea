"""Finding EGL's devices. OpenGL is an extra, so one that cannot be had is absent, not unusable."""

import os
import platform
from importlib.metadata import version
from typing import Any

import psutil

from reducelab.backends import machine
from reducelab.backends.cuda.discovery import nvidia_hardware, visible_hardware
from reducelab.backends.protocol import Device, DeviceInfo
from reducelab.catalogue.launch import Limits
from reducelab.hashing import digest

INSTALL = (
    "Install EGL and a driver for it: on Debian, `apt install libegl1 libgl1-mesa-dri`. A card "
    "that Mesa does not drive needs its own driver's EGL library, such as libEGL_nvidia."
)
HIDDEN = "CUDA_VISIBLE_DEVICES hides this GPU."
MAX_SHADER_STORAGE_BLOCK_SIZE, DEDICATED_MEMORY_KIB, SM_COUNT = 0x90DE, 0x9047, 0x933B


def _absent(reason: str, index: int | None = None) -> DeviceInfo:
    name = "OpenGL device" if index is None else f"EGL device {index}"
    return DeviceInfo("opengl", name, "gpu", "absent", reason, index or 0, hardware=name)


def list_devices() -> list[DeviceInfo]:
    try:
        from reducelab.backends.opengl import egl

        adapters = egl.adapters()
    except ImportError as error:
        return [_absent(f"moderngl does not load ({error}). Run `pip install moderngl`.")]
    except OSError as error:
        return [_absent(f"EGL does not load ({error}). {INSTALL}")]
    found: dict[str, DeviceInfo] = {}
    for adapter in adapters:
        info = _examine(adapter)
        found.setdefault(info.id, info)  # Mesa draws in software for a card that it cannot drive
    return list(found.values()) or [_absent(f"EGL lists no device. {INSTALL}")]


def _examine(adapter: Any) -> DeviceInfo:
    from reducelab.backends.opengl import egl

    # Where EGL tells enough, another job's card is not touched at all.
    hidden = machine.gpus_hidden("NVIDIA" if adapter.nvidia else None)
    if not adapter.software and (
        hidden or (adapter.uuid and _hidden(adapter.nvidia, adapter.uuid))
    ):
        return _absent(HIDDEN, adapter.index)
    try:
        context = egl.create_context(adapter.index)
    except OSError as error:
        return _absent(f"It gives no OpenGL 4.3 context ({error}). {INSTALL}", adapter.index)
    try:
        with context:
            return _describe(context, adapter)
    finally:
        context.release()


def _hidden(nvidia: bool, uuid: bytes | None) -> bool:
    """NVIDIA's EGL lists every card, whatever CUDA_VISIBLE_DEVICES says."""
    if machine.gpus_hidden("NVIDIA" if nvidia else None):
        return True
    limited = nvidia and "CUDA_VISIBLE_DEVICES" in os.environ
    return limited and not (uuid and nvidia_hardware(uuid) in visible_hardware())


def _describe(context: Any, adapter: Any) -> DeviceInfo:
    from reducelab.backends.opengl import egl

    renderer, extensions = context.info["GL_RENDERER"], context.extensions
    model = renderer.partition("/")[0].partition(" (")[0]  # less the bus and the driver's versions
    cpu = adapter.software or model in ("llvmpipe", "softpipe")
    nvidia = context.info["GL_VENDOR"].startswith("NVIDIA")
    uuid = egl.device_uuid(context) or adapter.uuid
    if not cpu and _hidden(nvidia, uuid):
        return _absent(HIDDEN, adapter.index)
    if cpu:
        hardware = machine.cpu_hardware()
    elif uuid:  # as under CUDA and OpenCL, so that one card has one name and one lock
        hardware = nvidia_hardware(uuid) if nvidia else digest(platform.node(), uuid.hex())
    else:
        hardware = digest(platform.node(), model, adapter.index)
    units = egl.integer(SM_COUNT) if "GL_NV_shader_thread_group" in extensions else 1
    kib = egl.integer(DEDICATED_MEMORY_KIB) if "GL_NVX_gpu_memory_info" in extensions else 0
    return DeviceInfo(
        "opengl",
        machine.cpu_name() if cpu else model,
        "cpu" if cpu else "gpu",
        ordinal=adapter.index,
        hardware=hardware,
        platform=model,
        arch=platform.machine() if cpu else model,
        # The block and its shared memory are the least that OpenGL 4.3 promises.
        limits=Limits(cpu, machine.cores() if cpu else max(units, 1), 1024, 2**15),
        memory_bytes=1024 * kib or psutil.virtual_memory().total,
        cache_bytes=machine.cpu_cache_bytes() if cpu else 0,
        argument_bytes=egl.integer(MAX_SHADER_STORAGE_BLOCK_SIZE),
        versions={
            "driver": context.info["GL_VERSION"],
            "renderer": renderer,
            "moderngl": version("moderngl"),
        },
    )


def open_device(info: DeviceInfo) -> Device:
    from reducelab.backends.opengl.device import OpenGlDevice

    return OpenGlDevice(info)
