"""Generated inputs keep the promises that the manual makes for them."""

import os
import pickle
import subprocess
import sys
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from reducelab.data.datasets import applies, check_dataset, generate, own_length
from reducelab.data.skews import SKEWS
from reducelab.data.span import CHUNK, Span
from reducelab.errors import UserError
from reducelab.numerics.answer import Answer
from reducelab.numerics.dtypes import DTYPES, FLOATS, Array
from reducelab.ops import inputs
from reducelab.ops.answers import exact_answer
from reducelab.ops.inputs import Input, InputHash

pytestmark = pytest.mark.filterwarnings("error")

NAMES = ["ones", "ramp", "constant:3", "uniform", "normal", "wide", "cancelling", "sawtooth:7"]
EXACT_UP_TO = {"float16": 2**11, "bfloat16": 2**8, "float32": 2**24, "float64": 2**53}


def answer_to(source: Input) -> Answer:
    return exact_answer(source.op, source.chunks(), source.dtype, source.bins)


def hash_of(*chunks: dict[str, Array]) -> str:
    digest = InputHash()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()


def terms_of(source: Input) -> Array:
    arrays = source.arrays()
    return arrays["x"].astype(float) * (arrays["y"].astype(float) if "y" in arrays else 1)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("op", ["sum", "dot", "scatter"])
def test_every_dataset_has_the_stated_shape(op: str, dtype: str) -> None:
    for name in filter(lambda name: applies(name, dtype), [*NAMES, "probe:0"]):
        for n in (1, 2, 3, 1001):
            source = Input(op, name, dtype, n, bins=7, index_dtype="int64")
            [chunk] = source.chunks()
            assert {role: array.dtype.name for role, array in chunk.items()} == source.dtypes
            assert sum(array.nbytes for array in chunk.values()) == source.nbytes
            assert all(a.flags.c_contiguous and np.isfinite(a).all() for a in chunk.values())
        assert Input(op, name, dtype, 0, bins=7).arrays()["x"].shape == (0,)


def test_the_fields_alone_decide_the_data(monkeypatch: pytest.MonkeyPatch) -> None:
    source = Input("dot", "normal", "float32", 2 * CHUNK + 3)
    hashes = set()
    for cores in (1, 2):
        monkeypatch.setattr(inputs, "_usable_cores", lambda cores=cores: cores)
        hashes.add(hash_of(*pickle.loads(pickle.dumps(source)).chunks()))
    arrays = source.arrays()
    assert hashes == {hash_of(arrays)}
    others = [arrays["y"], arrays["x"][CHUNK:], replace(source, n=9, seed=1).arrays()["x"]]
    assert not any((other[:9] == arrays["x"][:9]).any() for other in others)


def test_the_hash_covers_roles_and_dtypes_but_not_chunking() -> None:
    x = np.arange(6, dtype=np.int32)
    assert hash_of({"x": x}) == hash_of({"x": x[:1]}, {"x": x[:0]}, {"x": x[1:]})
    different = [{"x": x}, {"y": x}, {"x": x.view(np.float32)}, {"x": x[::-1]}, {}]
    assert len({hash_of(chunk) for chunk in different}) == len(different)
    assert len(hash_of()) == 16


def test_a_huge_input_is_made_only_as_it_is_read() -> None:
    second = next(islice(Input("sum", "ramp", "int64", 2**33).chunks(), 1, None))
    assert second["x"][0] == CHUNK + 1


