"""Lists, columns and tables as NumPy arrays, with no value changed on the way.

NumPy, pandas and Arrow make floats of integers that stand beside a float, a gap or a uint64.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from reducelab.numerics.dtypes import Array

ALWAYS_EXACT = 2**53  # in float64
DROPPING_GAPS = ("dropna", "drop_null", "drop_nulls")  # in pandas, Arrow and Polars


def as_array(values: Any) -> Array:
    """A missing value becomes NaN. Raises TypeError, or OverflowError rather than round."""
    if type(values) is np.ndarray:
        return values
    array = np.asarray(values)
    refuse_masked(values, array.ndim)
    if array.dtype.kind in "OSU" and not array.ndim:
        raise TypeError(f"expected an array or a list of numbers, not {type(values).__name__}")
    declared = getattr(getattr(values, "dtype", None), "kind", None)
    if array.dtype.kind not in "fcO" or declared in ("f", "c"):
        return array
    if array.ndim == 2 and hasattr(values, "iloc"):
        return array if set(values.dtypes) <= {array.dtype} else _from_columns(values)
    if declared == "b":  # with gaps
        return np.asarray(values.astype(np.float64))
    if array.dtype.kind != "O" and not (abs(array) >= np.float64(ALWAYS_EXACT)).any():
        return array
    if drop := next((name for name in DROPPING_GAPS if hasattr(values, name)), None):
        _type_for([np.asarray(getattr(values, drop)()), array])
        return array
    return _from_objects(np.asarray(values, object), array)


def refuse_masked(values: Any, ndim: int) -> None:
    if isinstance(values, np.ma.MaskedArray):
        raise TypeError("a masked array's hidden values would be added too; pass x.filled(0)")
    for row in values if ndim > 1 and isinstance(values, list | tuple) else ():
        refuse_masked(row, ndim - 1)


def _from_columns(frame: Any) -> Array:
    columns = [as_array(column) for _, column in frame.items()]
    return np.stack(columns, dtype=_type_for(columns), casting="unsafe").T


def _from_objects(given: Array, array: Array) -> Array:
    """`array` is what NumPy made of them."""
    others = [each for each in given.flat if type(each) is not float]
    numbers = (each.item() if hasattr(each, "item") else each for each in others)
    integers = np.array([each for each in numbers if isinstance(each, int)], object)
    if integers.size == given.size:
        return integers.astype(_type_for([integers])).reshape(given.shape)
    _type_for([integers, np.empty(0)])
    return array


def _type_for(parts: Sequence[Array]) -> np.dtype[Any]:
    """The one type that holds them all. A part of objects may be Python's integers."""
    whole = [part for part in parts if part.dtype.kind in "iu" or _of_integers(part)]
    usual = np.result_type(*parts)
    if usual.kind in "iub":
        return usual
    floats = any(part.dtype.kind in "fc" for part in parts)
    if not floats and len(whole) + sum(part.dtype.kind == "b" for part in parts) < len(parts):
        return usual  # some are no numbers
    kinds = ["float64"] if floats else ["int64", "uint64"]
    unfit = [next((k for part in whole for k in _unfit(part, kind)), None) for kind in kinds]
    if None not in unfit:
        raise OverflowError(f"no array's type holds {unfit[0]} beside the other values")
    return usual if floats else np.dtype(kinds[unfit.index(None)])


def _of_integers(part: Array) -> bool:
    return part.dtype.kind == "O" and all(isinstance(each, int) for each in part.flat)


def _unfit(integers: Array, dtype: str) -> Iterator[int]:
    if dtype == "float64":
        long = map(int, integers[(integers > ALWAYS_EXACT) | (integers < -ALWAYS_EXACT)])
        return (each for each in long if not -(2**63) <= each < 2**64 or float(each) != each)
    limits = np.iinfo(dtype)
    return map(int, integers[(integers < limits.min) | (integers > limits.max)])
