"""A sum in Numba, and one that rounds its grid down."""

import numpy as np
from numba import cuda


@cuda.jit
def add_each(x, total):
    at = cuda.grid(1)
    if at < x.size:
        cuda.atomic.add(total, 0, x[at])


def sound(x, spare=255):
    total = cuda.to_device(np.zeros(1, x.dtype))
    add_each[(len(x) + spare) // 256, 256](cuda.to_device(x), total)
    return total


def short(x):
    return sound(x, spare=0)
