"""How two runs of a simulation part, and whether their long-run statistics still agree."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from reducelab.report import words
from reducelab.report.blocks import BAD, BLANK, GOOD, Entry, Table, code, number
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
    row: Simulation  # the first run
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
    systems = group(trials, lambda t: (t.row.site, t.row.job, t.row.input, t.row.system)).values()
    by_site = group(systems, lambda same: same[0].row.site)
    experiment = words.listing(
        f"{words.size(t.row.n)} {t.row.dtype} elements for {len(t.second):,} steps" for t in trials
    )
    headers = ("Variant", "Device", "System", "Against", "Part at step", "Late gap", "Statistics")
    return Simulations(
        experiment or None,
        [Account(site, [_tell(same) for same in own]) for site, own in by_site.items()],
        [_figure(site, own, k) for k, (site, own) in enumerate(by_site.items())],
        Table(headers, [row for same in systems for row in _rows(same)]),
    )


def _steadiest(trials: Sequence[Trial]) -> Trial:
    """The yardstick. In a variant that repeats, the nudge is the only cause of a gap."""
    return min(trials, key=lambda trial: trial.row.variant.repeats == "never")


def _tell(trials: Sequence[Trial]) -> str:
    sentences, matched = [f"The {trials[0].row.system} system."], []
    for trial in trials:
        found = parting(trial.row.trajectory, trial.second)
        if found.step is None:
            matched.append(trial.row.variant.label)
        else:
            name = code(trial.row.variant.label)
            sentences.append(
                f"Two runs of {name} parted at step {found.step} and {_ending(found)}."
            )
    if matched:
        each = " each" if len(matched) > 1 else ""
        sentences.append(f"Two runs{each} of {words.names(matched)} matched at every step.")
    steady = _steadiest(trials)
    nudged = parting(steady.row.trajectory, steady.nudged)
    fate = _ending(nudged) if nudged.step else "never parted"
    sentences.append(f"With {code(steady.row.variant.label)}, a run and its nudged twin {fate}.")
    return " ".join(sentences)


def _ending(found: Parting) -> str:
    if not found.late_gap:
        return "came together again"
    verdict = "cannot be compared"
    if found.agree is not None:
        verdict = f"{'agree' if found.agree else 'differ'} ({found.distance:.1f} standard errors)"
    return f"ended up to {words.rounded(found.late_gap)} apart; their statistics {verdict}"


def _rows(trials: Sequence[Trial]) -> Iterator[list[Entry | str]]:
    steady = _steadiest(trials)
    for trial in trials:
        row = trial.row
        others = {"its second run": trial.second, "its nudged run": trial.nudged}
        if trial is not steady:
            others[code(steady.row.variant.label)] = steady.row.trajectory
        for name, other in others.items():
            found = parting(row.trajectory, other)
            verdict = BLANK
            if found.agree is not None:
                text, tone = ("✓ agree", GOOD) if found.agree else ("✗ differ", BAD)
                verdict = Entry(text, tone=tone, note=f"{found.distance:.1f} standard errors")
            step = Entry(str(found.step), found.step) if found.step else Entry("never")
            gap = number(found.late_gap)
            yield [code(row.variant.label), row.site.label, row.system, name, step, gap, verdict]


def _figure(site: Site, systems: Sequence[Sequence[Trial]], k: int) -> Figure:
    charts = []
    for trials in systems:
        steady = _steadiest(trials)
        label = f"{steady.row.variant.label}, nudged"
        yardstick = Line(label, _envelope(steady, steady.nudged), reference="dotted")
        lines = [Line(trial.row.variant.label, _envelope(trial, trial.second)) for trial in trials]
        charts += Chart.split(f"{steady.row.system} system", lines, [yardstick])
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
