"""An OpenGL context as a device. Argument k of a launch is the shader's binding or location k.

A launch that draws has one point for each of its threads. Its last argument receives the target,
a float32 a pixel, and each of its other buffers is a vertex attribute.
"""

import ctypes
import itertools
import math
import struct
from collections.abc import Callable, Sequence
from ctypes import byref, c_int, c_ssize_t, c_uint, c_void_p
from dataclasses import dataclass
from typing import Any

import moderngl
import numpy as np

from reducelab.backends.host.device import check_room
from reducelab.backends.opengl import egl, shaders
from reducelab.backends.protocol import Buffer, DeviceInfo, Mark
from reducelab.catalogue.launch import Build, Launch, Local
from reducelab.errors import OutOfMemory, Unsupported
from reducelab.hashing import digest
from reducelab.numerics.dtypes import Array

# OpenGL 4.3 promises targets of 16,384 pixels each way, and 65,535 groups each way.
WIDTH, MOST_ROWS, MOST_GROUPS = 4096, 16384, 65535
POINTS_A_DRAW = 2**24  # a draw counts in 32 bits, and a display's watchdog ends a long one
BYTES_A_FILL = 2**30
MARKS = 1024  # that can be in use at once
COPY_WRITE_BUFFER, R8UI, RED_INTEGER, UNSIGNED_BYTE = 0x8F37, 0x8232, 0x8D94, 0x1401
TIMESTAMP, QUERY_RESULT, QUERY_RESULT_AVAILABLE = 0x8E28, 0x8866, 0x8867


@dataclass(frozen=True)
class Region:
    whole: Any  # moderngl's buffer
    offset: int
    nbytes: int


