"""xsum's large superaccumulator, which adds exactly and rounds once."""

import xsum

from reducelab.numerics.dtypes import Array


def reduce(x: Array) -> float:
    total = xsum.xsum_large_accumulator()
    xsum.xsum_add(total, x)
    return float(xsum.xsum_round(total))
