"""The host as a device. A buffer is a NumPy array of bytes, and a launch is a function call."""

import ctypes
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import psutil

from reducelab.backends import cache
from reducelab.backends.host import compiler
from reducelab.backends.protocol import Buffer, DeviceInfo, Mark
from reducelab.catalogue.launch import Build, Launch, Local
from reducelab.errors import CompileError, OutOfMemory
from reducelab.hashing import digest
from reducelab.numerics.dtypes import Array

ALIGNMENT = 64  # JAX copies a buffer that has less


class HostDevice:
    def __init__(self, info: DeviceInfo) -> None:
        self.info = info

    def allocate(self, nbytes: int) -> Buffer:
        check_room(nbytes)
        block = np.empty(nbytes + ALIGNMENT, np.uint8)
        return block[-block.ctypes.data % ALIGNMENT :][:nbytes]

    def part(self, buffer: Buffer, offset: int, nbytes: int) -> Buffer:
        return buffer[offset : offset + nbytes]

    def write(self, buffer: Buffer, array: Array, offset: int = 0) -> None:
        buffer[offset : offset + array.nbytes] = np.ascontiguousarray(array).view(np.uint8)

    def read(self, buffer: Buffer, dtype: np.dtype[Any], count: int, offset: int = 0) -> Array:
        return np.array(buffer[offset : offset + count * dtype.itemsize].view(dtype))

    def fill(self, buffer: Buffer, nbytes: int, byte: int = 0) -> None:
        buffer[:nbytes] = byte

    def copy(self, target: Buffer, source: Buffer, nbytes: int) -> None:
        target[:nbytes] = source[:nbytes]

    def bind(
        self, launch: Launch, args: Sequence[Buffer | np.generic | Local]
    ) -> Callable[[], object]:
        return partial(load_function(launch), *map(_argument, args))

    def largest_block(self, build: Build, kernel: str) -> int:
        return 1

    def resident(self, build: Build, kernel: str, block: int, local_bytes: int) -> int:
        return 1

    def flags(self, launch: Launch) -> list[str]:
        return compiler.flags(launch.build)

    def code_hash(self, build: Build) -> str:
        return digest(compiler.compile_c(build).read_bytes()[: -cache.CHECKSUM_BYTES].hex())

    def finish(self) -> None:
        """Every call has finished by the time it returns."""

    def mark(self) -> Mark:
        return time.perf_counter_ns()

    def reached(self, mark: Mark) -> bool:
        return True

    def elapsed_us(self, start: Mark, stop: Mark) -> float:
        return float(stop - start) / 1e3


def check_room(nbytes: int) -> None:
    if nbytes > (free := psutil.virtual_memory().available):
        raise OutOfMemory(f"needs {nbytes:,} more bytes; the host has {free:,} free")


def load_function(launch: Launch) -> Any:
    library = ctypes.CDLL(str(compiler.compile_c(launch.build)))
    if not hasattr(library, launch.kernel):
        raise CompileError(f"{launch.build.source.name} has no function {launch.kernel}")
    return getattr(library, launch.kernel)


def _argument(arg: Any) -> Any:
    if isinstance(arg, np.void):  # a struct, which C takes by its address
        return ctypes.create_string_buffer(arg.tobytes())
    if isinstance(arg, np.generic):
        return np.ctypeslib.as_ctypes(np.array(arg))
    return arg.ctypes.data_as(ctypes.c_void_p)
