"""Foreseeing how long one run will take from smaller ones, so that a hopeless size is skipped."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping

from reducelab.backends.operation import Operation
from reducelab.errors import OverBudget

FIRST_N = 2**10  # anything this small is simply run
STEP = 16  # the furthest that a prediction reaches


def predict(seconds_by_n: Mapping[int, float], n: int) -> float:
    """Extend the power law through the two largest sizes. Contended retry loops are quadratic."""
    *smaller, last = sorted(seconds_by_n)
    exponent = 1.0
    if smaller and smaller[-1] > 0:
        growth = seconds_by_n[last] / seconds_by_n[smaller[-1]]
        exponent = min(2.0, max(0.0, math.log(growth) / math.log(last / smaller[-1])))
    return float(seconds_by_n[last] * (n / last) ** exponent)


def warm_up(operation: Operation, limit_seconds: float) -> float:
    """Run an operation for the first time, and find how many seconds a run takes.

    A driver may compile at the first launch, so a run that looks slow is repeated.
    """
    best = math.inf
    for _ in range(3):
        began = time.perf_counter()
        operation.run()
        latest = time.perf_counter() - began
        confirmed = best / 2 < latest
        best = min(best, latest)
        if confirmed or best < limit_seconds / STEP**2:
            break
    return best


class Costs:
    def __init__(self) -> None:
        self._seconds: defaultdict[Hashable, dict[int, float]] = defaultdict(dict)

    def seconds(self, series: Hashable, n: int) -> float:
        """What one run took at a size that was admitted."""
        return self._seconds[series][n]

    def admit(
        self, series: Hashable, n: int, limit_seconds: float, make: Callable[[int], Operation]
    ) -> Operation:
        """`make(n)`, warmed up. Where `n` is far past the known sizes, prefixes are tried first."""
        known = self._seconds[series]
        doubted: set[int] = set()
        while True:
            smaller = {size: seconds for size, seconds in known.items() if FIRST_N <= size <= n}
            last = max(smaller, default=None)
            size = min(n, FIRST_N if last is None else STEP * last)
            # Sizes that nearly agree say nothing about growth.
            apart = {s: t for s, t in smaller.items() if last and (s == last or 2 * s <= last)}
            if last and (foreseen := predict(apart, size)) > limit_seconds:
                if last in doubted or known[last] > limit_seconds / 4:
                    raise OverBudget(
                        f"one run would take about {foreseen:.2g} s at n = {size:,}, "
                        f"and run_seconds is {limit_seconds:g}"
                    )
                # A stall of the machine looks like steep growth, so time the last size again.
                doubted.add(last)
                known[last] = min(known[last], warm_up(make(last), limit_seconds))
                continue
            operation = make(size)
            known[size] = warm_up(operation, limit_seconds)
            if size == n:
                return operation
