"""The host's CPU as a device."""

import platform

import psutil

from reducelab.backends import machine
from reducelab.backends.host import compiler
from reducelab.backends.host.device import HostDevice
from reducelab.backends.protocol import Device, DeviceInfo
from reducelab.catalogue.launch import Limits


def list_devices() -> list[DeviceInfo]:
    info = DeviceInfo(
        "host",
        machine.cpu_name(),
        "cpu",
        hardware=machine.cpu_hardware(),
        arch=platform.machine(),
        limits=Limits(cpu=True, units=machine.cores(), max_block=1, local_bytes=0),
        memory_bytes=psutil.virtual_memory().total,
        cache_bytes=machine.cpu_cache_bytes(),
        versions={"compiler": compiler.version() or "none"},
    )
    return [info]


def open_device(info: DeviceInfo) -> Device:
    return HostDevice(info)
