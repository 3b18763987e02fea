"""Whether rounding can explain one number.

A bug is claimed only past a bound that holds for every order of addition. That bound allows almost
anything at large n, so rounding is claimed only where common orders are seen to be as far off, and
losing a few elements would show. Between the two, the truth is that one cannot tell.
"""

import math
from collections.abc import Sequence

from reducelab.explanation.evidence import Attempt, Evidence
from reducelab.explanation.losses import lost_stretch
from reducelab.explanation.numbers import Got, rounded
from reducelab.numerics.bounds import spacing
from reducelab.numerics.dtypes import DTYPES, INTEGERS
from reducelab.numerics.floats import FLOAT_FORMATS
from reducelab.numerics.orders import ATOMICS, products, shortened_dots

MARGIN = 4  # A few sample orders show the scale of the error, not its largest value.
SUSPICIOUS = 16  # times the largest error of any common order
LONGEST_MATRIX_ROW = 2**15


class Judgement:
    """The verdict on `got`, if it was added in one of `accumulators`: none, for integers alone."""

    def __init__(self, evidence: Evidence, got: Got, accumulators: Sequence[str]) -> None:
        self.evidence, self.got = evidence, got
        self.error = 0 if got.value == evidence.exact else got.value - evidence.exact
        self.bound: float | None = None
        self.attempts: list[Attempt] = []  # the usual orders, and any other that gives the number
        self.notes: list[str] = []
        self.stored = "float64" if evidence.dtype in INTEGERS else evidence.dtype
        if got.dtype and DTYPES[got.dtype].itemsize <= DTYPES[self.stored].itemsize:
            self.stored = got.dtype
        self.suspect = False
        self.verdict, self.reason = self._as_integers(accumulators) or self._as_floats(accumulators)
        if self.verdict in ("rounding", "cannot-tell") and self._needs_16_bits():
            self.notes.append(
                "Adding in float32, as torch.sum does, does not give it. If that is how it was "
                "added, name float32 as the accumulator."
            )

    def matches(self, attempt: Attempt) -> bool:
        """As it is, or stored in the result's dtype. To equal one shuffle of many is chance."""
        return attempt.kind != "shuffle" and (
            self.got.is_exactly(attempt.result, attempt.accumulator)
            or self.got.is_exactly(rounded(attempt.result, self.stored), self.stored)
        )

    def _needs_16_bits(self) -> bool:
        wide = [each for each in self.attempts if _bits(each.accumulator) > _bits("float16")]
        return len(wide) not in (0, len(self.attempts)) and not any(map(self.matches, wide))

    def _as_integers(self, accumulators: Sequence[str]) -> tuple[str, str] | None:
        evidence = self.evidence
        if evidence.dtype not in INTEGERS:
            return None
        if self.got.value == evidence.exact:
            return "correct", "It is the exact answer."
        for name in INTEGERS:
            if self.got.value == int(evidence.answer.rounded(name)[0]):
                return "rounding", f"The true total does not fit {name}, and this is how it wraps."
        if self.got.value == int(products(evidence.factors, evidence.dtype).sum(dtype="i8")):
            return "rounding", "A product wraps before it is added, and gives this very number."
        if accumulators:
            return None
        self.notes.append("If the program adds them as floats, name that type as the accumulator.")
        return "bug", "Integers add exactly in any order, and no wrapping gives this number."

    def _as_floats(self, accumulators: Sequence[str]) -> tuple[str, str]:
        evidence, got, stored = self.evidence, self.got, self.stored
        self.attempts = [each for name in accumulators for each in evidence.usual(name)]
        # Partial totals may be added up in a wider type, so the data's own is always possible.
        own = (evidence.dtype, stored, "float64")
        possible = [name for name in accumulators if name in own or got.could_be_a(name)]
        narrowest = min(possible or accumulators, key=_bits)
        if math.isfinite(evidence.magnitude):
            self.bound = evidence.bound(narrowest)
            inexact = self.bound or evidence.right(stored) != evidence.exact
            if inexact and _bits(stored) < _bits(narrowest):
                self.bound += spacing(got.value, FLOAT_FORMATS[stored]) / 2

        for name in (stored, "float32", "float64", narrowest):
            if got.is_exactly(evidence.right(name), name):
                self._note_blindness(spacing(evidence.exact, FLOAT_FORMATS[name]) / 2)
                if _bits(name) >= _bits(stored) and evidence.dtype not in INTEGERS:
                    return "correct", f"It is the exact answer, correctly rounded to {name}."
                return "rounding", f"It is the {name} nearest to the exact answer."

        tried = [each for each in self.attempts if _bits(each.accumulator) >= _bits(narrowest)]
        match = next(filter(self.matches, self.attempts), None)
        for each in () if match or self._past_the_bound() else evidence.others(narrowest):
            tried.append(each)
            if self.matches(each):
                self.attempts.append(match := each)
                break
        if match:
            how = "" if math.isfinite(got.value) else ", by overflow"
            adding = f"Adding in {match.accumulator} ({match.order})"
            return "rounding", f"{adding} gives this very number{how}."
        if not math.isfinite(self.error):
            return self._not_finite(narrowest)
        return self._by_distance([each for each in tried if math.isfinite(each.error)], narrowest)

    def _past_the_bound(self) -> bool:
        least = abs(self.error) - self.got.slack
        return self.bound is not None and self.bound < least < math.inf

    def _not_finite(self, accumulator: str) -> tuple[str, str]:
        evidence = self.evidence
        if evidence.answer.special[0] and math.isfinite(self.got.value):
            return "bug", "The data holds a NaN or an infinity, and no sum of it is finite."
        largest = min(FLOAT_FORMATS[name].largest for name in (accumulator, self.stored))
        if not evidence.magnitude <= largest / 2:
            return "cannot-tell", "No common order gives it, but a partial sum can overflow."
        return "bug", "The data is finite, and too small to overflow in any order."

    def _by_distance(self, tried: list[Attempt], name: str) -> tuple[str, str]:
        evidence, slack, size = self.evidence, self.got.slack, abs(self.error)
        least, most = size - slack, size + slack
        step = spacing(evidence.exact, FLOAT_FORMATS[min(name, self.stored, key=_bits)])
        trees = max([step / 2, *(abs(each.error) for each in tried if each.kind == "tree")])
        loops = max([trees, *(abs(each.error) for each in tried if each.kind != "extreme")])
        # What an extreme order is off by as a rule, since the few that were tried may be lucky.
        noise = math.sqrt(evidence.count) * spacing(evidence.magnitude / 2, FLOAT_FORMATS[name]) / 4
        worst = max([loops, noise, *(abs(each.error) for each in tried)])
        tolerance = MARGIN * trees + slack

        single_dot = len(evidence.factors) == 2 and evidence.dtype == "float32"
        # Tensor cores also cut their running total towards zero, once for every few products.
        reach = 2 * max(abs(float(evidence.exact)), math.sqrt(evidence.count) * evidence.typical)
        drift = evidence.count / 4 * spacing(reach, FLOAT_FORMATS["float32"])
        drifted = False
        for short, total in shortened_dots(evidence.factors) if single_dot else ():
            miss = abs(self.got.value - total)
            drifted |= miss <= tolerance + drift and evidence.count <= LONGEST_MATRIX_ROW
            too_small_for_a_loss = MARGIN * trees < least < evidence.typical / 10
            if (drifted and too_small_for_a_loss) or miss <= tolerance + size / 100 <= size / 2:
                return "rounding", f"It is what factors cut to {short} give, as on tensor cores."
        if self._past_the_bound():
            limit = f"by more than {self.bound:.3g}" if self.bound else "at all on this data"
            self._note_difference(step, tolerance if self.bound else slack)
            return "bug", f"No order of addition in {name} can be off {limit}."
        if least <= MARGIN * trees and most < evidence.warp / 2:
            self._note_blindness(most)
            return "rounding", f"Trees of additions in {name} are off by about as much."
        if least <= MARGIN * loops and most < evidence.typical / 10:
            return "rounding", f"A running total or atomics in {name} are off by about as much."
        if slack <= step and self._like_atomics(tried, name, step):
            self._note_blindness(most)
            return "rounding", f"Atomics in {name}, in a shuffled order, give numbers like it."

        self.suspect = not drifted and least > max(SUSPICIOUS * loops, MARGIN * worst)
        self._note_difference(step, tolerance if least > MARGIN * worst else None)
        self.notes.append("To tell, run the same code on ones, or in float64, and explain that.")
        if least <= MARGIN * trees:
            return "cannot-tell", f"Rounding in {name} explains it, but so would a dropped block."
        return "cannot-tell", (
            "No common order comes near it, so suspect a bug. That is not proved: the bound on "
            "every possible order allows it."
            if self.suspect
            else f"A long loop or atomics in {name} can be this far off, as can lost terms."
        )

    def _like_atomics(self, tried: list[Attempt], name: str, step: float) -> bool:
        """Among the shuffles' results, where that says something: they all miss alike, as when the
        total stalls. Or in 16 bits, where their noise hides any loss even in a small sum."""
        draws = [e.error for e in tried if e.order == ATOMICS and e.accumulator == name]
        if not draws:
            return False
        spread = max(draws) - min(draws) + step
        among = min(draws) - spread <= self.error <= max(draws) + spread
        return among and (spread < abs(self.error) / 10 or _bits(name) < _bits("float32"))

    def _note_blindness(self, resolution: float) -> None:
        if 0 < self.evidence.typical <= resolution < math.inf:
            lost = round(resolution / self.evidence.typical)
            self.notes.append(f"At this precision, losing about {lost:,} terms would not show.")

    def _note_difference(self, step: float, tolerance: float | None) -> None:
        """With a tolerance, no order accounts for the difference, and a lost stretch is sought."""
        size, typical = abs(self.error), self.evidence.typical
        if self.got.slack > max(step, size / 2):
            self.notes.append("Too few digits were given. Print it in full, as with .item().")
        elif typical:
            self.notes.append(f"The difference is that of {size / typical:.3g} average terms.")
        if tolerance is not None and (
            stretch := lost_stretch(self.evidence.factors, self.error, tolerance)
        ):
            first, last, fate = stretch
            which = f"elements {first:,} to {last:,}" if last > first else f"element {first:,}"
            self.notes.append(f"It is what you would get if {which} were {fate}.")


def _bits(dtype: str) -> int:
    return FLOAT_FORMATS[dtype].precision
