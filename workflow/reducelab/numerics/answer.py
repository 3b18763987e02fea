"""The exact result of a reduction, and that result rounded once."""

from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np

from reducelab.numerics.dtypes import DTYPES, INTEGERS, Array
from reducelab.numerics.floats import FLOAT_FORMATS
from reducelab.numerics.terms import DIGIT_BITS

HEAD_BITS = 62
ZERO_EXPONENT = -(1 << 20)  # Stands for log2(0): below every exponent that a product can have.


@dataclass(frozen=True)
class Leading:
    """The top of each cell: |value| is (head + tail) * 2^(exponent - HEAD_BITS + 1), or nearly."""

    exponent: Array  # floor(log2 |value|)
    head: Array  # the first HEAD_BITS bits, as an integer
    tail: Array  # at least 47 more, as a fraction of one
    sticky: Array  # whether any bit at all is set below the head


@dataclass(frozen=True, eq=False)
class Answer:
    """One exact number for each cell, as a sign and a long fixed-point magnitude.

    Cell c is worth the sum over k of digits[k, c] * 2^(scale + k * DIGIT_BITS), negated where
    negative[c]. Where special[c] is not zero it is NaN or an infinity, and stands instead.

    `condition` is sum|terms| / |sum| in the worst cell that is finite and not zero, if any is.
    """

    dtype: str
    digits: Array
    scale: int
    negative: Array
    special: Array
    condition: float | None
    input_hash: str = ""  # of the input that it was computed for, where that was noted
    _rounded: dict[str, Array] = field(default_factory=dict, init=False, repr=False)

    @property
    def cells(self) -> int:
        return self.special.size

    def fraction(self, cell: int = 0) -> Fraction | float:
        """A cell's exact value, never wrapped. A float only for NaN and the infinities."""
        if self.special[cell] != 0:
            return float(self.special[cell])
        digits = self.digits[:, cell].tolist()
        whole: int = sum(digit << (k * DIGIT_BITS) for k, digit in enumerate(digits))
        return (-whole if self.negative[cell] else whole) * Fraction(2) ** self.scale

    def rounded(self, dtype: str) -> Array:
        """Every cell rounded once to nearest even, or wrapped in an integer dtype. Read-only."""
        if dtype not in self._rounded:
            cells = self._wrap(dtype) if dtype in INTEGERS else self._round(dtype)
            cells.flags.writeable = False
            self._rounded[dtype] = cells
        return self._rounded[dtype]

    @cached_property
    def leading(self) -> Leading:
        top = np.zeros(self.cells, np.int32)
        count = np.zeros(self.cells, np.int32)
        for k, row in enumerate(self.digits):
            present = row != 0
            np.copyto(top, k, where=present)
            count += present
        cell = np.arange(self.cells)
        top_bits = np.frexp(self.digits[top, cell].astype(np.float64))[1]
        exponent = np.where(count > 0, self.scale + top * DIGIT_BITS + top_bits - 1, ZERO_EXPONENT)

        head = np.zeros(self.cells, np.int64)
        tail = np.zeros(self.cells)
        for below in range(min(5, len(self.digits))):
            digit = np.where(top >= below, self.digits[top - below, cell], 0).astype(np.float64)
            count -= digit != 0
            placed = np.ldexp(digit, HEAD_BITS - top_bits - below * DIGIT_BITS)
            whole = np.floor(placed)
            head += whole.astype(np.int64)
            tail += placed - whole
        return Leading(exponent, head, tail, sticky=(tail > 0) | (count > 0))

    def _round(self, dtype: str) -> Array:
        leading = self.leading
        place = FLOAT_FORMATS[dtype].last_place(leading.exponent)
        # With more than HEAD_BITS dropped the value is under half the smallest subnormal.
        dropped = np.minimum(place - leading.exponent + HEAD_BITS - 1, 63).astype(np.int64)
        kept = leading.head >> dropped
        rest = (leading.head | leading.sticky) - (kept << dropped)
        half = 1 << (dropped - 1)
        kept += (rest > half) | ((rest == half) & (kept & 1 == 1))
        with np.errstate(over="ignore", invalid="ignore"):
            size = np.ldexp(kept.astype(np.float64), place)
            value = np.where(self.special != 0, self.special, np.where(self.negative, -size, size))
            return value.astype(DTYPES[dtype])  # Exact, or an overflow: it does not round again.

    def _wrap(self, dtype: str) -> Array:
        if self.dtype not in INTEGERS:
            raise ValueError(f"a reduction of {self.dtype} has no {dtype} answer")
        low = np.zeros(self.cells, np.uint64)
        for k, row in enumerate(self.digits):
            if (shift := self.scale + k * DIGIT_BITS) < 64:
                low += row.astype(np.uint64) << np.uint64(shift)
        return np.where(self.negative, -low, low).astype(DTYPES[dtype])

    def save(self, path: str | PathLike[str]) -> None:
        """Write an .npz archive, under exactly this name."""
        with Path(path).open("wb") as file:
            np.savez(
                file,
                dtype=self.dtype,
                digits=self.digits,
                scale=self.scale,
                negative=self.negative,
                special=self.special,
                condition=np.nan if self.condition is None else self.condition,
                input_hash=self.input_hash,
            )

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Answer":
        with np.load(path, allow_pickle=False) as saved:
            condition = float(saved["condition"])
            return cls(
                str(saved["dtype"]),
                saved["digits"],
                int(saved["scale"]),
                saved["negative"],
                saved["special"],
                None if np.isnan(condition) else condition,
                str(saved["input_hash"]),
            )
