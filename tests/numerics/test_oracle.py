"""The oracle and the error measures against rational arithmetic, over raw bit patterns."""

import math
import os
from fractions import Fraction
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from reducelab.errors import UserError
from reducelab.numerics.answer import Answer
from reducelab.numerics.dtypes import DTYPES, FLOATS, INTEGERS, Array
from reducelab.numerics.error import measure_error
from reducelab.numerics.floats import FLOAT_FORMATS
from reducelab.numerics.oracle import BLOCK
from reducelab.ops import OPS
from reducelab.ops.answers import exact_answer

pytestmark = pytest.mark.filterwarnings("error")

BINS = 5


def finite_bits(rng: np.random.Generator, dtype: str, n: int) -> Array:
    """Any finite bit patterns; or neighbours of one, which carry and tie; or subnormals."""
    word = np.dtype(f"u{DTYPES[dtype].itemsize}")
    width = 8 * word.itemsize
    bits = rng.integers(1 << width, size=n, dtype=word)
    style = rng.integers(4)
    if style:
        varying = word.type(1 << (width - 1) | (1 << int(rng.integers(1, width - 1))) - 1)
        base = rng.integers(1 << width, dtype=word) if style > 1 else word.type(0)
        bits = bits & varying | base & ~varying
    values = bits.view(DTYPES[dtype])
    with np.errstate(invalid="ignore"):
        values[~np.isfinite(values)] = 0
    return values


def fractions(values: Array) -> list[Fraction]:
    plain = values if values.dtype.kind == "i" else values.astype(np.float64)
    return [Fraction(value) for value in plain.tolist()]


def spacing(value: Fraction, dtype: str) -> Fraction:
    if dtype in INTEGERS:
        return Fraction(1)
    info = ml_dtypes.finfo(DTYPES[dtype])
    exponent = abs(value.numerator).bit_length() - value.denominator.bit_length()
    exponent -= abs(value) < Fraction(2) ** exponent
    return Fraction(2) ** (max(exponent if value else -9999, info.minexp) - info.nmant)


def nearest(value: Fraction, dtype: str) -> float:
    rounded = round(abs(value) / spacing(value, dtype)) * spacing(value, dtype)
    size = math.inf if rounded > float(ml_dtypes.finfo(DTYPES[dtype]).max) else float(rounded)
    return -size if value < 0 else size


def random_case(
    rng: np.random.Generator, op: str, dtype: str
) -> tuple[Answer, list[list[Fraction]]]:
    """An answer computed from uneven chunks, and the terms of each of its cells."""
    n = int(rng.integers(24))
    arrays = {role: finite_bits(rng, dtype, n) for role in (*OPS[op].factors, *OPS[op].indices)}
    if op == "scatter":
        arrays["index"] = rng.integers(BINS, size=n).astype(rng.choice(INTEGERS))
    if rng.integers(2):  # Cancel most terms exactly, so that the smallest decide the answer.
        arrays = {
            role: np.concatenate([array, -array[2:] if role == "x" else array[2:]])
            for role, array in arrays.items()
        }
    terms = fractions(arrays["x"])
    if op == "dot":
        terms = [x * y for x, y in zip(terms, fractions(arrays["y"]), strict=True)]
    cells = [terms]
    if op == "scatter":
        cells = [[terms[i] for i in np.flatnonzero(arrays["index"] == k)] for k in range(BINS)]
    cut = int(rng.integers(n + 1))
    chunks = [{r: a[part] for r, a in arrays.items()} for part in (slice(cut), slice(cut, None))]
    return exact_answer(op, chunks, dtype, BINS), cells


