"""Where each output's terms lie in memory, as kernels/include/exact_layout.h has it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from reducelab.ops.problem import Problem


class Strides(NamedTuple):
    """In elements. `start` counts from a 16-byte boundary."""

    start: int = 0
    group: int = 0
    column: int = 0
    run: int = 0
    step: int = 1


class Layout(NamedTuple):
    """`groups` x `columns` outputs, each of `runs` x `length` terms."""

    groups: int = 1
    columns: int = 1
    runs: int = 1
    length: int = 0
    x: Strides = Strides()
    y: Strides = Strides()
    out_group: int = 0
    out_column: int = 1
    mean: bool = False  # each total is divided by its number of terms

    @property
    def outputs(self) -> int:
        return self.groups * self.columns

    @property
    def terms(self) -> int:
        return self.runs * self.length

    @property
    def plain(self) -> bool:
        """Whether it is one total of consecutive elements, from the start of each array."""
        return self == Layout(length=self.length)

    @property
    def span(self) -> int:
        """No count or offset is larger."""
        reaches = (
            abs(each.start) + sum(k * abs(s) for k, s in zip(self[:4], each[1:], strict=True))
            for each in (self.x, self.y)
        )
        return max(self.outputs, self.terms, *reaches)

    def struct(self, word: str = "i8") -> np.void:
        return struct(*self[:4], *self.x, *self.y, self.out_group, self.out_column, word=word)


def struct(*fields: int, word: str = "i8") -> np.void:
    """A kernel's argument that is a struct of integers."""
    words = np.array(fields, word)
    packed: np.void = words.view(f"V{words.nbytes}")[0]
    return packed


@dataclass(frozen=True)
class ViewProblem(Problem):
    """A problem on arrays as the API meets them, which need not be in C order."""

    layout: Layout = field(default_factory=Layout)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.layout.outputs,)


def layout_of(problem: Problem) -> Layout:
    if isinstance(problem, ViewProblem):
        return problem.layout
    sizes = problem.sizes()
    if problem.bins:
        width = sizes.get("width", 1)
        rows = Strides(column=1, step=width)
        return Layout(problem.bins, width, 1, problem.n // width, rows, rows, width)
    outer, length, inner = (
        sizes.get("outer", 1),
        sizes.get("length", problem.n),
        sizes.get("inner", 1),
    )
    if inner == 1:
        rows = Strides(column=length * (outer != 1))
        return Layout(1, outer, 1, length, rows, rows)
    columns = Strides(group=length * inner, column=1, step=inner)
    return Layout(outer, inner, 1, length, columns, columns, inner)
