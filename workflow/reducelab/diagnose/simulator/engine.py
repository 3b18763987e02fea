"""The engine's library, which the system's C++ compiler builds once, and the records it takes."""

import ctypes
import os
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import fields
from functools import cache
from itertools import count, takewhile
from operator import attrgetter
from pathlib import Path

import numpy as np

from reducelab.backends import cache as disk
from reducelab.backends import machine
from reducelab.backends.external_compiler import run_compiler
from reducelab.diagnose.simulator.steps import Step
from reducelab.errors import Unavailable
from reducelab.hashing import digest
from reducelab.numerics.dtypes import Array

SOURCES = Path(__file__).parent / "machine"
FLAGS = "-O2 -ftree-vectorize -march=native -ffp-contract=off -fno-math-errno -fno-trapping-math"

_REGION = "address size space stated data unset read_from read_to written_from written_to"
REGION = np.dtype([(name, np.uint64) for name in _REGION.split()])


class Report(ctypes.Structure):
    _fields_ = (("kind", ctypes.c_char_p), ("fault", ctypes.c_int64 * 9))


class Job(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("steps", "constants", "regions", "counts")),
        ("sizes", ctypes.c_uint64 * 12),
        ("seconds", ctypes.c_double),
    )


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
def _library() -> tuple[ctypes.CDLL, dict[str, int]]:
    library = ctypes.CDLL(
        str(compile_cpp(SOURCES / "machine.cpp", [*FLAGS.split(), "-shared", "-fPIC"]))
    )
    library.arithmetic_name.restype = ctypes.c_char_p
    library.simulate.restype = ctypes.POINTER(Report)
    names = takewhile(bool, map(library.arithmetic_name, count()))
    return library, {name.decode(): k for k, name in enumerate(names)}


def arithmetic() -> dict[str, int]:
    """The number of each operation that the engine has."""
    return _library()[1]


def encode(steps: Sequence[Step]) -> Array:
    numbers, rest = arithmetic(), attrgetter(*(each.name for each in fields(Step)[2:]))
    rows = [(step.kind, numbers[step.arithmetic], *rest(step)) for step in steps]
    return np.array(np.array(rows, object) % 2**64, np.uint64)


def execute(
    steps: Array, constants: Array, regions: Array, sizes: Sequence[int], seconds: float
) -> tuple[list[tuple[str, list[int]]], Array]:
    """What was reported, and how many threads ran each step. `regions` is filled in."""
    counts = np.zeros(len(steps), np.uint64)
    lengths = (ctypes.c_uint64 * 12)(len(steps), len(constants), len(regions), *sizes)
    job = Job(*(each.ctypes.data for each in (steps, constants, regions, counts)), lengths, seconds)
    reports = takewhile(attrgetter("kind"), _library()[0].simulate(ctypes.byref(job)))
    return [(each.kind.decode(), each.fault[:]) for each in reports], counts
