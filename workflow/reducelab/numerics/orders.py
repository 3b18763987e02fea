"""What the orders of addition that people meet make of some terms, with every addition rounded."""

from collections.abc import Callable, Iterator, Sequence
from itertools import permutations, product
from typing import Any, Literal, NamedTuple

import numpy as np

from reducelab.numerics.dtypes import DTYPES, Array

BLOCK, THREADS, LANES = 256, 1 << 15, 8
BLOCKS = (32, 64, 128, 256, 512, 1024)
SHUFFLED_PIECES = 1 << 20  # More terms than this are shuffled in runs.
TORCH_VECTOR_BYTES, TORCH_GRAIN = 32, 1 << 15
ATOMICS = "one atomic an element"
PIECE = 1 << 16  # Elements at a time: few enough that the temporaries stay in the cache.
SHORT_FORMATS = {"TF32": 13, "bfloat16": 16}  # the bits of a float32 that each drops


class Total(NamedTuple):
    """A tree's error grows like log(n), and a loop's like n. A shuffle is one draw of many.
    An extreme order puts like signs together, so its partial totals are as large as can be."""

    order: str
    kind: Literal["tree", "loop", "shuffle", "extreme"]
    result: Any  # a scalar of the terms' dtype


def products(factors: Sequence[Array], dtype: str) -> Array:
    """The terms of a sum or a dot product, as they are in this dtype."""
    first, *rest = factors
    if rest:
        return np.asarray(np.multiply(first, *rest, dtype=DTYPES[dtype], casting="unsafe"))
    return first.astype(DTYPES[dtype], copy=False)


def pieces(factors: Sequence[Array]) -> Iterator[list[Array]]:
    flat = [each.reshape(-1) for each in factors]
    for start in range(0, flat[0].size, PIECE):
        yield [each[start : start + PIECE] for each in flat]


def _shortened(bits: Array, dropped: int, way: str) -> Array:
    """Rounded to nearest, with ties to even or away from zero; or else towards zero."""
    half = 1 << (dropped - 1)
    nudge = half - 1 + (bits >> dropped & 1) if way == "even" else half * (way == "away")
    short: Array = np.add(bits, nudge) >> dropped << dropped
    return short


def shortened_dots(factors: Sequence[Array]) -> Iterator[tuple[str, float]]:
    """What matrix units make of float32 factors, whose low bits they drop before multiplying."""
    for (name, dropped), way in product(SHORT_FORMATS.items(), ("even", "away", "zero")):
        total = 0.0
        for piece in pieces(factors):
            short = [_shortened(each.view("u4"), dropped, way).view("f4") for each in piece]
            total += float(products(short, "float64").sum())
        yield name, total


def usual_totals(terms: Array) -> Iterator[Total]:
    """One order of each sort. There must be at least one term."""
    flat = terms.reshape(-1)
    yield Total("pairwise tree", "tree", _pairwise(flat))
    # NumPy adds a type that is not its own, such as bfloat16, in a loop.
    yield Total("numpy.sum", "tree" if flat.dtype.kind == "f" else "loop", flat.sum())
    if flat.itemsize > 2:  # torch widens the others first
        yield Total("torch.sum on a CPU", "tree", _torch(flat))
    yield Total("a total a thread, then a tree", "tree", _halving(_lanes(flat, THREADS)))
    yield Total("a total a vector lane", "loop", _halving(_lanes(flat, LANES)))
    yield Total("one running total", "loop", _running(flat))
    yield from shuffled_totals(flat, 1)


def other_totals(terms: Array, factors: Sequence[Array]) -> Iterator[Total]:
    """The same ideas at other sizes, and the orders that follow the terms' shape."""
    yield from _by_axis(terms)
    flat = terms.reshape(-1)
    if len(factors) == 2:
        x, y = (each.astype(flat.dtype, copy=False).reshape(-1) for each in factors)
        yield Total("numpy.dot", "loop", np.dot(x, y))
    if flat.itemsize > 2:
        yield from _other_torch(flat)
    for width in (width for width in BLOCKS if width < flat.size):
        for tree in (_halving, lambda blocks: blocks.T.sum(axis=1)):
            yield Total(
                f"trees of {width}, then a loop", "loop", _running(_each(flat, width, tree))
            )
        yield Total(f"{width} lanes, then a loop", "loop", _running(_lanes(flat, width)))
    for ways in (ways for ways in (2, 4, 8, 16) if ways < flat.size):
        yield Total(f"{ways} lanes, then a loop", "loop", _running(_lanes(flat, ways)))
        stretches = np.array([_running(part) for part in _split(flat, ways)])
        yield Total(f"{ways} stretches, then a loop", "loop", _running(stretches))
    yield Total("one running total, backwards", "loop", _running(flat[::-1]))
    yield from _extremes(flat)


