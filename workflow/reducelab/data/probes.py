"""Exact probes: inputs on which any deviation is a fault in logic, never rounding.

The terms are small positive integers whose total the input dtype holds exactly. Then so does every
partial sum, in any order and in any bin, and a dropped or repeated term always changes the answer.
Where n is too large for that, most elements are zero: the terms go first to the places where
kernels go wrong, and the rest are spread evenly. Where terms are added along lines, as in a sum of
rows, all this holds of each line.
"""

import numpy as np

from reducelab.data.literals import Number
from reducelab.data.span import Chunk, Span
from reducelab.numerics.dtypes import DTYPES, INTEGERS
from reducelab.numerics.floats import FLOAT_FORMATS

FAMILY = 3  # Any three consecutive probes cover every boundary between them.
MAX_DENSE = 1 << 25  # These two keep a huge probe cheap to make and to add exactly.
MAX_SPARSE = 1 << 22


def probe(span: Span, number: Number) -> Chunk:
    dtype = DTYPES[span.dtype]
    if span.dtype in INTEGERS:
        budget = int(np.iinfo(dtype).max)
    else:
        budget = (1 << FLOAT_FORMATS[span.dtype].precision) - 1
    factors, n = len(span.roles), span.lines.length if span.lines else span.n
    largest = next((top for top in (7, 5, 3) if n * top**factors <= budget), 2)
    capacity = budget // largest**factors

    rng = span.random(f"probe {int(number)}")
    if n <= min(capacity, MAX_DENSE):
        return {role: rng.integers(1, largest + 1, span.size).astype(dtype) for role in span.roles}

    marks = _boundaries(n)
    if len(marks) > capacity - 2:
        marks = marks[int(number) % FAMILY :: FAMILY]
    marks = [0, n - 1, *marks]
    spare = min(capacity - len(marks), MAX_SPARSE)
    if span.lines:
        # Each line's terms start one further on, so that between them the lines cover every place.
        along, line = span.lines.along(span.positions()), span.lines.of(span.positions())
        chosen = np.isin(along, marks)
        if spare:
            chosen |= (along + line + int(number)) % -(-n // spare) == 0
    else:
        count = spare * span.stop // n - spare * span.start // n
        edges = np.arange(count + 1) * span.size // max(count, 1)
        marked = [at - span.start for at in marks if span.start <= at < span.stop]
        chosen = np.zeros(span.size, bool)
        chosen[marked] = chosen[rng.integers(edges[:-1], edges[1:])] = True
    places = np.flatnonzero(chosen)

    chunk = {role: np.zeros(span.size, dtype) for role in span.roles}
    for values in chunk.values():
        values[places] = rng.integers(1, largest + 1, places.size).astype(dtype)
    return chunk


def _boundaries(n: int) -> list[int]:
    """Either side of each power of two, and of the start of the last vector, warp, block, tile."""
    edges = {1 << power for power in range(n.bit_length())}
    edges |= {(n - 1) >> power << power for power in range(15)}
    return sorted({at for edge in edges for at in (edge - 1, edge) if 0 < at < n - 1})