class OpenGlDevice:
    def __init__(self, info: DeviceInfo) -> None:
        self.info = info
        self._context = egl.create_context(info.ordinal)
        self._handle = egl.current_context()
        self._context.gc_mode = "context_gc"  # an object can be freed only in its own context
        self._context.enable_only(moderngl.BLEND)
        self._context.blend_func = moderngl.ONE, moderngl.ONE
        self._programs: dict[tuple[Build, str, tuple[int, ...]], Any] = {}
        queries = (c_uint * MARKS)()
        egl.function("glGenQueries", None, c_int, c_void_p)(MARKS, queries)
        self._queries = itertools.cycle(queries)

    def current(self) -> Any:
        """The context, made this thread's current one, with what was let go of in it freed."""
        if egl.current_context() != self._handle:
            self._context.__enter__()
        self._context.gc()
        return self._context

    def allocate(self, nbytes: int) -> Buffer:
        context = self.current()
        if self.info.limits.cpu:
            check_room(nbytes)
        whole = context.buffer(reserve=max(nbytes, 1))
        self._check_memory(nbytes)
        return Region(whole, 0, nbytes)

    def _check_memory(self, nbytes: int) -> None:
        if "GL_OUT_OF_MEMORY" in list(iter(lambda: self._context.error, "GL_NO_ERROR")):
            raise OutOfMemory(f"the device has no room for {nbytes:,} more bytes")

    def part(self, buffer: Buffer, offset: int, nbytes: int) -> Buffer:
        return Region(buffer.whole, buffer.offset + offset, nbytes)

    def write(self, buffer: Buffer, array: Array, offset: int = 0) -> None:
        if array.size:
            self.finish()  # or, on NVIDIA's driver, an earlier `fill` would land after it
            buffer.whole.write(np.ascontiguousarray(array).view(np.uint8), buffer.offset + offset)

    def read(self, buffer: Buffer, dtype: np.dtype[Any], count: int, offset: int = 0) -> Array:
        array = np.empty(count, dtype)
        if count:
            self.finish()
            buffer.whole.read_into(array.view(np.uint8), array.nbytes, buffer.offset + offset)
        return array

    def fill(self, buffer: Buffer, nbytes: int, byte: int = 0) -> None:
        # moderngl's `clear` is a loop on the host.
        self.current()
        types = (c_uint, c_uint, c_ssize_t, c_ssize_t, c_uint, c_uint, c_void_p)
        clear = egl.function("glClearBufferSubData", None, *types)
        egl.function("glBindBuffer", None, c_uint, c_uint)(COPY_WRITE_BUFFER, buffer.whole.glo)
        for done in range(0, nbytes, BYTES_A_FILL):
            stretch = (buffer.offset + done, min(BYTES_A_FILL, nbytes - done))
            clear(COPY_WRITE_BUFFER, R8UI, *stretch, RED_INTEGER, UNSIGNED_BYTE, bytes([byte]))
        self._context.memory_barrier()  # a driver may clear with a shader, whose writes need one

    def copy(self, target: Buffer, source: Buffer, nbytes: int) -> None:
        if nbytes:
            offsets = {"read_offset": source.offset, "write_offset": target.offset}
            self.current().copy_buffer(target.whole, source.whole, nbytes, **offsets)

    def bind(
        self, launch: Launch, args: Sequence[Buffer | np.generic | Local]
    ) -> Callable[[], object]:
        if any(isinstance(arg, Local) for arg in args):
            raise Unsupported("OpenGL has no `local` argument; declare a `shared` array")
        context = self.current()
        if (key := (launch.build, launch.kernel, launch.block)) not in self._programs:
            self._programs[key] = shaders.compile_program(context, launch)
        program = self._programs[key]
        numbers = {k: arg for k, arg in enumerate(args) if isinstance(arg, np.generic)}
        uniforms = [
            (uniform, _packed(uniform, numbers[k]))
            for k, uniform in _by_location(program, moderngl.Uniform).items()
            if k in numbers
        ]
        buffers = {k: arg for k, arg in enumerate(args) if isinstance(arg, Region)}
        run = (self._draw if shaders.draws(launch) else self._dispatch)(program, launch, buffers)

        def enqueue() -> None:
            self.current()
            for uniform, value in uniforms:
                uniform.write(value)
            run()

        return enqueue

    def _dispatch(
        self, program: Any, launch: Launch, buffers: dict[int, Region]
    ) -> Callable[[], None]:
        if max(launch.grid) > MOST_GROUPS:
            raise Unsupported(f"OpenGL takes at most {MOST_GROUPS:,} groups each way")
        limit = self.info.argument_bytes
        if limit and any(buffer.nbytes > limit for buffer in buffers.values()):
            raise Unsupported(f"a compute shader takes buffers of at most {limit:,} bytes here")

        def run() -> None:
            for k, buffer in buffers.items():
                buffer.whole.bind_to_storage_buffer(k, buffer.offset, max(buffer.nbytes, 1))
            program.run(*launch.grid)
            self._context.memory_barrier()

        return run

    def _draw(self, program: Any, launch: Launch, buffers: dict[int, Region]) -> Callable[[], None]:
        context, out = self._context, buffers[max(buffers)]
        if (cells := out.nbytes // 4) > WIDTH * MOST_ROWS:
            raise Unsupported(f"a target has at most {WIDTH * MOST_ROWS:,} pixels, one a bin")
        width = min(cells, WIDTH)
        rows, rest = divmod(cells, width)
        size = (width, rows + bool(rest))
        pixels = context.renderbuffer(size, components=1, dtype="f4")
        self._check_memory(out.nbytes)
        target = context.framebuffer(pixels)
        target_size = program.get("target_size", None)
        points, draws = math.prod(launch.grid + launch.block), []
        for first in range(0, points, POINTS_A_DRAW):
            array = context.vertex_array(program, [], mode=moderngl.POINTS)
            array.vertices = min(POINTS_A_DRAW, points - first)
            for k, attribute in _by_location(program, moderngl.Attribute).items():
                stride, kind = 4 * attribute.dimension, attribute.shape.lower()
                if k not in buffers or buffers[k].nbytes < points * stride:
                    raise Unsupported(f"argument {k} has no {attribute.name} for every point")
                form = f"{attribute.dimension}{attribute.shape.replace('I', 'u')}4"
                array.bind(
                    k, kind, buffers[k].whole, form, buffers[k].offset + first * stride, stride
                )
            array.extra = buffers  # which `bind` does not keep alive
            draws.append(array)

        def run() -> None:
            if target_size is not None:
                target_size.value = size
            target.use()
            target.clear()
            for array in draws:
                array.render()
            for row, across, down in ((0, width, rows), (rows, rest, 1)):
                if across:
                    area, offset = (0, row, across, down), out.offset + 4 * row * width
                    target.read_into(out.whole, area, 1, dtype="f4", write_offset=offset)

        return run

    def largest_block(self, build: Build, kernel: str) -> int:
        return self.info.limits.max_block

    def resident(self, build: Build, kernel: str, block: int, local_bytes: int) -> int:
        return 1

    def flags(self, launch: Launch) -> list[str]:
        return launch.build.options()

    def code_hash(self, build: Build) -> str:
        return digest(build)

    def finish(self) -> None:
        self.current().memory_barrier()  # or the host may see a buffer's stale bytes
        self._context.finish()

    def mark(self) -> Mark:
        context, query = self.current(), next(self._queries)
        egl.function("glQueryCounter", None, c_uint, c_uint)(query, TIMESTAMP)
        if self.info.limits.cpu:
            # Mesa would read its clock only after running the vertex shaders of later draws.
            context.finish()
        return query

    def reached(self, mark: Mark) -> bool:
        return bool(self._ask(mark, QUERY_RESULT_AVAILABLE))

    def elapsed_us(self, start: Mark, stop: Mark) -> float:
        return (self._ask(stop, QUERY_RESULT) - self._ask(start, QUERY_RESULT)) / 1e3

    def _ask(self, query: int, what: int) -> int:
        self.current()
        value = ctypes.c_uint64()
        egl.function("glGetQueryObjectui64v", None, c_uint, c_uint, c_void_p)(
            query, what, byref(value)
        )
        return value.value


def _by_location(program: Any, kind: type[Any]) -> dict[int, Any]:
    members = (program[name] for name in program if not name.startswith("gl_"))
    return {each.location: each for each in members if isinstance(each, kind)}


def _packed(uniform: Any, number: np.generic) -> bytes:
    try:
        return struct.pack(uniform.fmt, number.item())
    except struct.error:
        raise Unsupported(f"{number} does not fit the uniform {uniform.name}") from None
