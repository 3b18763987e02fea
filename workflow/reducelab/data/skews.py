"""The indices of a scatter-add: how the values are spread over the bins."""

import math

import numpy as np

from reducelab.data.span import Span
from reducelab.numerics.dtypes import Array

SKEWS = ("uniform", "zipf", "single", "sorted")
INDEX_DTYPES = ("int32", "int64")


def make_index(span: Span, bins: int, skew: str, dtype: str, width: int = 1) -> Array:
    """One for each row of `width` values, and the same whichever dtype holds them."""
    index: Array
    rows = span.size // width
    if skew == "uniform":
        index = span.random("index").integers(bins, size=rows, dtype=np.int32)
    elif skew == "zipf":
        # Evenly spread logarithms: bin k gets a share of log((k + 2) / (k + 1)), about 1 / (k + 1).
        rank = np.exp(span.random("index").random(rows) * math.log(bins + 1))
        index = np.minimum(rank.astype(np.int32), bins) - 1
    elif skew == "single":
        # Not bin 0, where a kernel that ignored its index would be right by luck.
        index = np.full(rows, bins // 2, dtype)
    else:
        index = (span.start // width + np.arange(rows)) * bins // (span.n // width)
    return index.astype(dtype, copy=False)
