"""Foreseeing how long one run will take from smaller ones, so that a hopeless size is skipped."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping

from reducelab.backends.operation import Operation
from reducelab.errors import OverBudget

FIRST_N = 2**10  # anything this small is simply run
STEP, SHORT_STEP = 16, 4  # how far a prediction reaches
NOISE = 2  # how much longer than the best run a median may be, with no luck in either


def predict(seconds_by_n: Mapping[int, float], n: int) -> float:
    """Extend the power law through the two largest sizes. Contended retry loops are quadratic."""
    *smaller, last = sorted(seconds_by_n)
    exponent = 1.0
    if smaller and smaller[-1] > 0:
        growth = seconds_by_n[last] / seconds_by_n[smaller[-1]]
        exponent = min(2.0, max(0.0, math.log(growth) / math.log(last / smaller[-1])))
    return float(seconds_by_n[last] * (n / last) ** exponent)


def next_size(known: Iterable[int], n: int) -> int:
    """On the way to n, from the sizes that have been run."""
    return min(n, max((STEP * size for size in known if FIRST_N <= size <= n), default=FIRST_N))


def run_seconds(operation: Operation, wait: Callable[[], object], runs: int = 1) -> float:
    """The least time of some runs. A driver or a library may compile at the first.

    The result stays on the device: fetching a large one can take far longer than making it.
    """
    best = math.inf
    for _ in range(runs):
        began = time.perf_counter()
        operation.restore()
        operation.enqueue()
        wait()
        best = min(best, time.perf_counter() - began)
    return best


class Costs:
    def __init__(self, wait: Callable[[], object]) -> None:
        """`wait` returns once the device has finished its work."""
        self._wait = wait
        self._seconds: defaultdict[Hashable, dict[int, float]] = defaultdict(dict)
        self._confirmed: set[tuple[Hashable, int]] = set()

    def revise(self, series: Hashable, n: int, median_us: float) -> None:
        """The run that admitted a size may have been lucky, with no other thread in its way."""
        known = self._seconds[series]
        known[n] = max(known.get(n, 0), median_us / 1e6 / NOISE)
        self._confirmed.add((series, n))

    def admit(
        self, series: Hashable, n: int, limit_seconds: float, make: Callable[[int], Operation]
    ) -> Operation:
        """`make(n)`, warmed up. Where `n` is far past the known sizes, prefixes are tried first."""
        known = self._seconds[series]
        while True:
            smaller = {size: seconds for size, seconds in known.items() if FIRST_N <= size <= n}
            last, size = max(smaller, default=None), next_size(known, n)
            # Sizes that nearly agree say nothing about growth.
            apart = {s: t for s, t in smaller.items() if last and (s == last or 2 * s <= last)}
            if last and (foreseen := predict(apart, size)) > limit_seconds:
                # A costly run need not be repeated where the smaller sizes say the same.
                before = {s: t for s, t in apart.items() if s != last}
                agreed = before and min(known[last], predict(before, size)) > limit_seconds
                if not agreed and (series, last) not in self._confirmed:
                    # A stall or a compilation looks like steep growth, so time the last size again.
                    self._confirmed.add((series, last))
                    known[last] = min(known[last], run_seconds(make(last), self._wait))
                    continue
                # So does starting threads or clearing many bins, which a shorter step shows to be
                # a fixed cost. From one size alone, nothing is known of growth.
                shorter, growth = SHORT_STEP * last, SHORT_STEP**2 if before else 1
                if agreed or shorter >= size or known[last] * growth > limit_seconds:
                    raise OverBudget(
                        f"one run would take about {foreseen:.2g} s at n = {size:,}, "
                        f"and run_seconds is {limit_seconds:g}"
                    )
                self._confirmed.add((series, size := shorter))
            operation = make(size)
            seconds = run_seconds(operation, self._wait, 1 if known else 2)
            known[size] = min(known.get(size, math.inf), seconds)
            if size == n:
                return operation
