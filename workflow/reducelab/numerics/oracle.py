"""The exact answer to a sum, a dot product or a scatter-add, in integer arithmetic on the host."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from reducelab.errors import UserError
from reducelab.numerics.accumulators import Bins, Total
from reducelab.numerics.answer import Answer
from reducelab.numerics.dtypes import DTYPES, FLOATS, Array
from reducelab.numerics.terms import MAX_TERMS, split

__all__ = ["ROLES", "Answer", "exact_answer"]

ROLES = {"sum": ("x",), "dot": ("x", "y"), "scatter": ("x", "index")}
BLOCK = 1 << 15  # Elements at a time: few enough that the temporaries stay in the cache.


def exact_answer(
    op: str, chunks: Iterable[Mapping[str, Array]], dtype: str, bins: int | None = None
) -> Answer:
    """Reduce a stream of chunks exactly. Memory does not grow with the stream's length.

    Each chunk maps the operation's ROLES to flat arrays of one length. NaN and the infinities
    follow IEEE 754, but finite terms never overflow: only the final rounding can.
    """
    if op not in ROLES:
        raise UserError(f"unknown operation {op!r}; choose from {', '.join(ROLES)}")
    if op == "scatter":
        if bins is None or bins < 1:
            raise UserError(f"a scatter-add needs at least one bin, not {bins}")
        return _scatter(_blocks(op, chunks, dtype, bins), dtype, bins)
    return _total(_blocks(op, chunks, dtype, 1), dtype)


def _total(blocks: Iterable[list[Array]], dtype: str) -> Answer:
    total, special = Total(), np.zeros(1)
    for factors in blocks:
        if (finite := _finite(factors, dtype)) is not None:
            with np.errstate(invalid="ignore"):
                wide = [factor[~finite].astype(np.float64) for factor in factors]
                special += np.prod(wide, axis=0).sum()
            factors = [factor[finite] for factor in factors]
        terms = split(factors[0])
        total.add(terms * split(factors[1]) if len(factors) == 2 else terms)
    return total.answer(dtype, special)


def _scatter(blocks: Iterable[list[Array]], dtype: str, bins: int) -> Answer:
    totals, special = Bins(bins), np.zeros(bins)
    for values, index in blocks:
        if (finite := _finite([values], dtype)) is not None:
            with np.errstate(invalid="ignore"):
                np.add.at(special, index[~finite], values[~finite].astype(np.float64))
            values, index = values[finite], index[finite]
        if values.size:
            totals.add(split(values), values, index.astype(np.intp, copy=False))
    return totals.answer(dtype, special)


def _finite(factors: list[Array], dtype: str) -> Array | None:
    """Which terms are finite, or None when all are."""
    if dtype not in FLOATS:
        return None
    with np.errstate(invalid="ignore"):
        finite: Array = np.isfinite(factors[0])
        for factor in factors[1:]:
            finite &= np.isfinite(factor)
    return None if finite.all() else finite


def _blocks(
    op: str, chunks: Iterable[Mapping[str, Array]], dtype: str, bins: int
) -> Iterator[list[Array]]:
    """The checked chunks in small pieces, less the zeros of a chunk that is mostly zero."""
    n = 0
    for chunk in chunks:
        arrays = [chunk[role] for role in ROLES[op]]
        _check(op, arrays, dtype, bins)
        n += arrays[0].size
        if n > MAX_TERMS:
            raise UserError(f"an exact answer can have at most {MAX_TERMS:,} terms")
        bits = f"u{arrays[0].itemsize}"
        live = arrays[0].view(bits) != 0
        if op == "dot":  # A zero in x alone is not enough: zero times infinity is NaN.
            live |= arrays[1].view(bits) != 0
        if np.count_nonzero(live) < live.size // 2:
            kept = np.flatnonzero(live)
            arrays = [array[kept] for array in arrays]
        for start in range(0, arrays[0].size, BLOCK):
            yield [array[start : start + BLOCK] for array in arrays]


def _check(op: str, arrays: list[Array], dtype: str, bins: int) -> None:
    for role, array in zip(ROLES[op], arrays, strict=True):
        if array.shape != (arrays[0].size,):
            raise UserError(f"{role} has shape {array.shape}, not ({arrays[0].size},)")
        if role == "index":
            check_index(array, bins, role)
        elif array.dtype != DTYPES[dtype]:
            raise UserError(f"{role} is {array.dtype}, not {dtype}")


def check_index(index: Array, bins: int, name: str) -> None:
    """Refuse an index that is not made of integers from 0 to bins - 1."""
    if index.dtype.kind not in "iu":
        raise UserError(f"{name} is {index.dtype}, but an index must hold integers")
    for extreme in (int(index.min(initial=0)), int(index.max(initial=0))):
        if not 0 <= extreme < bins:
            raise UserError(
                f"{name} holds {extreme}, which is out of range: {bins} bins are 0 to {bins - 1}"
            )
