"""Running a reduction of NumPy views, strides and all, wherever the exact kernels can run."""

import math
from functools import cache
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest

from reducelab.api import devices, host
from reducelab.api.views import View
from reducelab.catalogue.launch import Local
from running import opened, usable


class Simulated:
    """As much of a CUDA device as a reduction needs. Any fault that the simulator sees fails."""

    def __init__(self):
        from reducelab.diagnose import simulator

        self.simulator = simulator
        self.info = SimpleNamespace(backend="cuda", limits=simulator.LIMITS)

    def allocate(self, nbytes):
        return self.simulator.Buffer.empty("buffer", nbytes)

    def part(self, buffer, offset, nbytes):
        span = slice(offset, offset + nbytes)
        return self.simulator.Buffer(f"part at {offset}", buffer.data[span], buffer.unset[span])

    def write(self, buffer, array):
        buffer.data[:], buffer.unset[:] = array.view(np.uint8), 0

    def fill(self, buffer, nbytes):
        buffer.data[:nbytes] = buffer.unset[:nbytes] = 0

    def read(self, buffer, dtype, count):
        assert not buffer.unset.any()
        return buffer.data.view(dtype)[:count]

    def largest_block(self, build, kernel):
        return 1024

    def resident(self, build, kernel, block, local_bytes):
        return 1

    def bind(self, launch, args):
        module, symbols = self.simulator.compile_module(launch.build)
        given = tuple(arg for arg in args if not isinstance(arg, Local))
        shape = launch.grid, launch.block, given, launch.local_bytes

        def run():
            seen = self.simulator.simulate(
                self.simulator.Launch(module, symbols[launch.kernel], *shape)
            )
            assert not seen.faults, seen.faults[0]

        return run


def _places():
    on_gpu = [
        (name, k)
        for name in ("cuda", "opencl")
        for k, info in enumerate(usable(name))
        if info.kind == "gpu"
    ]
    no_cupy = pytest.mark.skipif(not find_spec("cupy"), reason="needs NVRTC")
    no_gpu = pytest.param("cuda", marks=pytest.mark.skip("needs a GPU"))
    simulated = pytest.param("simulated", marks=no_cupy)
    return ["host", "opencl", simulated, *([f"{name}:{k}-gpu" for name, k in on_gpu] or [no_gpu])]


everywhere = pytest.mark.parametrize("place", _places())
as_on_a_gpu = pytest.mark.parametrize("place", _places()[2:])


@cache
def device_at(place):
    if place == "simulated":
        return Simulated()
    backend, _, position = place.removesuffix("-gpu").partition(":")
    return opened(backend, int(position or 0))


def run_at(place, reduction, *arrays):
    """`place` may also be a device. The memory under each view is sent as it lies."""
    if place == "host":
        return host.reduce(reduction, arrays)
    device = device_at(place) if isinstance(place, str) else place
    buffers, views = [], []
    for array in arrays:
        owner = array if array.base is None else array.base
        raw = np.ravel(owner, "K").view(np.uint8)
        buffers.append(device.allocate(raw.size))
        device.write(buffers[-1], raw)
        start = array.ctypes.data - owner.ctypes.data if array.size else 0
        views.append(View(start, array.itemsize, array.shape, array.strides))
    out, shape, dtype = devices.enqueue(device, reduction, buffers, views)
    return device.read(out, dtype, math.prod(shape)).reshape(shape)
