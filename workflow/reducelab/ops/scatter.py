"""A scatter-add: each value goes into the bin that its index names."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from reducelab.data.datafile import MAX_BINS
from reducelab.data.skews import INDEX_DTYPES, SKEWS, make_index
from reducelab.data.span import Chunk, Span
from reducelab.errors import UserError
from reducelab.numerics.dtypes import Array
from reducelab.ops.op import Axis, Op

if TYPE_CHECKING:
    from reducelab.ops.inputs import Input
    from reducelab.ops.problem import Problem


class Scatter(Op):
    name = "scatter"
    indices = ("index",)
    arguments = ("bins",)
    axes: tuple[Axis, ...] = (
        Axis("bins", "bins", 1024),
        Axis("skews", "skew", SKEWS[0], SKEWS),
        Axis("index_dtypes", "index_dtype", INDEX_DTYPES[0], INDEX_DTYPES),
    )
    probe_sizes: tuple[int, ...] = (0, 1, 257, 2**16 + 3)
    probe_layouts = tuple({"bins": bins, "skew": "uniform"} for bins in (1, 1000, 2**16 + 1))
    build_layouts = tuple({"bins": bins, "index_dtype": "int32"} for bins in (16, 2**20))

    def check(self, problem: "Problem") -> None:
        if not 1 <= (problem.bins or 0) <= MAX_BINS:
            raise UserError(f"a scatter-add needs from 1 to {MAX_BINS:,} bins, not {problem.bins}")

    def sizes(self, problem: "Problem") -> dict[str, int]:
        return {"n": problem.n, "bins": problem.bins or 1}

    def shape(self, problem: "Problem") -> tuple[int, ...]:
        return (problem.bins or 1,)

    def make_indices(self, data: "Input", span: Span) -> Chunk:
        skew, dtype = data.skew or SKEWS[0], data.dtypes["index"]
        return {
            "index": make_index(span, data.bins or 1, skew, dtype, self.row_length(data.problem))
        }

    def targets(self, problem: "Problem", start: int, chunk: Mapping[str, Array]) -> Array:
        return chunk["index"]
