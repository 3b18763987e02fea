"""A program may hold its data, or its result, in a narrower float than the data that we see."""

import math
from collections.abc import Iterator
from dataclasses import replace

from reducelab.explanation.evidence import Evidence
from reducelab.explanation.numbers import Got, rounded
from reducelab.explanation.verdict import Judgement
from reducelab.numerics.dtypes import DTYPES, FLOATS, INTEGERS

HALVES = ("float16", "bfloat16")
PASSES = ("correct", "rounding")


def judge(
    evidence: Evidence, got: Got, accumulator: str | None, table: bool, typed: bool
) -> Judgement:
    """The verdict on the data as it is, unless a narrower float accounts for the number better."""
    integers = evidence.dtype in INTEGERS and typed and isinstance(got.value, int) and not got.dtype

    def attempt(evidence: Evidence, got: Got) -> Judgement:
        # JAX adds float64 data in float32 unless it is told otherwise.
        likely = () if integers else (evidence.dtype, got.dtype, "float32", "float64")
        names = [accumulator] if accumulator else [name for name in FLOATS if name in likely]
        return Judgement(evidence, got, names)

    def narrowed() -> Iterator[tuple[Judgement, str, bool]]:
        """Each with what it supposes, and whether it would take more than chance to fit."""
        if got.dtype in HALVES:
            cut = evidence.held_in(got.dtype)
            yield attempt(cut, got), f"the data was rounded to {got.dtype} first", True
        elif table and evidence.dtype == "float64":  # Text has only the digits that a type needs.
            for name in ("float32", "float16"):
                yield attempt(evidence.held_in(name), got), f"the data was held as {name}", True
        elif not table and evidence.dtype in ("float32", "float64"):
            for name in filter(got.could_be_a, HALVES):
                cut, short = evidence.held_in(name), replace(got, dtype=name)
                # Totals of whole numbers, and 0 and infinity, fit 16 bits whatever made them.
                shown = 0 < abs(got.value) == abs(rounded(got.value, name)) < math.inf
                shown = shown and found.bound != 0 and cut.exact != evidence.exact
                if shown or not (accumulator or got.dtype):
                    yield attempt(evidence, short), f"the result was rounded to {name}", shown
                    yield attempt(cut, short), f"the data was rounded to {name} first", shown

    found = attempt(evidence, got)
    if found.verdict in PASSES or DTYPES[evidence.dtype].itemsize == 2:
        return found
    for other, supposed, shown in narrowed():
        verdict, notes = "rounding" if other.verdict in PASSES else other.verdict, other.notes
        if not shown:
            if verdict != "rounding":
                continue
            verdict = "cannot-tell"
            notes = [
                f"To tell, give the result's type, as in '{other.stored}({got.value})' or "
                f"'{evidence.dtype}({got.value})'."
            ]
        if _doubt(verdict, other.suspect) < _doubt(found.verdict, found.suspect):
            found.verdict, found.suspect, found.notes = verdict, other.suspect, notes
            found.reason = f"Suppose that {supposed}. {other.reason}"
        if found.verdict in PASSES:
            break
    return found


def _doubt(verdict: str, suspect: bool) -> tuple[int, bool]:
    return ("rounding", "cannot-tell", "bug").index(verdict), suspect
