"""Building and loading the library through which CUB is called.

CUB's host side is C++, out of NVRTC's reach, so this one file needs nvcc.
"""

import ctypes
import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

from reducelab.backends import machine
from reducelab.errors import CompileError, Unavailable
from reducelab.files import write_text
from reducelab.layout import KERNELS

SOURCE = KERNELS / "sum" / "cub" / "kernel.cu"
LIBRARY, NOTE = "libcub.so", "build.json"
PARTS = 5  # as the source divides itself


def find_nvcc() -> str | None:
    return shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")


def build(folder: Path, architectures: Sequence[str]) -> None:
    """Leave in `folder` the library, or a note of why there is none."""
    folder.mkdir(parents=True, exist_ok=True)
    write_text(folder / NOTE, json.dumps(_build(folder, architectures)))


def _build(folder: Path, architectures: Sequence[str]) -> dict[str, str]:
    if not architectures:
        return {"unavailable": "there was no GPU to build the CUB shim for"}
    if not (nvcc := find_nvcc()):
        return {"unavailable": "the CUB shim needs nvcc on the PATH"}
    flags = ["-O3", "-std=c++17"]
    for number in sorted({arch.removeprefix("sm_") for arch in architectures}):
        # PTX as well, for a newer GPU in the same partition.
        flags.append(f"-gencode=arch=compute_{number},code=[sm_{number},compute_{number}]")
    try:
        # The toolkit's own CUB may be too old for the gpu_to_gpu mode.
        cccl = distribution("nvidia-cuda-cccl").locate_file("nvidia/cu13/include/cccl")
    except PackageNotFoundError:
        return {"unavailable": "the CUB shim needs the nvidia-cuda-cccl package"}
    try:
        _compile([nvcc, *flags, "-Xcompiler=-fPIC", f"-I{cccl}"], folder / LIBRARY)
    except subprocess.CalledProcessError as error:
        return {"error": error.stderr.strip()}
    banner = subprocess.run([nvcc, "--version"], capture_output=True, text=True).stdout
    return {"flags": " ".join(["nvcc", *re.findall(r"release ([\d.]+)", banner), *flags])}


def _compile(nvcc: list[str], library: Path) -> None:
    run = partial(subprocess.run, check=True, capture_output=True, text=True)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(machine.cores()) as pool:
        objects = [f"{scratch}/{part}.o" for part in range(PARTS)]
        commands = [
            [*nvcc, f"-DPART={part}", "-c", str(SOURCE), "-o", objects[part]]
            for part in range(PARTS)
        ]
        list(pool.map(run, commands))
        run([*nvcc, "-shared", *objects, "-o", str(library)])


def load(folder: Path | None) -> tuple[ctypes.CDLL, str]:
    """The library, and the versions and flags that it was built with."""
    if folder is None:
        raise Unavailable("the CUB shim was not built")
    note = json.loads((folder / NOTE).read_bytes())
    if "unavailable" in note:
        raise Unavailable(note["unavailable"])
    if "error" in note:
        raise CompileError(note["error"])
    library = ctypes.CDLL(str((folder / LIBRARY).resolve()))
    version = library.cub_version()
    return library, f"CUB {version // 100000}.{version // 100 % 1000}, {note['flags']}"
