"""`reducelab devices`: what can be measured here, and why something cannot."""

import argparse

from reducelab.backends import BACKENDS
from reducelab.backends.protocol import DeviceInfo
from reducelab.isolation.worker import Worker
from reducelab.measure.supervisor import find_devices


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """This command takes none."""


def run(args: argparse.Namespace) -> int:
    with Worker() as worker:
        for backend in BACKENDS:
            for device in find_devices(worker, backend):
                print(_describe(device))
    return 0


def _describe(device: DeviceInfo) -> str:
    if device.status != "ok":
        return f"{device.backend}: {device.status}\n    {device.reason}"
    versions = "; ".join(f"{name} {version}" for name, version in device.versions.items())
    return (
        f"{device.backend}:{device.ordinal}  {device.id}\n"
        f"    {device.name} ({device.kind.upper()}, {device.arch}, {device.limits.units} units, "
        f"{device.memory_bytes / 2**30:.0f} GiB)\n    {versions}"
    )
