"""Running `exact` on raw CUDA pointers, on any stream. The GPU must be the current one."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from cupy.cuda import runtime

from reducelab.api.libraries import bad_index, exact
from reducelab.api.prepared_launches import PreparedLaunches, prepare_launches
from reducelab.api.views import View, gather
from reducelab.backends.cuda import lifetimes
from reducelab.backends.cuda.device import CudaDevice
from reducelab.backends.cuda.discovery import describe
from reducelab.backends.operation import Request
from reducelab.catalogue.launch import Launch, Local
from reducelab.ops.problem import Problem


class Stream(NamedTuple):
    """All that CuPy asks of a stream to launch on it."""

    ptr: int


@cache
def _device(ordinal: int) -> CudaDevice:
    info = describe(ordinal)
    if info.status != "ok":
        raise RuntimeError(info.reason)
    return CudaDevice(info)


@lru_cache(maxsize=4096)
def _prepared(ordinal: int, problem: Problem) -> PreparedLaunches:
    device = _device(ordinal)
    plan = Request(device, exact(problem, "cuda"), problem, {}).plan()
    return prepare_launches(plan, lambda launch: device.function(launch.build, launch.kernel))


def _launch(function: Any, launch: Launch, places: Mapping[str, int], stream: int) -> None:
    # CuPy passes a struct by value if it is an array of one element.
    values = [
        np.uint64(places[arg])
        if type(arg) is str
        else np.array(arg)
        if type(arg) is np.void
        else arg
        for arg in launch.args
        if type(arg) is not Local
    ]
    function(launch.grid, launch.block, tuple(values), launch.local_bytes, Stream(stream))


def reduce(
    ordinal: int,
    stream: int,
    problem: Problem,
    views: Sequence[View],
    out: int,
    make_room: Callable[[], object],
) -> None:
    """Queue the reduction of `views` into the address `out`."""
    prepared = _prepared(ordinal, problem)
    checks_index = "bad_index" in prepared.offsets
    if checks_index and lifetimes.capturing(stream):
        raise RuntimeError("scatter_add waits to check its index, so a graph cannot capture it")
    temporary: list[int] = []

    def allocate(nbytes: int) -> int:
        temporary.append(lifetimes.allocate(ordinal, stream, nbytes, make_room))
        return temporary[-1]

    try:
        scratch = allocate(prepared.scratch_bytes)
        places = {name: scratch + offset for name, offset in prepared.offsets.items()}
        places["out"] = out
        for role, view in zip(problem.input_dtypes(), views, strict=True):
            places[role] = view.start if view.dense else allocate(problem.n * view.itemsize)
            if not view.dense:
                device = _device(ordinal)
                copy = gather(View(0, *view[1:]), problem.n, device.info.limits)
                ends = {"source": view.start, "target": places[role]}
                _launch(device.function(copy.build, copy.kernel), copy, ends, stream)
        runtime.memsetAsync(scratch, 0, prepared.scratch_bytes, stream)
        for function, launch in prepared.steps:
            _launch(function, launch, places, stream)
        if checks_index:
            flag, to_host = np.zeros(1, np.uint32), runtime.memcpyDeviceToHost
            runtime.memcpyAsync(flag.ctypes.data, places["bad_index"], flag.nbytes, to_host, stream)
            runtime.streamSynchronize(stream)
            if flag[0]:
                raise bad_index(problem)
    finally:
        for address in temporary:
            lifetimes.release(ordinal, stream, address)
