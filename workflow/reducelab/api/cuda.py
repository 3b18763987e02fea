"""Running `exact` on raw CUDA pointers, on any stream. The GPU must be the current one."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from cupy.cuda import runtime

from reducelab.api.arrangement import Operand, arrange
from reducelab.api.prepared_launches import Arena, PreparedLaunches, prepare_launches
from reducelab.api.reduction import Reduction
from reducelab.api.views import View, gather
from reducelab.backends.cuda import lifetimes
from reducelab.backends.cuda.device import CudaDevice
from reducelab.backends.cuda.discovery import describe
from reducelab.catalogue.launch import Launch, Local

LOAD_BYTES = 16  # a view's `start` is its address modulo this


class Stream(NamedTuple):
    """All that CuPy asks of a stream to launch on it."""

    ptr: int


class Call(NamedTuple):
    reduction: Reduction
    operands: tuple[Operand, ...]
    prepared: PreparedLaunches


@cache
def _device(ordinal: int) -> CudaDevice:
    info = describe(ordinal)
    if info.status != "ok":
        raise RuntimeError(info.reason)
    return CudaDevice(info)


@lru_cache(maxsize=4096)
def prepare(ordinal: int, reduction: Reduction, *views: View) -> Call:
    device = _device(ordinal)
    problem, operands = arrange(reduction, *views)

    def load(launch: Launch) -> Any:
        return device.function(launch.build, launch.kernel)

    prepared = prepare_launches(reduction, problem, "cuda", device.info.limits, device, load)
    return Call(reduction, operands, prepared)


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


def run(
    ordinal: int,
    stream: int,
    call: Call,
    addresses: Sequence[int],
    out: int,
    make_room: Callable[[], object],
) -> None:
    """Queue the reduction of the arrays at `addresses` into the address `out`."""
    reduction, operands, prepared = call
    checks_index = "bad_index" in prepared.scratch.parts
    if checks_index and lifetimes.capturing(stream):
        raise RuntimeError(
            "this call waits to check its index, so a graph cannot capture it; "
            "make a Segments beforehand, and call segment_sum"
        )
    places, temporary = {"out": out}, []

    def allocate(nbytes: int) -> int:
        temporary.append(lifetimes.allocate(ordinal, stream, nbytes, make_room))
        return temporary[-1]

    def place(arena: Arena, start: int, clear: bool = True) -> None:
        places.update({name: start + offset for name, (offset, _) in arena.parts.items()})
        if clear and arena.zeros:
            runtime.memsetAsync(start, 0, arena.zeros, stream)

    try:
        if prepared.scratch.nbytes:
            place(prepared.scratch, allocate(prepared.scratch.nbytes))
        if reduction.grouping:
            making = reduction.grouping == "make"
            place(prepared.grouping, out if making else addresses[2], making)
        for role, (offset, copy), address in zip(prepared.roles, operands, addresses, strict=False):
            places[role] = source = address - address % LOAD_BYTES + offset
            if copy:
                device, places[role] = _device(ordinal), allocate(copy.nbytes)
                launch = gather(copy, device.info.limits)
                ends = {"source": source, "target": places[role]}
                _launch(device.function(launch.build, launch.kernel), launch, ends, stream)
        for function, launch in prepared.steps:
            _launch(function, launch, places, stream)
        if checks_index:
            flag, to_host = np.zeros(1, np.uint32), runtime.memcpyDeviceToHost
            runtime.memcpyAsync(flag.ctypes.data, places["bad_index"], flag.nbytes, to_host, stream)
            runtime.streamSynchronize(stream)
            if flag[0]:
                raise reduction.bad_index()
    finally:
        for address in temporary:
            lifetimes.release(ordinal, stream, address)
