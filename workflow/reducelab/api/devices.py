"""`device=`: finding the device that it names, and sending host arrays there."""

import math
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from reducelab import forks
from reducelab.api import host
from reducelab.api.arrangement import arrange
from reducelab.api.calls import HOST, Place, place_name
from reducelab.api.prepared_launches import Arena, prepare_launches
from reducelab.api.reduction import TYPES, Reduction, bad_index
from reducelab.api.views import View, gather
from reducelab.backends import BACKENDS, list_devices, open_device
from reducelab.backends.cuda.contexts import Visit
from reducelab.backends.protocol import Buffer, Device, DeviceInfo
from reducelab.backends.selection import check_named, select
from reducelab.catalogue.launch import Launch
from reducelab.catalogue.variants import builtin
from reducelab.numerics.dtypes import Array

# These calls share one queue a device, and are bound by their copies anyway.
_one_at_a_time = threading.Lock()
_opened: dict[str, Device] = {}


def choose(device: object) -> DeviceInfo:
    """`device` is a name, an ordinal, or torch's or CuPy's own object."""
    word = str(getattr(device, "id", device)).strip().lower()
    if word.lstrip("-").isdigit():
        # It counts as torch and CuPy do, or else among OpenCL's devices.
        backend = "cuda" if select(list_devices("cuda"), ["all"]) else "opencl"
        return _named(f"{backend}:{word}")
    return _named("host" if word in ("cpu", "cpu:0") else word)


def check_names(device: object, place: Place) -> None:
    """The name must be known, and only a host array can be sent elsewhere."""
    chosen = choose(device)
    if place_name(place) not in (HOST, f"{chosen.backend}:{chosen.ordinal}"):
        raise ValueError(f"device= is for arrays on the host; this one is on {place_name(place)}")


@cache
def _named(word: str) -> DeviceInfo:
    found: list[DeviceInfo] = []
    named = BACKENDS.get(re.split("[:-]", word)[0])
    for backend in [named.name] if named and named.on_host else builtin("sum", "exact"):
        if backend == "opencl":
            forks.check_opencl()
        found += list_devices(backend)
        if chosen := select(found, [word]):
            return chosen[0]
    if any("InitializationError" in (each.reason or "") for each in found):
        raise forks.refusal("CUDA")
    check_named(found, [word])
    raise AssertionError("check_named refuses a word that selects nothing")


@contextmanager
def _using(info: DeviceInfo) -> Iterator[None]:
    """Leave the caller's own current device and stream as they were."""
    if info.backend == "cuda":
        import cupy

        with Visit(info.ordinal), cupy.cuda.Stream.null:
            yield
    else:
        forks.check_opencl()
        yield


def reduce(reduction: Reduction, arrays: Sequence[Array], info: DeviceInfo) -> Array:
    if info.backend == "host":
        return host.reduce(reduction, arrays)
    with _using(info), _one_at_a_time:
        if info.id not in _opened:
            _opened[info.id] = open_device(info)
        device = _opened[info.id]
        arrays = [np.asarray(a, a.dtype.newbyteorder("="), "C") for a in arrays]
        buffers = [device.allocate(array.nbytes) for array in arrays]
        for buffer, array in zip(buffers, arrays, strict=True):
            device.write(buffer, array.reshape(-1))
        views = [View(0, a.itemsize, a.shape, a.strides) for a in arrays]
        out, shape, dtype = enqueue(device, reduction, buffers, views)
        return device.read(out, dtype, math.prod(shape)).reshape(shape)


def enqueue(
    device: Device,
    reduction: Reduction,
    buffers: Sequence[Buffer],
    views: Sequence[View],
    planned_on: Device | None = None,
) -> tuple[Buffer, tuple[int, ...], np.dtype[Any]]:
    """Queue the reduction, and give its result's buffer, shape and dtype.

    It waits only if there is an index to check. Plans are kept for `planned_on`, or the device.
    """
    info = device.info
    problem, operands = arrange(reduction, *views[:2])
    prepared = prepare_launches(reduction, problem, info.backend, info.limits, planned_on or device)
    shape = prepared.out_shape or reduction.out_shape
    dtype = TYPES["uint8" if prepared.out_shape else reduction.result_dtype]
    if info.limits.cpu:
        host.check_memory(prepared.scratch.nbytes + math.prod(shape) * dtype.itemsize)
    out, layout = device.allocate(math.prod(shape) * dtype.itemsize), problem.layout
    named = {"out": out, "terms": np.uint64(layout.terms), "bins": np.uint64(layout.groups)}
    named["layout"] = layout.struct(prepared.word)

    def place(arena: Arena, buffer: Buffer, clear: bool = True) -> None:
        named.update({name: device.part(buffer, *part) for name, part in arena.parts.items()})
        device.fill(buffer, arena.zeros * clear)

    if prepared.scratch.parts:
        place(prepared.scratch, device.allocate(prepared.scratch.nbytes))
    making = reduction.grouping == "make"
    place(prepared.grouping, out if making else buffers[-1], making)
    for role, (offset, copy), buffer, view in zip(
        prepared.roles, operands, buffers, views, strict=False
    ):
        if offset:  # a buffer cannot start at any element
            copy = View(offset, view.itemsize, (problem.layout.terms,), (view.itemsize,))
        named[role] = device.allocate(copy.nbytes) if copy else buffer
        if copy:
            launch_on(device, gather(copy, info.limits), {"source": buffer, "target": named[role]})
    for launch in prepared.launches:
        launch_on(device, launch, named)
    if "bad_index" in named and device.read(named["bad_index"], np.dtype(np.uint32), 1)[0]:
        raise bad_index(layout.groups)
    return out, shape, dtype


def launch_on(device: Device, launch: Launch, named: Mapping[str, Buffer]) -> None:
    device.bind(launch, [named[arg] if isinstance(arg, str) else arg for arg in launch.args])()
