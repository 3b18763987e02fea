"""The sums along one axis of an array: of its rows, of its columns, or of anything between."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from reducelab.data.datafile import MAX_BINS
from reducelab.errors import UserError
from reducelab.numerics.dtypes import Array
from reducelab.ops.op import Op

if TYPE_CHECKING:
    from reducelab.ops.problem import Problem


class AxisSum(Op):
    """A kernel sees x, in C order, as [outer, length, inner], and writes [outer, inner]."""

    name = "axis_sum"
    build_layouts = tuple(
        {"extents": extents, "axis": axis}
        for extents in ((2**18, 2**4), (2**10, 2**12), (2**2, 2**20))
        for axis in (0, 1)
    )

    def check(self, problem: "Problem") -> None:
        extents, axis = problem.extents, problem.axis
        if not extents or min(extents) < 0 or math.prod(extents) != problem.n:
            raise UserError(f"{extents} is not a shape of {problem.n:,} elements")
        if axis is None or not 0 <= axis < len(extents):
            raise UserError(f"an array of shape {extents} has no axis {axis}")
        if problem.cells > MAX_BINS:
            raise UserError(f"{problem.cells:,} sums are more than the limit of {MAX_BINS:,}")

    def sizes(self, problem: "Problem") -> dict[str, int]:
        assert problem.extents and problem.axis is not None
        extents, axis = problem.extents, problem.axis
        outer, inner = math.prod(extents[:axis]), math.prod(extents[axis + 1 :])
        return {"n": problem.n, "outer": outer, "length": extents[axis], "inner": inner}

    def shape(self, problem: "Problem") -> tuple[int, ...]:
        sizes = self.sizes(problem)
        return sizes["outer"], sizes["inner"]

    def targets(self, problem: "Problem", start: int, chunk: Mapping[str, Array]) -> Array:
        sizes = self.sizes(problem)
        line, column = np.divmod(np.arange(start, start + chunk["x"].size), sizes["inner"])
        return np.asarray(line // sizes["length"] * sizes["inner"] + column)
