"""Totals of integers and booleans, which are exact or raise OverflowError.

Integer addition is the same in any order, so the array's own library does it, modulo 2^64. Where
that could have wrapped, the exact kernels add the same terms as floats, and the two must agree.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from reducelab.api.reduction import TYPES, Reduction, Request, bad_index
from reducelab.numerics.dtypes import FLOATS

LOW_HALF = 2**32 - 1


class Arithmetic:
    """What the totals need of NumPy or CuPy. Torch has its own."""

    can_wait = True  # to read a value on the host

    def __init__(self, xp: Any, reduce: Callable[[Request, Any, Any, None], Any]) -> None:
        self.xp, self.reduce = xp, reduce

    def convert(self, array: Any, dtype: str) -> Any:
        return self.xp.asarray(array).astype(TYPES[dtype], copy=False)

    def add_rows(self, rows: Any, index: Any, bins: int) -> Any:
        totals = self.xp.zeros((bins, *rows.shape[1:]), "uint64")  # CuPy adds no int64 in place
        self.xp.add.at(totals, index, self.convert(rows, "uint64"))
        return totals.view("int64")

    def require(self, conditions: Any, error: Exception) -> None:
        if not conditions.all():
            raise error


def reduce(r: Reduction, arrays: Sequence[Any], own: Arithmetic) -> Any:
    # A new first axis, which is summed too, has room for the halves of long integers.
    factors = [
        array.reshape((1, *r.aligned(array.shape))) for array in arrays[: 1 + (r.op == "dot")]
    ]
    index = None if r.bins is None else arrays[1].reshape(-1)
    largest: int = 1 if r.dtype == "bool" else 256 ** TYPES[r.dtype].itemsize
    if largest ** len(factors) * r.terms >= 2**63 and own.can_wait:
        largest = max(_largest(factor, r, own) for factor in factors)
    bound = largest ** len(factors) * r.terms
    if r.result_dtype in FLOATS:
        if r.result_dtype != "float64" or not 0 < bound <= 2**53:
            return _as_floats(r, factors, index, largest, own)
        totals = own.convert(_wrapped(r, factors, index, own), "float64")
        return totals / own.xp.full_like(totals, r.terms) if r.mean else totals
    totals = _wrapped(r, factors, index, own)
    result = own.convert(totals, r.result_dtype)
    if bound >= 2**63:
        totals = _as_floats(r._replace(result_dtype="float64"), factors, index, largest, own)
    elif r.result_dtype == "int64" or (r.result_dtype == "uint64" and r.dtype[0] != "i"):
        return result
    gaps = abs(own.convert(totals, "float64") - own.convert(result, "float64"))
    wraps_by = 256.0 ** TYPES[r.result_dtype].itemsize
    own.require(gaps < wraps_by / 2, OverflowError(f"a total does not fit {r.result_dtype}"))
    return result


def _summed(r: Reduction) -> tuple[int, ...]:
    return 0, *(axis + 1 for axis in r.axes)


def _rows(array: Any, r: Reduction) -> Any:
    return array.reshape((len(array) * r.terms, *r.out_shape[1:]))


def _largest(array: Any, r: Reduction, own: Arithmetic) -> int:
    if not math.prod(array.shape):
        return 0
    signed = own.convert(array, "int64") if r.dtype[0] == "u" else array
    low, high = int(signed.min()), int(signed.max())
    return 2**64 if low < 0 and r.dtype == "uint64" else max(-low, high)


def _wrapped(r: Reduction, factors: Sequence[Any], index: Any, own: Arithmetic) -> Any:
    """The totals modulo 2^64, as int64."""
    terms = factors[0]
    if r.bins is not None:
        own.require((index >= 0) & (index < r.bins), bad_index(r.bins))
        return own.add_rows(_rows(terms, r), index, r.bins)
    if r.op == "dot":
        terms = own.convert(terms, "int64") * own.convert(factors[1], "int64")
    return terms.sum(axis=_summed(r), dtype=own.xp.int64).reshape(r.out_shape)


def _as_floats(
    r: Reduction, factors: Sequence[Any], index: Any, largest: int, own: Arithmetic
) -> Any:
    """The totals rounded once. An integer that is too long for a float is two terms."""
    if largest <= 2**53:
        floats = [own.convert(f, "float32" if largest <= 2**24 else "float64") for f in factors]
    else:
        halves = [_halves(factor, r, own) for factor in factors]
        picks = ([0, 0, 1, 1], [0, 1, 0, 1]) if r.op == "dot" else ([0, 1],)
        floats = [
            own.xp.concatenate([both[k] for k in pick]) * (1 + r.mean)  # for twice the terms
            for both, pick in zip(halves, picks, strict=True)
        ]
    if r.bins is not None:
        arrays = _rows(floats[0], r), own.xp.concatenate([index] * len(floats[0]))
        return own.reduce(("segment_sum", None, False, r.result_dtype), arrays, r.bins, None)
    request = "mean" if r.mean else r.op, _summed(r), False, r.result_dtype
    return own.reduce(request, floats, None, None).reshape(r.out_shape)


def _halves(array: Any, r: Reduction, own: Arithmetic) -> tuple[Any, Any]:
    bits = own.convert(array, "int64")
    high = (bits >> 32) & LOW_HALF if r.dtype == "uint64" else bits >> 32
    return own.convert(high, "float64") * 2.0**32, own.convert(bits & LOW_HALF, "float64")
