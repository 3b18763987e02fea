"""The arithmetic of telling a change of time from noise. Times are logarithms throughout."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import special

Floats = NDArray[np.float64]

MAD_TO_SIGMA = 1.4826
QUARTILE_GAP_TO_SIGMA = 2.2191
MEDIAN_TO_MEAN = 1.2533  # a median's standard error over a mean's, for normal samples
SHORTEST_US = 1e-3

# Differences between real runs have far heavier tails than a normal distribution, so they are
# judged by Student's t with no more degrees of freedom than this.
TAILS = 6
NEIGHBOURS = 40


def spread(values: Floats) -> float:
    """A standard deviation that a minority of outliers cannot move."""
    return float(MAD_TO_SIGMA * np.median(np.abs(values - np.median(values))))


def spread_within_clusters(values: Floats) -> float:
    """A standard deviation that stays small when the values fall into two or three tight clusters.

    It goes by the closest quarter of all pairs, as Rousseeuw and Croux's Qn does.
    """
    if values.size < 3:
        return 0.0
    gaps = np.abs(values[:, None] - values)[np.triu_indices(values.size, 1)]
    return float(QUARTILE_GAP_TO_SIGMA * np.quantile(gaps, 0.25, method="lower"))


def log_median(runs: Sequence[Sequence[float]]) -> tuple[float, float]:
    """A cell's log time, from the samples of each of its runs, and its standard error."""
    centres, variances = [], []
    for samples in runs:
        logs = np.log(np.maximum(samples, SHORTEST_US))
        centre, levels = float(np.median(logs)), np.unique(logs)
        # Quartiles, because samples often fall into two clusters, and the median between them.
        low, high = np.percentile(logs, [25, 75])
        sigma = (high - low) / 1.349 if logs.size >= 8 else np.ptp(logs) / 2
        variance = (MEDIAN_TO_MEAN * sigma) ** 2 / logs.size
        if 1 < levels.size <= logs.size / 2:  # a coarse clock moves a median by whole ticks
            variance += np.diff(levels).min() ** 2 / 12
        centres.append(centre)
        variances.append(variance)
    between = np.var(centres, ddof=1) if len(runs) > 1 else 0.0
    return float(np.mean(centres)), float(np.sqrt(max(np.mean(variances), between) / len(runs)))


def run_noise(
    times: Floats, control_times: Floats, control_changes: Floats, scale: Callable[[Floats], float]
) -> Floats:
    """How much cells of about each of `times` vary between the runs, going by the controls.

    It is their `scale` about each other, so a change that they all share is not noise.
    """
    nearest = (np.argsort(np.abs(control_times - time))[:NEIGHBOURS] for time in times)
    return np.array([scale(control_changes[each]) for each in nearest])


def two_sided(scores: Floats, freedom: Floats | float) -> Floats:
    return np.asarray(2 * special.stdtr(freedom, -np.abs(scores)))


def shared_change(changes: Floats, floor: float) -> tuple[float, float]:
    """The mean of `changes`, and the chance of one so far from zero if they were only noise."""
    error = max(float(np.std(changes, ddof=1)), floor) / np.sqrt(changes.size)
    mean = float(np.mean(changes))
    return mean, float(two_sided(np.array(mean / error), changes.size - 1))


def significant(chances: Floats, level: float) -> NDArray[np.bool_]:
    """Holm's procedure: the chance of even one false alarm among them all is at most `level`."""
    order = np.argsort(chances)
    passed = np.zeros(chances.size, bool)
    passed[order] = np.logical_and.accumulate(
        chances[order] * np.arange(order.size, 0, -1) <= level
    )
    return passed
