"""What a call asks for, apart from where its arrays lie; and the checks that it makes sense.

Torch's compiler runs these checks too, on symbolic lengths, which cannot be hashed.
"""

import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from reducelab.errors import NotMeasured, OutOfMemory
from reducelab.numerics.dtypes import DTYPES, FLOATS, INTEGERS

MAX_BINS = 2**31 - 1
MAX_TERMS = 2**40
COMPLEX = {"complex64": "float32", "complex128": "float64"}
WHOLE = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
TYPES = {**DTYPES, **{name: np.dtype(name) for name in ("bool", *WHOLE, *COMPLEX)}}
# These take an index with an entry for each row. The last two make and use a `Segments`.
BY_ROWS = {"segment_sum": None, "segments": "make", "grouped_sum": "use"}

Shape = tuple[int, ...]
Axis = int | tuple[int, ...] | None
# The function's name, `axis`, `keepdims` and `dtype`. A named tuple takes too long to make.
Request = tuple[str, Axis, bool, Any]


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
        return math.prod([self.shape[axis] for axis in self.axes])

    def aligned(self, shape: Shape) -> Shape:
        """An input's shape with the axes of the terms, of length one where it is broadcast."""
        if _paired(tuple(shape), self.shape):
            return self.shape
        return (1,) * (len(self.shape) - len(shape)) + tuple(shape)

    @property
    def of_integers(self) -> bool:
        return self.dtype not in FLOATS and self.dtype not in COMPLEX


def reduction_of(
    request: Request, dtypes: Sequence[str], shapes: Sequence[Shape], bins: int | None
) -> Reduction:
    function, axis, keepdims, result = request
    dtype, shape = dtypes[0], shapes[0]
    if function in ("sum", "mean"):
        return along_axes("sum", dtype, shape, axis, keepdims, result, function == "mean")
    if function in BY_ROWS:
        _check_rows(shape, shapes[1])
    elif axis is not None:
        shape = _broadcast(shape, shapes[1])
    elif not _paired(shape, shapes[1]):
        cure = "; to broadcast them, give an axis" if bins is None and shape[1:] else ""
        shown = f"{shape} and {shapes[1]}"
        raise ValueError(f"the arrays' lengths differ: their shapes are {shown}{cure}")
    if bins is None:
        if dtypes[1] != dtype:
            raise TypeError(f"x is {dtype} but y is {dtypes[1]}")
        return along_axes("dot", dtype, shape, axis, keepdims, result)
    if function == "scatter_add":
        return into_bins("scatter", dtype, shape, dtypes[1], bins, result)
    if function == "segments":
        dtype, shape = "float32", (*shape, 0)
    reduction = into_bins("segment_sum", dtype, shape, dtypes[1], bins, result)
    return reduction._replace(grouping=BY_ROWS[function])


def along_axes(
    op: str, dtype: str, shape: Shape, axis: Axis, keepdims: bool, result: Any, mean: bool = False
) -> Reduction:
    every = range(len(shape))
    axes = tuple(every if axis is None else sorted(normalize_axis_tuple(axis, len(shape))))
    kept = tuple(1 if k in axes else shape[k] for k in every if keepdims or k not in axes)
    if op == "dot" and dtype in COMPLEX:
        raise TypeError("dot takes no complex numbers; pass their real and imaginary parts")
    return _checked(Reduction(op, dtype, _result(dtype, result, mean), shape, axes, kept, mean))


def into_bins(
    op: str, dtype: str, shape: Shape, index_dtype: str, bins: int, result: Any
) -> Reduction:
    """A scatter sums every axis, and a segment sum the first."""
    least = int(op == "scatter")
    if isinstance(bins, int) and not least <= bins <= MAX_BINS:
        raise ValueError(f"bins must be from {least} to {MAX_BINS:,}, not {bins:,}")
    if index_dtype not in INTEGERS:
        raise TypeError(f"the index must be int32 or int64, not {index_dtype}")
    axes = tuple(range(len(shape))) if op == "scatter" else (0,)
    out_shape, result = (bins, *shape[len(axes) :]), _result(dtype, result, False)
    reduction = Reduction(op, dtype, result, shape, axes, out_shape, False, bins, index_dtype)
    if isinstance(bins, int) and not bins and reduction.terms:
        raise IndexError("an index is out of range: there are no bins")
    return _checked(reduction)


def bad_index(bins: int) -> IndexError:
    return IndexError(f"an index is out of range: each must be from 0 to {bins - 1:,}")


def refusal(error: NotMeasured, request: Request, bins: int | None) -> Exception:
    """What a caller is told of a launch that could not be made."""
    if isinstance(error, OutOfMemory):
        what = f"{bins:,} bins" if bins else f"this {request[0]}"
        return MemoryError(f"too little memory for {what}: {error}")
    return RuntimeError(f"this {request[0]} cannot run here: {error}")


def plain_axis(axis: Any) -> Axis:
    if axis is None or type(axis) is int:
        return axis
    named = axis if isinstance(axis, (tuple, list)) else (axis,)
    for each in named:
        if isinstance(each, bool) or not (isinstance(each, int) or hasattr(each, "__index__")):
            raise TypeError(f"axis must be an integer or a tuple of integers, not {axis!r}")
    return tuple([operator.index(each) for each in named])


def dtype_name(dtype: Any) -> str:
    """Of any library's dtype, or of a name for one."""
    name = str(dtype).removeprefix("torch.")
    return name if name in TYPES else np.dtype(name if "torch." in str(dtype) else dtype).name


def _result(dtype: str, asked: Any, mean: bool) -> str:
    allowed: tuple[str, ...]
    if dtype in FLOATS or dtype in COMPLEX:
        default, allowed = dtype, FLOATS if dtype in FLOATS else tuple(COMPLEX)
    elif dtype not in TYPES:
        raise TypeError(
            f"the values must be {', '.join([*FLOATS, *COMPLEX])}, integers or booleans, "
            f"not {dtype}"
        )
    elif mean:
        default, allowed = "float64", FLOATS
    else:
        default, allowed = "uint64" if dtype.startswith("u") else "int64", FLOATS + WHOLE
    name = default if asked is None else dtype_name(asked)
    if name not in allowed:
        raise TypeError(f"dtype must be one of {', '.join(allowed)}, not {name}")
    return name


def _checked(reduction: Reduction) -> Reduction:
    terms = reduction.terms
    if isinstance(terms, int) and terms > MAX_TERMS:
        raise ValueError(f"a total holds at most 2^40 terms, not {terms:,}")
    return reduction


def _paired(shape: Shape, other: Shape) -> bool:
    """A column pairs with a vector, but a 2 x 3 array does not pair with a 3 x 2 one."""
    return other == shape or [k for k in other if k != 1] == [k for k in shape if k != 1]


def _broadcast(shape: Shape, other: Shape) -> Shape:
    missing = len(other) - len(shape)
    pairs = list(zip((1,) * missing + shape, (1,) * -missing + other, strict=True))
    if any(a != b and a != 1 and b != 1 for a, b in pairs):
        raise ValueError(f"the arrays cannot be broadcast: their shapes are {shape} and {other}")
    return tuple(a if a == b or b == 1 else b for a, b in pairs)


def _check_rows(shape: Shape, index_shape: Shape) -> None:
    if len(index_shape) != 1:
        raise ValueError(f"the index must have one axis, and its shape is {index_shape}")
    if index_shape != shape[:1]:
        raise ValueError(
            f"the index needs an entry for each row: it has {index_shape[0]}, "
            f"and the values' shape is {shape}"
        )
