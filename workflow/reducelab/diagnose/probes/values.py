"""The user's own data: every output against its exact value, over several launches."""

import math
import time
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from reducelab.diagnose.execute.observation import Contents, Stopped, Subject
from reducelab.diagnose.findings import Number
from reducelab.diagnose.plan import held_as
from reducelab.diagnose.probes.formula import Formula, filled, precision_of
from reducelab.measure.results import finish_partials
from reducelab.numerics.answer import Answer
from reducelab.numerics.bounds import spacing
from reducelab.numerics.dtypes import DTYPES, Array
from reducelab.numerics.floats import FLOAT_FORMATS
from reducelab.numerics.oracle import exact_cells, exact_total

REPEAT_SECONDS = 0.3
PIECE = 1 << 20


@dataclass(frozen=True)
class Terms:
    """The terms of one cell, in outline."""

    count: int = 0  # those that are not zero
    magnitude: float = 0  # the sum of their absolute values
    absorbed: int = 0  # those too small to move the largest partial
    subnormal: float = 0  # the magnitude of those that the type may flush


@dataclass(frozen=True)
class Values:
    """Of the worst cell of the worst launch."""

    cell: int
    result: Number
    exact: Number  # to float64's precision
    overflows: bool  # it does not fit the result's type
    ulp_error: float
    dtype: str  # the result's
    narrowest: str | None  # the float type with the fewest bits on the way
    runs: int
    answers: int  # how many different ones
    peak: float = 0  # the largest partial
    terms: Terms = Terms()
    wraps_at_32_bits: bool = False
    narrowed: bool = False


def own_contents(subject: Subject, formula: Formula) -> Contents:
    keys = {formula.index: subject.keys(formula.index, subject.n)} if formula.index else {}
    return {**subject.values(tuple(k for k in subject.inputs if k not in keys), subject.n), **keys}


def finished(partials: Array, how: str) -> Array:
    """The partials added up, with no error of the finish's own unless it is `serial`."""
    if len(partials) == 1 or how == "serial":
        return np.asarray(np.add.accumulate(partials, dtype=partials.dtype)[-1])
    if partials.dtype.kind in "iu":
        return np.asarray(
            partials.sum(axis=0, dtype=f"{partials.dtype.kind}{max(partials.itemsize, 4)}")
        )
    return finish_partials(partials.reshape(-1), partials.shape[1])


def launches(subject: Subject, contents: Contents) -> list[Contents]:
    """The second is in another order of blocks, where that can be had."""
    runs, end = [subject.run(contents, "")], time.monotonic() + REPEAT_SECONDS
    while len(runs) < subject.repeats and (len(runs) < 2 or time.monotonic() < end):
        try:
            runs.append(subject.run(contents, "backwards" * (len(runs) == 1)))
        except Stopped:
            break
    return runs


def measure(subject: Subject, formula: Formula, finish: str, expected: Number | None) -> Values:
    contents = own_contents(subject, formula)
    partials = [formula.partials(subject, contents, each) for each in launches(subject, contents)]
    results = list({r.tobytes(): r for r in (finished(each, finish) for each in partials)}.values())
    dtype = results[0].dtype.name
    source = subject.dtypes[formula.factors[0]] if formula.factors else dtype
    floats = [each for each in (source, dtype, *subject.floats) if each in FLOAT_FORMATS]
    narrowest = min(floats, key=precision_of, default=None)
    factors = [
        each.astype(DTYPES[_wide(each)], copy=False) for each in formula.terms(contents, subject.n)
    ]
    targets = formula.targets(contents, subject.n)
    if expected is not None:
        factors = [np.array([expected], np.float64 if floats else np.int64)]
    answer = exact_answer(factors, targets, formula.cells)
    if formula.scaled:
        exact = [_scaled(answer.fraction(k), formula) for k in range(formula.cells)]
        wanted = np.array([_rounded(each, dtype) for each in exact]).astype(results[0].dtype)
    else:
        wanted = answer.rounded(held_as(dtype)).astype(results[0].dtype)
    errors = np.array(
        [_ulps(each, wanted, source if "float" in source else dtype) for each in results]
    )
    run, cell = map(int, np.unravel_index(errors.argmax(), errors.shape))
    number = float if dtype in FLOAT_FORMATS else int
    peak = (
        float(np.abs(partials[0][:, cell].astype(np.float64)).max()) ** (1 + formula.root)
        * formula.divisor
    )
    true = exact[cell] if formula.scaled else answer.fraction(cell)
    mine = None if targets is None else targets == cell
    return Values(
        cell,
        number(results[run][cell]),
        int(true) if number is int and true == int(true) else _rounded(true, "float64"),
        true != int(wanted[cell])
        if number is int
        else math.isinf(wanted[cell]) and isinstance(true, Fraction),
        float(errors[run, cell]),
        dtype,
        narrowest,
        len(partials),
        len(results),
        peak,
        _survey(factors, mine, narrowest, peak) if narrowest and errors.any() else Terms(),
        number is int and bool((results[run].astype(np.int32) == wanted.astype(np.int32)).all()),
        bool(formula.factors) and _narrowed(subject, formula, contents, source, dtype),
    )