def sum_of(values: list[float], dtype: str = "float32") -> Answer:
    return exact_answer("sum", [{"x": np.array(values, DTYPES[dtype])}], dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("op", ["sum", "dot", "scatter"])
def test_answers_equal_rational_arithmetic(op: str, dtype: str) -> None:
    rng = np.random.default_rng(1)
    for _ in range(80):
        answer, cells = random_case(rng, op, dtype)
        exact = [sum(terms, Fraction()) for terms in cells]
        assert [answer.fraction(cell) for cell in range(len(cells))] == exact
        for target in FLOATS:
            wanted = np.array([nearest(value, target) for value in exact]).astype(DTYPES[target])
            assert answer.rounded(target).tobytes() == wanted.tobytes()
        for target in INTEGERS if dtype in INTEGERS else ():
            half = 1 << (8 * DTYPES[target].itemsize - 1)
            assert answer.rounded(target).tolist() == [
                (v + half) % (2 * half) - half for v in exact
            ]
        conditions = [sum(map(abs, terms)) / abs(sum(terms)) for terms in cells if sum(terms)]
        if conditions:
            worst = float(min(max(conditions), np.finfo(float).max.item()))
            assert answer.condition == pytest.approx(worst, rel=1e-12)
        else:
            assert answer.condition is None


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("op", ["sum", "dot", "scatter"])
def test_errors_equal_rational_arithmetic(op: str, dtype: str) -> None:
    rng = np.random.default_rng(2)
    largest = Fraction(np.finfo(float).max.item())
    for _ in range(60):
        answer, cells = random_case(rng, op, dtype)
        target = str(rng.choice([dtype, "float64"]))
        wanted = answer.rounded(target)
        word = f"u{wanted.itemsize}"
        result = (wanted.view(word) ^ rng.integers(4, size=wanted.size, dtype=word)).view(target)
        if rng.integers(4) == 0:
            result = finite_bits(rng, target, wanted.size)
        error = measure_error(result, answer, dtype)
        assert error.wrong_cells == sum(
            a != b for a, b in zip(result.tolist(), wanted.tolist(), strict=True)
        )
        if not np.isfinite(wanted).all():
            assert error.ulp_error == math.inf or error.non_finite
            continue
        exact = [sum(terms, Fraction()) for terms in cells]
        if target in INTEGERS:
            exact = fractions(wanted)
        rows = list(zip(fractions(result), fractions(wanted), exact, strict=True))
        ulps = [float(min(abs(got - near) / spacing(v, dtype), largest)) for got, near, v in rows]
        relative = [float(min(abs(got / v - 1), largest)) for got, _, v in rows if v]
        close = {"rel": 1e-12, "abs": 0}
        assert error.ulp_error == pytest.approx(max(ulps), **close)
        assert ulps[error.worst_cell] == pytest.approx(max(ulps), **close)
        assert error.mean_ulp_error == pytest.approx(float(sum(map(Fraction, ulps)) / len(ulps)))
        assert error.rel_error == (pytest.approx(max(relative), **close) if relative else None)


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_formats_match_the_dtypes(dtype: str) -> None:
    info, form = ml_dtypes.finfo(DTYPES[dtype]), FLOAT_FORMATS[dtype]
    assert (form.largest, form.smallest) == (float(info.max), float(info.smallest_subnormal))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2**-24], 1),
        ([1, 2**-24, 2**-149], 1 + 2**-23),
        ([1 + 2**-23, 2**-24], 1 + 2**-22),
        ([1 + 2**-23, 2**-24, -(2**-149)], 1 + 2**-23),
        ([2**127, 2**127 - 2**104, 2**103], math.inf),
        ([2**127, 2**127 - 2**104, 2**103, -(2**-149)], 2**128 - 2**104),
        ([-0.0, -0.0], 0.0),
    ],
)
def test_ties_go_to_even_unless_a_distant_bit_breaks_them(
    values: list[float], expected: float
) -> None:
    assert sum_of(values).rounded("float32").tobytes() == np.float32(expected).tobytes()


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("x", "y", "expected"),
    [
        ([1, math.inf], [1, -2], "-inf"),
        ([math.inf, math.inf], [1, -1], "nan"),
        ([0, 0, 0, 0], [0, 0, 0, math.inf], "nan"),
        ([math.nan, 1], [1, 1], "nan"),
    ],
)
def test_non_finite_products_follow_ieee(
    dtype: str, x: list[float], y: list[float], expected: str
) -> None:
    chunk = {"x": np.array(x, DTYPES[dtype]), "y": np.array(y, DTYPES[dtype])}
    answer = exact_answer("dot", [chunk], dtype)
    assert str(answer.fraction()) == str(float(answer.rounded(dtype)[0])) == expected
    assert answer.condition is None


