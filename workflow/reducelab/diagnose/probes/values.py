"""The user's own data: every output against its exact value, over several launches."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from reducelab.diagnose.execute.observation import Contents, Stopped
from reducelab.diagnose.findings import Number
from reducelab.diagnose.probes.formula import Formula, precision_of
from reducelab.measure.results import finish_partials
from reducelab.numerics.answer import Answer
from reducelab.numerics.bounds import spacing
from reducelab.numerics.dtypes import Array
from reducelab.numerics.error import measure_error
from reducelab.numerics.floats import FLOAT_FORMATS
from reducelab.numerics.oracle import exact_cells, exact_total

REPEAT_SECONDS = 0.3
PIECE = 1 << 20


@dataclass(frozen=True)
class Terms:
    """The terms of one cell, in outline."""

    count: float = 0  # those that are not zero
    magnitude: float = 0  # the sum of their absolute values
    absorbed: float = 0  # how many are too small to move the largest partial
    subnormal: float = 0  # the magnitude of those that the type may flush


@dataclass(frozen=True)
class Values:
    """Of the worst cell of the worst launch."""

    cell: int
    result: Number
    exact: Number  # to float64's precision
    ulp_error: float
    narrowest: str | None  # the float type with the fewest bits on the way
    runs: int
    answers: int  # how many different ones
    spread: float  # between the least and the greatest of them
    peak: float  # the largest partial
    terms: Terms
    narrowed: bool

    @property
    def erratic(self) -> bool:
        """Whether most of the error is the launches' disagreement with each other."""
        return 2 * self.spread > abs(self.result - self.exact)


def measure(formula: Formula) -> Values:
    subject, contents = formula.subject, formula.own()
    partials = [formula.partials(contents, each) for each in _launches(formula, contents)]
    finished = (_finished(each, subject.options.finish) for each in partials)
    results = list({each.tobytes(): each for each in finished}.values())
    source = subject.plan.dtypes[formula.factors[0]] if formula.factors else formula.dtype
    floats = [
        each for each in (source, formula.dtype, *subject.plan.traits.floats) if "float" in each
    ]
    narrowest, answer = min(floats, key=precision_of, default=None), exact_answer(formula, contents)
    errors = [
        _worst(each, answer, source if "float" in source else formula.dtype) for each in results
    ]
    (error, cell), result = max(zip(errors, results, strict=True), key=lambda pair: pair[0][0])
    exact, number = answer.fraction(cell), float if "float" in formula.dtype else int
    peak = (
        np.abs(partials[0][:, cell].astype(np.float64)).max() ** (1 + formula.root)
        * formula.divisor
    )
    return Values(
        cell,
        number(result[cell]),
        int(exact) if number is int and exact % 1 == 0 else float(answer.rounded("float64")[cell]),
        error,
        narrowest,
        len(partials),
        len(results),
        float(np.ptp([float(each[cell]) for each in results])),
        float(peak),
        _survey(formula, contents, cell, narrowest, peak) if narrowest and error else Terms(),
        bool(formula.factors) and _narrowed(formula, source),
    )


def _launches(formula: Formula, contents: Contents) -> list[Contents]:
    """The second is in another order of blocks, where that can be had."""
    subject = formula.subject
    runs, end = [subject.run(contents)], time.monotonic() + REPEAT_SECONDS
    with suppress(Stopped):
        while len(runs) < subject.runner.repeats and (len(runs) < 2 or time.monotonic() < end):
            runs.append(subject.run(contents, "backwards" * (len(runs) == 1)))
    return runs


def _finished(partials: Array, how: str) -> Array:
    """The partials added up, with no error of the finish's own unless it is `serial`."""
    if len(partials) == 1 or how == "serial":
        return np.asarray(np.add.accumulate(partials, dtype=partials.dtype)[-1])
    if (kind := partials.dtype.kind) in "iu":
        return np.asarray(partials.sum(axis=0, dtype=f"{kind}{max(partials.itemsize, 4)}"))
    return finish_partials(partials.reshape(-1), partials.shape[1])


