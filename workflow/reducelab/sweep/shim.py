"""The job that builds the CUB shim for the GPUs where it runs."""

from collections.abc import Sequence
from pathlib import Path

from reducelab.backends import list_devices
from reducelab.backends.cuda import shim
from reducelab.backends.protocol import DeviceInfo


def run(_: None, output: Path, __: Sequence[Path]) -> None:
    build_once(output, list_devices("cuda"))


def build_once(folder: Path, devices: Sequence[DeviceInfo]) -> None:
    if not (folder / shim.NOTE).exists():  # the note is written last
        shim.build(folder, [str(device.arch) for device in devices if device.status == "ok"])
