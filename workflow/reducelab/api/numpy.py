"""NumPy arrays, and whatever NumPy makes one of. They stay on the host unless a device is named."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from reducelab.api import host, integers
from reducelab.api.calls import Described, checked, find_call
from reducelab.api.reduction import Request
from reducelab.numerics.conversion import as_array
from reducelab.numerics.dtypes import Array

NAME = "NumPy"
INDEX_TYPES = {np.dtype(np.int32), np.dtype(np.int64)}


def _as_index(index: Any) -> Array:
    array = as_array(index)
    if array.dtype in INDEX_TYPES:
        return array
    untyped = not array.size and not hasattr(index, "dtype")
    return array.astype(np.int64) if untyped or array.dtype.kind in "iu" else array


def describe(array: Any) -> Described:
    return host.describe(as_array(array))


def copy(index: Any) -> Array:
    return np.array(_as_index(index))


def reduce(request: Request, arrays: Sequence[Any], bins: int | None, device: object) -> Any:
    arrays, y = [x := as_array(arrays[0]), *arrays[1:]], None
    if len(arrays) > 1:
        arrays[1] = as_array(arrays[1]) if bins is None else _as_index(arrays[1])
        y = host.describe(arrays[1])
    if device is None:
        call, sizes = find_call(host.Launches, request, bins, host.describe(x), y)
        if call.launches:
            return host.run_on_arrays(call, arrays, *sizes)[()]
        reduction = call.reduction
    else:
        from reducelab.api import devices

        reduction, chosen = checked(request, bins, host.describe(x), y), devices.choose(device)
        if not reduction.of_integers:  # a grouping that was made on the host is of no use there
            return devices.reduce(reduction._replace(grouping=None), arrays[:2], chosen)[()]
    return integers.reduce(reduction, arrays, integers.Arithmetic(np, reduce))[()]
