"""Strided views of a device's memory: finding those that need no copy, and copying the rest."""

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from reducelab.catalogue.launch import Build, Launch, Limits
from reducelab.catalogue.sources import read_source
from reducelab.layout import KERNELS


class View(NamedTuple):
    start: int  # an address, or an offset into a buffer
    itemsize: int
    shape: tuple[int, ...] = ()  # none, for elements that are known to be consecutive
    strides: tuple[int, ...] = ()  # in bytes

    @property
    def dense(self) -> bool:
        return not self.strides or self.strides == (self.itemsize,)


def in_memory_order(views: Sequence[View]) -> list[View]:
    """The same elements, still paired with each other, in the order of the first view's memory.

    The order cannot change an exact result, so a transposed or reversed array is dense too.
    """
    ordered = _ordered(*[view[1:] for view in views])
    return [View(a.start + b.start, *b[1:]) for a, b in zip(views, ordered, strict=True)]


@lru_cache(maxsize=1024)
def _ordered(*layouts: tuple[Any, ...]) -> list[View]:
    views = [View(0, *layout) for layout in layouts]
    if 0 in views[0].shape:
        return [View(0, view.itemsize) for view in views]
    starts = [0] * len(views)
    lengths = [length for length in views[0].shape if length != 1]
    steps = [[s for k, s in zip(v.shape, v.strides, strict=True) if k != 1] for v in views]
    axes: list[tuple[int, Sequence[int]]] = []
    for length, *strides in sorted(zip(lengths, *steps, strict=True), key=lambda a: -abs(a[1])):
        if strides[0] < 0:
            starts = [at + (length - 1) * s for at, s in zip(starts, strides, strict=True)]
            strides = [-stride for stride in strides]
        axes.append((length, strides))
    return [
        _merged(start, view.itemsize, [(length, strides[k]) for length, strides in axes])
        for k, (start, view) in enumerate(zip(starts, views, strict=True))
    ]


def _merged(start: int, itemsize: int, axes: Sequence[tuple[int, int]]) -> View:
    shape: list[int] = []
    strides: list[int] = []
    for length, stride in axes:
        if strides and strides[-1] == length * stride:
            shape[-1], strides[-1] = shape[-1] * length, stride
        else:
            shape.append(length)
            strides.append(stride)
    return View(start, itemsize, tuple(shape), tuple(strides))


@cache
def _build(itemsize: int, axes: int) -> Build:
    source = read_source(KERNELS / "harness" / "gather" / "gather.h")
    return Build(source, ("gather",), (("WORD_BYTES", str(itemsize)), ("AXES", str(axes))))


@lru_cache(maxsize=1024)
def gather(view: View, n: int, limits: Limits) -> Launch:
    """The launch that copies a view's n elements from `source` to `target`."""
    fields = np.array([view.start, *(view.shape or [n]), *(view.strides or [view.itemsize])], "i8")
    struct = fields.view(f"V{fields.nbytes}")[0]
    block = min(256, limits.max_block)
    grid = math.ceil(n / block) if limits.cpu else min(math.ceil(n / block), 64 * limits.units)
    args = ("source", struct, np.int64(n), "target")
    return Launch(_build(view.itemsize, fields.size // 2), "gather", (grid,), (block,), args)
