"""Arrays of each library, for the tests of the API."""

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


def back(result):
    if hasattr(result, "cpu"):
        return result.cpu().numpy()
    return result.get() if hasattr(result, "get") else result


def wide(n, seed=0):
    rng = np.random.default_rng(seed)
    return np.ldexp(rng.normal(size=n), rng.integers(-30, 30, n))


def run_script(script, **variables):
    """What a script prints in a process of its own."""
    command = [sys.executable, "-c", script]
    done = subprocess.run(
        command, env=environment(**variables), capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
