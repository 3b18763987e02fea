"""The simple datasets: fixed patterns, and independent random draws."""

from collections.abc import Callable

import numpy as np

from reducelab.data.literals import Number, as_array
from reducelab.data.span import Chunk, Span
from reducelab.numerics.dtypes import DTYPES, INTEGERS, Array
from reducelab.numerics.floats import FLOAT_FORMATS

INTEGER_SCALE = 1000  # What 1.0 becomes in the integer analogues of uniform and normal.


def repeating(span: Span, *numbers: Number) -> Chunk:
    cycle = np.roll(as_array(numbers, span.dtype), -(span.start % len(numbers)))
    return _pattern(span, np.tile(cycle, -(-span.size // cycle.size))[: span.size])


def ramp(span: Span) -> Chunk:
    """1 to n, starting again from 1 after the dtype's largest value."""
    form = FLOAT_FORMATS.get(span.dtype)
    largest = int(form.largest if form else np.iinfo(span.dtype).max)
    positions = span.positions()
    return _pattern(span, (positions % largest if span.stop > largest else positions) + 1)


def sawtooth(span: Span, period: Number) -> Chunk:
    return _pattern(span, span.positions() % int(period))


def _pattern(span: Span, x: Array) -> Chunk:
    """A dot product with ones, so that it has the same answer as the sum."""
    dtype = DTYPES[span.dtype]
    return {
        role: x.astype(dtype, copy=False) if role == "x" else np.ones(span.size, dtype)
        for role in span.roles
    }


def uniform(span: Span) -> Chunk:
    if span.dtype in INTEGERS:
        return _draw(span, lambda rng: rng.integers(INTEGER_SCALE, size=span.size, dtype=np.int32))
    return _draw(span, lambda rng: rng.random(span.size, _drawn_as(span)))


def normal(span: Span) -> Chunk:
    def draw(rng: np.random.Generator) -> Array:
        values: Array = rng.standard_normal(span.size, _drawn_as(span))
        return np.rint(values * INTEGER_SCALE) if span.dtype in INTEGERS else values

    return _draw(span, draw)


def wide(span: Span) -> Chunk:
    """Random signs and fractions, with exponents spread evenly."""
    dtype = DTYPES[span.dtype]
    width = 8 * dtype.itemsize
    word = np.dtype(f"u{dtype.itemsize}")

    def draw(rng: np.random.Generator) -> Array:
        bits: Array = rng.integers(1 << width, size=span.size, dtype=word)
        if span.dtype in INTEGERS:
            shift = rng.integers(width, size=span.size, dtype=dtype)
            return np.asarray(bits.view(dtype) >> shift)
        form = FLOAT_FORMATS[span.dtype]
        # Terms of random sign add up like sqrt(n); eight times that is left free at the top.
        # A product has two factors, which share the range between them.
        low = form.min_exponent // len(span.roles)
        high = (form.max_exponent - (span.n.bit_length() + 1) // 2 - 2) // len(span.roles)
        bias, fraction_bits = form.max_exponent, form.precision - 1
        exponent = rng.integers(low + bias, high + bias, span.size, dtype=word)
        bits &= (1 << (width - 1)) | ((1 << fraction_bits) - 1)
        bits |= exponent << fraction_bits
        return bits.view(dtype)

    return _draw(span, draw)


def _drawn_as(span: Span) -> np.dtype[np.float32] | np.dtype[np.float64]:
    return np.dtype(np.float64) if span.dtype == "float64" else np.dtype(np.float32)


def _draw(span: Span, draw: Callable[[np.random.Generator], Array]) -> Chunk:
    dtype = DTYPES[span.dtype]
    return {role: draw(span.random(role)).astype(dtype, copy=False) for role in span.roles}
