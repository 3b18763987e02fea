"""The confidence interval of a median. It assumes no distribution, and no outlier can move it."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np


def median_interval(samples: Sequence[float]) -> tuple[float, float] | None:
    """The two order statistics that hold the true median with a chance of at least 95%.

    None under 6 samples, where even the smallest and the largest do not.
    """
    outside = _outside(len(samples))
    if outside < 0:
        return None
    ordered = np.sort(samples)
    return float(ordered[outside]), float(ordered[-1 - outside])


@cache
def _outside(n: int) -> int:
    """How many of n samples lie beyond each end of the interval.

    The number of samples below the true median is binomial. Its outcomes are counted exactly,
    from the middle outwards, until they make up 19 in 20.
    """
    below = n // 2
    ways = math.comb(n, below)
    covered = ways * (1 + n % 2)
    while 20 * covered < 19 << n:
        ways = ways * below // (n - below + 1)
        below -= 1
        covered += 2 * ways
    return below - 1
