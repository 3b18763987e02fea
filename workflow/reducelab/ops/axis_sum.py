"""The sums along one axis of an array: of its rows, of its columns, or of anything between."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from reducelab.data.datafile import MAX_BINS
from reducelab.data.span import Chunk, Lines
from reducelab.errors import UserError
from reducelab.numerics.dtypes import Array
from reducelab.ops.op import Axis, Extents, Layout, Op

if TYPE_CHECKING:
    from reducelab.ops.problem import Problem


class AxisSum(Op):
    """A kernel sees x, in C order, as [outer, length, inner], and writes [outer, inner]."""

    name = "axis_sum"
    arguments = ("axis",)
    axes = (
        Axis("shapes", "extents", (1024, 1024), kind="shape"),
        Axis("axes", "axis", -1, kind="position"),
    )
    takes_sizes = False
    batched = True
    probe_sizes = (0,)
    probe_layouts = tuple(
        {"extents": extents, "axis": axis}
        for extents, axes in {
            (3, 0): (1,),  # sums of nothing
            (33, 33): (0, 1),  # square, so that the wrong axis gives a result of the right size
            (130, 256): (0, 1),  # whole vectors, for the code that needs them
            (3, 2**14 + 3): (1,),  # rows that are long enough to split, and end in a tail
            (2**16 + 5, 3): (0, 1),  # more rows than a grid's second dimension can count
            (5, 259, 7): (1,),
        }.items()
        for axis in axes
    )
    build_layouts = tuple(
        {"extents": extents, "axis": axis}
        for extents in ((2**18, 2**4), (2**10, 2**12), (2**2, 2**20))
        for axis in (1, 0)
    )

    def check(self, problem: "Problem") -> None:
        extents, axis = problem.extents, problem.axis
        if not extents or min(extents) < 0 or math.prod(extents) != problem.n:
            raise UserError(f"{extents} is not a shape of {problem.n:,} elements")
        if axis is None or not 0 <= axis < len(extents):
            raise UserError(f"an array of shape {extents} has no axis {axis}")
        if not 1 <= problem.cells <= MAX_BINS:
            raise UserError(
                f"shape {extents} has {problem.cells:,} sums along axis {axis}, "
                f"and must have from 1 to {MAX_BINS:,}"
            )

    def fields(self, size: int, layout: Layout) -> Layout:
        extents, axis = layout["extents"], layout["axis"]
        from_end = -len(extents) <= axis < 0
        return {**layout, "n": math.prod(extents), "axis": axis + len(extents) * from_end}

    def layout_of(self, x: Extents, index: Extents | None) -> Layout:
        if len(x) < 2:
            raise UserError(
                f"its shape is {x}, and a sum along an axis needs two axes or more. "
                "For a flat file, give its `shape`."
            )
        return {"extents": x}

    def sizes(self, problem: "Problem") -> dict[str, int]:
        extents, axis = _layout(problem)
        outer, inner = math.prod(extents[:axis]), math.prod(extents[axis + 1 :])
        return {"n": problem.n, "outer": outer, "length": extents[axis], "inner": inner}

    def shape(self, problem: "Problem") -> Extents:
        sizes = self.sizes(problem)
        return sizes["outer"], sizes["inner"]

    def array_shape(self, problem: "Problem", role: str) -> Extents:
        extents, axis = _layout(problem)
        return (*extents[:axis], *extents[axis + 1 :]) if role == "out" else extents

    def resized(self, problem: "Problem", n: int) -> "Problem":
        """The first axes give way first. Rows stay rows, and columns stay columns."""
        if n >= problem.n:
            return problem
        extents = list(_layout(problem)[0])
        for k in range(len(extents)):
            extents[k] = min(extents[k], max(min(n, 1), n // math.prod(extents[k + 1 :])))
            if math.prod(extents) <= n:
                break
        return replace(problem, n=math.prod(extents), extents=tuple(extents))

    def lines(self, problem: "Problem") -> Lines:
        sizes = self.sizes(problem)
        return Lines(sizes["length"], sizes["inner"])

    def targets(self, problem: "Problem", start: int, chunk: Mapping[str, Array]) -> Array:
        return self.lines(problem).of(np.arange(start, start + chunk["x"].size))

    def result_rows(self, problem: "Problem", result: Array) -> Array:
        extents, axis = _layout(problem)
        batch = _batch_axis(problem)
        kept = result.reshape(*extents[:axis], 1, *extents[axis + 1 :])
        return np.moveaxis(kept, batch, 0).reshape(extents[batch], -1)

    def rebatched(
        self, problem: "Problem", arrays: Chunk, parts: Sequence[range]
    ) -> tuple["Problem", Chunk]:
        whole = arrays["x"].reshape(problem.array_shape("x"))
        x = whole.take(np.concatenate(parts), _batch_axis(problem))
        return replace(problem, n=x.size, extents=x.shape), {"x": x.reshape(-1)}


def _layout(problem: "Problem") -> tuple[Extents, int]:
    assert problem.extents and problem.axis is not None
    return problem.extents, problem.axis


def _batch_axis(problem: "Problem") -> int:
    """The first axis that is not summed."""
    return int(problem.axis == 0)
