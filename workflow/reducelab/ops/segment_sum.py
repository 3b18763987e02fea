"""Rows into bins: each row of values is added to the row of the output that its index names."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from reducelab.data.datafile import MAX_BINS
from reducelab.errors import UserError
from reducelab.numerics.dtypes import Array
from reducelab.ops.op import Op

if TYPE_CHECKING:
    from reducelab.ops.problem import Problem


class SegmentSum(Op):
    """A kernel reads x as [rows, width] and an index of [rows], and writes [bins, width]."""

    name = "segment_sum"
    indices = ("index",)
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

    def sizes(self, problem: "Problem") -> dict[str, int]:
        bins, width = self.shape(problem)
        return {"n": problem.n, "rows": problem.n // width, "width": width, "bins": bins}

    def shape(self, problem: "Problem") -> tuple[int, ...]:
        return problem.bins or 1, problem.width or 1

    def position(self, problem: "Problem", role: str, term: int) -> int:
        return term // (problem.width or 1) if role == "index" else term

    def targets(self, problem: "Problem", start: int, chunk: Mapping[str, Array]) -> Array:
        width = problem.width or 1
        return np.add.outer(chunk["index"].astype(np.int64) * width, np.arange(width)).ravel()
