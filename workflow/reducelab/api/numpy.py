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
        return _with_integers_kept(values, array)
    return array


def _with_integers_kept(values: Any, array: Array) -> Array:
    """NumPy and pandas make floats of integers that stand beside floats, or beside a uint64."""
    if array.dtype.kind != "O" and not (abs(array) >= np.float64(2**53)).any():
        return array
    # A DataFrame would bring its columns to one type before it gave NumPy objects.
    given = np.asarray(values.astype(object) if hasattr(values, "astype") else values, object)
    whole = np.array([isinstance(each, int | np.integer) for each in given.flat], bool)
    integers = [*map(int, given.flat[whole])]
    if whole.all():
        for kind in map(np.iinfo, (np.int64, np.uint64)):
            if all(kind.min <= each <= kind.max for each in integers):
                return given.astype(kind.dtype)
        unfit = integers
    else:
        pairs = zip(integers, array.flat[whole], strict=True)
        unfit = [each for each, kept in pairs if int(kept.real) != each or abs(each) >= 2**64]
    if unfit:
        raise OverflowError(f"no array's type holds {max(unfit, key=abs)} beside the other values")
    return array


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
