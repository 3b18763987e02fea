"""An operation's exact answer, from its terms and their outputs."""

from collections.abc import Iterable, Iterator, Mapping

from reducelab.errors import UserError
from reducelab.numerics.answer import Answer
from reducelab.numerics.dtypes import DTYPES, Array
from reducelab.numerics.oracle import exact_cells, exact_total
from reducelab.ops import OPS
from reducelab.ops.problem import Problem

Chunks = Iterable[Mapping[str, Array]]
Terms = tuple[list[Array], Array | None]  # their factors, and their targets


def exact_answer(op: str, chunks: Chunks, dtype: str, bins: int | None = None) -> Answer:
    """`solve`, for an operation whose outputs do not depend on n."""
    if op not in OPS:
        raise UserError(f"unknown operation {op!r}; choose from {', '.join(OPS)}")
    return solve(Problem(op, dtype, 0, bins), chunks)


def solve(problem: Problem, chunks: Chunks) -> Answer:
    """Reduce consecutive chunks exactly. Each maps the operation's roles to flat arrays."""
    OPS[problem.op].check(problem)
    pieces = _terms(problem, chunks)
    if not problem.shape:
        return exact_total((factors for factors, _ in pieces), problem.dtype)
    pairs = ((values, targets) for (values,), targets in pieces if targets is not None)
    return exact_cells(pairs, problem.dtype, problem.cells)


def _terms(problem: Problem, chunks: Chunks) -> Iterator[Terms]:
    op, start = OPS[problem.op], 0
    for chunk in chunks:
        stop = start + chunk["x"].size
        for role in (*op.factors, *op.indices):
            array, size = chunk[role], problem.position(role, stop) - problem.position(role, start)
            if array.shape != (size,):
                raise UserError(f"{role} has shape {array.shape}, not ({size},)")
            if role in op.factors and array.dtype != DTYPES[problem.dtype]:
                raise UserError(f"{role} is {array.dtype}, not {problem.dtype}")
        yield [chunk[role] for role in op.factors], problem.targets(start, chunk)
        start = stop
