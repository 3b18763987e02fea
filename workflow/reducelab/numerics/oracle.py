"""Exact totals, in integer arithmetic on the host. Memory does not grow with the input's length.

NaN and the infinities follow IEEE 754, but finite terms never overflow: only the rounding can.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from reducelab.errors import UserError
from reducelab.numerics.accumulators import Bins, Total
from reducelab.numerics.answer import BAND, Answer
from reducelab.numerics.dtypes import DTYPES, FLOATS, Array
from reducelab.numerics.spool import spool
from reducelab.numerics.terms import MAX_TERMS, split

BLOCK = 1 << 15  # Elements at a time: few enough that the temporaries stay in the cache.
MOST_BYTES = 400 << 20  # For the long integers of all the cells at once.


def exact_total(chunks: Iterable[Sequence[Array]], dtype: str) -> Answer:
    """Each chunk is one flat array of terms, or two whose products are the terms."""
    total, special = Total(), np.zeros(1)
    for factors in _blocks((factors, ()) for factors in chunks):
        if (finite := _finite(factors, dtype)) is not None:
            with np.errstate(invalid="ignore"):
                wide = [factor[~finite].astype(np.float64) for factor in factors]
                special += np.prod(wide, axis=0).sum()
            factors = [factor[finite] for factor in factors]
        terms = split(factors[0])
        total.add(terms * split(factors[1]) if len(factors) == 2 else terms)
    return total.answer(dtype, special)


def exact_cells(chunks: Iterable[tuple[Array, Array]], dtype: str, cells: int) -> Answer:
    """Each chunk is terms, and the cell that each of them goes into.

    Where the cells' long integers might not fit, the terms are sorted into bands of cells first.
    """

    def checked() -> Iterator[tuple[Array, Array]]:
        for values, index in chunks:
            check_index(index, cells, "index")
            yield values, index

    if cells * Bins.most_bytes(dtype) <= MOST_BYTES:
        return _add_cells(checked(), dtype, cells)
    with spool(DTYPES[dtype], cells) as terms:
        for values, index in checked():
            terms.add(values, index)
        bands = ((at, _add_cells(own, dtype, min(BAND, cells - at))) for at, own in terms.bands())
        return Answer.joined(dtype, cells, bands)


def _add_cells(chunks: Iterable[tuple[Array, Array]], dtype: str, cells: int) -> Answer:
    totals, special = Bins(cells), np.zeros(cells)
    for values, index in _blocks(([values], [index]) for values, index in chunks):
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


def _blocks(chunks: Iterable[tuple[Sequence[Array], Sequence[Array]]]) -> Iterator[list[Array]]:
    """Factors and indices in small pieces, less the zeros of a chunk that is mostly zero."""
    n = 0
    for factors, indices in chunks:
        arrays = [*factors, *indices]
        n += arrays[0].size
        if n > MAX_TERMS:
            raise UserError(f"an exact answer can have at most {MAX_TERMS:,} terms")
        bits = f"u{arrays[0].itemsize}"
        live = factors[0].view(bits) != 0
        for factor in factors[1:]:  # One zero factor is not enough: zero times infinity is NaN.
            live |= factor.view(bits) != 0
        if np.count_nonzero(live) < live.size // 2:
            kept = np.flatnonzero(live)
            arrays = [array[kept] for array in arrays]
        for start in range(0, arrays[0].size, BLOCK):
            yield [array[start : start + BLOCK] for array in arrays]


def check_index(index: Array, bins: int, name: str) -> None:
    """Refuse an index that is not made of integers from 0 to bins - 1."""
    if index.dtype.kind not in "iu":
        raise UserError(f"{name} is {index.dtype}, but an index must hold integers")
    for extreme in (int(index.min(initial=0)), int(index.max(initial=0))):
        if not 0 <= extreme < bins:
            raise UserError(
                f"{name} holds {extreme}, which is out of range: {bins} bins are 0 to {bins - 1}"
            )
