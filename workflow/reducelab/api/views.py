"""Strided views of a device's memory, and the launch that copies one."""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from reducelab.catalogue.exact.layout import struct
from reducelab.catalogue.launch import Build, Launch, Limits
from reducelab.catalogue.sources import read_source
from reducelab.layout import KERNELS


class View(NamedTuple):
    start: int  # in bytes, from a 16-byte boundary or from the start of a buffer
    itemsize: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.itemsize

    @property
    def aligned(self) -> bool:
        steps = [stride for k, stride in zip(self.shape, self.strides, strict=True) if k > 1]
        return math.gcd(self.start, *steps) % self.itemsize == 0

    @property
    def dense(self) -> bool:
        return not self.strides or self.strides == (self.itemsize,)


@cache
def _build(itemsize: int, axes: int) -> Build:
    source = read_source(KERNELS / "harness" / "gather" / "gather.h")
    return Build(source, ("gather",), (("WORD_BYTES", str(itemsize)), ("AXES", str(axes))))


@lru_cache(maxsize=1024)
def gather(view: View, limits: Limits) -> Launch:
    """The launch that copies a view's elements from `source` to `target`."""
    if not view.aligned:
        view = View(view.start, 1, (*view.shape, view.itemsize), (*view.strides, 1))
    n, shape = math.prod(view.shape), view.shape or (1,)
    block = min(256, limits.max_block)
    grid = math.ceil(n / block) if limits.cpu else min(math.ceil(n / block), 64 * limits.units)
    args = ("source", struct(view.start, *shape, *(view.strides or [0])), np.int64(n), "target")
    return Launch(_build(view.itemsize, len(shape)), "gather", (grid,), (block,), args)