def test_non_finite_values_stay_in_their_bins_and_survive_saving(tmp_path: Path) -> None:
    x = np.array([math.inf, -math.inf, math.inf, 3, 2, -0.5], np.float32)
    chunk = {"x": x, "index": np.array([0, 0, 1, 1, 2, 2])}
    exact_answer("scatter", [chunk], "float32", 4).save(tmp_path / "answer")
    answer = Answer.load(tmp_path / "answer")
    np.testing.assert_array_equal(answer.rounded("float32"), [math.nan, math.inf, 1.5, 0])
    assert answer.condition == pytest.approx(2.5 / 1.5)


@pytest.mark.parametrize("op", ["sum", "dot", "scatter"])
def test_carries_survive_many_blocks_of_the_largest_magnitude(op: str) -> None:
    n = 3 * BLOCK + 1
    x = np.full(n, -(2**63))
    answer = exact_answer(op, [{"x": x, "y": x, "index": np.zeros(n, np.int32)}], "int64", 1)
    assert answer.fraction() == n * (2**126 if op == "dot" else -(2**63))


@pytest.mark.parametrize("op", ["sum", "dot", "scatter"])
def test_no_chunks_give_zero(op: str) -> None:
    answer = exact_answer(op, [], "float16", 3)
    assert answer.rounded("float16").tobytes() == bytes(6 if op == "scatter" else 2)


@pytest.mark.parametrize(
    ("index", "message"),
    [([0, 4], "holds 4"), ([0, -1], "holds -1"), ([0.0, 1.0], "integers"), ([0], "shape")],
)
def test_a_bad_index_is_refused(index: list[float], message: str) -> None:
    with pytest.raises(UserError, match=message):
        exact_answer("scatter", [{"x": np.ones(2), "index": np.array(index)}], "float64", 4)


@pytest.mark.parametrize(
    ("values", "result", "ulps", "relative"),
    [
        ([math.nan], math.nan, 0, None),
        ([math.inf], math.inf, 0, None),
        ([math.inf], -math.inf, math.inf, None),
        ([math.inf], math.nan, math.inf, None),
        ([math.nan], 1, math.inf, None),
        ([1], math.nan, math.inf, math.inf),
        ([1, -1], -0.0, 0, None),
        ([1, -1], 2**-148, 2, None),
        ([1, 2**-140], 1, 0, 2**-140),
    ],
)
def test_errors_at_zero_and_beyond_the_finite(
    values: list[float], result: float, ulps: float, relative: float | None
) -> None:
    error = measure_error(np.array([result], np.float32), sum_of(values), "float32")
    assert (error.ulp_error, error.rel_error) == (ulps, relative)
    assert error.non_finite == (not math.isfinite(result))


def test_a_wide_result_is_measured_in_the_spacing_that_the_input_dtype_would_have() -> None:
    answer = sum_of([2**15] * 32, "float16")
    assert measure_error(np.array([2**20 + 256], np.float32), answer, "float16").ulp_error == 0.25


@pytest.mark.skipif(
    "REDUCELAB_EXACT_SUMS" not in os.environ, reason="REDUCELAB_EXACT_SUMS is unset"
)
def test_published_sums() -> None:
    lines = Path(os.environ["REDUCELAB_EXACT_SUMS"]).read_text().splitlines()
    rows = [line.split("\t") for line in lines if line and not line.startswith("#")][1:]
    assert rows
    for expected, addends in rows:
        answer = sum_of([float(addend) for addend in addends.split()], "float64")
        assert answer.rounded("float64")[0] == float(expected), addends
