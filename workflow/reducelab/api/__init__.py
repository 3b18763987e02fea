"""Correctly rounded reductions of CuPy, torch, PyOpenCL and NumPy arrays.

Each result is the exact value rounded once, to nearest even, by the `exact` kernels. Its bits are
the same for any order of the input and on any device.
"""

import math
import operator
import sys
from typing import Any

import numpy as np

from reducelab.api.libraries import HOST, Library, library_of
from reducelab.errors import NotMeasured, OutOfMemory
from reducelab.numerics.dtypes import DTYPES, FLOATS, INTEGERS
from reducelab.ops import OPS
from reducelab.ops.problem import Problem

MAX_BINS = 2**31 - 1
MAX_TERMS = 2**40


def sum(x: Any, *, dtype: Any = None, device: object = None) -> Any:
    """The sum of all of x's elements, as a 0-d array beside x, or a scalar for a NumPy array.

    `dtype` is the result's float type, by default x's. `device` sends a host array elsewhere:
    it is a name from `reducelab devices`, an ordinal or a torch device. Gradients flow.
    """
    return _reduce("sum", [x], None, dtype, device)


def dot(x: Any, y: Any, *, dtype: Any = None, device: object = None) -> Any:
    """The sum of the products of x's and y's elements, none of them rounded. See `sum`."""
    return _reduce("dot", [x, y], None, dtype, device)


def scatter_add(
    values: Any, index: Any, bins: int, *, dtype: Any = None, device: object = None
) -> Any:
    """A new array of `bins` totals, each the sum of the values whose index names it. See `sum`.

    It waits for the device once, to raise IndexError for an index outside [0, bins).
    """
    bins = operator.index(bins)
    if not 1 <= bins <= MAX_BINS:
        raise ValueError(f"bins must be from 1 to {MAX_BINS:,}, not {bins:,}")
    return _reduce("scatter", [values, index], bins, dtype, device)


def _reduce(op: str, arrays: list[Any], bins: int | None, dtype: Any, device: object) -> Any:
    if (torch := sys.modules.get("torch")) and torch.compiler.is_compiling():
        return torch.compiler.disable(_reduce)(op, arrays, bins, dtype, device)
    x = arrays[0]
    library = library_of(x)
    value_dtype, shape, place = library.describe(x)
    if value_dtype not in FLOATS:
        raise TypeError(f"the values must be one of {', '.join(FLOATS)}, not {value_dtype}")
    if device is not None and place != HOST:
        _check_place(device, place)
    index_dtype = None
    if len(arrays) > 1:
        other_dtype = _check_partner(library, arrays[1], shape, place)
        if OPS[op].indices:
            if other_dtype not in INTEGERS:
                raise TypeError(f"the index must be int32 or int64, not {other_dtype}")
            index_dtype = other_dtype
        elif other_dtype != value_dtype:
            raise TypeError(f"x is {value_dtype} but y is {other_dtype}")
    result_dtype = value_dtype if dtype is None else _float_name(dtype)
    problem = Problem(op, value_dtype, math.prod(shape), bins, index_dtype, result_dtype)
    if problem.n > MAX_TERMS:
        raise ValueError(f"a total holds at most 2^40 terms, not {problem.n:,}")
    try:
        return library.reduce(problem, arrays, device)
    except OutOfMemory as error:
        what = f"{problem.cells:,} bins" if problem.shape else f"this {op}"
        raise MemoryError(f"too little memory for {what}: {error}") from None
    except NotMeasured as error:
        raise RuntimeError(f"this {op} cannot run here: {error}") from None


def _check_place(device: object, place: str) -> None:
    from reducelab.api.devices import choose

    chosen = choose(device)
    if f"{chosen.backend}:{chosen.ordinal}" != place:
        raise ValueError(f"device= is for arrays on the host; this one is on {place}")


def _check_partner(library: Library, other: Any, shape: tuple[int, ...], place: str) -> str:
    """The dtype of the second array, which must lie beside the first and match its shape."""
    other_library = library_of(other)
    dtype, other_shape, other_place = other_library.describe(other)
    if other_place != place:
        raise ValueError(f"the arrays are on different devices: {place} and {other_place}")
    if other_library is not library:
        raise TypeError(
            f"the arrays are from two libraries: {library.NAME} and {other_library.NAME}"
        )
    # A column pairs with a vector, but a 2 x 3 array does not pair with a 3 x 2 one.
    if other_shape != shape and [k for k in other_shape if k != 1] != [k for k in shape if k != 1]:
        raise ValueError(f"the arrays' lengths differ: their shapes are {shape} and {other_shape}")
    return dtype


def _float_name(dtype: Any) -> str:
    name = str(dtype).removeprefix("torch.")
    if name not in DTYPES:
        name = np.dtype(dtype).name
    if name not in FLOATS:
        raise TypeError(f"dtype must be one of {', '.join(FLOATS)}, not {name}")
    return name
