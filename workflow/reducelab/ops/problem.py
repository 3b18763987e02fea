"""One operation at one size, with no data: all that a launch depends on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from reducelab.numerics.dtypes import DTYPES, Array
from reducelab.ops import OPS


@dataclass(frozen=True)
class Problem:
    op: str
    dtype: str
    n: int
    bins: int | None = None
    index_dtype: str | None = None
    result_dtype: str | None = None  # in place of the variant's own
    extents: tuple[int, ...] | None = None  # the shape of x, where one of its axes is summed
    axis: int | None = None  # counted from 0
    width: int | None = None  # of the rows that are added into bins

    def input_dtypes(self) -> dict[str, np.dtype[Any]]:
        """By role, in the order that a kernel takes them."""
        op = OPS[self.op]
        dtypes = dict.fromkeys(op.factors, DTYPES[self.dtype])
        for role in op.indices:
            dtypes[role] = DTYPES[self.index_dtype or "int32"]
        return dtypes

    def position(self, role: str, term: int) -> int:
        return OPS[self.op].position(self, role, term)

    def length(self, role: str) -> int:
        return self.position(role, self.n)

    def input_bytes(self) -> dict[str, int]:
        return {role: self.length(role) * t.itemsize for role, t in self.input_dtypes().items()}

    @property
    def nbytes(self) -> int:
        return sum(self.input_bytes().values())

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the output."""
        return OPS[self.op].shape(self)

    @property
    def cells(self) -> int:
        """How many outputs there are."""
        return math.prod(self.shape)

    def array_shape(self, role: str) -> tuple[int, ...]:
        """Of an input, or of "out", as an array library sees it."""
        return OPS[self.op].array_shape(self, role)

    def resized(self, n: int) -> "Problem":
        """A like problem of at most n terms. A smaller one can run on this one's inputs."""
        return OPS[self.op].resized(self, n)

    def sizes(self) -> dict[str, int]:
        return OPS[self.op].sizes(self)

    def targets(self, start: int, chunk: Mapping[str, Array]) -> Array | None:
        """The output that each term of a chunk goes into, or None where there is only a total."""
        return OPS[self.op].targets(self, start, chunk) if self.shape else None
