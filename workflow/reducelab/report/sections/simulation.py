"""How two runs of a simulation part, and whether their long-run statistics still agree."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from reducelab.report import figures
from reducelab.report.blocks import Account, Content
from reducelab.report.findings import Findings
from reducelab.report.frames import group, rows
from reducelab.report.words import Row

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
        return bool(self.distance <= special.stdtrit(2 * BATCHES - 2, 1 - SIGNIFICANCE / 2))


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


def view(found: Findings) -> Content:
    simulated = found.measured[found.measured.table == "simulations"]
    ordered = rows(simulated.sort_values(["site_order", "system"], kind="stable"))
    trials = []  # each a first run, with the paths of the other two
    for same in group(ordered, lambda row: (row.job, row.unit, row.input, row.system)).values():
        paths = {row.run: row.trajectory for row in same}
        if paths.keys() >= {"first", "second", "nudged"} and len(paths["first"]):
            rerun, nudge = (parting(paths["first"], paths[run]) for run in ("second", "nudged"))
            vars(same[0]).update(paths, rerun=rerun, nudge=nudge)
            trials.append(same[0])
    if not trials:
        return {}
    systems = list(group(trials, lambda row: (row.site, row.job, row.input, row.system)).values())
    by_site = list(group(systems, lambda same: same[0].site).values())
    return {
        "trials": trials,
        "accounts": [Account(own[0][0], [(t, _steadiest(t)) for t in own]) for own in by_site],
        "figure": _figure(by_site[0]),
        "pairs": [pair for same in systems for pair in _pairs(same)],
    }


def _steadiest(trials: Sequence[Row]) -> Row:
    """The yardstick. In a variant that repeats, the nudge is the only cause of a gap."""
    return min(trials, key=lambda trial: trial.repeats == "never")


def _pairs(trials: Sequence[Row]) -> Iterator[tuple[Row, str, Parting]]:
    steady = _steadiest(trials)
    for row in trials:
        yield row, "its second run", row.rerun
        yield row, "its nudged run", row.nudge
        if row is not steady:
            yield row, steady.name, parting(row.first, steady.first)


def _figure(systems: Sequence[Sequence[Row]]) -> figures.Figure:
    points = []
    for trials in systems:
        steady = _steadiest(trials)
        pairs = {row.label: (row.first, row.second) for row in trials}
        for line, paths in (
            pairs | {f"{steady.label}, nudged": (steady.first, steady.nudged)}
        ).items():
            gaps = _gaps(*paths)
            stride = math.ceil(gaps.size / MOST_POINTS)
            steps = range(0, gaps.size, stride)
            points += [(steady.system, line, k + 1, gaps[k : k + stride].max()) for k in steps]
    return figures.Figure(
        "lines",
        f"How two runs part on {systems[0][0].site}",
        "Each line is the gap between two runs from one start; at 0 they match. The nudged one is "
        "the yardstick, from a start one ULP away. A point is the largest gap over a few steps.",
        figures.faceted(pd.DataFrame(points, columns=["system", "line", "x", "y"]), by="system"),
        figures.Axis("step"),
        figures.Axis("gap in the mean field", "error"),
    )
