"""Running `exact` on raw CUDA pointers, on any stream, with little work on the host.

Each call takes new scratch memory from the caller's stream-ordered pool and clears it on the
caller's stream. So no two threads or streams ever share any.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from cupy.cuda import runtime

from reducelab.backends.arrays import bad_index
from reducelab.backends.cuda.device import CudaDevice, shared_bytes
from reducelab.backends.cuda.discovery import describe
from reducelab.catalogue.launch import Local, Problem, plan_launch
from reducelab.catalogue.variants import builtin

ALIGNMENT = 256


class Stream(NamedTuple):
    """All that CuPy asks of a stream to launch on it."""

    ptr: int


class Recipe(NamedTuple):
    """A launch plan with its kernels loaded, and its buffers laid out in one allocation."""

    launches: list[tuple[Any, tuple[int, ...], tuple[int, ...], list[Any], int]]
    offsets: dict[str, int]
    scratch_bytes: int
    roles: tuple[str, ...]


@cache
def _device(ordinal: int) -> CudaDevice:
    return CudaDevice(describe(ordinal))


@lru_cache(maxsize=4096)
def _recipe(ordinal: int, problem: Problem) -> Recipe:
    device = _device(ordinal)
    device.make_current()
    plan = plan_launch(builtin(problem.op, "exact")["cuda"], problem, device.info.limits)
    offsets, end = {}, 0
    for name, buffer in plan.buffers.items():
        if name != "out":
            offsets[name] = end
            end += -(-buffer.nbytes // ALIGNMENT) * ALIGNMENT
    launches = [
        (
            device.function(launch),
            launch.grid,
            launch.block,
            [arg for arg in launch.args if not isinstance(arg, Local)],
            shared_bytes(launch),
        )
        for launch in plan.launches
    ]
    return Recipe(launches, offsets, end, (*problem.input_dtypes(), "out"))


def reduce(
    ordinal: int,
    stream: int,
    problem: Problem,
    pointers: Sequence[int],
    allocate: Callable[[int], tuple[object, int]],
) -> None:
    """`pointers` are the inputs' and then the result's. `allocate` gives an owner and a pointer.

    The device must be the current one.
    """
    recipe = _recipe(ordinal, problem)
    _owner, scratch = allocate(recipe.scratch_bytes)
    runtime.memsetAsync(scratch, 0, recipe.scratch_bytes, stream)
    places = dict(zip(recipe.roles, pointers, strict=True))
    for name, offset in recipe.offsets.items():
        places[name] = scratch + offset
    for function, grid, block, args, shared in recipe.launches:
        values = tuple([np.uint64(places[arg]) if type(arg) is str else arg for arg in args])
        function(grid, block, values, shared, Stream(stream))
    if problem.bins is not None:
        flag = np.zeros(1, np.uint32)
        to_host = runtime.memcpyDeviceToHost
        runtime.memcpyAsync(flag.ctypes.data, places["bad_index"], flag.nbytes, to_host, stream)
        runtime.streamSynchronize(stream)
        if flag[0]:
            raise bad_index(problem)
