"""Long totals as arrays of int64, laid out [cell][output] as in kernels/include/exact_totals.h.

The kernels' cells may be nearly full, and their first row is flags, so they cannot simply be added.
The summable form can. These functions use only what NumPy, CuPy and torch arrays have in common.
"""

from math import ceil
from typing import Any

from reducelab.catalogue.exact.teams import HEADROOM_BITS
from reducelab.numerics.floats import FLOAT_FORMATS

RANGE_BITS = {name: 2 * f.max_exponent + f.precision for name, f in FLOAT_FORMATS.items()}
CELLS = {name: 1 + ceil((bits + HEADROOM_BITS) / 32) for name, bits in RANGE_BITS.items()}
LOW = 2**32 - 1


def summable(cells: Any) -> Any:
    """A copy with every digit but the top one under 2^33, so that 2^30 such can be added.

    The halves of the first row count the totals that have met each infinity. A NaN counts as both.
    """
    state = cells & LOW
    state[-1] = cells[-1]
    state[2:] += cells[1:-1] >> 32
    flags = cells[0] | cells[0] >> 32
    state[0] = (flags & 1) | (flags & 2) << 31
    return state


def as_cells(state: Any) -> Any:
    """A sum of summable states, made fit for the kernels in place."""
    state[0] = ((state[0] & LOW) != 0) + 2 * (state[0] >> 32 != 0)
    return state


def merged(cells: Any, other: Any) -> Any:
    state = summable(cells)
    state += summable(other)
    return as_cells(state)


def terms_worth(state: Any, dtype: str) -> int:
    """A number of the largest terms that outweighs any total of a summable state."""
    top = max(int(state[-1].max()), -int(state[-1].min())) if state.shape[1] else 0
    return (top + 2) << 32 * (CELLS[dtype] - 2) - RANGE_BITS[dtype]