def _worst(result: Array, answer: Answer, unit: str) -> tuple[float, int]:
    """The largest error in ULPs, and its cell. An integer may wrap at its own width."""
    if result.dtype.kind in "iu":
        wanted = answer.rounded("int64" if "int" in answer.dtype else "float64").astype(
            result.dtype
        )
        gaps = np.maximum(result, wanted).astype("u8") - np.minimum(result, wanted).astype("u8")
        return float(gaps.max()), int(gaps.argmax())
    error = measure_error(result, answer, unit)
    return error.ulp_error, error.worst_cell


def _pieces(formula: Formula, contents: Contents) -> Iterator[tuple[list[Array], Array]]:
    """The terms' factors, in float64 or int64, and their cells."""
    factors, targets = formula.terms(contents), formula.targets(contents)
    if (expected := formula.subject.options.expect) is not None:
        factors = [np.array([expected], np.float64 if "float" in formula.dtype else np.int64)]
    wide = np.float64 if any("float" in each.dtype.name for each in factors) else np.int64
    for start in range(0, factors[0].size, PIECE):
        piece = [each[start : start + PIECE].astype(wide) for each in factors]
        yield (
            piece,
            np.zeros(piece[0].size, "i1") if targets is None else targets[start : start + PIECE],
        )


def exact_answer(formula: Formula, contents: Contents) -> Answer:
    dtype, cells = next(_pieces(formula, contents))[0][0].dtype.name, formula.cells
    if cells == 1:
        answer = exact_total((factors for factors, _ in _pieces(formula, contents)), dtype)
    else:
        terms = ((t, at) for factors, at in _pieces(formula, contents) for t in _products(*factors))
        answer = exact_cells(terms, dtype, cells)
    if not formula.scaled:
        return answer
    parts = np.array([_scaled(answer.fraction(k), formula) for k in range(cells)])
    return exact_cells([(each, np.arange(cells)) for each in parts.T.copy()], "float64", cells)


def _products(x: Array, y: Array | None = None) -> list[Array]:
    """Terms that add up to x * y. Halves of 26 bits multiply exactly."""

    def halves(values: Array) -> list[Array]:
        fraction, exponent = np.frexp(values)
        high = np.ldexp(np.rint(np.ldexp(fraction, 26)), exponent - 26)
        low = np.where(np.isfinite(values), values - high, 0)
        return [high, low] if low.any() else [high]

    if y is None or x.dtype.kind == "i":
        return [x if y is None else x * y]
    return [a * b for a in halves(x) for b in halves(y)]


def _scaled(total: Fraction | float, formula: Formula) -> tuple[float, float]:
    """After the division and the root, as two floats whose sum has 106 bits of it."""
    value = total / formula.divisor
    if isinstance(value, float):
        return value, 0
    if formula.root:
        bits = 256 + value.denominator.bit_length()
        value = Fraction(math.isqrt((value.numerator << 2 * bits) // value.denominator), 1 << bits)
    if abs(value) > FLOAT_FORMATS["float64"].largest:
        return math.inf if value > 0 else -math.inf, 0
    return float(value), float(value - Fraction(float(value)))


def _survey(formula: Formula, contents: Contents, cell: int, narrowest: str, peak: float) -> Terms:
    form, sums = FLOAT_FORMATS[narrowest], np.zeros(4)
    for factors, cells in _pieces(formula, contents):
        sizes = np.abs(factors, dtype=np.float64)
        terms = sizes.prod(axis=0)
        live = (terms != 0) & (cells == cell)
        tiny = np.minimum(sizes.min(axis=0), terms) < 2.0**form.min_exponent
        small = live & (terms <= spacing(peak, form) / 2)
        sums += [live.sum(), terms[live].sum(), small.sum(), terms[live & tiny].sum()]
    return Terms(*sums.tolist())


def _narrowed(formula: Formula, source: str) -> bool:
    """Whether a lone value loses low bits that both the input and the result can hold."""
    bits, lone = (
        min(precision_of(source), precision_of(formula.dtype), 48),
        np.arange(formula.subject.n) == 0,
    )
    if "float" in source:
        return formula.total(lone) == formula.total(lone * (1 + 2.0 ** (3 - bits)))
    plain, value = len(formula.factors) == 1 and not formula.scaled, 2 ** (bits - 2) + 1
    return plain and bits >= 26 and formula.total(lone * value) != value
