"""A CUDA device. Work goes to CuPy's current stream, and a buffer is a CuPy array."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import cupy
import numpy as np
from cupy.cuda import driver, runtime

from reducelab.backends.cuda import nvrtc
from reducelab.backends.protocol import Buffer, DeviceInfo, Mark
from reducelab.catalogue.launch import Build, Launch, Local, Problem
from reducelab.errors import OutOfMemory, Unsupported
from reducelab.numerics.dtypes import Array

# Dynamic shared memory past this much must be asked for, kernel by kernel.
PLAIN_SHARED_BYTES = 32 * 1024


class CudaDevice:
    def __init__(self, info: DeviceInfo) -> None:
        self.info = info
        self._functions: dict[Build, dict[str, Any]] = {}

    def make_current(self) -> None:
        cupy.cuda.Device(self.info.ordinal).use()
        runtime.free(0)  # creates the context, which loading a module needs

    def allocate(self, nbytes: int) -> Buffer:
        try:
            return cupy.empty(max(nbytes, 1), np.uint8)
        except cupy.cuda.memory.OutOfMemoryError:
            free, _ = runtime.memGetInfo()
            raise OutOfMemory(
                f"needs {nbytes:,} more bytes; the device has {free:,} free"
            ) from None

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

    def function(self, launch: Launch) -> Any:
        """The launch's kernel, loaded and allowed the shared memory that it asks for."""
        if launch.build not in self._functions:
            self._functions[launch.build] = self._load(launch.build)
        function = self._functions[launch.build][launch.kernel]
        if shared_bytes(launch) > PLAIN_SHARED_BYTES:
            static = driver.funcGetAttribute(
                driver.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function.ptr
            )
            room = self.info.limits.local_bytes - static
            if shared_bytes(launch) > room:
                raise Unsupported(f"needs more than the {room:,} bytes of shared memory left")
            limit = driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            driver.funcSetAttribute(function.ptr, limit, room)
        return function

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
        return {name: module.get_function(symbol) for name, symbol in compiled.symbols.items()}

    def bind(
        self, launch: Launch, args: Sequence[Buffer | np.generic | Local]
    ) -> Callable[[], object]:
        values = tuple(arg for arg in args if not isinstance(arg, Local))
        return partial(
            self.function(launch), launch.grid, launch.block, values, shared_bytes(launch)
        )

    def flags(self, launch: Launch) -> list[str]:
        return nvrtc.flags(launch.build, str(self.info.arch))

    def finish(self) -> None:
        cupy.cuda.get_current_stream().synchronize()

    def mark(self) -> Mark:
        return cupy.cuda.get_current_stream().record()

    def reached(self, mark: Mark) -> bool:
        return bool(mark.done)

    def elapsed_us(self, start: Mark, stop: Mark) -> float:
        stop.synchronize()
        return float(cupy.cuda.get_elapsed_time(start, stop)) * 1e3


def bypass_pool() -> None:
    """Give each later buffer an allocation of its exact size, which a memory checker can see."""
    cupy.cuda.set_allocator(None)


def shared_bytes(launch: Launch) -> int:
    return sum(arg.nbytes for arg in launch.args if isinstance(arg, Local))


def typed_inputs(problem: Problem, inputs: Mapping[str, Buffer]) -> dict[str, Any]:
    """The input buffers as CuPy arrays of their own dtype and length."""
    dtypes = problem.input_dtypes()
    return {role: cupy.ndarray(problem.n, dtypes[role], inputs[role].data) for role in dtypes}
