"""NumPy arrays, which are sent to a device and whose result is brought back."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from reducelab.backends import list_devices, open_device
from reducelab.backends.arrays import HOST, buffers
from reducelab.backends.protocol import Device, DeviceInfo
from reducelab.backends.selection import check_named, select
from reducelab.catalogue.launch import Problem

NAME = "NumPy"

# These calls share one queue a device, and are bound by their copies anyway.
_one_at_a_time = threading.Lock()
_opened: dict[str, Device] = {}


def describe(array: Any) -> tuple[str, tuple[int, ...], str]:
    if isinstance(array, np.ma.MaskedArray):
        raise TypeError("a masked array's hidden values would be added too; pass x.filled(0)")
    return array.dtype.name, array.shape, HOST


@cache
def _choose(word: str) -> DeviceInfo:
    found: list[DeviceInfo] = []
    for backend in ("cuda", "opencl"):
        found += list_devices(backend)
        if chosen := select(found, [word]):
            return chosen[0]
    check_named(found, [word])
    raise RuntimeError(" ".join(["There is no usable device.", *(d.reason or "" for d in found)]))


@contextmanager
def _using(info: DeviceInfo) -> Iterator[None]:
    """Leave the caller's own current device and stream as they were."""
    if info.backend != "cuda":
        yield
        return
    import cupy

    with cupy.cuda.Device(info.ordinal), cupy.cuda.Stream.null:
        yield


def reduce(problem: Problem, arrays: Sequence[Any], device: str | None) -> Any:
    with _one_at_a_time:
        info = _choose(device or "auto")
        with _using(info):
            if info.id not in _opened:
                _opened[info.id] = open_device(info)
            opened = _opened[info.id]
            inputs = [buffers.send(opened, np.asarray(array)) for array in arrays]
            result = buffers.reduce(opened, problem, inputs).fetch()
    return result[0] if problem.bins is None else result
