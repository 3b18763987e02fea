"""Rows into bins: each row of values is added to the row of the output that its index names."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from reducelab.data.datafile import MAX_BINS
from reducelab.data.span import Chunk, Lines
from reducelab.errors import UserError
from reducelab.numerics.dtypes import Array
from reducelab.ops.op import Axis, Extents, Layout
from reducelab.ops.scatter import Scatter

if TYPE_CHECKING:
    from reducelab.ops.problem import Problem


class SegmentSum(Scatter):
    """A kernel reads x as [rows, width] and an index of [rows], and writes [bins, width]."""

    name = "segment_sum"
    axes = (Axis("widths", "width", 32), *Scatter.axes)
    batched = True
    probe_sizes = (0, 1, 2051)
    probe_layouts = (
        {"bins": 1, "width": 3, "skew": "uniform"},  # one bin takes every row
        {"bins": 33, "width": 33, "skew": "uniform"},  # square, and a warp and a tail wide
        {"bins": 4099, "width": 8, "skew": "zipf"},  # whole vectors; crowded bins and empty ones
    )
    build_layouts = tuple(
        {"bins": bins, "width": width, "index_dtype": "int32"}
        for bins, width in ((16, 4), (2**16, 128))
    )

    def check(self, problem: "Problem") -> None:
        bins, width = problem.bins or 0, problem.width or 0
        if min(bins, width) < 1 or bins * width > MAX_BINS:
            raise UserError(
                f"bins x width must be from 1 to {MAX_BINS:,}, not {bins:,} x {width:,}"
            )
        if problem.n % width:
            raise UserError(f"{problem.n:,} values do not make whole rows of {width:,}")

    def fields(self, size: int, layout: Layout) -> Layout:
        """A size counts rows."""
        return {**layout, "n": size * layout["width"]}

    def layout_of(self, x: Extents, index: Extents | None) -> Layout:
        """An index may span several axes, as tokens [batch, time] do of [batch, time, width]."""
        if index is None:
            return {"width": math.prod(x[1:])}
        long = [extent for extent in index if extent != 1]
        for k in range(1, max(2, len(x))):
            if long in ([extent for extent in x[:k] if extent != 1], [math.prod(x[:k])]):
                return {"width": math.prod(x[k:])}
        advice = ""
        if index == x:
            advice = " For an index of each value, the operation is scatter."
        elif len(index) == 2 and x[0] in index:
            advice = f" Choose a `{'column' if index[0] == x[0] else 'row'}` of the index."
        raise UserError(
            f"its shape is {x}, and its index's is {index}, which is not one for each row.{advice}"
        )

    def sizes(self, problem: "Problem") -> dict[str, int]:
        bins, width = self.shape(problem)
        return {"n": problem.n, "rows": problem.n // width, "width": width, "bins": bins}

    def shape(self, problem: "Problem") -> Extents:
        return problem.bins or 1, self.row_length(problem)

    def array_shape(self, problem: "Problem", role: str) -> Extents:
        if role == "x":
            return problem.length("index"), self.row_length(problem)
        return super().array_shape(problem, role)

    def resized(self, problem: "Problem", n: int) -> "Problem":
        return replace(problem, n=n - n % self.row_length(problem))

    def position(self, problem: "Problem", role: str, term: int) -> int:
        return term // self.row_length(problem) if role == "index" else term

    def row_length(self, problem: "Problem") -> int:
        return problem.width or 1

    def lines(self, problem: "Problem") -> Lines:
        return Lines(*self.array_shape(problem, "x"))

    def targets(self, problem: "Problem", start: int, chunk: Mapping[str, Array]) -> Array:
        width = self.row_length(problem)
        cells = np.add.outer(chunk["index"].astype(np.int64) * width, np.arange(width))
        return np.asarray(cells.reshape(-1)[start % width :][: chunk["x"].size])

    def result_rows(self, problem: "Problem", result: Array) -> Array:
        return result.reshape(problem.shape)

    def rebatched(
        self, problem: "Problem", arrays: Chunk, parts: Sequence[range]
    ) -> tuple["Problem", Chunk]:
        index, rows, renumbered, bins = arrays["index"], [], [], 0
        for part in parts:
            rows.append(np.flatnonzero((part.start <= index) & (index < part.stop)))
            renumbered.append(index[rows[-1]] + (bins - part.start))
            bins += len(part)
        x = arrays["x"].reshape(problem.array_shape("x"))[np.concatenate(rows)]
        new = {"x": x.reshape(-1), "index": np.concatenate(renumbered)}
        return replace(problem, n=x.size, bins=bins), new
