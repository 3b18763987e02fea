"""Hard inputs with many outputs, and their answers by rational arithmetic alone."""

from fractions import Fraction

import numpy as np

from exact.support import nearest, random_bits
from reducelab.numerics.dtypes import DTYPES
from reducelab.numerics.floats import FLOAT_FORMATS

SCALE = 1074  # every float is a whole number of 2^-this
KINDS = ("normal", "bits", "ties", "tipped", "cancelling", "tiny", "huge", "zeros", "special")


def terms(rng, kind, dtype, count, n):
    """`count` rows of n values."""
    form, size = FLOAT_FORMATS[dtype], count * n
    bias, p = form.max_exponent, form.precision
    ranges = {"ties": (bias, bias + 2), "tiny": (0, 3), "huge": (2 * bias - 1, 2 * bias + 1)}
    x = random_bits(rng, dtype, size, ranges.get(kind)).reshape(count, n)
    if kind == "normal":
        x = rng.normal(size=(count, n)).astype(DTYPES[dtype])
    elif kind == "tipped" and n > 2:  # a tie, and far smaller terms of either sign
        x = random_bits(rng, dtype, size, (bias // 2, bias // 2 + 2) if p > 11 else (0, 1))
        x = x.reshape(count, n)
        x[:, 0], x[:, 1] = 2.0**14 + 2.0 ** (15 - p) * rng.integers(2, size=count), 2.0 ** (14 - p)
    elif kind == "cancelling":
        x[:, n // 2 : n // 2 * 2] = -x[:, : n // 2]
    elif kind == "zeros":
        x = rng.choice([0.0, -0.0], (count, n)).astype(DTYPES[dtype])
    elif kind == "special" and n:
        for _ in range(2):
            odd = rng.choice([np.inf, -np.inf, np.inf, np.nan, 0], count).astype(DTYPES[dtype])
            x[np.arange(count), rng.integers(n, size=count)] = odd
    return rng.permuted(x, axis=1)


def mixed(rng, dtype, count, n, kinds=KINDS):
    """Rows of every kind, in no order."""
    x, chosen = np.empty((count, n), DTYPES[dtype]), rng.integers(len(kinds), size=count)
    for k, kind in enumerate(kinds):
        x[chosen == k] = terms(rng, kind, dtype, (chosen == k).sum(), n)
    return x


def _whole(x):
    """The finite values as integers, and what IEEE arithmetic needs to know of all of them."""
    with np.errstate(invalid="ignore"):
        x = x.astype(np.float64)
    finite = np.isfinite(x)
    fraction, exponent = np.frexp(np.where(finite, x, 0))
    significand = np.ldexp(fraction, 53).astype(np.int64).astype(object)
    return np.asarray(significand << (exponent + SCALE).astype(object) >> 53), np.where(
        finite, np.sign(x), x
    )


def _rounded(totals, special, unit, dtype):
    values = [nearest(total * unit, dtype) for total in np.ravel(totals)]
    values = np.where(np.isfinite(special), np.reshape(values, np.shape(special)), special)
    return values.astype(DTYPES[dtype])


def along(arrays, axis, result, mean=False):
    (totals, special), *others = map(_whole, arrays)
    with np.errstate(invalid="ignore"):
        for whole, signs in others:
            totals, special = np.asarray(totals * whole), special * signs
        count, special = special.size, special.sum(axis)
    count = count // max(np.size(special), 1) if mean else 1
    unit = Fraction(1, 2 ** (SCALE * len(arrays)) * max(count, 1))
    return _rounded(totals.sum(axis), special + (0 if count else np.nan), unit, result)


def into_bins(x, index, bins, result):
    whole, signs = _whole(x)
    totals, special = np.zeros((bins, *x.shape[1:]), object), np.zeros((bins, *x.shape[1:]))
    with np.errstate(invalid="ignore"):
        np.add.at(totals, index, whole)
        np.add.at(special, index, signs)
    return _rounded(totals, special, Fraction(1, 2**SCALE), result)
