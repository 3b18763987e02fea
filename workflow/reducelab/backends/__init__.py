"""Compiling, allocating and launching. The only room that imports a driver's library."""

from importlib import import_module

from reducelab.backends.protocol import Device, DeviceInfo
from reducelab.backends.record import Backend
from reducelab.catalogue.languages import LANGUAGES

BACKENDS: dict[str, Backend] = {
    name: import_module(f"reducelab.backends.{name}").BACKEND for name in LANGUAGES
}


def list_devices(backend: str) -> list[DeviceInfo]:
    """Every device of a backend. One that cannot be used is listed too, with the reason."""
    return BACKENDS[backend].discovery().list_devices()


def open_device(info: DeviceInfo) -> Device:
    return BACKENDS[info.backend].discovery().open_device(info)
