"""Building a shared library with nvcc, for C++ whose host side is out of NVRTC's reach."""

import functools
import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from reducelab.backends import cache, machine
from reducelab.backends.cuda import toolkit
from reducelab.backends.external_compiler import run_compiler
from reducelab.catalogue.sources import Source
from reducelab.errors import Unavailable
from reducelab.hashing import digest

OLDEST_CUDA = 12  # that CUB 3 compiles with
# Several of these are loaded at once, and must not share their templates' static variables.
SHARED_LIBRARY = ("-shared", "-Xcompiler=-fPIC,-fvisibility=hidden")


def choose(arch: str) -> tuple[Path, str]:
    """The first nvcc whose output this card and its driver can run, and its release."""
    driver, reasons = toolkit.driver_major(), []
    for nvcc in toolkit.nvccs():
        release = "".join(re.findall(r"release (\d+\.\d+)", _ask(nvcc, "--version")))
        major = int(release.partition(".")[0] or 0)
        if not release:
            reasons.append("one nvcc does not run")
        elif major < OLDEST_CUDA:
            reasons.append(f"nvcc {release} is too old")
        elif arch not in _ask(nvcc, "--list-gpu-code").split():
            reasons.append(f"nvcc {release} cannot compile for {arch}")
        elif driver and major > driver:
            reasons.append(f"nvcc {release} is too new for a CUDA {driver} driver")
        else:
            return nvcc, release
    found = "; ".join(dict.fromkeys(reasons)) or "none was found"
    raise Unavailable(f"it needs an nvcc for this GPU on the PATH: {found}")


@functools.cache
def _ask(nvcc: Path, flag: str) -> str:
    return subprocess.run([nvcc, flag], capture_output=True, text=True).stdout


def compile_library(
    source: Source, options: Sequence[str], arch: str, headers: str
) -> tuple[Path, str]:
    """The library in the cache, and its compiler and flags in words.

    `headers` is the version of what `options` lets it include.
    """
    nvcc, release = choose(arch)
    number = arch.removeprefix("sm_")
    flags = ["-O3", "-std=c++17", f"-gencode=arch=compute_{number},code=sm_{number}"]
    command = [str(nvcc), "--threads=2", *flags, *SHARED_LIBRARY, *options]

    def make() -> bytes:
        with tempfile.TemporaryDirectory(prefix="reducelab-") as scratch:
            file, library = Path(scratch, "kernel.cu"), Path(scratch, "kernel.so")
            file.write_text(source.text, encoding="utf-8")
            run_compiler([*command, str(file)], library)
            return library.read_bytes()

    hosts = machine.stamps(machine.executables("gcc"))  # which nvcc calls, and whose C++ it needs
    name = digest(command, _ask(nvcc, "--version"), hosts, headers, source.text)
    return cache.entry(f"cuda/{name}.so", make), " ".join(["nvcc", release, *flags])
