"""Finding OpenCL devices, and the GPUs that OpenCL should see and does not."""

import ctypes
import platform
import re
from typing import Any

import pyopencl as cl

from reducelab.backends import machine
from reducelab.backends.cuda.discovery import nvidia_hardware
from reducelab.backends.opencl import fence, pocl
from reducelab.backends.opencl.device import OpenClDevice
from reducelab.backends.protocol import Device, DeviceInfo
from reducelab.catalogue.launch import Limits
from reducelab.hashing import digest

DRIVERS = {
    "NVIDIA": "Install the driver's OpenCL library, and check that /etc/OpenCL/vendors/nvidia.icd "
    "holds the line libnvidia-opencl.so.1.",
    "AMD": "Install ROCm's OpenCL runtime. Or install Mesa's Rusticl, and set "
    "RUSTICL_ENABLE=radeonsi, without which it lists no device.",
    "Intel": "Install Intel's compute runtime (intel-opencl-icd). Or install Mesa's Rusticl, and "
    "set RUSTICL_ENABLE=iris, without which it lists no device.",
}
OLD_POCL = (
    "The installed PoCL is older than this processor, and cannot compile for it. Install your "
    "system's (on Debian, `apt install pocl-opencl-icd`), or use conda's."
)
CL_DEVICE_UUID_KHR = 0x106A


def _offered() -> list[Any]:
    """Each device once, although the loader may list a platform twice."""
    pocl.prepare_cache()
    try:
        listed = [(each, each.get_devices()) for each in cl.get_platforms()]
    except cl.Error:
        return []
    # The devices are part of the key, since two platforms of one driver may differ only in them.
    platforms = {(p.name, p.version, *(d.name for d in own)): own for p, own in listed}
    return [device for own in platforms.values() for device in own if not _hidden(device)]


def _hidden(device: Any) -> bool:
    vendor = machine.GPU_VENDORS.get(device.vendor_id)
    return not device.type & cl.device_type.CPU and machine.gpus_hidden(vendor)


def _working(offered: list[Any]) -> list[Any]:
    """PoCL lists a processor that its LLVM does not know as `generic`, and builds nothing on it."""
    return [each for each in offered if not re.search(r"x86_64\S*-generic$", each.version)]


def _devices() -> list[Any]:
    return _working(_offered())


def list_devices() -> list[DeviceInfo]:
    offered = _offered()
    devices = _working(offered)
    found = [describe(device, ordinal) for ordinal, device in enumerate(devices)]
    served = {machine.GPU_VENDORS.get(d.vendor_id) for d in devices if d.type & cl.device_type.GPU}
    for vendor in sorted(machine.gpu_vendors() - served):
        if not machine.gpus_hidden(vendor):
            reason = f"An {vendor} GPU is present, but OpenCL does not list it. {DRIVERS[vendor]}"
            found.append(
                DeviceInfo("opencl", f"{vendor} GPU", "gpu", "unusable", reason, hardware=vendor)
            )
    if len(offered) > len(devices) and all(each.kind != "cpu" for each in found):
        status = "absent" if devices else "unusable"  # beside a GPU, it is not missed by default
        found.append(DeviceInfo("opencl", machine.cpu_name(), "cpu", status, OLD_POCL))
    if not found:
        reason = (
            "No OpenCL driver lists a device. PoCL runs on a CPU: `pip install pyopencl[pocl]`."
        )
        found.append(DeviceInfo("opencl", "OpenCL device", "cpu", "unusable", reason))
    return found


def describe(device: Any, ordinal: int = 0) -> DeviceInfo:
    cpu = bool(device.type & cl.device_type.CPU)
    features = set(device.extensions.split())
    if device.platform._get_cl_version() >= (3, 0) and device._get_cl_version() >= (3, 0):
        features |= {feature.name for feature in device.opencl_c_features}
    if fence.flags(device) is not None:
        features.add(fence.FEATURE)
    if "cl_nv_device_attribute_query" in features:
        arch = f"sm_{device.compute_capability_major_nv}{device.compute_capability_minor_nv}"
    else:
        arch = platform.machine() if cpu else device.name.strip()
    return DeviceInfo(
        "opencl",
        machine.cpu_name() if cpu else device.name.strip(),
        "cpu" if cpu else "gpu",
        ordinal=ordinal,
        hardware=machine.cpu_hardware() if cpu else _hardware(device, ordinal),
        platform=f"{device.platform.name} {device.name} {device.driver_version if cpu else ''}",
        arch=arch,
        limits=Limits(
            cpu=cpu,
            units=device.max_compute_units,
            max_block=device.max_work_group_size,
            local_bytes=device.local_mem_size,
            features=frozenset(features),
        ),
        memory_bytes=device.global_mem_size,
        cache_bytes=machine.cpu_cache_bytes() if cpu else device.global_mem_cache_size,
        versions={
            "driver": device.driver_version,
            "platform": f"{device.platform.name}, {' '.join(device.platform.version.split()[:4])}",
            "compiler": device.opencl_c_version.strip(),
            "pyopencl": cl.VERSION_TEXT,
        },
    )


def _hardware(device: Any, ordinal: int) -> str:
    uuid = _uuid(device) if "cl_khr_device_uuid" in device.extensions else b""
    if not any(uuid):
        return digest(platform.node(), device.name, ordinal)
    if "cl_nv_device_attribute_query" in device.extensions:
        return nvidia_hardware(uuid)  # as under CUDA, so that one card has one name
    # Other drivers make a UUID from the PCI address, which the next machine has too.
    return digest(platform.node(), uuid.hex())


def _uuid(device: Any) -> bytes:
    # PyOpenCL has no name for this query, so it goes to the loader that PyOpenCL is linked to.
    uuid = ctypes.create_string_buffer(16)
    query = ctypes.CDLL(cl._cl.__file__).clGetDeviceInfo
    query(ctypes.c_void_p(device.int_ptr), CL_DEVICE_UUID_KHR, ctypes.c_size_t(16), uuid, None)
    return uuid.raw


def open_device(info: DeviceInfo) -> Device:
    context = cl.Context([_devices()[info.ordinal]])
    queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    return OpenClDevice(info, queue)
