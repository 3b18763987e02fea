"""How two runs of a simulation part, and whether their long-run statistics still agree."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from reducelab.report import words
from reducelab.report.blocks import BAD, BLANK, GOOD, Entry, Table, code
from reducelab.report.charts import Axis, Chart, Figure, Line
from reducelab.report.rows import Simulation, Site, group
from reducelab.report.sections.questions import Account
from reducelab.report.study import Study

Series = NDArray[np.float64]

BATCHES = 10
SIGNIFICANCE = 0.001  # a page holds dozens of these tests
MOST_POINTS = 120


@dataclass(frozen=True)
class Parting:
    step: int | None  # the first at which the runs differ
    late_gap: float  # the largest over the last quarter
    distance: float | None  # between their statistics, in standard errors

    @property
    def agree(self) -> bool | None:
        if self.distance is None:
            return None
        return bool(self.distance <= stats.t.isf(SIGNIFICANCE / 2, 2 * BATCHES - 2))


def parting(one: Sequence[float], other: Sequence[float]) -> Parting:
    gaps = _gaps(one, other)
    differing = np.flatnonzero(gaps)
    return Parting(
        step=int(differing[0]) + 1 if differing.size else None,
        late_gap=float(gaps[3 * gaps.size // 4 :].max(initial=0)),
        distance=_distance(np.asarray(one), np.asarray(other)),
    )


def _gaps(one: Sequence[float], other: Sequence[float]) -> Series:
    with np.errstate(invalid="ignore"):
        gaps: Series = np.abs(np.subtract(one, other, dtype=np.float64))
    return np.where(np.isnan(gaps), np.inf, gaps)


def _distance(one: Series, other: Series) -> float | None:
    """The larger of the differences in mean and in variance, after a quarter is left to settle.

    Neighbouring steps are correlated, so the standard error comes from the means of long batches.
    """
    length = 3 * one.size // 4 // BATCHES
    if length < 5 or not np.isfinite([one, other]).all():
        return None
    runs = np.array([one, other])[:, -length * BATCHES :]
    distances = []
    for statistic in (runs, (runs - runs.mean(axis=1, keepdims=True)) ** 2):
        batches = statistic.reshape(2, BATCHES, length).mean(axis=2)
        gap = abs(batches[0].mean() - batches[1].mean())
        error = math.sqrt(batches.var(axis=1, ddof=1).sum() / BATCHES)
        # A run that has settled has no scatter, and is known only to its rounding.
        distances.append(gap / max(error, 2.0**-20 * np.abs(statistic).max(), 1e-300))
    return float(max(distances))


@dataclass(frozen=True)
class Trial:
    row: Simulation
    second: Sequence[float]
    nudged: Sequence[float]


@dataclass(frozen=True)
class Simulations:
    experiment: str | None
    accounts: Sequence[Account]
    figures: Sequence[Figure]
    table: Table


def simulations(study: Study) -> Simulations:
    trials = []
    ordered = sorted(study.results.simulations, key=lambda row: (row.site.rank, row.system))
    for rows in group(ordered, lambda r: (r.site, r.job, r.variant, r.input, r.system)).values():
        runs = {row.run: row for row in rows}
        if runs.keys() >= {"first", "second", "nudged"} and runs["first"].trajectory:
            trials.append(
                Trial(runs["first"], runs["second"].trajectory, runs["nudged"].trajectory)
            )
    by_site = group(trials, lambda trial: trial.row.site)
    experiment = words.listing(
        f"{words.size(t.row.n)} {t.row.dtype} elements for {len(t.second):,} steps" for t in trials
    )
    headers = ("Variant", "Device", "System", "Against", "Part at step", "Late gap", "Statistics")
    return Simulations(
        experiment or None,
        [Account(site, [_tell(trial) for trial in own]) for site, own in by_site.items()],
        [_figure(site, own, k) for k, (site, own) in enumerate(by_site.items())],
        Table(headers, [row for trial in trials for row in _rows(trial)]),
    )


def _tell(trial: Trial) -> str:
    row = trial.row
    again, nudged = parting(row.trajectory, trial.second), parting(row.trajectory, trial.nudged)
    start = f"{row.system.capitalize()} system, {code(row.variant.label)}: two runs"
    yardstick = words.rounded(nudged.late_gap)
    if again.step is None:
        return f"{start} matched at every step. The nudged run ended within {yardstick} of them."
    text = (
        f"{start} parted at step {again.step} and ended within {words.rounded(again.late_gap)} of "
        f"each other, against {yardstick} for the nudged run."
    )
    if again.agree is None:
        return f"{text} Their statistics cannot be compared."
    verdict = "agree" if again.agree else "differ"
    return f"{text} Their statistics {verdict}: {again.distance:.1f} standard errors apart" + (
        f", against {nudged.distance:.1f}." if nudged.distance is not None else "."
    )


def _rows(trial: Trial) -> list[list[Entry | str]]:
    row = trial.row
    rows: list[list[Entry | str]] = []
    for name, other in (("second run", trial.second), ("nudged run", trial.nudged)):
        found = parting(row.trajectory, other)
        verdict = BLANK
        if found.agree is not None:
            text, tone = ("✓ agree", GOOD) if found.agree else ("✗ differ", BAD)
            verdict = Entry(text, found.distance, tone, f"{found.distance:.1f} standard errors")
        step = Entry(str(found.step), found.step) if found.step else Entry("never")
        gap = Entry(words.rounded(found.late_gap), min(found.late_gap, 1e308))
        rows.append([code(row.variant.label), row.site.label, row.system, name, step, gap, verdict])
    return rows


def _figure(site: Site, trials: Sequence[Trial], k: int) -> Figure:
    charts = []
    for (system, *_), same in group(
        trials, lambda t: (t.row.system, t.row.job, t.row.input)
    ).items():
        # A variant that repeats leaves the nudge as the only cause of a gap.
        steady = min(same, key=lambda trial: trial.row.variant.repeats == "never")
        yardstick = Line(
            f"{steady.row.variant.label}, nudged", _envelope(steady, steady.nudged), (), "dotted"
        )
        lines = [Line(trial.row.variant.label, _envelope(trial, trial.second)) for trial in same]
        charts += Chart.split(f"{system} system", lines, [yardstick])
    return Figure(
        f"How two runs part: {site.label}",
        "Each line is the gap between two runs from one start; in the lane marked 0 they match. "
        "The dotted line is the yardstick, a run from a start one ULP away. A point is the "
        "largest gap over a few steps.",
        Axis("step", "linear"),
        Axis("gap in the mean field", "log"),
        charts,
        priority=(0 if k == 0 else 2, site.rank),
    )


def _envelope(trial: Trial, other: Sequence[float]) -> list[tuple[float, float]]:
    gaps = _gaps(trial.row.trajectory, other)
    stride = math.ceil(gaps.size / MOST_POINTS)
    return [(k + 1, float(gaps[k : k + stride].max())) for k in range(0, gaps.size, stride)]
