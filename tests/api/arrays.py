"""Arrays of each library, for the tests of the API."""

import math
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pyopencl.array as cla
import pytest

from running import environment, opened, usable

GPU = bool(usable("cuda"))
needs_gpu = pytest.mark.skipif(not GPU, reason="needs a CUDA GPU")
needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="needs torch")
HARD = np.array([2.0**40, 1, -(2.0**40), 2.0**-20], np.float32)


def to_cupy(array):
    import cupy

    return cupy.asarray(array)


def to_torch(array, place="cpu"):
    import torch

    return torch.from_numpy(array).to(place)


def to_opencl(array):
    return cla.to_device(opened("opencl", 0).queue, array)


# How to make each library's array from a NumPy one.
SENDERS = [
    pytest.param(np.asarray, id="numpy"),
    pytest.param(to_opencl, id="pyopencl"),
    pytest.param(to_cupy, id="cupy", marks=needs_gpu),
    pytest.param(to_torch, id="torch-cpu", marks=needs_torch),
    pytest.param(lambda a: to_torch(a, "cuda"), id="torch-cuda", marks=[needs_gpu, needs_torch]),
]
every_library = pytest.mark.parametrize("send", SENDERS)


def back(result):
    if hasattr(result, "cpu"):
        return result.cpu().numpy()
    return result.get() if hasattr(result, "get") else result


def wide(n, seed=0):
    rng = np.random.default_rng(seed)
    return np.ldexp(rng.normal(size=n), rng.integers(-30, 30, n))


def exactly(x, axis=None):
    """The correctly rounded sums of float64 values."""
    axes = range(x.ndim) if axis is None else np.atleast_1d(axis).astype(int).tolist()
    moved = np.moveaxis(x, axes, range(-len(axes), 0))
    kept = moved.shape[: x.ndim - len(axes)]
    return np.array([math.fsum(np.ravel(moved[k])) for k in np.ndindex(kept)]).reshape(kept)


def exactly_into_bins(x, index, bins):
    totals = [exactly(x[index == k], 0) for k in range(bins)]
    return np.array(totals).reshape(bins, *x.shape[index.ndim :])


def long_wait(stream):
    """Keep a stream busy for some tenths of a second."""
    import cupy

    from reducelab.backends.operation import Request, kernel_operation
    from reducelab.catalogue.variants import builtin
    from reducelab.ops.problem import Problem

    with cupy.cuda.ExternalStream(stream):
        hold, problem = builtin("harness", "hold")["cuda"], Problem("sum", "float32", 2**27)
        operation = kernel_operation(Request(opened("cuda", 0), hold, problem, {}))
        operation.enqueue()
    return operation


def run_script(script, **variables):
    """What a script prints in a process of its own."""
    command = [sys.executable, "-c", script]
    done = subprocess.run(
        command, env=environment(**variables), capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
