"""What is known of one total, whatever a program made of it. Costly parts are made on demand."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from reducelab.explanation.losses import stretch_sums
from reducelab.numerics import bounds, orders
from reducelab.numerics.dtypes import DTYPES, INTEGERS, Array
from reducelab.ops import OPS
from reducelab.ops.answers import exact_answer

WARP = 32
DRAWS, DRAWN_TERMS = (4, 32), 1 << 22  # As many shuffles as add that many terms, within limits.


@dataclass(frozen=True)
class Attempt:
    order: str
    kind: str  # see orders.Total
    accumulator: str
    result: float
    error: float


class Evidence:
    """`factors` is x for a sum, or x and y for a dot product: contiguous, and of one shape."""

    def __init__(self, factors: Sequence[Array]) -> None:
        self.factors, self.dtype, self.n = factors, factors[0].dtype.name, factors[0].size
        # One cell of any operation is a total of the first that has as many factors.
        op = next(op for op in OPS.values() if len(op.factors) == len(factors))
        self.op = op.name
        flat = {role: each.reshape(-1) for role, each in zip(op.factors, factors, strict=True)}
        self.answer = exact_answer(self.op, [flat], self.dtype)
        whole = self.dtype in INTEGERS
        self.exact = int(self.answer.fraction()) if whole else self.right("float64")
        self._usual: dict[str, list[Attempt]] = {}

        self.count, self.magnitude, warps = 0, 0.0, 0.0
        for piece in orders.pieces(factors):
            terms = orders.products(piece, "float64")
            self.count += int(np.count_nonzero(np.logical_and.reduce([p != 0 for p in piece])))
            self.magnitude += float(np.abs(terms).sum())
            warps += float(np.abs(stretch_sums(terms, WARP)).sum())
        # What is missing when one term is lost, and when a warp's are.
        self.typical = self.magnitude / max(self.count, 1)
        self.warp = max(warps / max(math.ceil(self.n / WARP), 1), self.typical)

    def held_in(self, dtype: str) -> "Evidence":
        """Of the same data, after each value is rounded to a narrower float."""
        wide = "float64" if self.dtype in INTEGERS else self.dtype
        return Evidence([each.astype(DTYPES[dtype]).astype(DTYPES[wide]) for each in self.factors])

    def right(self, dtype: str) -> float:
        return float(self.answer.rounded(dtype)[0])

    def bound(self, accumulator: str) -> float:
        return bounds.any_order(self.factors, self.count, self.magnitude, accumulator)

    def usual(self, accumulator: str) -> list[Attempt]:
        if self.n and accumulator not in self._usual:
            totals = orders.usual_totals(orders.products(self.factors, accumulator))
            self._usual[accumulator] = list(self._attempts(totals, accumulator))
        return self._usual.get(accumulator, [])

    def others(self, accumulator: str) -> Iterator[Attempt]:
        if self.n:
            terms = orders.products(self.factors, accumulator)
            draws = int(np.clip(DRAWN_TERMS // self.n, *DRAWS))
            yield from self._attempts(orders.other_totals(terms, self.factors), accumulator)
            yield from self._attempts(orders.shuffled_totals(terms, draws, seed=1), accumulator)

    def _attempts(self, totals: Iterable[orders.Total], accumulator: str) -> Iterator[Attempt]:
        for order, kind, total in totals:
            result = float(total)
            error = 0.0 if result == self.exact else result - self.exact
            yield Attempt(order, kind, accumulator, result, error)
