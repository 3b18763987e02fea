"""Building a shared library with the system's C compiler."""

import functools
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from reducelab.backends import cache, machine
from reducelab.backends.external_compiler import run_compiler
from reducelab.catalogue.launch import Build
from reducelab.errors import Unavailable
from reducelab.hashing import digest


def _command() -> list[str]:
    return shlex.split(os.environ.get("CC") or "cc")


def programs() -> list[Path]:
    """Every program that the command may stand for, as the first can be a wrapper like ccache."""
    return [each for word in _command() for each in machine.executables(word)]


@functools.cache
def version() -> str | None:
    if not shutil.which(_command()[0]):
        return None
    answer = subprocess.run([*_command(), "--version"], capture_output=True, text=True)
    return answer.stdout.partition("\n")[0]


def flags(build: Build) -> list[str]:
    contract = "fast" if build.fma else "off"
    return ["-std=c11", "-O2", "-march=native", f"-ffp-contract={contract}", *build.options()]


def compile_c(build: Build) -> Path:
    """The library. Once it is in the cache, this starts no process."""
    if not shutil.which(_command()[0]):
        raise Unavailable("there is no C compiler; install one as `cc`, or name it in CC")
    folders = (f"-I{folder}" for folder in build.folders())
    command = [*_command(), *flags(build), *folders, "-shared", "-fPIC", "-xc", "-", "-lm"]
    name = digest(
        command, machine.stamps(programs()), machine.cpu_hardware(), build.whole_source().text
    )
    return cache.entry(f"host/{name}.so", functools.partial(_compile, command, build))


def _compile(command: list[str], build: Build) -> bytes:
    with tempfile.TemporaryDirectory(prefix="reducelab-") as scratch:
        library = Path(scratch, Path(build.source.name).with_suffix(".so").name)
        run_compiler(command, library, build.whole_source().text)
        return library.read_bytes()
