"""What an operation says about itself: its terms, and a map from terms to outputs.

The defaults here describe a plain sum.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from reducelab.data.span import Chunk, Lines, Span
from reducelab.numerics.dtypes import Array

if TYPE_CHECKING:
    from reducelab.ops.inputs import Input
    from reducelab.ops.problem import Problem

Layout = Mapping[str, Any]  # values for an operation's axes, by field
Extents = tuple[int, ...]


@dataclass(frozen=True)
class Axis:
    """Something that an experiment varies, besides the dtype, the size and the dataset."""

    key: str  # of its list in a config
    field: str  # of an Input
    default: Any
    choices: tuple[str, ...] = ()
    kind: Literal["size", "shape", "position"] = "size"  # with no choices: 2^10, 64 x 2^10 or -1


class Op:
    name: str
    factors: tuple[str, ...] = ("x",)  # the inputs whose product is a term; there are n terms
    indices: tuple[str, ...] = ()  # the inputs that say where terms go
    arguments: tuple[str, ...] = ()  # the fields of a Problem that follow the inputs in a call
    axes: tuple[Axis, ...] = ()
    takes_sizes = True  # or its axes decide n
    batched = False  # whether x has rows, and its result is a batch of rows that need not meet
    # Empty, and either side of a warp, a block, a tile and a launch's worth of threads.
    probe_sizes: tuple[int, ...] = (0, 1, 33, 257, 4097, 2**19 + 3)
    probe_layouts: tuple[Layout, ...] = ({},)
    build_layouts: tuple[Layout, ...] = ({},)  # enough for a launch to take each of its paths
    drives_simulation = False

    # Its sizes.

    def check(self, problem: "Problem") -> None:
        """Raise UserError if the sizes make no such problem."""

    def fields(self, size: int, layout: Layout) -> Layout:
        """An Input's n and axes, for one of a config's `sizes` and a value of each axis."""
        return {**layout, "n": size}

    def layout_of(self, x: Extents, index: Extents | None) -> Layout:
        """The axes that the shapes of a user's arrays decide."""
        return {}

    def sizes(self, problem: "Problem") -> dict[str, int]:
        """The names that a manifest may use in expressions, and pass to a kernel."""
        return {"n": problem.n, "bins": 1}

    def shape(self, problem: "Problem") -> Extents:
        """Of the output, as a kernel writes it."""
        return ()

    def array_shape(self, problem: "Problem", role: str) -> Extents:
        """Of an input, or of "out", as an array library sees it."""
        return problem.shape if role == "out" else (problem.length(role),)

    def resized(self, problem: "Problem", n: int) -> "Problem":
        """A like problem of at most n terms. A smaller one can run on the original's inputs."""
        return replace(problem, n=n)

    # Its terms.

    def position(self, problem: "Problem", role: str, term: int) -> int:
        """Which element of an input serves this term. For term n, the input's length."""
        return term

    def row_length(self, problem: "Problem") -> int:
        """How many terms share an element of an input. A chunk never parts them."""
        return 1

    def lines(self, problem: "Problem") -> Lines | None:
        """Where the terms lie that can meet in one output, unless any may."""
        return None

    def make_indices(self, data: "Input", span: Span) -> Chunk:
        """A stretch of the inputs that no dataset gives."""
        return {}

    def targets(self, problem: "Problem", start: int, chunk: Mapping[str, Array]) -> Array:
        """The flat output that each term goes into, for a chunk that begins at term `start`.

        An operation whose shape is () is not asked.
        """
        raise NotImplementedError

    # Its batch, if it is `batched`.

    def result_rows(self, problem: "Problem", result: Array) -> Array:
        """A flat result as a matrix, with a row for each member of the batch."""
        raise NotImplementedError

    def rebatched(
        self, problem: "Problem", arrays: Chunk, parts: Sequence[range]
    ) -> tuple["Problem", Chunk]:
        """The batch that holds these members, each with its own terms in their own order."""
        raise NotImplementedError
