"""What the common orders of addition make of some terms, with every addition rounded."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from reducelab.numerics.dtypes import Array

BLOCK, THREADS, LANES = 256, 1 << 15, 8
MOST_SHUFFLED = 1 << 24


def _rows(terms: Array, width: int) -> Array:
    padding = np.zeros(-terms.size % width if terms.size else width, terms.dtype)
    return np.concatenate([terms, padding]).reshape(-1, width)


def _running(terms: Array) -> Array:
    """Down the first axis. NumPy's own sum would choose an order and a type for itself."""
    return np.asarray(np.add.accumulate(terms, axis=0, dtype=terms.dtype)[-1:])


def _halving(rows: Array) -> Array:
    """Along each row, whose width is a power of two, as a block does in shared memory."""
    while (half := rows.shape[1] // 2) > 0:
        rows = rows[:, :half] + rows[:, half:]
    return rows[:, 0]


def _pairwise(terms: Array) -> Array:
    while terms.size > 1:
        terms = _halving(_rows(terms, 2))
    return terms


def _shuffled(terms: Array) -> Array:
    return (
        np.random.default_rng(0).permutation(terms) if terms.size <= MOST_SHUFFLED else terms[::-1]
    )


@dataclass(frozen=True)
class Order:
    name: str
    tree: bool  # its error grows like log(n), and not like n
    add: Callable[[Array], Array]
    random: bool = False  # one draw of many, so that to equal it is a coincidence


ORDERS = (
    Order("pairwise tree", True, _pairwise),
    Order("numpy.sum", True, lambda terms: np.array([terms.sum()])),
    Order("a total a thread, then a tree", True, lambda t: _halving(_running(_rows(t, THREADS)))),
    Order(
        "a tree a block, then atomics",
        False,
        lambda t: _running(_shuffled(_halving(_rows(t, BLOCK)))),
        random=True,
    ),
    Order("a total a vector lane", False, lambda terms: _halving(_running(_rows(terms, LANES)))),
    Order("one running total", False, _running),
    Order("one atomic an element", False, lambda terms: _running(_shuffled(terms)), random=True),
)


def total(order: Order, terms: Array) -> float | None:
    """None where the order has no meaning in this dtype."""
    if order.name == "numpy.sum" and terms.itemsize == 2:
        return None
    with np.errstate(all="ignore"):
        return float(order.add(terms)[0]) if terms.size else 0.0
