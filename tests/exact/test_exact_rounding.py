"""The exact kernels on short inputs, against rational arithmetic and IEEE 754's rules."""

import math
import os
from fractions import Fraction
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from exact.support import (
    FLOATS,
    OPS,
    assert_same_bits,
    bits_of,
    check,
    in_one_bin,
    nearest,
    prepare,
    random_bits,
    totals,
)
from reducelab.numerics.dtypes import DTYPES
from reducelab.numerics.floats import FLOAT_FORMATS

INF, NAN = math.inf, math.nan


def rational(op, case):
    if op == "dot":
        return sum(Fraction(x) * Fraction(y) for x, y in case)
    return sum(map(Fraction, case))


def random_cases(op, dtype, result):
    """Raw bit patterns: from the whole range, and close together so that they interfere."""
    rng, form = np.random.default_rng(1), FLOAT_FORMATS[dtype]
    fields, factors = 2 * form.max_exponent + 1, 2 if op == "dot" else 1
    reach = FLOAT_FORMATS[result].max_exponent + FLOAT_FORMATS[result].precision
    for _ in range(60):
        centre = np.clip(form.max_exponent + rng.integers(-reach, reach) // factors, 0, fields - 1)
        width = rng.choice([1, 4, 40, fields])
        exponents = (max(0, centre - width), min(fields, centre + width))
        values = random_bits(rng, dtype, factors * rng.integers(1, 9), exponents).astype(float)
        yield (values.reshape(-1, 2) if op == "dot" else values).tolist()


def boundary_cases(op, dtype, result):
    """Sums of powers of two, on and just beside each kind of boundary of the result's type."""
    form, target = FLOAT_FORMATS[dtype], FLOAT_FORMATS[result]
    least, most = form.min_exponent + 1 - form.precision, form.max_exponent
    factors, p = 2 if op == "dot" else 1, target.precision
    under = target.min_exponent - p  # half the smallest subnormal

    def term(sign, exponent):
        half = exponent // 2
        return (sign * 2.0**half, 2.0 ** (exponent - half)) if op == "dot" else sign * 2.0**exponent

    shapes = [[(1, under)], [(1, under - 1)], [(1, under), (1, under + 1)]]
    shapes.append([(1, target.min_exponent), (-1, under)])  # a tie just under the normals
    for top in (target.max_exponent, factors * most, 0, 1, 13):
        tie = [(1, top), (1, top - p)]
        shapes += [tie, [*tie, (1, top - p + 1)], [(1, top), (1, top), (-1, top - p)]]
    for shape in shapes:
        if all(factors * least <= exponent <= factors * most for _, exponent in shape):
            for nudge in (0, 1, -1):
                for flip in (1, -1):
                    yield [term(flip * s, e) for s, e in [*shape, (nudge, factors * least)]]


# Each pair is a build of its own. The quick ones keep the type, widen it and narrow it.
QUICK_PAIRS = [*zip(FLOATS, FLOATS, strict=True), ("bfloat16", "float32"), ("float64", "float16")]


@pytest.mark.parametrize(
    ("dtype", "result"),
    [
        pytest.param(*pair, marks=[pytest.mark.slow] * (pair not in QUICK_PAIRS))
        for pair in product(FLOATS, FLOATS)
    ],
)
@pytest.mark.parametrize("op", OPS)
def test_the_exact_value_is_rounded_once_into_any_type(any_device, op, dtype, result):
    cases = [*random_cases(op, dtype, result), *boundary_cases(op, dtype, result)]
    wanted = np.array([nearest(rational(op, case), result) for case in cases], DTYPES[result])
    assert_same_bits(totals(any_device, op, dtype, cases, result), wanted)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("op", OPS)
def test_special_values_follow_ieee_and_zero_is_positive(any_device, op, dtype):
    big, tiny = FLOAT_FORMATS[dtype].largest, FLOAT_FORMATS[dtype].smallest
    table = [
        ([INF, 1], INF),
        ([-INF, big, big, big], -INF),
        ([INF, INF], INF),
        ([INF, -INF], NAN),
        ([1, NAN], NAN),
        ([-NAN, INF], NAN),
        ([big, big], INF),
        ([-big, -big], -INF),
        ([big, big, -big], big),
        ([big, big, tiny, -big, -big], tiny),
        ([-0.0, -0.0, -0.0, -0.0, -0.0], 0.0),
        ([-1, 1], 0.0),
    ]
    if op == "dot":
        table = [([(x, 1) for x in case], answer) for case, answer in table]
        table += [
            ([(INF, 0)], NAN),
            ([(-0.0, INF)], NAN),
            ([(0, NAN)], NAN),
            ([(INF, NAN)], NAN),
            ([(-INF, -INF)], INF),
            ([(-tiny, INF)], -INF),
            ([(INF, 1), (-1, INF)], NAN),
            ([(big, big), (1, tiny), (big, -big)], tiny),
            ([(big, big), (-INF, 1)], -INF),
            ([(tiny, -tiny)], -0.0),  # not zero, but rounded to it
        ]
    cases, answers = zip(*table, strict=True)
    assert_same_bits(totals(any_device, op, dtype, cases), np.array(answers, DTYPES[dtype]))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("op", OPS)
def test_one_special_value_among_many_decides_the_result(any_device, op, dtype):
    x = random_bits(np.random.default_rng(2), dtype, 70_001)
    infinity = int(bits_of(np.array([INF], DTYPES[dtype]))[0])
    sign = 1 << (8 * x.itemsize - 1)
    # The last two are a signalling NaN, and a negative one with every bit set.
    for pattern in (infinity, infinity | sign, infinity | 1, 2 * sign - 1):
        bits_of(x)[40_000] = pattern
        check(any_device, *in_one_bin(op, x))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_every_16_bit_pattern_comes_back_as_itself(any_device, dtype):
    x = np.arange(2**16, dtype=np.uint16).view(DTYPES[dtype])
    got = prepare(any_device, {"x": x, "index": np.arange(x.size, dtype=np.int32)}, x.size)()
    assert_same_bits(got, np.where(bits_of(x) == 0x8000, np.zeros_like(x), x))


@pytest.mark.parametrize("op", OPS)
def test_the_public_hard_sums(any_device, op):
    if not (path := os.environ.get("REDUCELAB_EXACT_SUMS")):
        pytest.skip("REDUCELAB_EXACT_SUMS names no table of `sum<TAB>addends` lines")
    lines = [line for line in Path(path).read_text().splitlines() if not line.startswith("#")]
    rows = [[float(word) for word in line.split()] for line in lines[1:]]
    cases = [[(x, 1) if op == "dot" else x for x in row[1:]] for row in rows]
    assert_same_bits(totals(any_device, op, "float64", cases), np.array([row[0] for row in rows]))
