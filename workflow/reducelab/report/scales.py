"""Where values fall along an axis. A logarithmic axis drops neither zeros nor infinities."""

import math
from collections.abc import Iterable

from matplotlib.ticker import MaxNLocator

from reducelab.report import words
from reducelab.report.charts import Axis

MOST_TICKS = 6


class Scale:
    """Positions are plain numbers, so the charts themselves are all linear and quick to draw."""

    def __init__(self, axis: Axis, values: Iterable[float]) -> None:
        self.axis = axis
        seen = set(values)
        usual = sorted(self._regular(value) for value in seen if self._is_regular(value))
        has_zero = axis.scale != "linear" and any(value <= 0 for value in seen)
        if usual and has_zero and axis.scale == "log":
            # Under a narrow range, the lane would make its least value look like nothing.
            usual.insert(0, min(usual[0], usual[-1] - 1))
        self.ticks = self._ticks(usual) if usual else {}
        ends = [*usual, *self.ticks] or [0.0]
        low, high = min(ends), max(ends)
        lane = (high - low or 1) / 6
        self._zero, self._beyond = low - lane, high + lane
        self.breaks = []  # between the scale proper and a lane
        if has_zero:
            self.ticks[self._zero] = "0"
            self.breaks.append(low - lane / 2)
            low = self._zero
        if not all(map(math.isfinite, seen)):
            self.ticks[self._beyond] = "∞"
            self.breaks.append(high + lane / 2)
            high = self._beyond
        margin = (high - low or 1) / 20
        self.limits = (low - margin, high + margin)

    def __call__(self, value: float) -> float:
        if self._is_regular(value):
            return self._regular(value)
        return self._zero if math.isfinite(value) else self._beyond

    def _is_regular(self, value: float) -> bool:
        return math.isfinite(value) and (value > 0 or self.axis.scale == "linear")

    def _regular(self, value: float) -> float:
        if self.axis.scale == "linear":
            return value
        return math.log2(value) if self.axis.scale == "size" else math.log10(value)

    def _ticks(self, positions: list[float]) -> dict[float, str]:
        low, high, unit = positions[0], positions[-1], self.axis.unit
        if self.axis.scale == "linear":
            ticks = MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]).tick_values(min(low, 0), high or 1)
            return {float(t): words.rounded(t) + unit for t in ticks if t <= 1.12 * (high or 1)}
        if self.axis.scale == "size":
            exponents = sorted({round(position) for position in positions})
            apart = (high - low) / (MOST_TICKS + 2)
            kept = exponents[:1]
            for exponent in exponents[1:]:
                if exponent - kept[-1] >= apart:
                    kept.append(exponent)
            return {k: words.power(2, k) if k > 4 else str(2**k) for k in kept}
        if high - low < 1.3 and abs(low) < 300:
            steps = (1, 2, 5) if high - low > 0.6 else (1, 1.25, 1.5, 2, 3, 4, 6, 8)
            decades = range(math.floor(low), math.ceil(high) + 1)
            near = {math.log10(m) + k: m * 10.0**k for k in decades for m in steps}
            first = max(at for at in near if at <= low + 1e-9)
            last = min(at for at in near if at >= high - 1e-9)
            return {at: words.rounded(v) + unit for at, v in near.items() if first <= at <= last}
        first, last = math.ceil(low), math.floor(high)
        if last - first < 2:
            first, last = math.floor(low), math.floor(high) + 1
        step = math.ceil((last - first) / MOST_TICKS)
        return {
            k: (words.rounded(10.0**k) if -3 <= k <= 3 - len(unit) else words.power(10, k)) + unit
            for k in range(-(-first // step) * step, last + 1, step)
        }
