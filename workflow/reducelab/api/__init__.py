"""Correctly rounded reductions of CuPy, torch, PyOpenCL and NumPy arrays.

Each result is the exact value rounded once, to nearest even, by the `exact` kernels. Its bits are
the same for any order of the input, in any batch, and on any device.
"""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

from reducelab.api.libraries import HOST, Library, library_of
from reducelab.api.reduction import Axis, Reduction, Shape, along_axes, into_bins
from reducelab.errors import NotMeasured, OutOfMemory

P = ParamSpec("P")
T = TypeVar("T")


def _never_traced(function: Callable[P, T]) -> Callable[P, T]:
    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        if (torch := sys.modules.get("torch")) and torch.compiler.is_compiling():
            return torch.compiler.disable(function)(*args, **kwargs)  # type: ignore[no-any-return]
        return function(*args, **kwargs)

    return call


@_never_traced
def sum(
    x: Any, axis: Axis = None, *, keepdims: bool = False, dtype: Any = None, device: object = None
) -> Any:
    """The sum of x along `axis`, by default all of them, as an array beside x.

    `dtype` is the result's float type, by default x's. `device` sends a host array elsewhere:
    it is a name from `reducelab devices`, an ordinal or a torch device. Gradients flow.
    """
    library, x_dtype, shape, _ = _describe(x, device)
    return _run(
        library, along_axes("sum", x_dtype, shape, _key(axis), keepdims, dtype), [x], device
    )


@_never_traced
def mean(
    x: Any, axis: Axis = None, *, keepdims: bool = False, dtype: Any = None, device: object = None
) -> Any:
    """The exact sum divided by the number of terms, and only then rounded. See `sum`."""
    library, x_dtype, shape, _ = _describe(x, device)
    reduction = along_axes("sum", x_dtype, shape, _key(axis), keepdims, dtype, True)
    return _run(library, reduction, [x], device)


@_never_traced
def dot(
    x: Any,
    y: Any,
    *,
    axis: Axis = None,
    keepdims: bool = False,
    dtype: Any = None,
    device: object = None,
) -> Any:
    """The sum of the products of x's and y's elements, none of them rounded. See `sum`.

    With an `axis`, x and y are first broadcast against each other.
    """
    library, x_dtype, shape, place = _describe(x, device)
    y_dtype, y_shape = _partner(library, y, place)
    if axis is None:
        _check_paired(shape, y_shape)
    elif y_shape != shape:
        shape = np.broadcast_shapes(shape, y_shape)
    reduction = along_axes("dot", x_dtype, shape, _key(axis), keepdims, dtype)
    if y_dtype != x_dtype:
        raise TypeError(f"x is {x_dtype} but y is {y_dtype}")
    return _run(library, reduction, [x, y], device)


@_never_traced
def scatter_add(
    values: Any, index: Any, bins: int, *, dtype: Any = None, device: object = None
) -> Any:
    """A new array of `bins` totals, each the sum of the values whose index names it. See `sum`.

    Every value has its own index; for whole rows, see `segment_sum`. It waits for the device once,
    to raise IndexError for an index outside [0, bins).
    """
    library, values_dtype, shape, place = _describe(values, device)
    index_dtype, index_shape = _partner(library, index, place)
    _check_paired(shape, index_shape)
    reduction = into_bins("scatter", values_dtype, shape, index_dtype, bins, dtype)
    return _run(library, reduction, [values, index], device)


class Segments:
    """An index whose rows have been grouped by bin, for `segment_sum` to use many times.

    It waits for the device once, to raise IndexError for an index outside [0, bins). Later changes
    to the index do not reach it.
    """

    @_never_traced
    def __init__(self, index: Any, bins: int) -> None:
        library, dtype, shape, _ = _describe(index, None)
        _check_rows(shape, shape)
        reduction = into_bins("segment_sum", "float32", (*shape, 0), dtype, bins, None)
        self.index, self.bins = library.copy(index), reduction.out_shape[0]
        self._grouping = _run(library, reduction._replace(grouping="make"), [self.index] * 2, None)

    def __repr__(self) -> str:
        return f"<Segments: {self.index.shape[0]:,} rows in {self.bins:,} bins>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Segments, (self.index, self.bins)


@_never_traced
def segment_sum(
    values: Any, index: Any, bins: int | None = None, *, dtype: Any = None, device: object = None
) -> Any:
    """A new array of `bins` rows, each the sum of the rows of `values` whose index names it.

    `index` need not be sorted. It may be a `Segments`, which knows its bins, and then the call does
    not wait for the device. See `sum` and `scatter_add`.
    """
    grouping = None
    if isinstance(index, Segments):
        if bins not in (None, index.bins):
            raise ValueError(f"these Segments have {index.bins:,} bins, not {bins:,}")
        index, bins, grouping = index.index, index.bins, index._grouping
    elif bins is None:
        raise TypeError("segment_sum needs `bins`, unless the index is a Segments")
    library, values_dtype, shape, place = _describe(values, device)
    index_dtype, index_shape = _partner(library, index, place)
    _check_rows(shape, index_shape)
    reduction = into_bins("segment_sum", values_dtype, shape, index_dtype, bins, dtype)
    if grouping is None or (device is not None and place == HOST):
        return _run(library, reduction, [values, index], device)
    return _run(library, reduction._replace(grouping="use"), [values, index, grouping], device)


def _key(axis: Any) -> Axis:
    return tuple(axis) if isinstance(axis, list) else axis


def _run(library: Library, reduction: Reduction, arrays: list[Any], device: object) -> Any:
    try:
        return library.reduce(reduction, arrays, device)
    except OutOfMemory as error:
        what = f"{reduction.bins:,} bins" if reduction.bins else f"this {reduction.op}"
        raise MemoryError(f"too little memory for {what}: {error}") from None
    except NotMeasured as error:
        raise RuntimeError(f"this {reduction.op} cannot run here: {error}") from None


def _describe(x: Any, device: object) -> tuple[Library, str, Shape, str]:
    library = library_of(x)
    dtype, shape, place = library.describe(x)
    if device is not None and place != HOST:
        from reducelab.api.devices import choose

        chosen = choose(device)
        if f"{chosen.backend}:{chosen.ordinal}" != place:
            raise ValueError(f"device= is for arrays on the host; this one is on {place}")
    return library, dtype, shape, place


def _partner(library: Library, other: Any, place: str) -> tuple[str, Shape]:
    """The dtype and shape of the second array, which must lie beside the first."""
    other_library, dtype, shape, other_place = _describe(other, None)
    if other_place != place:
        raise ValueError(f"the arrays are on different devices: {place} and {other_place}")
    if other_library is not library:
        raise TypeError(
            f"the arrays are from two libraries: {library.NAME} and {other_library.NAME}"
        )
    return dtype, shape


def _check_paired(shape: Shape, other: Shape) -> None:
    """A column pairs with a vector, but a 2 x 3 array does not pair with a 3 x 2 one."""
    if other != shape and [k for k in other if k != 1] != [k for k in shape if k != 1]:
        raise ValueError(f"the arrays' lengths differ: their shapes are {shape} and {other}")


def _check_rows(shape: Shape, index_shape: Shape) -> None:
    if len(index_shape) != 1:
        raise ValueError(f"the index must have one axis, and its shape is {index_shape}")
    if index_shape != shape[:1]:
        raise ValueError(
            f"the index needs an entry for each row: it has {index_shape[0]:,}, "
            f"and the values' shape is {shape}"
        )
