"""What a call asks for, apart from where its arrays lie; and the checks that it makes sense."""

import math
import operator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from reducelab.numerics.dtypes import DTYPES, FLOATS, INTEGERS

MAX_BINS = 2**31 - 1
MAX_TERMS = 2**40

Shape = tuple[int, ...]
Axis = int | tuple[int, ...] | None


class Reduction(NamedTuple):
    op: str  # sum, dot, scatter or segment_sum
    dtype: str
    result_dtype: str
    shape: Shape  # of the terms
    axes: Shape  # that are summed, in order
    out_shape: Shape
    mean: bool = False
    bins: int | None = None
    index_dtype: str | None = None
    # For `Segments`: "make" gives the grouping's bytes as the result, and "use" reads them.
    grouping: str | None = None

    @property
    def terms(self) -> int:
        """The most that one output has."""
        return math.prod(self.shape[axis] for axis in self.axes)

    def bad_index(self) -> IndexError:
        return IndexError(
            f"an index is out of range: each must be from 0 to {(self.bins or 1) - 1:,}"
        )


@lru_cache(maxsize=4096, typed=True)
def along_axes(
    op: str, dtype: str, shape: Shape, axis: Axis, keepdims: bool, result: Any, mean: bool = False
) -> Reduction:
    every = range(len(shape))
    axes = tuple(every) if axis is None else tuple(sorted(_axes(axis, len(shape))))
    kept = tuple(1 if k in axes else shape[k] for k in every if keepdims or k not in axes)
    return _checked(Reduction(op, dtype, _result_name(result, dtype), shape, axes, kept, mean))


def into_bins(
    op: str, dtype: str, shape: Shape, index_dtype: str, bins: int, result: Any
) -> Reduction:
    """A scatter sums every axis, and a segment sum the first."""
    bins, least = operator.index(bins), int(op == "scatter")
    if not least <= bins <= MAX_BINS:
        raise ValueError(f"bins must be from {least} to {MAX_BINS:,}, not {bins:,}")
    if index_dtype not in INTEGERS:
        raise TypeError(f"the index must be int32 or int64, not {index_dtype}")
    axes = tuple(range(len(shape))) if op == "scatter" else (0,)
    out_shape = (bins, *shape[len(axes) :])
    result = _result_name(result, dtype)
    reduction = Reduction(op, dtype, result, shape, axes, out_shape, False, bins, index_dtype)
    if not bins and reduction.terms:
        raise IndexError("an index is out of range: there are no bins")
    return _checked(reduction)


def _axes(axis: Any, dimensions: int) -> Shape:
    named = axis if isinstance(axis, tuple) else (axis,)
    if not all(hasattr(each, "__index__") and not isinstance(each, bool) for each in named):
        raise TypeError(f"axis must be an integer or a tuple of integers, not {axis!r}")
    return normalize_axis_tuple(named, dimensions)


def _checked(reduction: Reduction) -> Reduction:
    if reduction.dtype not in FLOATS:
        raise TypeError(f"the values must be one of {', '.join(FLOATS)}, not {reduction.dtype}")
    if reduction.terms > MAX_TERMS:
        raise ValueError(f"a total holds at most 2^40 terms, not {reduction.terms:,}")
    return reduction


def _result_name(dtype: Any, default: str) -> str:
    if dtype is None:
        return default
    name = str(dtype).removeprefix("torch.")
    if name not in DTYPES:
        name = np.dtype(dtype).name
    if name not in FLOATS:
        raise TypeError(f"dtype must be one of {', '.join(FLOATS)}, not {name}")
    return name
