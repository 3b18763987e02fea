"""math.fsum, over a memoryview, which yields Python floats faster than an array does."""

import math

from reducelab.errors import Unsupported
from reducelab.numerics.dtypes import Array


def reduce(x: Array) -> float:
    try:
        return math.fsum(x.data)
    except (OverflowError, ValueError) as error:
        raise Unsupported(f"math.fsum refuses this input: {error}") from None
