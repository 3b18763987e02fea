"""Cells in the host's memory, which are a NumPy array."""

import ctypes
import math
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

import numpy as np

from reducelab.api import host
from reducelab.api.arrangement import arrange
from reducelab.api.calls import Described
from reducelab.api.reduction import Reduction, Shape
from reducelab.api.totals.cells import merged
from reducelab.api.totals.launches import Adding, build, plan_adding
from reducelab.api.views import View
from reducelab.backends.host.device import load_function
from reducelab.backends.protocol import Buffer, Device
from reducelab.catalogue.exact.teams import HOST_FLAGS
from reducelab.catalogue.launch import Launch
from reducelab.numerics.dtypes import DTYPES, Array

PIECE = 2**20  # elements that are copied at a time, of an array that cannot be read where it lies


@cache
def _function(file: str, kernel: str, dtype: str, result: str, mean: bool = False) -> Any:
    code = replace(build(file, kernel, dtype, result, MEAN=int(mean)), flags=HOST_FLAGS)
    function = load_function(Launch(code, kernel, (1,), (1,), ()))
    function.argtypes, function.restype = [ctypes.c_void_p] * 4, None
    return function


@lru_cache(maxsize=4096)
def _layout(reduction: Reduction, view: View, in_place: bool) -> tuple[bytes, View | None]:
    problem, ((_, copy),) = arrange(reduction, view, in_place=in_place)
    return problem.layout.struct().tobytes(), copy


class NumpyHost:
    on_gpu = False

    def visit(self) -> nullcontext[None]:
        return nullcontext()

    def capturing(self) -> bool:
        return False

    def zeros(self, shape: Shape) -> Array:
        host.check_memory(8 * math.prod(shape))
        return np.zeros(shape, np.int64)

    def take(self, array: Any) -> Array:
        return np.ascontiguousarray(array, np.int64)

    def fetch(self, cells: Array) -> Array:
        return cells

    def add(self, cells: Array, reduction: Reduction, x: Any, described: Described) -> None:
        _add(cells, reduction, x)

    def round(self, cells: Array, dtype: str, result: str, shape: Shape, terms: int | None) -> Any:
        out = np.empty(shape, DTYPES[result])
        function = _function("round.c", "exact_round_totals", dtype, result, terms is not None)
        function(cells.ctypes.data, out.size, terms or 0, out.ctypes.data)
        return out[()]


def _add(cells: Array, reduction: Reduction, x: Array) -> None:
    view = View(0, x.itemsize, x.shape, x.strides)
    layout, copy = _layout(reduction, view, x.flags.aligned and x.dtype.isnative)
    if copy and x.size > PIECE and reduction.terms > 1:
        slowest = max(
            (k for k in reduction.axes if x.shape[k] > 1), key=lambda k: abs(x.strides[k])
        )
        for half in np.array_split(x, 2, slowest):
            _add(cells, reduction._replace(shape=half.shape), half)
        return
    if copy:
        x = np.lib.stride_tricks.as_strided(x, copy.shape, copy.strides)
        x = x.astype(x.dtype.newbyteorder("="), order="C")
    add = _function("accumulate.c", "exact_add", reduction.dtype, reduction.dtype)
    add(x.ctypes.data, layout, host.LIMITS.units, cells.ctypes.data)


class TorchHost(NumpyHost):
    def add(self, cells: Array, reduction: Reduction, x: Any, described: Described) -> None:
        from reducelab.api.torch.compute import as_numpy

        super().add(cells, reduction, as_numpy(x), described)

    def round(self, cells: Array, dtype: str, result: str, shape: Shape, terms: int | None) -> Any:
        import torch

        out = np.asarray(super().round(cells, dtype, result, shape, terms))
        # By way of integers, because torch takes no bfloat16 from NumPy.
        return torch.from_numpy(out.view(f"i{out.itemsize}")).view(getattr(torch, result))


class PyopenclHost(NumpyHost):
    """A chunk is added on its device, and only its totals come to the host."""

    def take(self, array: Any) -> Array:
        return super().take(array if isinstance(array, np.ndarray) else array.get())

    def add(self, cells: Array, reduction: Reduction, x: Any, described: Described) -> None:
        from reducelab import forks
        from reducelab.api import pyopencl

        forks.check_opencl()
        queue = pyopencl.queue_of(x)
        compiler = pyopencl.compiler_for(queue.context, queue.device)
        x.finish()
        queue.finish()
        adding = plan_adding(compiler, reduction, pyopencl.view_of(x))
        cells[:] = merged(cells, totals_of(compiler.on(compiler.queue), adding, x.base_data, cells))


def totals_of(device: Device, adding: Adding, x: Buffer, like: Array) -> Array:
    """The cells of one chunk alone."""
    from reducelab.api.devices import launch_on

    totals = device.allocate(like.nbytes)
    device.fill(totals, like.nbytes)
    named = {"x": x, "totals": totals, "copy": device.allocate(adding.copy_bytes)}
    for launch in adding.launches:
        launch_on(device, launch, named)
    return device.read(totals, like.dtype, like.size).reshape(like.shape)


PLACES = {"NumPy": NumpyHost, "torch": TorchHost, "PyOpenCL": PyopenclHost}
