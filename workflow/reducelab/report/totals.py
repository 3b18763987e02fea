"""The totals that a variant gave, for the questions and for the variants faulty on purpose."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from reducelab.report import words
from reducelab.report.frames import group, rows
from reducelab.report.timings import cost
from reducelab.report.words import Row

_PRECISION = {"bfloat16": 8, "float16": 11, "float32": 24, "float64": 53}
_CELL = ["job", "unit", "input"]


def totals_of(answers: pd.DataFrame, timings: pd.DataFrame) -> list[Row]:
    """One for each cell, from its repeated runs if it had any, with its timing as `timed`."""
    shown = (answers.question > 0) | answers.role.isin(("faulty", "control"))
    t = answers[shown & (answers.built_for == "")]
    once = t.table == "accuracy"
    total = t.result.where(once, "nan").astype(float)
    t = t.assign(
        runs=t.runs.mask(once, 1),
        distinct=t.distinct_results.mask(once, 1),
        wrong_runs=t.wrong_runs.mask(once, (t.error > 0).astype(int)),
        low=t.result_min.mask(once, total),
        high=t.result_max.mask(once, total),
    )
    # The accuracy run counts beside the repeated ones only where a race showed in it alone.
    repeats_wrong = t.wrong_runs.mask(once).groupby([t[key] for key in _CELL]).transform("max")
    t = t[~once | repeats_wrong.isna() | ((repeats_wrong == 0) & (t.wrong_runs > 0))]
    alike = t.groupby(_CELL)
    t = t.assign(
        **{name: alike[name].transform("sum") for name in ("runs", "distinct", "wrong_runs")},
        **{name: alike[name].transform("max") for name in ("high", "error")},
        low=alike.low.transform("min"),
    )
    t = t.drop_duplicates(_CELL, keep="last")
    gap = np.maximum((t.low - t.true_value).abs(), (t.high - t.true_value).abs())
    bits = t.accumulator.mask(t.accumulator == "", t["dtype"]).map(_PRECISION).astype(float)
    fits = t.whole & (t.true_value.abs() <= 2**bits)
    t = t.assign(
        # The worst run's distance from the true total, as a share of it.
        loss=(gap / t.true_value.abs()).fillna(np.inf).where(t.wrong_runs > 0, 0),
        # Every order of addition is exact, so that a wrong total is a fault.
        rounding_free=t.on_probe | t["dtype"].isin(("int32", "int64")) | fits,
        many=(t.bins > 0) | (t["axis"] >= 0),
    )
    asked = timings[timings.question > 0].sort_values("cache").drop_duplicates(_CELL)
    timed = {(row.job, row.unit, row.input): row for row in rows(asked)}
    found = rows(t.sort_values(["site_order", "dataset", "task_order", "n", "label"]))
    for row in found:
        row.timed = timed.get((row.job, row.unit, row.input))
    return found


def span(row: Row) -> str:
    low, high = words.total(row.low), words.total(row.high)
    return low if low == high else f"{low} to {high}"


def spread(row: Row) -> str:
    seen = f"{row.distinct} different results" if row.distinct > 1 else "no difference"
    return f"{seen} in {words.count(row.runs, 'run')}"


def describe(row: Row) -> str:
    runs = words.count(row.runs, "run")
    if row.many:
        output = "a bin" if row.bins else "one sum"
        return f"{spread(row)}, at worst {words.ulps(row.error)} off in {output}"
    if row.distinct > 1:
        return f"{row.distinct} different totals in {runs}, from {span(row)}"
    when = f"in all {runs}" if row.runs > 1 else "in its one run"
    return f"the {'wrong' if row.wrong_runs else 'right'} total, {span(row)}, {when}"


@dataclass(frozen=True)
class Fault:
    """One faulty variant on one device, on inputs where no rounding can be blamed."""

    totals: Sequence[Row]  # by size
    cure: str
    cure_cost: str

    @property
    def first(self) -> Row:
        return self.totals[0]

    @property
    def wrong(self) -> list[Row]:
        return [row for row in self.totals if row.wrong_runs]

    @property
    def worst(self) -> Row:
        """On real data where that shows the fault: of a probe's few values, all are soon lost."""
        real = [row for row in self.wrong if not row.on_probe]
        return max(real or self.totals, key=lambda row: row.loss)

    def tell(self) -> str:
        if not self.wrong:
            runs = words.count(sum(row.runs for row in self.totals), "run")
            return (
                f"{self.first.name} was right in {runs}, up to {words.sizes(self.totals[-1:])}. "
                "Its fault did not show, which does not make it safe."
            )
        first, worst = self.wrong[0], self.worst
        below = [row for row in self.totals if row.n < first.n]
        start = f"was right up to {words.sizes(below[-1:])} and first" if below else "was already"
        where = "" if worst is first else f", at {words.sizes([worst])},"
        failed = {row.n for row in self.wrong}
        lucky = [row for row in self.totals if row.n > first.n and row.n not in failed]
        return (
            f"{first.name} {start} wrong at {words.sizes([first])}: {describe(first)}, against a "
            f"true {words.total(first.true_value)}. Its worst run{where} was "
            f"{words.percent(worst.loss)} off."
        ) + (f" It was right again at {words.sizes(lucky)}." if lucky else "")


def faults_of(
    totals: Sequence[Row], timings: pd.DataFrame, units: Mapping[int, Row]
) -> dict[int | None, list[Fault]]:
    def kernel(row: Row) -> tuple[str, str, str]:
        return row.site, row.op, row.label

    faulty = timings[timings.role == "faulty"].sort_values("n", ascending=False, kind="stable")
    cures = timings[timings.variant.isin(faulty.cure) & timings.comparison.isin(faulty.comparison)]
    mended = {(row.comparison, row.variant): row for row in rows(cures) if not row.built_for}
    timed = group(rows(faulty), kernel)
    names = {(unit.op, unit.label): unit.name for unit in units.values()}

    def fault(own: list[Row], question: int | None) -> Fault:
        """Its cure is priced on the largest input that both were timed on."""
        first, price = own[0], "not timed beside it"
        for row in timed.get(kernel(first), ()):
            if question in (None, row.question) and (
                cure := mended.get((row.comparison, row.cure))
            ):
                costs = words.listing(cost(cure, each) for each in (row, cure.baseline) if each)
                price = f"{words.time(cure)} at {words.sizes([cure])}, {costs}"
                if not units[cure.unit].sound:
                    price += f"; but the cure itself: {units[cure.unit].soundness}"
                break
        name = first.cure and names.get((first.op, first.cure), f"`{first.cure}`")
        return Fault(sorted(own, key=lambda row: (row.n, -row.loss)), name, price)

    told = [row for row in totals if row.role == "faulty" and row.rounding_free and row.n]
    asked = group((row for row in told if not row.on_probe), lambda row: row.question)
    return {
        question: [fault(own, question) for own in group(some, kernel).values()]
        for question, some in {**asked, None: told}.items()
    }
