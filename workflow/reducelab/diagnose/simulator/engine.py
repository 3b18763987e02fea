"""The engine's library, which the system's C++ compiler builds once, and the call into it."""

import ctypes
import os
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from functools import cache
from itertools import count, takewhile
from operator import attrgetter
from pathlib import Path

import numpy as np

from reducelab.backends import cache as disk
from reducelab.backends import machine
from reducelab.backends.external_compiler import run_compiler
from reducelab.errors import Unavailable
from reducelab.hashing import digest
from reducelab.numerics.dtypes import Array

SOURCES = Path(__file__).parent / "machine"
FLAGS = "-O2 -ftree-vectorize -march=native -ffp-contract=off -fno-math-errno -fno-trapping-math"

Reported = tuple[str, list[int]]  # a kind, and the fields of `Fault` in state.h


class Report(ctypes.Structure):
    _fields_ = (("kind", ctypes.c_char_p), ("fault", ctypes.c_int64 * 8))


def compile_cpp(source: Path, flags: Sequence[str], compiler: Sequence[str] = ()) -> Path:
    """The compiler's output, kept on disk until a file beside `source` changes."""
    compiler = compiler or shlex.split(os.environ.get("CXX") or "c++")
    if not shutil.which(compiler[0]):
        raise Unavailable("CUDA on the CPU needs a C++ compiler; install `c++`, or name it in CXX")
    command = [*compiler, "-std=c++17", *flags]

    def make() -> bytes:
        with tempfile.TemporaryDirectory(prefix="reducelab-") as scratch:
            run_compiler([*command, str(source)], Path(scratch, "output"))
            return Path(scratch, "output").read_bytes()

    texts = [each.read_text() for each in sorted(source.parent.glob("*.[ch]*"))]
    stamps = machine.stamps(machine.executables(compiler[0]))
    name = digest(command, stamps, machine.cpu_hardware(), texts)
    return disk.entry(f"simulator/{source.stem}-{name}", make)


@cache
def library() -> ctypes.CDLL:
    built = compile_cpp(SOURCES / "machine.cpp", [*FLAGS.split(), "-shared", "-fPIC"])
    loaded = ctypes.CDLL(str(built))
    loaded.arithmetic_names.restype = ctypes.c_char_p
    loaded.simulate.restype = ctypes.POINTER(Report)
    return loaded


@cache
def arithmetic() -> dict[str, int]:
    """The number of each operation that the engine has."""
    entries = takewhile(bool, map(library().arithmetic_names, count()))
    return {name: k for k, names in enumerate(entries) for name in names.decode().split()}


def execute(tables: Sequence[Array], sizes: Sequence[int]) -> tuple[list[Reported], int, bool]:
    """It takes the fields of `Job` in state.h, in order. It gives the reports, and the last two."""
    places = (number for each in tables for number in (each.ctypes.data, len(each)))
    job = np.array([*places, *sizes, 0, 0], np.uint64)
    reports = takewhile(attrgetter("kind"), library().simulate(job.ctypes))
    return [(each.kind.decode(), each.fault[:]) for each in reports], int(job[-2]), bool(job[-1])