def _wide(array: Array) -> str:
    return "int64" if array.dtype.name == "uint32" else held_as(array.dtype.name)


def exact_answer(factors: list[Array], targets: Array | None, cells: int) -> Answer:
    if len({each.dtype for each in factors}) > 1:
        factors = [
            each.astype(
                np.result_type(
                    np.float64 if any("float" in f.dtype.name for f in factors) else np.int64
                )
            )
            for each in factors
        ]
    if targets is None:
        return exact_total([factors], factors[0].dtype.name)
    if len(factors) == 2 and factors[0].dtype.kind == "i":
        factors = [factors[0].astype(np.int64) * factors[1]]
    elif len(factors) == 2:  # halves of 26 bits multiply exactly
        x, y = (_halves(each.astype(np.float64)) for each in factors)
        factors = [a * b for a in x for b in y]
    return exact_cells([(each, targets) for each in factors], factors[0].dtype.name, cells)


def _halves(values: Array) -> list[Array]:
    fraction, exponent = np.frexp(values)
    high = np.ldexp(np.rint(np.ldexp(fraction, 26)), exponent - 26)
    low = np.where(np.isfinite(values), values - high, 0)
    return [high, low] if low.any() else [high]


def _scaled(total: Fraction | float, formula: Formula) -> Fraction | float:
    value = total / formula.divisor
    if not formula.root or isinstance(value, float):
        return value
    bits = 256 + value.denominator.bit_length()  # far more than can decide a rounding
    return Fraction(math.isqrt((value.numerator << 2 * bits) // value.denominator), 1 << bits)


def _rounded(value: Fraction | float, dtype: str) -> float:
    if isinstance(value, float) or abs(value) > FLOAT_FORMATS["float64"].largest:
        return value if isinstance(value, float) else math.inf if value > 0 else -math.inf
    step = Fraction(spacing(float(value), FLOAT_FORMATS[dtype]))
    return float(round(value / step) * step)


def _ulps(result: Array, wanted: Array, unit: str) -> Array:
    if result.dtype.kind in "iu":
        high, low = np.maximum(result, wanted), np.minimum(result, wanted)
        return (high.astype(np.uint64) - low.astype(np.uint64)).astype(np.float64)
    got, right = result.astype(np.float64), wanted.astype(np.float64)
    exponent = np.where(right != 0, np.frexp(right)[1] - 1, FLOAT_FORMATS[unit].min_exponent)
    distance = np.ldexp(np.abs(got - right), -FLOAT_FORMATS[unit].last_place(exponent))
    same = (got == right) | (np.isnan(got) & np.isnan(right))
    return np.where(same, 0, np.where(np.isnan(distance), np.inf, distance))


def _survey(factors: list[Array], mine: Array | None, narrowest: str, peak: float) -> Terms:
    form, sums = FLOAT_FORMATS[narrowest], np.zeros(4)
    for start in range(0, factors[0].size, PIECE):
        piece = slice(start, start + PIECE)
        sizes = np.abs([each[piece].astype(np.float64) for each in factors])
        terms = sizes.prod(axis=0)
        live = (terms != 0) & (True if mine is None else mine[piece])
        tiny = np.minimum(sizes.min(axis=0), terms) < 2.0**form.min_exponent
        small = live & (terms <= spacing(peak, form) / 2)
        sums += [live.sum(), terms[live].sum(), small.sum(), terms[live & tiny].sum()]
    return Terms(int(sums[0]), sums[1], int(sums[2]), sums[3])


def _narrowed(subject: Subject, formula: Formula, own: Contents, source: str, dtype: str) -> bool:
    """Whether a lone value loses low bits that both the input and the result can hold."""
    bits = min(precision_of(source), precision_of(dtype), 48)
    if "float" not in source and (len(formula.factors) > 1 or formula.scaled or bits < 26):
        return False
    pair = (1, 1 + 2.0 ** (3 - bits)) if "float" in source else (0, 2 ** (bits - 2) + 1)
    keys = {formula.index: own[formula.index]} if formula.index else {}
    lone = np.arange(subject.n) == 0
    low, high = (formula.read(subject, filled(subject, lone * k, **keys)).sum() for k in pair)
    return bool(low == high if "float" in source else high != pair[1])
