"""Whether rounding can explain a number, given only the data that it was computed from.

A bug is claimed only past a bound that holds for every order of addition. That bound allows almost
anything at large n, so rounding is claimed only where common orders are seen to be as far off, and
losing a few elements would show. Between the two, the truth is that one cannot tell.
"""

import math
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np

from reducelab.data.inputs import Input
from reducelab.data.literals import parse_number
from reducelab.diagnose import orders
from reducelab.diagnose.findings import Number, figure
from reducelab.diagnose.rounding import spacing, worst_case
from reducelab.errors import UserError
from reducelab.numerics.answer import Answer
from reducelab.numerics.dtypes import DTYPES, INTEGERS, Array
from reducelab.numerics.floats import FLOAT_FORMATS
from reducelab.numerics.oracle import exact_answer

EXIT_CODES = {"correct": 0, "rounding": 0, "bug": 1, "cannot-tell": 2}
MAX_N = 1 << 27
MARGIN = 4  # a few sample orders show the scale of the error, not its largest value
WARP = 32


@dataclass(frozen=True)
class Printed:
    """A number as a program printed it: the true one is within `slack` of it."""

    value: Number
    slack: float

    @classmethod
    def parse(cls, text: str) -> "Printed":
        text = text.strip().removeprefix("tensor(").removesuffix(")")
        try:
            value = parse_number(text)
        except ValueError as error:
            raise UserError(f"--got: {error}.") from None
        if isinstance(value, int) or "^" in text or not math.isfinite(value) or text == "0":
            return cls(value, 0.0)
        return cls(value, 10.0 ** min(int(Decimal(text).as_tuple().exponent), 308) / 2)

    def is_exactly(self, number: float, dtype: str) -> bool:
        held = _rounded(self.value, dtype) if self.could_be_a(dtype) else self.value
        return number in (self.value, held) or (math.isnan(number) and math.isnan(self.value))

    def could_be_a(self, dtype: str) -> bool:
        if not math.isfinite(self.value) or dtype == "float64":
            return True
        # A whole number may be the shortest decimal for a float, with zeros to fill it out.
        digits = str(abs(self.value)) if isinstance(self.value, int) else "1"
        zeros = len(digits) - len(digits.rstrip("0")) if len(digits.rstrip("0")) > 5 else 0
        slack = 10.0**zeros / 2 if zeros else self.slack
        return abs(_rounded(self.value, dtype) - self.value) <= slack


@dataclass(frozen=True)
class Attempt:
    order: str
    tree: bool
    accumulator: str
    result: float
    error: float
    matches: bool


@dataclass
class Explanation:
    data: Input
    got: Number
    exact: Number  # the true value, to float64's precision
    rounded: Number  # in the data's dtype
    condition: float | None
    verdict: str = "cannot-tell"
    reason: str = ""
    bound: float | None = None
    attempts: list[Attempt] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def error(self) -> Number:
        return 0 if self.got == self.exact else self.got - self.exact

    def decide(self, verdict: str, reason: str) -> None:
        self.verdict, self.reason = verdict, reason


def explain(data: Input, got: Printed, accumulator: str | None = None) -> Explanation:
    if data.n > MAX_N:
        raise UserError(f"The data has {data.n:,} values, and the limit of explain is {MAX_N:,}.")
    answer = exact_answer(data.op, data.chunks(), data.dtype)
    if data.dtype in INTEGERS:
        return _integers(data, got, answer)
    exact, rounded = (float(answer.rounded(dtype)[0]) for dtype in ("float64", data.dtype))
    found = Explanation(data, got.value, exact, rounded, answer.condition)
    _Floats(found, got, answer, accumulator).judge()
    return found


def _integers(data: Input, got: Printed, answer: Answer) -> Explanation:
    true = int(answer.fraction())
    found = Explanation(data, got.value, true, int(answer.rounded(data.dtype)[0]), answer.condition)
    wraps = [name for name in INTEGERS if got.value == int(answer.rounded(name)[0])]
    if got.value == true:
        found.decide("correct", "It is the exact answer.")
    elif wraps:
        found.decide(
            "rounding", f"The true total does not fit {wraps[0]}, and this is how it wraps."
        )
    elif abs(got.value - true) <= got.slack:
        found.decide("cannot-tell", "It agrees with the exact answer only in the digits given.")
    else:
        found.decide("bug", "Integers add exactly in any order, and no wrapping gives this number.")
        found.notes.append("If the program converts the data to floats first, give that --dtype.")
    return found


