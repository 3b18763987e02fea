"""NumPy arrays, which are reduced where they lie unless a device is named."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from reducelab.api import host
from reducelab.api.libraries import DTYPE_NAMES, HOST
from reducelab.api.reduction import Reduction

NAME = "NumPy"


def describe(array: Any) -> tuple[str, tuple[int, ...], str]:
    if type(array) is not np.ndarray and isinstance(array, np.ma.MaskedArray):
        raise TypeError("a masked array's hidden values would be added too; pass x.filled(0)")
    return DTYPE_NAMES.get(array.dtype) or array.dtype.name, array.shape, HOST


copy = np.array


def reduce(reduction: Reduction, arrays: Sequence[Any], device: object) -> Any:
    arrays = [np.asarray(array) for array in arrays]
    if device is None:
        return host.reduce(reduction, arrays)[()]
    from reducelab.api import devices

    return devices.reduce(reduction, arrays, devices.choose(device))[()]
