"""How far a computed result is from the exact answer."""

import sys
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from reducelab.numerics.answer import HEAD_BITS, Answer
from reducelab.numerics.dtypes import FLOATS, Array
from reducelab.numerics.floats import FLOAT_FORMATS

LARGEST = sys.float_info.max  # A finite result has a finite error: inf means something else.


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
    with np.errstate(all="ignore"):
        if result.dtype.kind == "i":
            ulps = _integer_distance(result, wanted)
            relative = _integer_relative(ulps, wanted)
        else:
            result = result.astype(np.float64)
            place = np.array(0)
            if dtype in FLOATS:
                place = FLOAT_FORMATS[dtype].last_place(answer.leading.exponent)
            ulps = _float_distance(result, wanted.astype(np.float64), place)
            relative = _float_relative(result, answer)
        worst = int(ulps.argmax())
        mean = min((ulps / ulps.size).sum(), ulps[worst])
    return Error(
        ulp_error=float(ulps[worst]),
        mean_ulp_error=float(mean),
        rel_error=relative,
        wrong_cells=int(np.count_nonzero(ulps)),
        non_finite=int(np.count_nonzero(~np.isfinite(result))),
        worst_cell=worst,
    )


def _integer_distance(result: Array, wanted: Array) -> Array:
    high, low = np.maximum(result, wanted), np.minimum(result, wanted)
    distance: Array = high.astype(np.uint64) - low.astype(np.uint64)
    return distance.astype(np.float64)


def _integer_relative(distance: Array, wanted: Array) -> float | None:
    counted = wanted != 0
    if not counted.any():
        return None
    return float((distance[counted] / np.abs(wanted[counted].astype(np.float64))).max())


def _float_distance(result: Array, wanted: Array, place: Array) -> Array:
    # Scale before subtracting: the difference of two large values can overflow.
    distance = np.minimum(np.abs(np.ldexp(result, -place) - np.ldexp(wanted, -place)), LARGEST)
    distance[~(np.isfinite(result) & np.isfinite(wanted))] = np.inf
    distance[(result == wanted) | (np.isnan(result) & np.isnan(wanted))] = 0
    return np.asarray(distance)


def _float_relative(result: Array, answer: Answer) -> float | None:
    """Find the worst cell from the leading bits of each, then work that one out exactly."""
    leading = answer.leading
    counted = (leading.head != 0) & (answer.special == 0)
    if not counted.any():
        return None
    if not np.isfinite(result[counted]).all():
        return np.inf
    # Scaled so that the exact value is in [1, 2), and taken away a float64's worth at a time.
    scaled = np.ldexp(np.where(answer.negative, -result, result), -leading.exponent)
    unit = 2.0 ** (1 - HEAD_BITS)
    low = leading.head & 0x1FF
    high = (leading.head - low) * unit
    gap = np.abs(scaled - high - low * unit - leading.tail * unit)
    gap = np.maximum(gap, leading.sticky * 2.0**-200)  # Tiny is not the same as exact.
    worst = int(np.where(counted, gap / high, -1).argmax())
    exact = Fraction(answer.fraction(worst))
    return float(min(abs(Fraction(float(result[worst])) / exact - 1), Fraction(LARGEST)))
