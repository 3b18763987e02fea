"""The job that builds the CUB shim for the GPUs where it runs."""

from collections.abc import Sequence
from pathlib import Path

from reducelab.backends import list_devices
from reducelab.backends.cuda import shim


def run(_: None, output: Path, __: Sequence[Path]) -> None:
    shim.build(output, [str(d.arch) for d in list_devices("cuda") if d.status == "ok"])
