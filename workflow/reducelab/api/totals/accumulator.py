"""An exact running total."""

import math
import operator
import sys
import zlib
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, Literal, NamedTuple, ParamSpec, Self, TypeVar, cast

import numpy as np

from reducelab import forks
from reducelab.api import dlpack
from reducelab.api.reduction import (
    MAX_TERMS,
    Axis,
    Reduction,
    Shape,
    along_axes,
    dtype_name,
    plain_axis,
)
from reducelab.api.totals.cells import CELLS, LOW, as_cells, merged, summable, terms_worth
from reducelab.api.totals.collectives import collective_of
from reducelab.api.totals.places import Place, host, locate
from reducelab.numerics.conversion import refuse_masked
from reducelab.numerics.dtypes import DTYPES, Array

VERSION = 1  # of the integers, and so of a pickle
MOST_TERMS = 2**62

P = ParamSpec("P")
T = TypeVar("T")


def _eager(method: Callable[P, T]) -> Callable[P, T]:
    @wraps(method)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        if "torch._dynamo" not in sys.modules:
            return method(*args, **kwargs)
        from reducelab.api.totals.untraced import untraced

        return cast(T, untraced(method, *args, **kwargs))

    return call


class Tally(NamedTuple):
    """What goes with the digits. Like them, each field is simply added."""

    states: int
    signature: int  # of the version, the dtype and the shape
    terms_low: int
    terms_high: int
    uncounted: int  # states whose number of terms is only a bound on their size


