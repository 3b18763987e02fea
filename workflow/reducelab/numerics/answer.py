"""The exact result of a reduction, and that result rounded once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from fractions import Fraction
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from reducelab.numerics.dtypes import DTYPES, INTEGERS, Array
from reducelab.numerics.floats import FLOAT_FORMATS
from reducelab.numerics.terms import DIGIT_BITS

HEAD_BITS = 62
ZERO_EXPONENT = -(1 << 20)  # Stands for log2(0): below every exponent that a product can have.
BAND = 1 << 16  # Cells at a time: few enough that the temporaries stay in the cache.


@dataclass(frozen=True)
class Leading:
    """All that rounding needs of each cell, in 26 bytes. A cell of zero bytes is zero.

    A cell's size is (head + tail) * 2^(exponent - HEAD_BITS + 1), or nearly.
    """

    exponent: Array  # floor(log2 |value|)
    head: Array  # the first HEAD_BITS bits, as an integer
    tail: Array  # at least 47 more, as a fraction of one
    sticky: Array  # whether any bit at all is set below the head
    negative: Array
    special: Array  # NaN or an infinity, which stands instead; otherwise zero

    @classmethod
    def of(cls, digits: Array, scale: int, negative: Array, special: Array) -> "Leading":
        """Cell c's size is the sum over k of digits[k, c] * 2^(scale + k * DIGIT_BITS)."""
        cells = special.size
        top, count = np.zeros(cells, np.int32), np.zeros(cells, np.int32)
        for k, row in enumerate(digits):
            present = row != 0
            np.copyto(top, k, where=present)
            count += present
        place, flat = top.astype(np.intp) * cells + np.arange(cells), digits.reshape(-1)
        top_bits = np.frexp(flat[place].astype(np.float64))[1]
        exponent = (scale + top * DIGIT_BITS + top_bits - 1) * (count > 0)

        head, tail = np.zeros(cells, np.int64), np.zeros(cells)
        unit = np.ldexp(1.0, HEAD_BITS - top_bits)
        for below in range(min(5, len(digits))):
            digit = flat[place - below * cells] * (top >= below)
            count -= digit != 0
            placed = digit * unit * 2.0 ** (-below * DIGIT_BITS)
            whole = np.floor(placed)
            head += whole.astype(np.int64)
            tail += placed - whole
        sticky = (tail > 0) | (count > 0)
        return cls(exponent, head, tail, sticky, negative, special.astype(np.float32))

    def __getitem__(self, cells: slice) -> "Leading":
        return Leading(*(array[cells] for array in vars(self).values()))

    @property
    def blank(self) -> bool:
        """Whether every cell is zero, as nearly all are in the answer to a sparse probe."""
        return not (self.head.any() or self.special.any())

    def last_place(self, dtype: str) -> Array:
        """log2 of the dtype's spacing at each cell's value."""
        return FLOAT_FORMATS[dtype].last_place(np.where(self.head, self.exponent, ZERO_EXPONENT))

    def rounded(self, dtype: str) -> Array:
        place = self.last_place(dtype)
        # With more than HEAD_BITS dropped the value is under half the smallest subnormal.
        dropped = np.clip(place - self.exponent + HEAD_BITS - 1, 1, 63).astype(np.int64)
        kept = self.head >> dropped
        rest = (self.head | self.sticky) - (kept << dropped)
        half = 1 << (dropped - 1)
        kept += (rest > half) | ((rest == half) & (kept & 1 == 1))
        with np.errstate(over="ignore", invalid="ignore"):
            size = np.ldexp(kept.astype(np.float64), place)
            value = np.where(self.special != 0, self.special, np.where(self.negative, -size, size))
            return value.astype(DTYPES[dtype])  # Exact, or an overflow: it does not round again.


