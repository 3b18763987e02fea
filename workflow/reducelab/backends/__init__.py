"""Compiling, allocating and launching. The only room that imports CuPy or PyOpenCL."""

from importlib import import_module
from typing import cast

from reducelab.backends.protocol import Backend, Device, DeviceInfo


def _backend(name: str) -> Backend:
    return cast(Backend, import_module(f"reducelab.backends.{name}.discovery"))


def list_devices(backend: str) -> list[DeviceInfo]:
    """Every device of a backend. One that cannot be used is listed too, with the reason."""
    return _backend(backend).list_devices()


def open_device(info: DeviceInfo) -> Device:
    return _backend(info.backend).open_device(info)
