"""Correctly rounded reductions of torch, CuPy, JAX, PyOpenCL and NumPy arrays.

Each result is the exact value rounded once, to nearest even, by the `exact` kernels. Its bits are
the same for any order of the input, in any batch, and on any device.
"""

import operator
from collections.abc import Sequence
from typing import Any, Protocol, SupportsIndex, TypedDict, TypeVar, Unpack, overload

from reducelab.api.libraries import Library, library_of, library_of_both
from reducelab.api.reduction import Request, plain_axis, refusal
from reducelab.errors import NotMeasured


class _Tensor(Protocol):
    def data_ptr(self) -> int: ...


class _JaxArray(Protocol):
    def block_until_ready(self) -> object: ...


# These give an array of their own type. NumPy gives a scalar or an array, as the axes have it.
T = TypeVar("T", bound=_Tensor | _JaxArray)
Axes = SupportsIndex | Sequence[SupportsIndex] | None


class _Options(TypedDict, total=False):
    dtype: object
    device: object


@overload
def sum(x: T, axis: Axes = None, *, keepdims: bool = False, **options: Unpack[_Options]) -> T: ...
@overload
def sum(
    x: object, axis: Axes = None, *, keepdims: bool = False, **options: Unpack[_Options]
) -> Any: ...
def sum(
    x: object,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    dtype: object = None,
    device: object = None,
) -> Any:
    """The sum of x along `axis`, by default all of them, as an array beside x.

    `dtype` is the result's type: by default x's, or 64 bits for integers. `device` sends a host
    array elsewhere: it is a name from `reducelab devices`, an ordinal or a torch device.

    >>> import reducelab
    >>> print(reducelab.sum([1e16, 1.0, 1.0, -1e16]))
    2.0
    >>> reducelab.sum([[1, 2], [3, 4]], axis=0)
    array([4, 6])
    """
    return _run(library_of(x), ("sum", plain_axis(axis), keepdims, dtype), (x,), None, device)


@overload
def mean(x: T, axis: Axes = None, *, keepdims: bool = False, **options: Unpack[_Options]) -> T: ...
@overload
def mean(
    x: object, axis: Axes = None, *, keepdims: bool = False, **options: Unpack[_Options]
) -> Any: ...
def mean(
    x: object,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    dtype: object = None,
    device: object = None,
) -> Any:
    """The exact sum divided by the number of terms, and only then rounded. See `sum`.

    >>> import reducelab
    >>> print(reducelab.mean([0.1, 0.1, 0.1]), reducelab.mean([1e308, 1e308]))
    0.1 1e+308
    """
    return _run(library_of(x), ("mean", plain_axis(axis), keepdims, dtype), (x,), None, device)


@overload
def dot(
    x: T, y: T, *, axis: Axes = None, keepdims: bool = False, **options: Unpack[_Options]
) -> T: ...
@overload
def dot(
    x: object, y: object, *, axis: Axes = None, keepdims: bool = False, **options: Unpack[_Options]
) -> Any: ...
def dot(
    x: object,
    y: object,
    *,
    axis: Axes = None,
    keepdims: bool = False,
    dtype: object = None,
    device: object = None,
) -> Any:
    """The sum of the products of x's and y's elements, none of them rounded. See `sum`.

    With an `axis`, x and y are first broadcast against each other.

    >>> import reducelab
    >>> print(reducelab.dot([1e200, 3.0, 1e200], [1e200, 2.0, -1e200]))
    6.0
    >>> reducelab.dot([[1.0, 2.0], [3.0, 4.0]], [10.0, 1.0], axis=1)
    array([12., 34.])
    """
    request = "dot", plain_axis(axis), keepdims, dtype
    return _run(library_of_both(x, y), request, (x, y), None, device)