@dataclass(frozen=True, eq=False)
class Answer:
    """One exact number for each cell.

    `condition` is sum|terms| / |sum| in the worst cell that is finite and not zero, if any is.
    """

    dtype: str
    leading: Leading
    wrapped: Array  # an integer reduction's cells, modulo 2^64; for floats, empty
    condition: float | None
    digits: Array  # as for `Leading.of`; none if the answer was joined from bands
    scale: int = 0
    input_hash: str = ""  # of the input that it was computed for, where that was noted
    _rounded: dict[str, Array] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, dtype: str, digits: Array, scale: int, negative: Array, special: Array) -> "Answer":
        """From every digit of every cell. It has no condition yet."""
        low = np.zeros(special.size * (dtype in INTEGERS), np.uint64)
        if dtype in INTEGERS:
            for k, row in enumerate(digits):
                if (shift := scale + k * DIGIT_BITS) < 64:
                    low += row.astype(np.uint64) << np.uint64(shift)
            low = np.where(negative, -low, low)
        return cls(dtype, Leading.of(digits, scale, negative, special), low, None, digits, scale)

    @classmethod
    def joined(cls, dtype: str, cells: int, parts: Iterable[tuple[int, "Answer"]]) -> "Answer":
        """Each part comes with its first cell. Other cells are zero, and take no room."""
        kinds = (np.int32, np.int64, np.float64, np.bool_, np.bool_, np.float32)
        leading = Leading(*(np.zeros(cells, kind) for kind in kinds))
        wrapped = np.zeros(cells * (dtype in INTEGERS), np.uint64)
        conditions: list[float] = []
        for first, part in parts:
            band = slice(first, first + part.cells)
            for name, array in vars(leading).items():
                array[band] = getattr(part.leading, name)
            wrapped[band] = part.wrapped
            conditions += filter(None, [part.condition])
        no_digits = np.zeros((0, cells), np.int32)
        return cls(dtype, leading, wrapped, max(conditions, default=None), no_digits)

    @property
    def special(self) -> Array:
        """NaN or an infinity where a cell is one, and otherwise zero."""
        return self.leading.special

    @property
    def cells(self) -> int:
        return self.special.size

    def bands(self) -> Iterator[tuple[slice, Leading]]:
        for first in range(0, self.cells, BAND):
            yield (band := slice(first, first + BAND)), self.leading[band]

    def fraction(self, cell: int = 0) -> Fraction | float:
        """A cell's value, never wrapped. A float only for NaN and the infinities.

        It is exact, but in a joined answer only to its first 109 bits.
        """
        if self.special[cell] != 0:
            return float(self.special[cell])
        top, two = self.leading, Fraction(2)
        if digits := self.digits[:, cell].tolist():
            size = sum(
                digit * two ** (self.scale + k * DIGIT_BITS) for k, digit in enumerate(digits)
            )
        else:
            tail = Fraction(top.tail[cell] or top.sticky[cell] * 2.0**-64)
            size = (int(top.head[cell]) + tail) * two ** (int(top.exponent[cell]) - HEAD_BITS + 1)
        return Fraction(-size if top.negative[cell] else size)

    def rounded(self, dtype: str) -> Array:
        """Every cell rounded once to nearest even, or wrapped in an integer dtype. Read-only."""
        if dtype not in self._rounded:
            cells = self._wrap(dtype) if dtype in INTEGERS else self._round(dtype)
            cells.flags.writeable = False
            self._rounded[dtype] = cells
        return self._rounded[dtype]

    def _round(self, dtype: str) -> Array:
        cells = np.zeros(self.cells, DTYPES[dtype])
        for band, leading in self.bands():
            if not leading.blank:
                cells[band] = leading.rounded(dtype)
        return cells

    def _wrap(self, dtype: str) -> Array:
        if self.dtype not in INTEGERS:
            raise ValueError(f"a reduction of {self.dtype} has no {dtype} answer")
        return self.wrapped.astype(DTYPES[dtype])

    def save(self, path: str | PathLike[str]) -> None:
        """Write an .npz archive, under exactly this name."""
        kept: dict[str, Any] = {name: getattr(self, name) for name in _SAVED}
        kept["condition"] = np.nan if self.condition is None else self.condition
        with Path(path).open("wb") as file:
            np.savez(file, **kept, **vars(self.leading))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Answer":
        with np.load(path, allow_pickle=False) as saved:
            kept = {name: a if (a := saved[name]).ndim else a.item() for name in _SAVED}
            leading = Leading(*(saved[each.name] for each in fields(Leading)))
            condition = float(saved["condition"])
        return cls(leading=leading, condition=None if np.isnan(condition) else condition, **kept)


_SAVED = ("dtype", "wrapped", "digits", "scale", "input_hash")
