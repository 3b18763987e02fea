"""The indices of a scatter-add: how the values are spread over the bins."""

import math

import numpy as np

from reducelab.data.span import Span
from reducelab.numerics.dtypes import Array

SKEWS = ("uniform", "zipf", "single", "sorted")
INDEX_DTYPES = ("int32", "int64")


def make_index(span: Span, bins: int, skew: str, dtype: str) -> Array:
    """The same indices whichever dtype holds them."""
    index: Array
    if skew == "uniform":
        index = span.random("index").integers(bins, size=span.size, dtype=np.int32)
    elif skew == "zipf":
        # Evenly spread logarithms: bin k gets a share of log((k + 2) / (k + 1)), about 1 / (k + 1).
        rank = np.exp(span.random("index").random(span.size) * math.log(bins + 1))
        index = np.minimum(rank.astype(np.int32), bins) - 1
    elif skew == "single":
        # Not bin 0, where a kernel that ignored its index would be right by luck.
        index = np.full(span.size, bins // 2, dtype)
    else:
        index = span.positions() * bins // span.n
    return index.astype(dtype, copy=False)
