"""How far a computed result is from the exact answer."""

import math
import sys
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from reducelab.numerics.answer import HEAD_BITS, Answer, Leading
from reducelab.numerics.dtypes import FLOATS, Array

LARGEST = sys.float_info.max  # A finite result has a finite error: inf means something else.
UNCOUNTED = -1.0  # The relative error of a cell whose exact value is zero or not finite.


@dataclass(frozen=True)
class Error:
    """The error of one result, over its cells. No field is ever NaN.

    A cell's ULP error is its distance from the correctly rounded answer, in units of the input
    dtype's spacing at the exact value. It is 0 exactly when the cell is correctly rounded (NaN for
    NaN included), and inf when the two differ and either is not finite.
    """

    ulp_error: float  # in the worst cell
    mean_ulp_error: float
    rel_error: float | None  # the worst, among cells whose exact value is finite and not zero
    wrong_cells: int
    non_finite: int
    worst_cell: int


def measure_error(result: Array, answer: Answer, dtype: str) -> Error:
    """Measure a flat result, in its own dtype, against the answer for an input of `dtype`."""
    if result.shape != (answer.cells,):
        raise ValueError(f"a result of shape {result.shape} for {answer.cells} exact cells")
    wanted = answer.rounded(result.dtype.name)
    worst, ulp_error, mean, wrong, non_finite = 0, 0.0, 0.0, 0, 0
    gaps: list[tuple[float, int]] = []  # each band's largest relative error, and its cell
    with np.errstate(all="ignore"):
        for band, leading in answer.bands():
            if leading.blank and not result[band].view(f"u{result.itemsize}").any():
                continue
            ulps, relative = _distances(result[band], wanted[band], leading, dtype)
            if ulps.max() > ulp_error:
                worst, ulp_error = band.start + int(ulps.argmax()), float(ulps.max())
            mean += float((ulps / result.size).sum())
            wrong += int(np.count_nonzero(ulps))
            non_finite += int(np.count_nonzero(~np.isfinite(result[band])))
            gaps.append((float(relative.max()), band.start + int(relative.argmax())))
    gap, cell = max(gaps, key=lambda each: each[0], default=(UNCOUNTED, 0))
    if gap != UNCOUNTED and result.dtype.kind != "i":
        gap = _exact_relative(float(result[cell]), Fraction(answer.fraction(cell)))
    rel_error = None if gap == UNCOUNTED else gap
    return Error(ulp_error, min(mean, ulp_error), rel_error, wrong, non_finite, worst)


def _distances(result: Array, wanted: Array, leading: Leading, dtype: str) -> tuple[Array, Array]:
    """Each cell's error in ULP, and roughly its relative error."""
    if result.dtype.kind == "i":
        ulps = _integer_distance(result, wanted)
        return ulps, np.where(wanted, ulps / np.abs(wanted.astype(np.float64)), UNCOUNTED)
    result = result.astype(np.float64)
    place = leading.last_place(dtype) if dtype in FLOATS else np.array(0)
    ulps = _float_distance(result, wanted.astype(np.float64), place)
    return ulps, _float_relative(result, leading)


def _integer_distance(result: Array, wanted: Array) -> Array:
    high, low = np.maximum(result, wanted), np.minimum(result, wanted)
    distance: Array = high.astype(np.uint64) - low.astype(np.uint64)
    return distance.astype(np.float64)


def _float_distance(result: Array, wanted: Array, place: Array) -> Array:
    # Scale before subtracting: the difference of two large values can overflow.
    distance = np.minimum(np.abs(np.ldexp(result, -place) - np.ldexp(wanted, -place)), LARGEST)
    distance[~(np.isfinite(result) & np.isfinite(wanted))] = np.inf
    distance[(result == wanted) | (np.isnan(result) & np.isnan(wanted))] = 0
    return np.asarray(distance)


def _float_relative(result: Array, leading: Leading) -> Array:
    """From the leading bits, which is enough to find the worst cell."""
    # Scaled so that the exact value is in [1, 2), and taken away a float64's worth at a time.
    scaled = np.ldexp(np.where(leading.negative, -result, result), -leading.exponent)
    unit = 2.0 ** (1 - HEAD_BITS)
    low = leading.head & 0x1FF
    high = (leading.head - low) * unit
    gap = np.abs(scaled - high - low * unit - leading.tail * unit)
    gap = np.maximum(gap, leading.sticky * 2.0**-200)  # Tiny is not the same as exact.
    relative = np.where(np.isfinite(result), np.minimum(gap / high, LARGEST), np.inf)
    return np.where((leading.head != 0) & (leading.special == 0), relative, UNCOUNTED)


def _exact_relative(result: float, exact: Fraction) -> float:
    if not math.isfinite(result):
        return math.inf
    return float(min(abs(Fraction(result) / exact - 1), Fraction(LARGEST)))