class _Floats:
    def __init__(self, found: Explanation, got: Printed, answer: Answer, given: str | None) -> None:
        self.found, self.got, self.answer, data = found, got, answer, found.data
        self.arrays = data.arrays()
        self.terms = self.terms_in("float64")
        # JAX adds float64 data in float32 unless it is told otherwise.
        self.accumulators = (
            [given] if given else list(dict.fromkeys([data.dtype, "float32", "float64"]))
        )
        self.possible = [
            name for name in self.accumulators if got.could_be_a(name)
        ] or self.accumulators
        self.error = abs(found.error)
        with np.errstate(all="ignore"):
            self.magnitude = float(np.abs(self.terms).sum())
            self.typical = self.magnitude / max(int(np.count_nonzero(self.terms)), 1)
            warps = self.stretches(WARP)
            self.warp = max(float(np.abs(warps).mean()) if warps.size else 0, self.typical)

    def terms_in(self, dtype: str) -> Array:
        with np.errstate(all="ignore"):
            factors = [array.astype(DTYPES[dtype], copy=False) for array in self.arrays.values()]
            return factors[0] if len(factors) == 1 else factors[0] * factors[1]

    def stretches(self, width: int) -> Array:
        whole = self.terms.size // width * width
        return np.asarray(self.terms[:whole].reshape(-1, width).sum(axis=1))

    def try_orders(self) -> None:
        found, got, dtype = self.found, self.got, self.found.data.dtype
        for name in self.accumulators:
            terms = self.terms_in(name)
            for order in orders.ORDERS:
                if (total := orders.total(order, terms)) is not None:
                    stored = _rounded(total, dtype)  # as a library returns it
                    matches = got.is_exactly(total, name) or got.is_exactly(stored, dtype)
                    matches &= not order.random
                    error = 0.0 if total == found.exact else total - found.exact
                    found.attempts.append(
                        Attempt(order.name, order.tree, name, total, error, matches)
                    )

    def judge(self) -> None:
        found, got, dtype = self.found, self.got, self.found.data.dtype
        self.try_orders()
        match = next((attempt for attempt in found.attempts if attempt.matches), None)
        wider = [name for name in (dtype, "float32", "float64") if _bits(name) >= _bits(dtype)]
        right = {name: float(self.answer.rounded(name)[0]) for name in wider}
        if math.isfinite(self.magnitude):
            found.bound = max(self.bound(name) for name in self.possible)
        if name := next((name for name in wider if got.is_exactly(right[name], name)), None):
            found.decide("correct", f"It is the exact answer, correctly rounded to {name}.")
            self.note_blindness(spacing(found.exact, FLOAT_FORMATS[name]) / 2)
        elif match:
            how = "" if math.isfinite(got.value) else ", by overflow"
            found.decide(
                "rounding",
                f"Adding in {match.accumulator} ({match.order}) gives this very number{how}.",
            )
        elif not math.isfinite(self.error):
            self.judge_non_finite()
        else:
            self.judge_distance()

    def judge_non_finite(self) -> None:
        largest = min(FLOAT_FORMATS[name].largest for name in self.possible)
        if self.answer.special[0] and math.isfinite(self.got.value):
            self.found.decide(
                "bug", "The data holds a NaN or an infinity, and no sum of it is finite."
            )
        elif self.magnitude > largest / 2 or self.answer.special[0]:
            self.found.decide(
                "cannot-tell", "No common order gives it, but a partial sum can overflow."
            )
        else:
            self.found.decide("bug", "The data is finite, and too small to overflow in any order.")

    def judge_distance(self) -> None:
        found, slack = self.found, self.got.slack
        least, most = max(self.error - slack, 0), self.error + slack
        narrowest = min(self.possible, key=_bits)
        step = spacing(found.exact, FLOAT_FORMATS[narrowest])
        errors = [
            a for a in found.attempts if a.accumulator in self.possible and math.isfinite(a.error)
        ]
        tree = MARGIN * max([step / 2, *(abs(a.error) for a in errors if a.tree)])
        serial = MARGIN * max([step / 2, *(abs(a.error) for a in errors)])
        if found.bound is not None and least > found.bound:
            limit = f"by more than {found.bound:.3g}" if found.bound else "at all on this data"
            found.decide("bug", f"No order of addition in {narrowest} can be off {limit}.")
        elif least <= tree and most < self.warp / 2:
            found.decide("rounding", f"Trees of additions in {narrowest} are off by about as much.")
            self.note_blindness(most)
            return
        elif least <= serial and most < self.typical / 10:
            found.decide(
                "rounding", f"A running total or atomics in {narrowest} are off by about as much."
            )
            return
        elif least <= tree:
            found.decide(
                "cannot-tell",
                f"Rounding in {narrowest} explains it, but so would a dropped block.",
            )
        elif least <= serial:
            found.decide(
                "cannot-tell",
                f"A running total or atomics in {narrowest} can be this far off, but not a tree. "
                "If it came from a library's sum, which is a tree, suspect a bug.",
            )
        else:
            found.decide(
                "cannot-tell",
                "No common order comes near it, so suspect a bug. That is not proved: the bound "
                "on every possible order allows it.",
            )
        if slack > max(step, self.error / 2):
            found.notes.append("Too few digits were given. Print it in full, as with .item().")
        elif self.typical:
            found.notes.append(
                f"The difference is that of {self.error / self.typical:.3g} average terms."
            )
            self.note_stretch(tree + slack)
        if found.verdict == "cannot-tell":
            found.notes.append(
                "To tell, run the same code on ones, or in float64, and explain that."
            )

    def bound(self, name: str) -> float:
        """On the error of any order, with the result then stored in the data's dtype."""
        form, count = FLOAT_FORMATS[name], int(np.count_nonzero(self.terms))
        dtype = self.found.data.dtype
        stored = FLOAT_FORMATS[dtype]
        last = spacing(self.got.value, stored) / 2 if _bits(dtype) < _bits(name) else 0.0
        # Multiples of one power of two add exactly, while their total has few enough bits.
        grain = spacing(self.magnitude, form)
        whole_factors = all(
            (np.frexp(a.astype(np.float64))[0] * 2**26 % 1 == 0).all() for a in self.arrays.values()
        )
        if whole_factors and grain >= 2.0**form.min_exponent and self.magnitude < form.largest:
            grain /= 2 if math.frexp(self.magnitude)[0] == 0.5 else 1
            if not np.fmod(self.terms, grain).any():
                return last if self.found.rounded != self.found.exact else 0.0
        return worst_case(count, self.magnitude, form) + last

    def note_blindness(self, resolution: float) -> None:
        if self.typical and resolution >= self.typical and math.isfinite(resolution):
            lost = figure(float(round(resolution / self.typical)))
            self.found.notes.append(
                f"At this precision, losing about {lost} average terms would not show."
            )

    def note_stretch(self, tolerance: float) -> None:
        """Name the block or the tail that the difference is the sum of, if only one fits."""
        n, fits = self.terms.size, set()
        for width in (1 << power for power in range(5, 13)):
            sums = np.append(self.stretches(width), self.terms[n // width * width :].sum())
            for sign, verb in ((1, "dropped"), (-1, "added twice")):
                near = np.flatnonzero(np.abs(sums + sign * self.found.error) <= tolerance)[:2]
                fits |= {(k * width, min((k + 1) * width, n), verb) for k in near.tolist()}
        if len(fits) == 1 and self.error > tolerance:
            start, stop, verb = fits.pop()
            self.found.notes.append(
                f"It is what you would get if elements {start:,} to {stop - 1:,} were {verb}."
            )


def _rounded(value: Number, dtype: str) -> float:
    with np.errstate(all="ignore"):
        return float(FLOAT_FORMATS[dtype].round(np.array(float(value))).astype(DTYPES[dtype]))


def _bits(dtype: str) -> int:
    return FLOAT_FORMATS[dtype].precision
