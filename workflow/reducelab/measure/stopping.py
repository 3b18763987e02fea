"""When to stop sampling. Pure arithmetic, with no device and no clock."""

from collections.abc import Sequence

from reducelab.numerics.intervals import median_interval

FEWEST, FOR_AN_INTERVAL, GIVE_UP, ENOUGH, MOST = 3, 6, 10, 15, 2000
PRECISION = 0.005
MOST_BORROWED, HOPELESS = 10, 30  # times a cell's own budget


def looseness(samples: Sequence[float]) -> float | None:
    """The width of the median's 95% confidence interval, over twice PRECISION of the median."""
    interval = median_interval(samples)
    return None if interval is None else _width(*interval)


def _width(low: float, high: float) -> float:
    return (high - low) / (PRECISION * (low + high)) if high > low else 0.0


def stable(samples: Sequence[float]) -> bool:
    loose = looseness(samples)
    return loose is not None and loose <= 1


def samples_to_settle(samples: Sequence[float]) -> float:
    """A forecast. An interval narrows with the square root of the number of samples."""
    loose = looseness(samples)
    if loose is None:  # too few for an interval, so their range stands in
        loose = _width(min(samples), max(samples))
    return max(FOR_AN_INTERVAL, len(samples) * loose**2)


class Budget:
    """Each cell has its own seconds. What a settled one leaves goes to those that it can settle."""

    def __init__(self) -> None:
        self.spare_seconds = 0.0

    def finished(self, samples: Sequence[float], spent: float, own: float) -> bool:
        """Asked of each unfinished cell in turn, with the seconds that its samples have taken."""
        count = len(samples)
        if count < FEWEST:
            return False
        if stable(samples):
            if done := count >= ENOUGH or spent >= own:
                self.spare_seconds = max(0.0, self.spare_seconds + own - spent)
            return done
        cost = spent * samples_to_settle(samples) / count
        if spent < own:
            # On a noisy device, such as most CPUs, the rest of the budget would settle nothing.
            hopeless = cost > HOPELESS * own and count >= GIVE_UP and spent >= own / 4
            return hopeless or count >= MOST
        if done := count >= MOST or cost > own + min(self.spare_seconds, MOST_BORROWED * own):
            self.spare_seconds = max(0.0, self.spare_seconds + own - spent)
        return done
