"""NumPy arrays, and whatever NumPy makes one of. They stay on the host unless a device is named."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from reducelab.api import host, integers
from reducelab.api.calls import Described, checked, find_call
from reducelab.api.reduction import Request
from reducelab.numerics.dtypes import Array

NAME = "NumPy"
INDEX_TYPES = {np.dtype(np.int32), np.dtype(np.int64)}


def as_array(values: Any) -> Array:
    if type(values) is np.ndarray:
        return values
    if isinstance(values, np.ma.MaskedArray):
        raise TypeError("a masked array's hidden values would be added too; pass x.filled(0)")
    array = np.asarray(values)
    if array.dtype.kind in "OSU" and not array.ndim:
        raise TypeError(f"expected an array or a list of numbers, not {type(values).__name__}")
    if not hasattr(values, "dtype") and array.dtype.kind in "fcO":
        _check_integers_survive(values, array)
    return array


def _check_integers_survive(values: Any, array: Array) -> None:
    """NumPy rounds a list's integers to floats if no integer type holds all of its elements."""
    if array.dtype.kind == "O" or (abs(array) >= np.float64(2**53)).any():
        for given, kept in zip(np.asarray(values, object).flat, array.flat, strict=True):
            if isinstance(given, int | np.integer) and (
                not -(2**63) <= given < 2**64 if kept is given else int(kept.real) != int(given)
            ):
                raise OverflowError(f"no array's type holds {given} beside the other values")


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
