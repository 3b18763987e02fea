"""Building a shared library with the system's C compiler."""

import os
import shlex
import shutil
import subprocess
from functools import cache
from pathlib import Path

from reducelab.backends import machine
from reducelab.catalogue.launch import Build
from reducelab.errors import CompileError, Unavailable
from reducelab.files import replacing
from reducelab.hashing import digest
from reducelab.layout import CACHE


def _command() -> list[str]:
    return shlex.split(os.environ.get("CC") or "cc")


@cache
def version() -> str | None:
    if not shutil.which(_command()[0]):
        return None
    answer = subprocess.run([*_command(), "--version"], capture_output=True, text=True)
    return answer.stdout.partition("\n")[0]


def flags(build: Build) -> list[str]:
    contract = "fast" if build.fma else "off"
    return ["-std=c11", "-O2", "-march=native", f"-ffp-contract={contract}", *build.options()]


def compile_c(build: Build) -> Path:
    if version() is None:
        raise Unavailable("there is no C compiler; install one as `cc`, or name it in CC")
    name = digest(version(), machine.cpu_hardware(), build.source.text, flags(build))
    library = CACHE / "host" / f"{name}.so"
    if not library.exists():
        with replacing(library) as draft:
            command = [*_command(), *flags(build), "-shared", "-fPIC", "-xc", "-", "-o", str(draft)]
            answer = subprocess.run(
                command, input=build.source.text, capture_output=True, text=True
            )
            if answer.returncode:
                raise CompileError(answer.stderr.strip())
    return library
