"""Data with a chosen condition number: pairs that cancel exactly, and a small remainder.

Each pair has one term at an even position and its negation at a randomly chosen odd position of
the same chunk. They are never neighbours, and an odd distance is no power of two, so no tree meets
them before it has rounded them into other terms. A few places hold positive terms instead, scaled
so that sum|terms| / sum is the condition number. Where there are rows, the pairs are drawn at
random among the terms of each output, so that every output cancels.
"""

from functools import lru_cache

import numpy as np

from reducelab.data.literals import Number
from reducelab.data.span import Chunk, Span
from reducelab.numerics.dtypes import DTYPES, Array
from reducelab.numerics.floats import FLOAT_FORMATS


def cancelling(span: Span, condition: Number) -> Chunk:
    if span.outputs:
        return {"x": _within_outputs(span, span.outputs(), condition)}
    dtype = DTYPES[span.dtype]
    pairs, odd = divmod(span.size, 2)
    partner = _partners(pairs)
    draws = [span.random(role).standard_normal(pairs + odd).astype(dtype) for role in span.roles]

    # In a dot product the partner of (a, b) is (-b, a): neither vector cancels by itself.
    chunk = {}
    for role, first, second in zip(span.roles, draws, reversed(draws), strict=True):
        chunk[role] = np.empty(span.size, dtype)
        chunk[role][::2] = first
        chunk[role][partner] = -second[:pairs] if role == "x" else second[:pairs]

    count = max(1 - odd, min(round(pairs / condition), pairs - (condition > 1)))
    broken = span.random("remainder").choice(pairs, count, replace=False)
    remainder = np.concatenate([2 * broken, partner[broken], np.arange(2 * pairs, span.size)])

    sizes = np.abs(chunk["x"].astype(np.float64))
    if "y" in chunk:
        chunk["y"][remainder] = 1
        sizes *= np.abs(chunk["y"].astype(np.float64))
    sizes[remainder] = 0
    paired = sizes.sum()
    total = paired / (condition - 1) if paired and condition > 1 else span.size / condition
    shares = span.random("shares").uniform(0.5, 1.5, remainder.size)
    chunk["x"][remainder] = _finite_and_positive(shares * (total / shares.sum()), span.dtype)
    return chunk


def _within_outputs(span: Span, outputs: Array, condition: Number) -> Array:
    """Each output's terms, shuffled, are pairs and then a remainder of one or two."""
    shuffle = span.random("pairs").permutation(span.size)
    order = shuffle[np.argsort(outputs[shuffle], kind="stable")]
    starts = np.flatnonzero(np.diff(outputs[order], prepend=-1))
    counts = np.diff(starts, append=span.size)
    rank = np.arange(span.size) - np.repeat(starts, counts)
    in_pairs = (counts - 1) // 2 * 2 * (condition > 1)
    paired = rank < np.repeat(in_pairs, counts)

    values = span.random("x").standard_normal(span.size).astype(DTYPES[span.dtype])
    second = np.flatnonzero(paired & (rank % 2 == 1))
    values[second] = -values[second - 1]
    sizes = np.add.reduceat(np.abs(values.astype(np.float64)) * paired, starts)
    totals = np.where(sizes > 0, sizes / max(condition - 1, 2**-52), 1 / condition)
    left = counts - in_pairs
    values[~paired] = _finite_and_positive(np.repeat(totals / left, left), span.dtype)
    x = np.empty_like(values)
    x[order] = values
    return x


def _finite_and_positive(values: Array, dtype: str) -> Array:
    form = FLOAT_FORMATS[dtype]
    return np.asarray(np.clip(values, form.smallest, form.largest).astype(DTYPES[dtype]))


@lru_cache(maxsize=2)
def _partners(pairs: int) -> Array:
    """For each even position, an odd one that is not its neighbour (given three pairs or more)."""
    rng = np.random.default_rng(pairs)
    even = 2 * np.arange(pairs)
    partner: Array = rng.permutation(even + 1)
    while pairs >= 3 and (close := np.flatnonzero(np.abs(partner - even) == 1)).size:
        swap = np.array([close[0], rng.integers(pairs)])
        partner[swap] = partner[swap[::-1]]
    return partner
