"""A verdict on a number, given only the data that it was computed from."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from reducelab.data.literals import Number
from reducelab.errors import UserError
from reducelab.explanation.arrays import Cell, Positions, check_labels, factors_of_cell, on_host
from reducelab.explanation.evidence import Attempt, Evidence
from reducelab.explanation.narrowing import judge
from reducelab.explanation.numbers import Got
from reducelab.explanation.verdict import Judgement
from reducelab.numerics.dtypes import FLOATS, Array

__all__ = ["Explanation", "explain", "explain_total"]

HEADLINES = {  # from the best verdict to the worst
    "correct": "Correct.",
    "rounding": "Rounding can explain it.",
    "cannot-tell": "Cannot tell.",
    "bug": "Bug: rounding cannot explain it.",
}


@dataclass(frozen=True, repr=False)
class Explanation:
    """Of two numbers, `numbers` explains each, and `got`, `error` and `bound` are the first's."""

    verdict: str  # correct, rounding, cannot-tell or bug
    summary: str
    notes: list[str]
    op: str
    dtype: str
    n: int  # the terms of this total
    got: Number
    exact: Number  # the true value, to float64's precision
    rounded: Number  # in the data's dtype
    error: Number
    condition: float | None
    bound: float | None  # on the error of any order
    orders: list[tuple[Attempt, bool]]  # each with whether it gives a number that was asked about
    numbers: tuple["Explanation", ...] = ()

    def __repr__(self) -> str:
        return "\n".join([self.summary, *self.notes])


def explain(
    x: Any,
    got: Any,
    *,
    y: Any = None,
    axis: Positions | None = None,
    index: Any = None,
    cell: Positions | None = None,
    accumulator: str | None = None,
) -> Explanation:
    """Say whether rounding can explain `got` as the sum of x, or as its dot product with y.

    x, y and index are NumPy, torch or CuPy arrays, or lists. `got` is a number, or the text that
    was printed for it; a pair of them asks why the two differ. A sum along `axis`, or into the
    bins of `index`, has many outputs: `cell` is the position of one, and `got` may then be the
    whole result. `accumulator` is the dtype that the terms were added in, if it is known.

    >>> explain(np.ones(4096, np.float16), 2048).verdict
    'rounding'
    """
    for other in (y, index):
        check_labels(x, other)
    y, index = (None if each is None else on_host(each) for each in (y, index))
    factors, place = factors_of_cell(on_host(x), y, axis, index, cell)
    several = type(got) is tuple or (type(got) is list and not place.position)
    numbers = [_number(each, place) for each in (got if several else [got])]
    table = hasattr(x, "iloc") or not hasattr(x, "dtype")
    return explain_total(factors, numbers, accumulator, table, typed=not table)


def explain_total(
    factors: list[Array], numbers: list[Got], accumulator: str | None, table: bool, typed: bool
) -> Explanation:
    """A `table` is a column or a list. Unless it is `typed`, its whole numbers may be floats."""
    if len(numbers) not in (1, 2):
        raise UserError(f"Give one number, or two to compare, not {len(numbers)}.")
    if accumulator not in (None, *FLOATS):
        raise UserError(f"The accumulator is one of {', '.join(FLOATS)}, not {accumulator!r}.")

    with np.errstate(all="ignore"):
        evidence = Evidence(factors)
        # In a table, NaN stands for an empty cell, which pandas and spreadsheets leave out.
        skipping = table and math.isnan(evidence.exact)
        skipping = skipping and not any(math.isnan(got.value) for got in numbers)
        if skipping:
            present = ~np.any([np.isnan(factor) for factor in factors], axis=0)
            evidence = Evidence([np.where(present, factor, 0) for factor in factors])
        found = _explanation([judge(evidence, got, accumulator, table, typed) for got in numbers])
    if skipping and (missing := present.size - int(present.sum())):
        found.notes.append(f"Empty or NaN cells were left out, as pandas does: {missing:,}.")
    return found


def _number(got: Any, cell: Cell) -> Got:
    if isinstance(got, str):
        return Got.parse(got)
    array = cell.of(got)
    name = array.dtype.name
    array = array.astype(float) if name in FLOATS else array
    if array.size != 1 or not isinstance(value := array.item(), int | float):
        raise UserError(f"got must be a real number, not {name} of shape {array.shape}.")
    return Got(value, dtype=name if name in FLOATS and hasattr(got, "shape") else None)


def _explanation(judged: list[Judgement]) -> Explanation:
    first, evidence = judged[0], judged[0].evidence
    verdict = max((each.verdict for each in judged), key=list(HEADLINES).index)
    reason, notes, numbers = first.reason, first.notes, []
    if len(judged) == 2:
        numbers = [_explanation([each]) for each in judged]
        notes = [f"{each.got}: {' '.join([each.summary, *each.notes])}" for each in numbers]
        a, b = (each.got for each in numbers)
        if a == b or (math.isnan(a) and math.isnan(b)):
            reason = "The two are the same."
        else:
            reason = f"The two differ by {abs(a - b):.6g}."
            verdict = "rounding" if verdict == "correct" else verdict
    attempts = {id(attempt): attempt for each in judged for attempt in each.attempts}.values()
    return Explanation(
        verdict=verdict,
        summary=f"{HEADLINES[verdict]} {reason}",
        notes=notes,
        op=evidence.op,
        dtype=evidence.dtype,
        n=evidence.n,
        got=first.got.value,
        exact=evidence.exact,
        rounded=evidence.answer.rounded(evidence.dtype).item(),
        error=first.error,
        condition=evidence.answer.condition,
        bound=first.bound,
        orders=[(attempt, any(each.matches(attempt) for each in judged)) for attempt in attempts],
        numbers=tuple(numbers),
    )