class Accumulator:
    """Exact totals of float chunks, rounded only when asked. No split or order changes their bits.

    The totals lie beside the latest chunk, on the host or a GPU, and so does a result.

    >>> import reducelab
    >>> first = reducelab.Accumulator("float64").add([1e16, 1])
    >>> second = reducelab.Accumulator("float64").add([1, -1e16])
    >>> float((first + second).result())
    2.0
    """

    __module__ = "reducelab"  # which is where a pickle will look for it
    __array_ufunc__ = None  # `array + total` is an error, and not an array of objects

    def __init__(self, dtype: Any, shape: int | Shape = ()) -> None:
        self.dtype = float_name(dtype)
        self.shape = tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
        if min(self.shape, default=0) < 0:
            raise ValueError(f"a shape cannot be negative: {self.shape}")
        self._grid = CELLS[self.dtype], math.prod(self.shape)
        self._place, self._lock = host(), forks.safe_lock()
        self._cells: Any = None  # until there is a chunk to lie beside
        self._terms, self._counted, self._in_graph = 0, True, False

    @property
    def terms(self) -> int | None:
        """How many each total has taken; None if your own kernel or a CUDA graph added some."""
        return self._terms if self._counted else None

    @property
    def nbytes(self) -> int:
        return 8 * math.prod(self._grid)

    def __repr__(self) -> str:
        terms = f"{self._terms:,}" if self._counted else "uncounted"
        return f"<Accumulator: {self.dtype}, shape {self.shape}, {terms} terms>"

    @_eager
    def add(self, x: Any, axis: Axis = None) -> Self:
        """Add a chunk, summed along `axis`: by default, all its axes before the totals' own.

        >>> import numpy, reducelab
        >>> reducelab.Accumulator("float64", 2).add(numpy.ones((3, 2))).result()
        array([3., 3.])
        """
        if isinstance(x, Accumulator):
            raise TypeError("to merge two accumulators, write a + b or a += b")
        if type(x) in (list, tuple, float, int):
            x = self._as_array(x)
        place, chunk, described = locate(x)
        (_, dtype, _, _), shape = described
        if dtype != self.dtype:
            raise TypeError(f"the accumulator takes {self.dtype}, and this chunk is {dtype}")
        reduction, count = _summing(dtype, shape, plain_axis(axis), self.shape)
        with self._lock, place.visit():
            terms = _within_headroom(self._terms + count)
            self._open_at(place)
            if 0 not in shape:
                place.add(self._cells, reduction, chunk, described)
            self._terms = terms
        if place.on_gpu and chunk is not x:
            dlpack.hold([chunk])
        return self

    def result(self, dtype: Any = None) -> Any:
        """The totals, each rounded once to `dtype`. More may be added afterwards.

        >>> import reducelab
        >>> float(reducelab.Accumulator("float32").add([2.0**24, 1]).result("float64"))
        16777217.0
        """
        return self._rounded(dtype, None)

    def mean(self, dtype: Any = None) -> Any:
        """The exact totals divided by `terms`, and only then rounded.

        >>> import reducelab
        >>> float(reducelab.Accumulator("float64").add(1e308).add(1e308).mean())
        1e+308
        """
        with self._lock:
            if self.terms is None:
                raise ValueError("a mean needs the number of terms, and these were not counted")
            if self.terms > MAX_TERMS:
                raise OverflowError(f"a mean takes at most 2^40 terms, not {self.terms:,}")
            return self._rounded(dtype, self.terms)

    @_eager
    def __iadd__(self, other: "Accumulator") -> Self:
        if not isinstance(other, Accumulator):
            return NotImplemented
        if (other.dtype, other.shape) != (self.dtype, self.shape):
            raise ValueError(f"cannot merge {other!r} into {self!r}: the dtypes or shapes differ")
        # One lock at a time, so that a += b and b += a cannot wait for each other.
        with other._lock, other._place.visit():
            if other._cells is None:
                return self
            source, terms, counted = other._place, other._terms, other._counted
            cells = other._cells + 0
        with self._lock, self._place.visit():
            terms = _within_headroom(self._terms + terms)
            if self._cells is None:
                self._cells, self._place = cells, source
            else:
                self._open_at(self._place)
                self._cells[:] = merged(self._cells, _moved(cells, source, self._place))
            self._terms, self._counted = terms, self._counted and counted
        return self

    def __add__(self, other: "Accumulator") -> "Accumulator":
        return self.__copy__().__iadd__(other)

    def __radd__(self, other: Literal[0]) -> "Accumulator":
        """Python's own `sum` starts from 0."""
        return self.__copy__() if type(other) is int and other == 0 else NotImplemented

    def __copy__(self) -> "Accumulator":
        return Accumulator(self.dtype, self.shape).__iadd__(self)

    @_eager
    def all_reduce(self, group: Any = None) -> Self:
        """Become the sum of all the processes' accumulators. Each of them must call it.

        `group` is a torch.distributed group or an mpi4py communicator. By default it is torch's
        default group if there is one, and otherwise MPI's COMM_WORLD.
        """
        add_up = collective_of(group)
        with self._lock, self._place.visit():
            place = self._place
            # The tally goes first, so that every process refuses before any sends a wrong size.
            *fields, on_gpus = add_up(np.array([*self._tally(), place.on_gpu], np.int64)).tolist()
            tally = self._checked(Tally(*fields))
            state = summable(self._cells_at(place))
            self._restore(tally, add_up(state if on_gpus == tally.states else place.fetch(state)))
        return self

    @_eager
    def to_integers(self) -> Array:
        """The whole state, as a NumPy vector of int64. Up to 2^30 of them merge by plain addition.

        >>> import reducelab
        >>> a, b = (reducelab.Accumulator("float64").add(x) for x in ([1e16, 1], [1, -1e16]))
        >>> both = a.to_integers() + b.to_integers()
        >>> float(reducelab.Accumulator.from_integers(both, "float64").result())
        2.0
        """
        with self._lock:
            return np.append(self._tally(), summable(self._cells_at(host())))

    @classmethod
    @_eager
    def from_integers(cls, integers: Any, dtype: Any, shape: int | Shape = ()) -> Self:
        """From what `to_integers` gave, or a sum of such."""
        total, integers, head = cls(dtype, shape), np.asarray(integers), len(Tally._fields)
        wanted = (head + total.nbytes // 8,)
        if integers.dtype.name != "int64" or integers.shape != wanted:
            raise ValueError(
                f"the state of a {total.dtype} accumulator of shape {total.shape} is int64 of "
                f"shape {wanted}, not {integers.dtype} of shape {integers.shape}"
            )
        tally = total._checked(Tally(*integers[:head].tolist()))
        total._restore(tally, integers[head:].reshape(total._grid).copy())
        return total

    @staticmethod
    def cells_per_total(dtype: Any) -> int:
        """The 64-bit cells of one total, here and in reducelab.h."""
        return CELLS[float_name(dtype)]

    @classmethod
    @_eager
    def from_cells(cls, cells: Any, dtype: Any, terms: int | None = None) -> Self:
        """A copy of the totals that your kernel has filled through reducelab.h.

        `cells` is int64 or uint64, of shape (cells_per_total(dtype), *shape). Only `mean` needs
        to be told how many `terms` each total took.
        """
        place, cells, ((_, kind, _, _), shape) = locate(cells)
        total = cls(dtype, shape[1:])
        if kind not in ("int64", "uint64") or shape[:1] != total._grid[:1]:
            raise ValueError(
                f"the cells of {total.dtype} totals are int64 with a first axis of "
                f"{total._grid[0]}, not {kind} of shape {shape}"
            )
        if terms is not None and operator.index(terms) < 0:
            raise ValueError(f"terms cannot be negative: {terms}")
        with place.visit():
            state = summable(place.take(cells).reshape(total._grid))
            worth = _within_headroom(terms_worth(state, total.dtype))
            total._place, total._cells = place, as_cells(state)
        total._terms = worth if terms is None else _within_headroom(int(terms))
        total._counted = terms is not None
        return total

    def __getstate__(self) -> dict[str, Any]:
        integers = self.to_integers().astype("<i8", copy=False).tobytes()
        return {"version": VERSION, "dtype": self.dtype, "shape": self.shape, "integers": integers}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] != VERSION:
            raise ValueError(
                f"this Accumulator was stored in format {state['version']}, and this reducelab "
                f"reads format {VERSION}: upgrade reducelab"
            )
        integers = np.frombuffer(state["integers"], "<i8")
        vars(self).update(vars(self.from_integers(integers, state["dtype"], state["shape"])))

    def _as_array(self, numbers: Any) -> Array:
        """Python's numbers have no dtype, so they are taken if this one holds them exactly."""
        given = np.array(numbers, object)
        refuse_masked(numbers, given.ndim)
        with np.errstate(over="ignore"):
            held: Array = given.astype(np.float64).astype(DTYPES[self.dtype])
        if np.any((held.astype(np.float64).astype(object) != given) & (given == given)):
            raise TypeError(f"{self.dtype} would round these numbers; pass an array of that dtype")
        return held

    def _open_at(self, place: Place) -> None:
        """Make the totals ready to be changed there."""
        capturing = place.capturing()
        if self._cells is None or place is not self._place:
            if capturing or self._in_graph:
                raise RuntimeError(
                    "a CUDA graph adds to totals where they lie: add a first chunk before the "
                    "capture, and then only chunks of that library on that GPU"
                )
            self._cells, self._place = self._cells_at(place), place
        if capturing:
            self._in_graph, self._counted = True, False

    def _cells_at(self, place: Place) -> Any:
        if self._cells is None:
            return place.zeros(self._grid)
        return _moved(self._cells, self._place, place)

    @_eager
    def _rounded(self, dtype: Any, terms: int | None) -> Any:
        result = self.dtype if dtype is None else float_name(dtype)
        with self._lock:
            cells = self._cells_at(self._place)
            return self._place.round(cells, self.dtype, result, self.shape, terms)

    def _tally(self) -> Tally:
        signature = zlib.crc32(f"{VERSION} {self.dtype} {self.shape}".encode())
        return Tally(1, signature, self._terms & LOW, self._terms >> 32, int(not self._counted))

    def _checked(self, tally: Tally) -> Tally:
        if tally.states < 1 or tally.signature != tally.states * self._tally().signature:
            raise ValueError(
                f"the accumulators differ: this one is {self.dtype} of shape {self.shape}, and "
                "another has a different dtype or shape, or comes from another release's format"
            )
        if tally.states > 2**30:
            raise OverflowError(f"at most 2^30 states can be added at once, not {tally.states:,}")
        _within_headroom(tally.terms_low + (tally.terms_high << 32))
        return tally

    def _restore(self, tally: Tally, state: Any) -> None:
        cells = as_cells(self._place.take(state))
        if self._cells is None:
            self._cells = cells
        else:
            self._cells[:] = cells  # a CUDA graph may know where they are
        self._terms, self._counted = tally.terms_low + (tally.terms_high << 32), not tally.uncounted


@lru_cache(maxsize=4096)
def _summing(dtype: str, shape: Shape, axis: Axis, kept: Shape) -> tuple[Reduction, int]:
    """With its terms for each total."""
    axes = tuple(range(len(shape) - len(kept))) if axis is None else axis
    reduction = along_axes("sum", dtype, tuple(shape), axes, False, None)
    if reduction.out_shape != kept:
        raise ValueError(
            f"the accumulator's shape is {kept}, and a chunk of shape {reduction.shape} "
            f"sums to {reduction.out_shape}"
        )
    return reduction, reduction.terms


def float_name(dtype: Any) -> str:
    name = None if dtype is None else dtype_name(dtype)
    if name not in CELLS:
        raise TypeError(f"an exact total's dtype must be one of {', '.join(CELLS)}, not {name}")
    return name


def _moved(cells: Any, source: Place, target: Place) -> Any:
    return cells if source is target else target.take(source.fetch(cells))


def _within_headroom(terms: int) -> int:
    if terms > MOST_TERMS:
        raise OverflowError(f"a total holds at most 2^62 terms, and this would make {terms:,}")
    return terms