@overload
def scatter_add(
    values: T, index: object, bins: SupportsIndex, **options: Unpack[_Options]
) -> T: ...
@overload
def scatter_add(
    values: object, index: object, bins: SupportsIndex, **options: Unpack[_Options]
) -> Any: ...
def scatter_add(
    values: object,
    index: object,
    bins: SupportsIndex,
    *,
    dtype: object = None,
    device: object = None,
) -> Any:
    """A new array of `bins` totals, each the sum of the values whose index names it. See `sum`.

    Every value has its own index; for whole rows, see `segment_sum`. It waits for the device once,
    to raise IndexError for an index outside [0, bins).

    >>> import reducelab
    >>> reducelab.scatter_add([1e16, 5.0, 1.0, -1e16], [0, 2, 0, 0], 3)
    array([1., 0., 5.])
    """
    request = "scatter_add", None, False, dtype
    return _run(library_of_both(values, index), request, (values, index), _count(bins), device)


class Segments:
    """An index whose rows have been grouped by bin, for `segment_sum` to use many times.

    It waits for the device once, to raise IndexError for an index outside [0, bins). Later changes
    to the index do not reach it.

    >>> import reducelab
    >>> segments = reducelab.Segments([1, 0, 1], 2)
    >>> segments
    <Segments: 3 rows in 2 bins>
    >>> reducelab.segment_sum([1.0, 2.0, 4.0], segments)
    array([2., 5.])
    """

    def __init__(self, index: object, bins: SupportsIndex) -> None:
        library, request = library_of(index), ("segments", None, False, None)
        self.index: Any = library.copy(index)
        self.bins: int = _count(bins)
        self._grouping = _run(library, request, (self.index, self.index), self.bins, None)

    def __repr__(self) -> str:
        return f"<Segments: {self.index.shape[0]:,} rows in {self.bins:,} bins>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Segments, (self.index, self.bins)


@overload
def segment_sum(
    values: T, index: object, bins: SupportsIndex | None = None, **options: Unpack[_Options]
) -> T: ...
@overload
def segment_sum(
    values: object, index: object, bins: SupportsIndex | None = None, **options: Unpack[_Options]
) -> Any: ...
def segment_sum(
    values: object,
    index: object,
    bins: SupportsIndex | None = None,
    *,
    dtype: object = None,
    device: object = None,
) -> Any:
    """A new array of `bins` rows, each the sum of the rows of `values` whose index names it.

    `index` need not be sorted. It may be a `Segments`, which knows its bins, and then the call does
    not wait for the device. See `sum` and `scatter_add`.

    >>> import reducelab
    >>> reducelab.segment_sum([[1.0, 2.0], [10.0, 20.0], [0.5, 0.5]], [1, 0, 1], 2)
    array([[10. , 20. ],
           [ 1.5,  2.5]])
    """
    function = "segment_sum"
    arrays: tuple[object, ...] = values, index
    if isinstance(index, Segments):
        if bins is not None and bins != index.bins:
            raise ValueError(f"these Segments have {index.bins:,} bins, not {bins}")
        arrays, bins = (values, index.index), index.bins
        if index._grouping is not None:
            function, arrays = "grouped_sum", (*arrays, index._grouping)
    elif bins is None:
        raise TypeError("segment_sum needs `bins`, unless the index is a Segments")
    library = library_of_both(values, arrays[1])
    return _run(library, (function, None, False, dtype), arrays, _count(bins), device)


def _count(bins: Any) -> Any:
    """Torch's symbolic integers stay symbolic."""
    if type(bins).__name__ in ("int", "SymInt"):
        return bins
    if not hasattr(bins, "__index__"):
        raise TypeError(f"bins must be an integer, not the {type(bins).__name__} {bins!r}")
    return operator.index(bins)


def _run(
    library: Library, request: Request, arrays: Sequence[Any], bins: int | None, device: object
) -> Any:
    try:
        return library.reduce(request, arrays, bins, device)
    except NotMeasured as error:
        raise refusal(error, request, bins) from None
