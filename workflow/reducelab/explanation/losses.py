"""The stretch of terms whose loss would account for a difference."""

from collections.abc import Sequence

import numpy as np

from reducelab.numerics.dtypes import Array
from reducelab.numerics.orders import pieces, products

WIDTHS = (1, 32, 64, 128, 256, 512, 1024, 2048, 4096)
CLEARANCE = 200  # Among many stretches one fits by chance, but then another is nearly as close.


def stretch_sums(terms: Array, width: int) -> Array:
    """The total of each aligned stretch, and of the tail."""
    return terms if width == 1 else np.add.reduceat(terms, np.arange(0, terms.size, width))


def lost_stretch(
    factors: Sequence[Array], error: float, tolerance: float
) -> tuple[int, int, str] | None:
    """Its first and last element, and what befell it. None unless it fits and no other is near."""
    near: dict[tuple[int, int, str], float] = {}
    start = 0
    for terms in (products(piece, "float64") for piece in pieces(factors)):
        whole = (terms == np.rint(terms)).all()  # Whole numbers meet by chance far more often.
        for width in WIDTHS:
            sums = stretch_sums(terms, width)
            misses = np.abs(np.abs(sums) - abs(error))
            for k in np.flatnonzero(misses <= CLEARANCE * max(tolerance, whole / 2))[:2].tolist():
                fate = "added twice" if (sums[k] > 0) == (error > 0) else "dropped"
                first, stretch = start + k * width, terms[k * width : (k + 1) * width]
                if stretch.size > 1 and not np.ptp(stretch):
                    return None  # Equal terms do not say which of them went missing.
                near[first, first + stretch.size - 1, fate] = misses[k]
        if len(near) > 1:
            return None
        start += terms.size
    return next((found for found, miss in near.items() if miss <= tolerance), None)
