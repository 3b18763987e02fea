"""The totals that a variant gave, for the questions and for the variants faulty on purpose."""

import math
from dataclasses import dataclass

from reducelab.report import words
from reducelab.report.rows import DTYPES, Cell, Results, place

_PRECISION = {"bfloat16": 8, "float16": 11, "float32": 24, "float64": 53}


@dataclass(frozen=True, slots=True)
class Outcome:
    cell: Cell
    runs: int
    distinct: int
    wrong_runs: int
    low: float
    high: float
    true: float
    ulp_error: float

    @property
    def rounding_free(self) -> bool:
        """Whether every order of addition is exact, so that a wrong total is a fault."""
        cell = self.cell
        if cell.on_probe or cell.dtype.startswith("int"):
            return True
        whole = cell.dataset in ("ones", "ramp") or cell.dataset.startswith("sawtooth:")
        return whole and abs(self.true) <= 2 ** _PRECISION.get(cell.accumulator or cell.dtype, 0)

    @property
    def loss(self) -> float:
        """The worst run's distance from the true total, as a share of it."""
        if not self.wrong_runs:
            return 0
        gaps = [abs(total - self.true) for total in (self.low, self.high)]
        return max(gaps) / abs(self.true) if self.true and math.isfinite(sum(gaps)) else math.inf

    def totals(self) -> str:
        low, high = words.total(self.low), words.total(self.high)
        return low if low == high else f"{low} to {high}"

    def describe(self) -> str:
        runs = words.count(self.runs, "run")
        if self.cell.many_outputs:
            spread = f"{self.distinct} different results" if self.distinct > 1 else "no difference"
            output = "a bin" if self.cell.bins else "one sum"
            return f"{spread} in {runs}, at worst {words.ulps(self.ulp_error)} off in {output}"
        if self.distinct > 1:
            return f"{self.distinct} different totals in {runs}, from {self.totals()}"
        verdict = "wrong" if self.wrong_runs else "right"
        when = f"in all {runs}" if self.runs > 1 else "in its one run"
        return f"the {verdict} total, {self.totals()}, {when}"


def outcomes_of(results: Results) -> list[Outcome]:
    """One for each cell, from its repeated runs if it had any."""

    def wanted(cell: Cell) -> bool:
        on_show = cell.question is not None or cell.variant.role in ("faulty", "control")
        return on_show and not cell.variant.built_for

    found = {}
    for row in filter(wanted, results.accuracy):
        total, wrong = float(row.result), int(row.ulp_error > 0)
        once = Outcome(row, 1, 1, wrong, total, total, row.true_value, row.ulp_error)
        found[row.job, row.site, row.variant, row.input] = once
    for many in filter(wanted, results.repetitions):
        if many.shape == "default":
            key = many.job, many.site, many.variant, many.input
            repeated = Outcome(
                many,
                many.runs,
                many.distinct_results,
                many.wrong_runs,
                many.result_min,
                many.result_max,
                many.true_value,
                many.max_ulp_error,
            )
            found[key] = _joined(repeated, found[key]) if key in found else repeated
    return sorted(found.values(), key=_order)


def _order(outcome: Outcome) -> tuple[object, ...]:
    cell = outcome.cell
    return cell.site.rank, cell.dataset, place(cell.dtype, DTYPES), cell.n, cell.variant.label


def _joined(repeated: Outcome, once: Outcome) -> Outcome:
    """A race that showed only in the accuracy run must not be lost."""
    if repeated.wrong_runs or not once.wrong_runs:
        return repeated
    low, high = min(repeated.low, once.low), max(repeated.high, once.high)
    runs, distinct = repeated.runs + 1, repeated.distinct + 1
    return Outcome(repeated.cell, runs, distinct, 1, low, high, repeated.true, once.ulp_error)
