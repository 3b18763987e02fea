"""What an operation says about itself: its terms, and a map from terms to outputs.

The defaults here describe a plain sum.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from reducelab.data.span import Chunk, Span
from reducelab.numerics.dtypes import Array

if TYPE_CHECKING:
    from reducelab.ops.inputs import Input
    from reducelab.ops.problem import Problem

Layout = Mapping[str, Any]  # values for an operation's axes, by field


@dataclass(frozen=True)
class Axis:
    """Something that an experiment varies, besides the dtype, the size and the dataset."""

    key: str  # of its list in a config
    field: str  # of an Input, and its column in the tables
    default: Any
    choices: tuple[str, ...] = ()  # with none it is a size, such as 2^10


class Op:
    name: str
    factors: tuple[str, ...] = ("x",)  # the inputs whose product is a term; there are n terms
    indices: tuple[str, ...] = ()  # the inputs that say where terms go
    axes: tuple[Axis, ...] = ()
    # Empty, and either side of a warp, a block, a tile and a launch's worth of threads.
    probe_sizes: tuple[int, ...] = (0, 1, 33, 257, 4097, 2**19 + 3)
    probe_layouts: tuple[Layout, ...] = ({},)
    build_layouts: tuple[Layout, ...] = ({},)  # enough for a launch to take each of its paths
    drives_simulation = False

    def check(self, problem: "Problem") -> None:
        """Raise UserError if the sizes make no such problem."""

    def sizes(self, problem: "Problem") -> dict[str, int]:
        """The names that a manifest may use in expressions, and pass to a kernel."""
        return {"n": problem.n, "bins": 1}

    def shape(self, problem: "Problem") -> tuple[int, ...]:
        """Of the output."""
        return ()

    def position(self, problem: "Problem", role: str, term: int) -> int:
        """Which element of an input serves this term. For term n, the input's length."""
        return term

    def make_indices(self, data: "Input", span: Span) -> Chunk:
        """A stretch of the inputs that no dataset gives."""
        return {}

    def targets(self, problem: "Problem", start: int, chunk: Mapping[str, Array]) -> Array:
        """The flat output that each term goes into, for a chunk that begins at term `start`.

        An operation whose shape is () is not asked.
        """
        raise NotImplementedError
