"""Integer accumulators that never round: one for a single total, one for many bins."""

import sys
from dataclasses import replace
from fractions import Fraction

import numpy as np

from reducelab.numerics.answer import HEAD_BITS, Answer
from reducelab.numerics.dtypes import Array
from reducelab.numerics.floats import FLOAT_FORMATS
from reducelab.numerics.terms import DIGIT_BITS, DIGIT_MASK, Terms, multiply

EXPONENT_BIAS = 2304  # No product of two float64 values has an exponent this far from zero.
CARRY_ROWS = 2  # Room for what MAX_TERMS additions carry out of the top digit.


class Total:
    """One sum, kept as a counter for each exponent and sign, so that no term needs shifting."""

    def __init__(self) -> None:
        self.counters = np.zeros(4 * EXPONENT_BIAS, np.int64)

    def add(self, terms: Terms) -> None:
        slot = (2 * (terms.exponent + EXPONENT_BIAS) + (terms.digits[-1] < 0)).astype(np.intp)
        for k, digit in enumerate(terms.digits):
            np.add.at(self.counters[2 * k * DIGIT_BITS :], slot, digit)

    def answer(self, dtype: str, special: Array) -> Answer:
        slots = np.flatnonzero(self.counters).tolist()
        lowest = slots[0] // 2 if slots else EXPONENT_BIAS
        by_sign = [0, 0]
        for slot in slots:
            by_sign[slot % 2] += int(self.counters[slot]) << (slot // 2 - lowest)
        gains, losses = by_sign
        size = abs(gains + losses)
        digits = [size >> at & DIGIT_MASK for at in range(0, size.bit_length() + 1, DIGIT_BITS)]
        condition = None
        if size and special[0] == 0:
            condition = float(min(Fraction(gains - losses, size), Fraction(sys.float_info.max)))
        cell = np.array(digits, np.int32)[:, None], lowest - EXPONENT_BIAS
        answer = Answer.of(dtype, *cell, np.array([gains + losses < 0]), special)
        return replace(answer, condition=condition)


class Bins:
    """A long fixed-point number for each bin, only as long as the exponents seen require."""

    SHRINK = 64  # log2 of the factor that keeps a sum of float64 magnitudes finite

    def __init__(self, bins: int) -> None:
        self.rows = np.zeros((1, bins), np.int64)
        self.first_row = 0
        # Only the condition number needs sum|terms|, so floats will do.
        self.magnitude = np.zeros(bins)
        self.shrunk_magnitude = np.zeros(bins)

    @staticmethod
    def most_bytes(dtype: str) -> int:
        """Of one bin, at the dtype's whole range and with what finishing it takes."""
        form = FLOAT_FORMATS.get(dtype)
        bits = 2 * (form.max_exponent + form.precision) if form else 64
        return 12 * (bits // DIGIT_BITS + 2 + CARRY_ROWS) + 128

    def add(self, terms: Terms, values: Array, index: Array) -> None:
        row = terms.exponent // DIGIT_BITS
        shift = terms.exponent - row * DIGIT_BITS
        digits = multiply(terms.digits, [np.int64(1) << shift])
        self._cover(int(row.min()), int(row.max()) + len(digits) + CARRY_ROWS)
        bins = self.rows.shape[1]
        slot = (row - self.first_row).astype(np.intp) * bins + index
        for k, digit in enumerate(digits):
            np.add.at(self.rows[k:].reshape(-1), slot, digit)

        size = np.abs(values.astype(np.float64))
        with np.errstate(over="ignore"):
            np.add.at(self.magnitude, index, size)
        if values.dtype == np.float64:
            np.add.at(self.shrunk_magnitude, index, size * 2.0**-self.SHRINK)

    def _cover(self, start: int, stop: int) -> None:
        before = max(0, self.first_row - start)
        after = max(0, stop - self.first_row - len(self.rows))
        if before or after:
            self.rows = np.pad(self.rows, ((before, after), (0, 0)))
            self.first_row -= before

    def _carry(self) -> Array:
        """Bring every digit into range, and return what is left over: -1 in a negative bin."""
        carry = np.zeros(self.rows.shape[1], np.int64)
        for row in self.rows:
            row += carry
            np.right_shift(row, DIGIT_BITS, out=carry)
            row &= DIGIT_MASK
        return carry

    def answer(self, dtype: str, special: Array) -> Answer:
        """The finished bins. This uses the accumulator up."""
        negative = self._carry() < 0
        self.rows *= np.where(negative, -1, 1)
        self._carry()
        used = np.flatnonzero(self.rows.any(axis=1)).tolist() or [-self.first_row]
        digits = self.rows[used[0] : used[-1] + 1].astype(np.int32)
        scale = (self.first_row + used[0]) * DIGIT_BITS
        answer = Answer.of(dtype, digits, scale, negative, special)
        return replace(answer, condition=self._worst_condition(answer))

    def _worst_condition(self, answer: Answer) -> float | None:
        leading = answer.leading
        counted = (leading.head != 0) & (answer.special == 0)
        if not counted.any():
            return None
        overflowed = np.isinf(self.magnitude)
        magnitude = np.where(overflowed, self.shrunk_magnitude, self.magnitude)
        shift = overflowed * self.SHRINK - leading.exponent - 1
        with np.errstate(over="ignore"):
            scaled = np.ldexp(magnitude[counted], shift[counted])
            ratios = scaled / (leading.head[counted] * 2.0**-HEAD_BITS)
        return float(np.clip(ratios.max(), 1.0, sys.float_info.max))
