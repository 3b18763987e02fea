"""An OpenCL device and one in-order queue."""

import warnings
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import psutil
import pyopencl as cl

from reducelab.backends.opencl import fence
from reducelab.backends.opencl.options import without_spaces
from reducelab.backends.protocol import Buffer, DeviceInfo, Mark
from reducelab.catalogue.launch import Build, Launch, Local
from reducelab.catalogue.sources import read_source
from reducelab.errors import CompileError, OutOfMemory, Unsupported, compiler_failure
from reducelab.hashing import digest
from reducelab.layout import KERNELS
from reducelab.numerics.dtypes import Array

LARGEST_DRIVER_FILL = 2**30  # a GPU fills more than this with our own kernel; fill.cl says why
SMALL_BYTES = 2**20  # not worth asking the system whether it has room
NVIDIA = "cl_nv_device_attribute_query"
USUAL_GROUPS = 4  # that a unit runs at once


@dataclass
class _Kernel:
    """One object serves every launch of a kernel, since making one is slow."""

    handle: Any
    arguments: object = None  # those that it was last given


class OpenClDevice:
    def __init__(self, info: DeviceInfo, queue: Any) -> None:
        self.info, self.queue = info, queue
        # The newest command. Its end is the mark: not every driver times a marker.
        self.last: Any = None
        self._programs: dict[Build, Any] = {}
        self._largest_blocks: dict[tuple[Build, str], int] = {}
        self._kernels: dict[tuple[object, ...], _Kernel] = {}

    def on(self, queue: Any) -> Self:
        """The same programs, for another queue or thread."""
        other = copy(self)
        other.queue, other._kernels = queue, {}
        return other

    def allocate(self, nbytes: int) -> Buffer:
        limit = self.queue.device.max_mem_alloc_size
        if self.info.limits.cpu and nbytes > SMALL_BYTES:
            limit = min(limit, psutil.virtual_memory().available)
        if nbytes > limit:
            raise OutOfMemory(f"needs a buffer of {nbytes:,} bytes; the device allows {limit:,}")
        try:
            buffer = cl.Buffer(self.queue.context, cl.mem_flags.READ_WRITE, max(nbytes, 1))
            if not self.info.limits.cpu:
                # Drivers allocate on first use. Make a shortage show here, not in some kernel.
                cl.enqueue_fill_buffer(self.queue, buffer, np.uint8(0), 0, 1)
        except cl.MemoryError:
            raise OutOfMemory(f"the device has no room for {nbytes:,} more bytes") from None
        return buffer

    def part(self, buffer: Buffer, offset: int, nbytes: int) -> Buffer:
        return buffer.get_sub_region(offset, max(nbytes, 1))

    def write(self, buffer: Buffer, array: Array, offset: int = 0) -> None:
        if array.size:
            raw = np.ascontiguousarray(array).view(np.uint8)
            self.last = cl.enqueue_copy(self.queue, buffer, raw, dst_offset=offset)

    def read(self, buffer: Buffer, dtype: np.dtype[Any], count: int, offset: int = 0) -> Array:
        array = np.empty(count, dtype)
        if count:
            cl.enqueue_copy(self.queue, array.view(np.uint8), buffer, src_offset=offset)
        return array

    def fill(self, buffer: Buffer, nbytes: int, byte: int = 0) -> None:
        if nbytes > LARGEST_DRIVER_FILL and not self.info.limits.cpu:
            build = Build(read_source(KERNELS / "harness" / "fill" / "fill.cl"), ("fill",))
            launch = Launch(build, "fill", (16 * self.info.limits.units,), (128,), ())
            self.bind(launch, [buffer, np.uint64(nbytes), np.uint8(byte)])()
        elif nbytes:
            # Drivers fill one pattern at a time, so a wider one is faster.
            pattern = np.full(min(nbytes & -nbytes, 16), byte, np.uint8)
            self.last = cl.enqueue_fill_buffer(self.queue, buffer, pattern, 0, nbytes)

    def copy(self, target: Buffer, source: Buffer, nbytes: int) -> None:
        if nbytes:
            self.last = cl.enqueue_copy(self.queue, target, source, byte_count=nbytes)

    def _program(self, build: Build) -> Any:
        if build not in self._programs:
            options, macros = without_spaces(self._flags(build), build.folders())
            source = build.whole_source(macros)
            program = cl.Program(self.queue.context, source.text)
            try:
                with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
                    # Without -w, PoCL's compiler counts its warnings on the caller's terminal.
                    program.build([*options, "-w"], [self.queue.device], cache_dir=False)
            except cl.Error:
                log = source.relocate(self._log(program))
                raise compiler_failure(log, build.source.name) from None
            self._programs[build] = program
        return self._programs[build]

    def kernel(self, build: Build, name: str) -> Any:
        """A new kernel object, with no arguments set."""
        program = self._program(build)
        try:
            return cl.Kernel(program, name)
        except cl.Error:
            raise CompileError(f"{build.source.name} has no kernel {name}") from None

    def largest_block(self, build: Build, kernel: str) -> int:
        if NVIDIA in self.info.limits.features:
            return self.info.limits.max_block  # it answers 256 for every kernel, and takes more
        if (build, kernel) not in self._largest_blocks:
            ask = self.kernel(build, kernel).get_work_group_info
            size = ask(cl.kernel_work_group_info.WORK_GROUP_SIZE, self.queue.device)
            self._largest_blocks[build, kernel] = size
        return self._largest_blocks[build, kernel]

    def resident(self, build: Build, kernel: str, block: int, local_bytes: int) -> int:
        """An estimate from the local memory, as OpenCL has no such query."""
        limits = self.info.limits
        if NVIDIA in limits.features:
            return USUAL_GROUPS  # NVIDIA reports what one group may use, far less than a unit has
        return min(USUAL_GROUPS, limits.local_bytes // max(local_bytes, 1))

    def _log(self, program: Any) -> str:
        return str(program.get_build_info(self.queue.device, cl.program_build_info.LOG)).strip()

    def bind(
        self, launch: Launch, args: Sequence[Buffer | np.generic | Local]
    ) -> Callable[[], object]:
        # Once an argument has been shared virtual memory, NVIDIA's driver takes no buffer for it.
        if (key := (launch.build, launch.kernel, *map(type, args))) not in self._kernels:
            self._kernels[key] = _Kernel(self.kernel(launch.build, launch.kernel))
        kernel, values = self._kernels[key], [_argument(arg) for arg in args]
        if (wanted := kernel.handle.num_args) != len(args):
            raise Unsupported(
                f"{launch.kernel} takes {wanted} arguments; its manifest gives {len(args)}"
            )
        rank = max(len(launch.grid), len(launch.block))
        grid, block = ((*sizes, 1, 1)[:rank] for sizes in (launch.grid, launch.block))
        items = tuple(groups * size for groups, size in zip(grid, block, strict=True))

        token = object()

        def set_arguments() -> None:
            kernel.arguments = token
            for position, value in enumerate(values):
                try:
                    kernel.handle.set_arg(position, value)
                except cl.LogicError:
                    number = isinstance(value, bytes)
                    given = f"a number of {len(value)} bytes" if number else "that kind of memory"
                    raise Unsupported(
                        f"argument {position + 1} of {launch.kernel} does not take {given}"
                    ) from None

        set_arguments()  # now, so that a wrong one is refused before any run

        def enqueue() -> None:
            if kernel.arguments is not token:
                set_arguments()
            self.last = cl.enqueue_nd_range_kernel(self.queue, kernel.handle, items, block)

        return enqueue

    def flags(self, launch: Launch) -> list[str]:
        return self._flags(launch.build)

    def _flags(self, build: Build) -> list[str]:
        flags = [*build.options(), *([] if build.fma else ["-DRL_NO_FMA"])]
        if fence.FEATURE in build.needs:
            flags += fence.flags(self.queue.device) or []
        return flags

    def code_hash(self, build: Build) -> str:
        if self.info.limits.cpu:  # PoCL compiles everything to give a binary, and puts flags in it
            return digest(build)
        return digest([bytes(each).hex() for each in self._program(build).binaries])

    def finish(self) -> None:
        self.queue.finish()

    def mark(self) -> Mark:
        return self.last

    def reached(self, mark: Mark) -> bool:
        self.queue.flush()
        return bool(mark.command_execution_status == cl.command_execution_status.COMPLETE)

    def elapsed_us(self, start: Mark, stop: Mark) -> float:
        stop.wait()
        return float(stop.profile.end - start.profile.end) / 1e3


def _argument(arg: Buffer | np.generic | Local) -> Any:
    if isinstance(arg, Local):
        return cl.LocalMemory(max(arg.nbytes, 1))
    return arg.tobytes() if isinstance(arg, np.generic) else arg
