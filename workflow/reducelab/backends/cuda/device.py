"""A CUDA device. Work goes to CuPy's current stream, and a buffer is a CuPy array."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import cupy
import numpy as np
from cupy.cuda import driver, runtime

from reducelab.backends.cuda import contexts, nvrtc
from reducelab.backends.protocol import Buffer, DeviceInfo, Mark
from reducelab.catalogue.launch import Build, Launch, Local
from reducelab.errors import OutOfMemory, Unsupported
from reducelab.hashing import digest
from reducelab.numerics.dtypes import Array

STATIC_SHARED = driver.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES
MOST_SHARED = driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
MOST_THREADS = driver.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK


class CudaDevice:
    def __init__(self, info: DeviceInfo) -> None:
        self.info = info
        self._functions: dict[Build, dict[str, Any]] = {}

    def make_current(self) -> None:
        contexts.use(self.info.ordinal)

    def allocate(self, nbytes: int) -> Buffer:
        try:
            return cupy.empty(max(nbytes, 1), np.uint8)
        except cupy.cuda.memory.OutOfMemoryError:
            free, _ = runtime.memGetInfo()
            raise OutOfMemory(
                f"needs {nbytes:,} more bytes; the device has {free:,} free"
            ) from None

    def part(self, buffer: Buffer, offset: int, nbytes: int) -> Buffer:
        return buffer[offset : offset + max(nbytes, 1)]

    def write(self, buffer: Buffer, array: Array, offset: int = 0) -> None:
        array = np.ascontiguousarray(array)
        (buffer.data + offset).copy_from_host(array.ctypes.data, array.nbytes)

    def read(self, buffer: Buffer, dtype: np.dtype[Any], count: int, offset: int = 0) -> Array:
        array = np.empty(count, dtype)
        self.finish()
        (buffer.data + offset).copy_to_host(array.ctypes.data, array.nbytes)
        return array

    def fill(self, buffer: Buffer, nbytes: int, byte: int = 0) -> None:
        buffer.data.memset_async(byte, nbytes)

    def copy(self, target: Buffer, source: Buffer, nbytes: int) -> None:
        target.data.copy_from_device_async(source.data, nbytes)

    def function(self, build: Build, kernel: str) -> Any:
        """The kernel, loaded and allowed all the shared memory that the device has left for it."""
        if build not in self._functions:
            self._functions.setdefault(build, self._load(build))  # another thread may be first
        return self._functions[build][kernel]

    def _load(self, build: Build) -> dict[str, Any]:
        own = str(self.info.arch)
        if build.arch:
            number = build.arch.partition("_")[2]
            if f"sm_{number}" not in nvrtc.architectures():
                raise Unsupported(f"{build.arch} is not testable with {nvrtc.toolkit()}")
            if int(number) > int(own.partition("_")[2]):
                raise Unsupported(f"{build.arch} is newer than this {own} device")
        compiled = nvrtc.compile_cuda(build, own)
        module = cupy.cuda.function.Module()
        module.load(compiled.code)
        functions = {name: module.get_function(symbol) for name, symbol in compiled.symbols.items()}
        for function in functions.values():
            static = driver.funcGetAttribute(STATIC_SHARED, function.ptr)
            driver.funcSetAttribute(
                function.ptr, MOST_SHARED, self.info.limits.local_bytes - static
            )
        return functions

    def largest_block(self, build: Build, kernel: str) -> int:
        return int(driver.funcGetAttribute(MOST_THREADS, self.function(build, kernel).ptr))

    def resident(self, build: Build, kernel: str, block: int, local_bytes: int) -> int:
        function = self.function(build, kernel).ptr
        if local_bytes > driver.funcGetAttribute(MOST_SHARED, function):
            return 0
        return int(driver.occupancyMaxActiveBlocksPerMultiprocessor(function, block, local_bytes))

    def bind(
        self, launch: Launch, args: Sequence[Buffer | np.generic | Local]
    ) -> Callable[[], object]:
        function = self.function(launch.build, launch.kernel)
        if launch.local_bytes > (room := driver.funcGetAttribute(MOST_SHARED, function.ptr)):
            raise Unsupported(f"needs more than the {room:,} bytes of shared memory left")
        values = tuple(arg for arg in args if not isinstance(arg, Local))
        return partial(function, launch.grid, launch.block, values, launch.local_bytes)

    def flags(self, launch: Launch) -> list[str]:
        return nvrtc.flags(launch.build, str(self.info.arch))

    def code_hash(self, build: Build) -> str:
        return digest(nvrtc.compile_cuda(build, str(self.info.arch)).code.hex())

    def finish(self) -> None:
        cupy.cuda.get_current_stream().synchronize()

    def mark(self) -> Mark:
        return cupy.cuda.get_current_stream().record()

    def reached(self, mark: Mark) -> bool:
        return bool(mark.done)

    def elapsed_us(self, start: Mark, stop: Mark) -> float:
        stop.synchronize()
        return float(cupy.cuda.get_elapsed_time(start, stop)) * 1e3