def shuffled_totals(terms: Array, draws: int, seed: int = 0) -> Iterator[Total]:
    """As atomics give, whose order changes from run to run."""
    random, flat = np.random.default_rng(seed), terms.reshape(-1)
    partials = _each(flat, BLOCK, _halving)
    for order, values in (("a tree a block, then atomics", partials), (ATOMICS, flat)):
        runs = _rows(values, -(-values.size // SHUFFLED_PIECES))
        for _ in range(draws):
            total = flat.dtype.type(0)
            for some in _split(random.permutation(len(runs)), -(-runs.size // PIECE)):
                total = _running(np.append(total, runs.take(some, axis=0)))
            yield Total(order, "shuffle", total)


def _by_axis(terms: Array) -> Iterator[Total]:
    """NumPy adds pairwise along the axis that is contiguous in memory, and loops along the rest."""
    ndim = terms.squeeze().ndim
    for axes in list(permutations(range(ndim)))[1:] if ndim < 4 else [tuple(range(ndim))[::-1]]:
        walk = terms.squeeze().transpose(axes).reshape(-1)
        yield Total("one running total, transposed", "loop", _running(walk))
    for layout in ("C", "F") if ndim > 1 else ():
        array = np.require(terms, requirements=layout)
        for axis in range(array.ndim):
            yield Total(f"along axis {axis}, then the rest", "loop", array.sum(axis).sum())
        for axis, end in ((0, "first"), (-1, "last")) if array.ndim > 2 else ():
            left = array
            while left.ndim > 1:
                left = left.sum(axis)
            yield Total(f"axis by axis, from the {end}", "loop", left.sum())
        if layout == "F":
            yield Total("numpy.sum, column-major", "loop", array.sum())


def _extremes(terms: Array) -> Iterator[Total]:
    for sign, first in (("positive", terms > 0), ("negative", terms < 0)):
        total = _running(np.append(_running(terms[first]), terms[~first]))
        yield Total(f"a loop, {sign} terms first", "extreme", total)
    wide = terms.astype(np.float32) if terms.itemsize == 2 else terms  # which sorts far faster
    rising = np.sort(wide).astype(terms.dtype, copy=False)
    yield Total("a loop in rising order", "extreme", _running(rising))
    yield Total("a loop in falling order", "extreme", _running(rising[::-1]))


def _other_torch(terms: Array) -> Iterator[Total]:
    for threads in (2, 4, 8, 16) if terms.size > TORCH_GRAIN else ():
        parts = _split(terms, min(threads, -(-terms.size // TORCH_GRAIN)))
        partials = _padded(np.array([_torch(part) for part in parts]), threads)
        yield Total(f"torch.sum on {threads} threads", "tree", _torch(partials))
    for add in (_cascade, _interleaved):
        yield Total("torch.sum down a column", "tree", add(terms[:, None])[0])


def _torch(terms: Array) -> Any:
    """A contiguous sum on one thread: whole vectors, and then their lanes after the remainder."""
    lanes = TORCH_VECTOR_BYTES // terms.itemsize
    lanes = lanes if terms.size >= lanes else 1
    whole = terms.size // lanes * lanes
    vector = _interleaved(terms[:whole].reshape(-1, lanes))
    return _running(np.concatenate([terms[whole:], vector]))


def _interleaved(rows: Array) -> Array:
    """Down the rows in four cascades, each of which takes every fourth row."""
    whole, width = len(rows) // 4 * 4, rows.shape[1]
    four = _cascade(rows[:whole].reshape(-1, 4 * width)).reshape(4, width)
    return _down(np.concatenate([four[:1], rows[whole:], four[1:]]))


def _cascade(rows: Array) -> Array:
    """Down the rows in four levels of running totals, each emptied into the next when full."""
    step = 1 << max(4, (len(rows) - 1).bit_length() // 4)
    left_over = []
    for _ in range(3):
        whole = len(rows) // step * step
        left_over.append(_down(rows[whole:]))
        rows = _down(rows[:whole].reshape(-1, step, rows.shape[1]).swapaxes(0, 1))
    return _down(np.array([*left_over, _down(rows)]))


def _down(rows: Array) -> Array:
    """A running total down the first axis, for each position in a row."""
    if not rows.size:
        return np.zeros(rows.shape[1:], rows.dtype)
    if rows.shape[-1] >= 16:
        return np.asarray(np.add.reduce(rows, axis=0))
    # Along a contiguous axis `reduce` would add pairwise, and down narrow rows it is slow.
    total = rows[:1]
    for start in range(1, len(rows), step := PIECE // rows[0].size + 1):
        piece = np.concatenate([total, rows[start : start + step]])
        total = np.add.accumulate(piece, axis=0)[-1:]
    return np.array(total[0])


def _running(terms: Array) -> Any:
    return _down(terms[:, None])[0]


def _lanes(terms: Array, width: int) -> Array:
    width = min(width, 1 << (terms.size - 1).bit_length())
    whole = terms.size // width * width
    totals = _down(terms[:whole].reshape(-1, width))
    totals[: terms.size - whole] += terms[whole:]
    return totals


def _each(terms: Array, width: int, tree: Callable[[Array], Array]) -> Array:
    """The total of each block, by a tree that adds down the first axis."""
    return np.concatenate([tree(_rows(piece, width).T) for (piece,) in pieces([terms])])


def _halving(rows: Array) -> Array:
    """Down the first axis, whose length is a power of two, as a block does in shared memory."""
    while half := len(rows) // 2:
        rows = rows[:half] + rows[half:]
    return np.asarray(rows[0])


def _pairwise(terms: Array) -> Any:
    if terms.size > PIECE:
        return _pairwise(np.array([_pairwise(piece) for (piece,) in pieces([terms])]))
    while terms.size > 1:
        terms = _halving(_rows(terms, 2).T)
    return _running(terms)


def _split(terms: Array, ways: int) -> list[Array]:
    length = -(-terms.size // ways)
    return [terms[start : start + length] for start in range(0, terms.size, length)]


def _rows(terms: Array, width: int) -> Array:
    return _padded(terms, width).reshape(-1, width)


def _padded(terms: Array, multiple: int) -> Array:
    short = -terms.size % multiple
    return np.concatenate([terms, np.zeros(short, terms.dtype)]) if short else terms
