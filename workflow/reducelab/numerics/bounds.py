"""How far rounding can move a total, whatever the order of addition."""

import math
from collections.abc import Sequence

import numpy as np

from reducelab.numerics.dtypes import Array
from reducelab.numerics.floats import FLOAT_FORMATS, FloatFormat
from reducelab.numerics.orders import pieces, products


def spacing(value: float, form: FloatFormat) -> float:
    exponent = math.frexp(value)[1] - 1 if value and math.isfinite(value) else form.min_exponent
    return 2.0 ** (max(exponent, form.min_exponent) + 1 - form.precision)


def worst_case(count: int, magnitude: float, form: FloatFormat) -> float:
    """The textbook bound on the error of any order of addition."""
    growth = math.expm1(min((count + 1) * math.log1p(2.0**-form.precision), 700))
    return growth * magnitude + count * 2.0**form.min_exponent


def any_order(factors: Sequence[Array], count: int, magnitude: float, accumulator: str) -> float:
    """A bound for a sum or a dot product that is converted to `accumulator` and added in it.

    `count` terms are not zero, and `magnitude` is the sum of their absolute values.
    """
    form = FLOAT_FORMATS[accumulator]
    if _adds_exactly(factors, magnitude, form):
        return 0.0
    if len(factors) == 1:
        return worst_case(count, magnitude, form)
    # Each factor may be rounded, and one that is flushed to zero takes its whole product with it.
    largest = max(abs(float(end)) for each in factors for end in (each.min(), each.max()))
    return worst_case(count + 1, magnitude, form) + 2.0**form.min_exponent * count * largest


def _adds_exactly(factors: Sequence[Array], magnitude: float, form: FloatFormat) -> bool:
    """Multiples of one power of two add exactly, while their total has few enough bits."""
    # A power of two is itself the last multiple of the finer spacing below it.
    grain = spacing(magnitude, form) / (2 if math.frexp(magnitude)[0] == 0.5 else 1)
    if magnitude and not (grain >= 2.0**form.min_exponent and magnitude < form.largest):
        return False
    for parts in pieces(factors):
        multiples = products(parts, "float64") / (grain or 1)
        if (multiples != np.rint(multiples)).any():
            return False
        for piece in parts:
            wide = piece.astype(np.float64)
            kept = (wide.astype(piece.dtype) == piece) & (form.round(wide) == wide)
            kept &= (wide == 0) | (np.abs(wide) >= 2.0**form.min_exponent)
            if len(parts) == 2:  # Float64 holds the product of two factors of 26 bits.
                leading = np.frexp(wide)[0] * 2**26
                kept &= leading == np.rint(leading)
            if not kept.all():
                return False
    return True
