"""NumPy arrays, which are reduced where they lie unless a device is named."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from reducelab.api import host
from reducelab.api.libraries import DTYPE_NAMES, HOST
from reducelab.ops.problem import Problem

NAME = "NumPy"


def describe(array: Any) -> tuple[str, tuple[int, ...], str]:
    if type(array) is not np.ndarray and isinstance(array, np.ma.MaskedArray):
        raise TypeError("a masked array's hidden values would be added too; pass x.filled(0)")
    return DTYPE_NAMES.get(array.dtype) or array.dtype.name, array.shape, HOST


def reduce(problem: Problem, arrays: Sequence[Any], device: object) -> Any:
    arrays = [np.asarray(array) for array in arrays]
    if device is None:
        return host.reduce(problem, arrays)[()]
    from reducelab.api import devices

    return devices.reduce(problem, arrays, devices.choose(device))[()]