@pytest.mark.parametrize(
    ("name", "dtype", "n", "total"),
    [
        ("sawtooth:1024", "float32", 1_024_000, 523_776_000),
        ("sawtooth:3", "int32", CHUNK + 4, CHUNK + 4),
        ("ramp", "float64", 16_384, 16_384 * 16_385 // 2),
        ("constant:0.1", "float32", 4, 4 * float(np.float32(0.1))),
        (f"constant:{1 + 2**-8 + 2**-40}", "bfloat16", 1, 1 + 2**-7),
        ("values:2^40,-2^-149,-2^40", "float32", 3, -(2**-149)),
        ("values:9007199254740993", "int64", 1, 2**53 + 1),
        ("values:1,2,4", "int32", CHUNK + 4, 7 * (CHUNK + 4) // 3),
    ],
)
@pytest.mark.parametrize("op", ["sum", "dot"])
def test_patterns_have_their_known_totals(
    op: str, name: str, dtype: str, n: int, total: float
) -> None:
    assert answer_to(Input(op, name, dtype, n)).fraction() == total


def test_the_ramp_starts_again_past_the_largest_value() -> None:
    assert Input("sum", "ramp", "float16", 65_506).arrays()["x"][-3:].tolist() == [65_504, 1, 2]
    span = Span(2**31 - 2, 2**31, 2**31, "int32", ("x",), 0)
    assert generate("ramp", span)["x"].tolist() == [2**31 - 1, 1]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("op", ["sum", "dot"])
def test_wide_data_spans_the_range_and_its_running_total_stays_finite(op: str, dtype: str) -> None:
    terms = terms_of(Input(op, "wide", dtype, 50_000))
    exponents = {"float16": 30, "bfloat16": 254, "float32": 254, "float64": 2046}[dtype]
    assert np.ptp(np.frexp(terms)[1]) >= 0.99 * exponents - 15
    assert np.isfinite(terms.cumsum().astype(DTYPES[dtype])).all()


@pytest.mark.parametrize("op", ["sum", "dot"])
@pytest.mark.parametrize(
    ("dtype", "condition"),
    [("float16", 1e4), ("bfloat16", 1e8), ("float32", 1), ("float32", 3), ("float64", 1e30)],
)
def test_cancelling_reaches_its_condition_number(op: str, dtype: str, condition: float) -> None:
    for n in (3, 8, 1001, 4096):
        answer = answer_to(Input(op, f"cancelling:{condition}", dtype, n))
        assert answer.condition == pytest.approx(condition, rel=0.02)


def test_cancelling_keeps_its_condition_number_across_chunks() -> None:
    answer = answer_to(Input("sum", "cancelling:1e12", "float32", CHUNK + 1))
    assert answer.condition == pytest.approx(1e12, rel=0.01)


@pytest.mark.parametrize("op", ["sum", "dot"])
def test_cancelling_partners_are_never_a_power_of_two_apart(op: str) -> None:
    terms = terms_of(Input(op, "cancelling", "float64", 4096))
    assert np.isin(-terms, terms).sum() == 4094
    assert not any((terms[: -(1 << k)] == -terms[1 << k :]).any() for k in range(12))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("op", ["sum", "dot"])
def test_probes_are_exact_in_any_order_and_cover_the_boundaries(op: str, dtype: str) -> None:
    for n in (1, 2, 33, 127, 128, 257, 1025, 70_001):
        probes = [terms_of(Input(op, f"probe:{k}", dtype, n)) for k in range(3)]
        for terms in probes:
            assert terms.min() >= 0 and (terms == np.rint(terms)).all()
            assert terms[0] and terms[-1] and terms.sum() < EXACT_UP_TO.get(dtype, 2**31)
            assert n < 33 or len(set(terms[terms > 0])) > 1
            assert terms.all() or (DTYPES[dtype].itemsize == 2 and n > 33)
        edges = [1 << k for k in range(17)] + [n // size * size for size in (4, 32, 256, 1024)]
        assert all(sum(probes)[at] for e in edges for at in (e - 1, e) if 0 <= at < n)


def test_the_sparsest_probes_reach_either_side_of_the_32_bit_limits() -> None:
    n = 2**32 + 5
    for at in (2**31 - 1, 2**31, 2**32 - 1, 2**32):
        start = at // CHUNK * CHUNK
        span = Span(start, min(start + CHUNK, n), n, "bfloat16", ("x", "y"), 0)
        assert any(generate(f"probe:{k}", span)["x"][at - start] for k in range(3))


def test_a_probe_of_several_chunks_stays_within_its_precision() -> None:
    assert 64 < answer_to(Input("sum", "probe:1", "bfloat16", 9 * CHUNK + 1)).fraction() < 256


@pytest.mark.parametrize("bins", [1, 16, 2**20 + 1])
@pytest.mark.parametrize("skew", SKEWS)
def test_skews_spread_indices_as_named(skew: str, bins: int) -> None:
    source = Input("scatter", "ones", "int32", 16_000, bins, skew)
    index = source.arrays()["index"]
    assert index.min() >= 0 and index.max() < bins
    assert (replace(source, index_dtype="int64").arrays()["index"] == index).all()
    if bins == 16:
        counts = np.bincount(index, minlength=bins)
        assert {
            "uniform": counts.min() > 850,
            "zipf": counts[0] > 2 * counts[3] > 4 * counts[15] > 0,
            "single": counts.max() == index.size,
            "sorted": (counts == 1000).all() and (np.diff(index) >= 0).all(),
        }[skew]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("normla", "Did you mean 'normal'"),
        ("canceling:1e8", "Did you mean 'cancelling:1e8'"),
        ("constant", "takes one number"),
        ("constant:abc", "'abc' is not a number"),
        ("constant:1e999", "outside the range"),
        ("values:1,2^-2000", "outside the range"),
        ("values:", "is not a number"),
        ("ones:2", "no parameter"),
        ("cancelling:0.5", "1 or more"),
        ("cancelling:nan", "1 or more"),
        ("sawtooth:0", "whole period"),
        ("probe:1.5", "whole number"),
    ],
)
def test_a_bad_name_is_explained(name: str, message: str) -> None:
    with pytest.raises(UserError, match=message):
        check_dataset(name)


@pytest.mark.parametrize(
    ("name", "dtypes"),
    [
        ("cancelling", FLOATS),
        ("constant:nan", FLOATS),
        ("constant:0.5", FLOATS),
        ("constant:1e10", ["bfloat16", "float32", "float64", "int64"]),
        ("values:-inf,nan", FLOATS),
        ("values:1,2^-149", ["float32", "float64"]),
        ("values:0.1", ["float64"]),
        ("values:9007199254740993", ["int64"]),
    ],
)
def test_a_dataset_applies_only_where_its_values_fit(name: str, dtypes: list[str]) -> None:
    assert [dtype for dtype in DTYPES if applies(name, dtype)] == list(dtypes)


def test_only_a_list_has_its_own_length() -> None:
    assert [own_length(name) for name in ("values:1,2,3", "constant:1", "ones")] == [3, None, None]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n": 2**34 + 1}, "n must be"),
        ({"bins": 0}, "bins"),
        ({"skew": "zipfian"}, "unknown skew"),
        ({"dataset": "cancelling"}, "cannot be made in int32"),
    ],
)
def test_an_impossible_input_is_refused(change: dict[str, object], message: str) -> None:
    with pytest.raises(UserError, match=message):
        replace(Input("scatter", "ones", "int32", 1, bins=1), **change)


def test_importing_inputs_loads_no_table_library() -> None:
    code = "import sys, reducelab.ops.files; print({'pandas', 'pyarrow'} & set(sys.modules))"
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment) == b"set()\n"
