"""Fitting strided arrays to the kernels' layout, and copying only those that do not fit.

The order of the terms cannot change an exact result, so summed axes may be swapped and reversed.
"""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from reducelab.api.reduction import COMPLEX, Reduction
from reducelab.api.views import View
from reducelab.catalogue.exact.layout import Layout, Strides, ViewProblem


class Operand(NamedTuple):
    """Where a kernel finds one input."""

    offset: int = 0  # in bytes, from what its view's `start` counts from
    copy: View | None = None  # to be gathered, and read in its place


class Arrangement(NamedTuple):
    problem: ViewProblem
    operands: tuple[Operand, ...]


class _Axis(NamedTuple):
    length: int
    strides: tuple[int, ...]  # in bytes for each input, and last in elements for the result


@lru_cache(maxsize=4096)
def arrange(reduction: Reduction, *views: View, in_place: bool = True) -> Arrangement:
    """Without `in_place`, every input is copied."""
    r = reduction
    if r.dtype in COMPLEX:
        r, views = _as_pairs(r, *views)
    in_place = in_place and all(view.aligned for view in views)
    if r.op == "segment_sum":
        layout, operands = _rows_into_bins(r, views[0], views[1], in_place)
    else:
        layout, operands = _along_axes(r, views, in_place)
    n = layout.terms * (layout.columns if r.bins is not None else 1)
    bins = None if r.bins is None else layout.groups
    problem = ViewProblem(r.op, r.dtype, n, bins, r.index_dtype, r.result_dtype, layout=layout)
    return Arrangement(problem, operands)


def _as_pairs(r: Reduction, values: View, *index: View) -> tuple[Reduction, tuple[View, ...]]:
    """Complex numbers are floats with one more axis, which is kept."""
    half = values.itemsize // 2
    pairs = View(values.start, half, (*values.shape, 2), (*values.strides, half))
    real = r._replace(dtype=COMPLEX[r.dtype], result_dtype=COMPLEX[r.result_dtype])
    op = r.op if r.bins is None else "segment_sum"
    return real._replace(op=op, shape=pairs.shape), (pairs, *index)


def _strides(view: View, shape: Sequence[int]) -> list[int]:
    """Along each axis of `shape`. The view is broadcast to that, or differs only by ones."""
    own = [stride for length, stride in zip(view.shape, view.strides, strict=True) if length != 1]
    if len(own) == len(shape) - shape.count(1):
        return [0 if length == 1 else own.pop(0) for length in shape]
    lengths = (1,) * (len(shape) - len(view.shape)) + view.shape
    return [0 if length == 1 else own.pop(0) for length in lengths]


def _merged(axes: Iterable[_Axis]) -> list[_Axis]:
    merged: list[_Axis] = []
    for axis in axes:
        if merged and merged[-1].strides == tuple(axis.length * s for s in axis.strides):
            merged[-1] = _Axis(merged[-1].length * axis.length, axis.strides)
        elif axis.length != 1:
            merged.append(axis)
    return merged


def _slowest_first(axes: Iterable[_Axis]) -> list[_Axis]:
    return _merged(sorted(axes, key=lambda axis: -max(map(abs, axis.strides[:-1]))))


def _copy(view: View, axes: Sequence[_Axis], k: int = 0) -> Operand:
    own = _merged(_Axis(axis.length, (axis.strides[k],)) for axis in axes)
    shape, strides = tuple(a.length for a in own), tuple(a.strides[0] for a in own)
    return Operand(0, View(view.start, view.itemsize, shape, strides))


def _consecutive(view: View, axes: Sequence[_Axis], k: int, start: int, in_place: bool) -> Operand:
    """An input that a kernel takes by its first element alone."""
    copied = _copy(view, axes, k)
    assert copied.copy
    return Operand(start) if in_place and copied.copy.dense else copied


def _along_axes(
    r: Reduction, views: Sequence[View], in_place: bool
) -> tuple[Layout, tuple[Operand, ...]]:
    kept: list[_Axis] = []
    summed: list[_Axis] = []
    outputs, every = (
        1,
        list(enumerate(zip(r.shape, *(_strides(v, r.shape) for v in views), strict=True))),
    )
    for k, (length, *strides) in reversed(every):
        if k in r.axes:
            summed.append(_Axis(length, (*strides, 0)))
        else:
            kept.insert(0, _Axis(length, (*strides, outputs)))
            outputs *= length
    rows = Strides(column=r.terms * (outputs > 1))
    dense = Layout(1, outputs, 1, r.terms, rows, rows, mean=r.mean)
    if r.bins:
        dense = Layout(r.bins, 1, 1, r.terms, Strides(column=1), Strides(column=1), 1)
    if not outputs * r.terms:
        return dense, (Operand(),) * len(views)

    starts, forward = [view.start for view in views], []
    for length, signed in summed:
        if signed[0] < 0:
            starts = [at + (length - 1) * s for at, s in zip(starts, signed, strict=False)]
        forward.append(_Axis(length, tuple(-s for s in signed) if signed[0] < 0 else signed))
    runs, groups = _slowest_first(forward), _slowest_first(kept)
    if r.bins:
        operands = [_consecutive(v, runs, k, starts[k], in_place) for k, v in enumerate(views)]
        if forward == summed or not any(operand.copy for operand in operands):
            return dense, tuple(operands)
    if r.bins or not in_place or max(len(runs), len(groups)) > 2:
        order = [*kept, *_slowest_first(summed)]
        return dense, tuple(_copy(view, order, k) for k, view in enumerate(views))

    size, count = views[0].itemsize, len(views)
    absent = _Axis(1, (0,) * (count + 1))
    group, column = [absent, *(groups or [_Axis(1, (*(0,) * count, 1))])][-2:]
    run, step = [absent, *(runs or [_Axis(1, (size,) * count)])][-2:]
    axes = (group, column, run, step)
    x, y = (
        Strides(starts[k] // size, *(a.strides[k] // size for a in axes))
        for k in (0, len(views) - 1)
    )
    lengths = (group.length, column.length, run.length, step.length)
    layout = Layout(*lengths, x, y, group.strides[-1], column.strides[-1], r.mean)
    return layout, (Operand(),) * len(views)


def _rows_into_bins(
    r: Reduction, values: View, index: View, in_place: bool
) -> tuple[Layout, tuple[Operand, ...]]:
    lead, size = len(r.axes), values.itemsize  # a complex scatter's rows may have several axes
    width = math.prod(r.shape[lead:]) * bool(r.bins)
    rows, strides, operand = r.terms, Strides(column=1, step=width), Operand()
    if rows * width:
        axes = [_Axis(k, (s,)) for k, s in zip(r.shape, _strides(values, r.shape), strict=True)]
        row, *more_rows = _merged(axes[:lead]) or [_Axis(1, (0,))]
        column, *more = _merged(axes[lead:]) or [_Axis(1, (size,))]
        if more_rows or more or not in_place:
            operand = _copy(values, axes)
        else:
            step = row.strides[0] // size
            strides = Strides(values.start // size, 0, column.strides[0] // size, 0, step)
    entries = [_Axis(k, (s,)) for k, s in zip(index.shape, index.strides, strict=True)]
    listed = _consecutive(index, entries, 0, index.start, in_place)
    layout = Layout(r.bins or 1, width, 1, rows, strides, strides, width)
    return layout, (operand, listed if rows and r.grouping != "use" else Operand())
