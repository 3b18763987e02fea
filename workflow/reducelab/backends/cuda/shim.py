"""Building and loading the library through which CUB is called.

CUB's host side is C++, out of NVRTC's reach, so this one file needs nvcc.
"""

import ctypes
import json
import re
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

import xxhash

from reducelab.backends import machine
from reducelab.backends.cuda import toolkit
from reducelab.backends.toolchain import run_compiler
from reducelab.errors import CompileError, MachineError, Unavailable
from reducelab.files import write_text
from reducelab.layout import KERNELS

SOURCE = KERNELS / "sum" / "cub" / "kernel.cu"
LIBRARY, NOTE = "libcub.so", "build.json"
PARTS = 5  # as the source divides itself
OLDEST_CUDA = 12  # that CUB 3 compiles with


def choose_nvcc(architectures: Sequence[str]) -> tuple[Path, str]:
    """The first nvcc whose output these cards and their driver can run, and its release."""
    driver, reasons = toolkit.driver_major(), []
    for nvcc in toolkit.nvccs():
        release = "".join(re.findall(r"release (\d+\.\d+)", _ask(nvcc, "--version")))
        major = int(release.partition(".")[0] or 0)
        if not release:
            reasons.append("one nvcc does not run")
        elif major < OLDEST_CUDA:
            reasons.append(f"nvcc {release} is too old for CUB")
        elif lacking := set(architectures) - set(_ask(nvcc, "--list-gpu-code").split()):
            reasons.append(f"nvcc {release} cannot compile for {', '.join(sorted(lacking))}")
        elif driver and major > driver:
            reasons.append(f"nvcc {release} is too new for a CUDA {driver} driver")
        else:
            return nvcc, release
    found = "; ".join(dict.fromkeys(reasons)) or "none was found"
    raise Unavailable(f"the CUB shim needs an nvcc for this GPU on the PATH: {found}")


def _ask(nvcc: Path, flag: str) -> str:
    return subprocess.run([nvcc, flag], capture_output=True, text=True).stdout


def build(folder: Path, architectures: Sequence[str]) -> None:
    """Leave in `folder` the library, or a note of why there is none. Raises MachineError."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        note = {"flags": _build(folder / LIBRARY, architectures), "checksum": _checksum(folder)}
    except Unavailable as error:
        note = {"unavailable": str(error)}
    except CompileError as error:
        note = {"error": str(error)}
    write_text(folder / NOTE, json.dumps(note))


def _build(library: Path, architectures: Sequence[str]) -> str:
    if not architectures:
        raise Unavailable("there was no GPU to build the CUB shim for")
    nvcc, release = choose_nvcc(architectures)
    flags = ["-O3", "-std=c++17"]
    for number in sorted({arch.removeprefix("sm_") for arch in architectures}):
        # PTX as well, for a newer GPU in the same partition.
        flags.append(f"-gencode=arch=compute_{number},code=[sm_{number},compute_{number}]")
    try:
        # The toolkit's own CUB may be too old for these modes.
        cccl = distribution("nvidia-cuda-cccl").locate_file("nvidia/cu13/include/cccl")
    except PackageNotFoundError:
        raise Unavailable("the CUB shim needs the nvidia-cuda-cccl package") from None
    _compile([str(nvcc), *flags, "-Xcompiler=-fPIC", f"-I{cccl}"], library)
    return " ".join(["nvcc", release, *flags])


def _compile(nvcc: list[str], library: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(machine.cores()) as pool:
        objects = [Path(scratch, f"cub{part}.o") for part in range(PARTS)]
        commands = [[*nvcc, f"-DPART={part}", "-c", str(SOURCE)] for part in range(PARTS)]
        list(pool.map(run_compiler, commands, objects))
        run_compiler([*nvcc, "-shared", *map(str, objects)], library)


def _checksum(folder: Path) -> str:
    return xxhash.xxh3_64_hexdigest((folder / LIBRARY).read_bytes())


def load(folder: Path | None) -> tuple[ctypes.CDLL, str]:
    """The library, and the versions and flags that it was built with."""
    if folder is None:
        raise Unavailable("the CUB shim was not built")
    note = json.loads((folder / NOTE).read_bytes())
    if "unavailable" in note:
        raise Unavailable(note["unavailable"])
    if "error" in note:
        raise CompileError(note["error"])
    if note.get("checksum") != _checksum(folder):
        raise MachineError(f"{folder / LIBRARY} is damaged. Delete its folder, and run again.")
    library = ctypes.CDLL(str((folder / LIBRARY).resolve()))
    version = library.cub_version()
    return library, f"CUB {version // 100000}.{version // 100 % 1000}, {note['flags']}"
