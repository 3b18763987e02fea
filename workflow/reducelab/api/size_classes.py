"""Rounding sizes up, so that one launch plan serves many.

A kernel takes its sizes as arguments, and is right in any grid. Only the width of its loads rests
on them, so a rounded size keeps the powers of two that divide it, up to the widest load.
"""

import math
from dataclasses import replace
from functools import lru_cache

from reducelab.api.reduction import Shape
from reducelab.catalogue.exact.layout import Strides, ViewProblem

WIDEST_LOAD = 32  # elements
FEW_ELEMENTS = 2**17  # up to here, a launch that is twice too large costs nothing
FEW_ROWS = 2**12
LARGEST_ROUNDED = 2**30  # so that rounding takes no size past a limit


def _rounded(size: int, bits: int, widest_load: int) -> int:
    """The largest size with the same leading bits and the same divisibility."""
    if not 2 < size < LARGEST_ROUNDED:
        return size
    step, divisor = 1 << max(0, (size - 1).bit_length() - bits), size & -size
    top = -(-size // step) * step
    return top - divisor if divisor < min(step, widest_load) else top


@lru_cache(maxsize=4096)
def _coarse(size: int) -> int:
    return _rounded(size, 0, WIDEST_LOAD)


@lru_cache(maxsize=4096)
def _fine(size: int) -> int:
    return _rounded(size, 4, WIDEST_LOAD)


@lru_cache(maxsize=4096)
def _rows(count: int) -> int:
    """Rows and bins, which no load runs along. A `Segments` and its uses must round them alike."""
    return _rounded(count, 0 if count <= FEW_ROWS else 4, 1)


def covering_sizes(shape: Shape, bins: int | None) -> Shape:
    """The shape rounded up, and then the bins, if there are any."""
    if bins is not None:
        return (_rows(shape[0]), *shape[1:], _rows(bins)) if shape else (_rows(bins),)
    elements = math.prod(shape)
    if elements <= FEW_ELEMENTS:
        return (*map(_coarse, shape),)
    return (*map(_fine, shape),) if elements <= LARGEST_ROUNDED else shape


def covering_problem(problem: ViewProblem) -> ViewProblem:
    layout = problem.layout
    if problem.bins:
        rows, bins = _rows(layout.length), _rows(layout.groups)
        layout = layout._replace(groups=bins, length=rows)
        return replace(problem, n=rows * layout.columns, bins=bins, layout=layout)
    groups, columns, runs, length = covering_sizes(layout[:4], None)
    # The kernels find their results by the layout that they are given, so the plan need not know.
    layout = layout._replace(groups=groups, columns=columns, runs=runs, length=length, out_group=0)
    if layout.x == layout.y:  # or else the divisibility of their differences counts too
        strides = Strides(*map(_coarse if layout.span <= FEW_ELEMENTS else _fine, layout.x))
        layout = layout._replace(x=strides, y=strides)
    return replace(problem, n=layout.terms, layout=layout)
