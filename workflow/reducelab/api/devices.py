"""`device=`: finding the device that it names, and sending host arrays there."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from numbers import Integral

import numpy as np

from reducelab import forks
from reducelab.api import host
from reducelab.api.libraries import bad_index, exact
from reducelab.backends import BACKENDS, list_devices, open_device
from reducelab.backends.cuda.contexts import Visit
from reducelab.backends.operation import Operation, Request, kernel_operation
from reducelab.backends.protocol import Buffer, Device, DeviceInfo
from reducelab.backends.selection import check_named, select
from reducelab.catalogue.variants import builtin
from reducelab.numerics.dtypes import Array
from reducelab.ops.problem import Problem

# These calls share one queue a device, and are bound by their copies anyway.
_one_at_a_time = threading.Lock()
_opened: dict[str, Device] = {}


def choose(device: object) -> DeviceInfo:
    """`device` is a name, an ordinal, or torch's or CuPy's own object."""
    device = getattr(device, "id", device)
    if isinstance(device, Integral):
        # It counts as torch and CuPy do, or else among OpenCL's devices.
        backend = "cuda" if select(list_devices("cuda"), ["all"]) else "opencl"
        return _named(f"{backend}:{device}")
    word = str(device).strip().lower()
    return _named("host" if word in ("cpu", "cpu:0") else word)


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


def reduce(problem: Problem, arrays: Sequence[Array], info: DeviceInfo) -> Array:
    if info.backend == "host":
        return host.reduce(problem, arrays)
    with _using(info), _one_at_a_time:
        if info.id not in _opened:
            _opened[info.id] = open_device(info)
        device = _opened[info.id]
        operation = enqueue(device, problem, [_send(device, array) for array in arrays])
        return operation.fetch().reshape(problem.shape)


def _send(device: Device, array: Array) -> Buffer:
    buffer = device.allocate(array.nbytes)
    device.write(buffer, np.ascontiguousarray(array, array.dtype.newbyteorder("=")).reshape(-1))
    return buffer


def enqueue(device: Device, problem: Problem, buffers: Sequence[Buffer]) -> Operation:
    """Queue the reduction. Only a scatter waits for it, to learn whether an index was bad."""
    inputs = dict(zip(problem.input_dtypes(), buffers, strict=True))
    operation = kernel_operation(
        Request(device, exact(problem, device.info.backend), problem, inputs)
    )
    operation.enqueue()
    flag = operation.buffers.get("bad_index")
    if flag is not None and device.read(flag, np.dtype(np.uint32), 1)[0]:
        raise bad_index(problem)
    return operation
