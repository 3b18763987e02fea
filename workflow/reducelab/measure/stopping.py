"""When to stop sampling. Pure arithmetic, with no device and no clock."""

import math
from collections.abc import Sequence

FEWEST, ENOUGH, MOST = 3, 15, 300
PRECISION = 0.005


def stable(samples: Sequence[float]) -> bool:
    """Whether the median's 95% confidence interval lies within PRECISION either side of it.

    The interval is between two order statistics, so it assumes no distribution and no outlier
    can move it.
    """
    if len(samples) < ENOUGH:
        return False
    ordered, middle = sorted(samples), (len(samples) - 1) / 2
    reach = 0.98 * math.sqrt(len(samples))
    low, high = ordered[math.floor(middle - reach)], ordered[math.ceil(middle + reach)]
    return high - low <= 2 * PRECISION * ordered[round(middle)]


def finished(samples: Sequence[float], spent_seconds: float, budget_seconds: float) -> bool:
    if len(samples) < FEWEST:
        return False
    return spent_seconds >= budget_seconds or len(samples) >= MOST or stable(samples)
