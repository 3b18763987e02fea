"""`reducelab explain`: it claims a bug only with proof, and rounding only with evidence."""

import json
import math

import numpy as np
import pytest

from reducelab.cli import main
from reducelab.data.inputs import Input

N = 1 << 18


@pytest.fixture
def explain(tmp_path, capsys):
    def explain(values, got, *flags):
        np.save(tmp_path / "x.npy", values)
        code = main(["explain", str(tmp_path / "x.npy"), "--got", str(got), "--json", *flags])
        found = json.loads(capsys.readouterr().out)
        assert code == {"bug": 1, "cannot-tell": 2}.get(found["verdict"], 0)
        return found

    return explain


def data(dataset, dtype="float32", n=N):
    return Input("sum", dataset, dtype, n).arrays()["x"]


def test_the_exact_sum_and_the_condition_number_are_given(explain):
    found = explain(np.array([2.0**40, 1, -(2.0**40)], np.float32), 0)
    assert (found["verdict"], found["exact"]) == ("rounding", 1)
    assert found["condition"] == pytest.approx(2.0**41)


@pytest.mark.parametrize("dataset", ["uniform", "normal", "cancelling", "wide", "ramp"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_an_honest_sum_is_never_a_bug(explain, dataset, dtype):
    x = data(dataset, dtype)
    assert explain(x, float(x.sum()))["verdict"] in ("correct", "rounding")
    assert explain(x, float(np.cumsum(x)[-1]))["verdict"] in ("correct", "rounding")
    assert explain(x, float(np.cumsum(np.sort(x))[-1]))["verdict"] != "bug"


def test_a_tree_that_is_not_listed_is_still_rounding(explain):
    x = data("normal")
    assert explain(x, float(x.reshape(512, -1).sum(axis=1)[::-1].sum()))["verdict"] in (
        "correct",
        "rounding",
    )


@pytest.mark.parametrize(
    ("dataset", "dtype", "verdict"),
    [
        ("uniform", "float32", "cannot-tell"),
        ("normal", "float32", "cannot-tell"),
        ("uniform", "float64", "bug"),
        ("ones", "float32", "bug"),
        ("uniform", "int32", "bug"),
    ],
)
def test_a_dropped_block_is_never_called_rounding(explain, dataset, dtype, verdict):
    x = data(dataset, dtype)
    assert explain(x, np.delete(x, slice(5120, 5376)).sum().item())["verdict"] == verdict


def test_a_dropped_block_within_the_error_of_atomics_cannot_be_told(explain):
    x = data("uniform", n=1 << 22)
    assert explain(x, float(x[64:].sum()))["verdict"] == "cannot-tell"


def test_the_dropped_block_is_named_where_only_one_fits(explain):
    x = data("normal", "float64")
    found = explain(x, math.fsum(np.delete(x, slice(5120, 5376))))
    assert any("5,120 to 5,375 were dropped" in note for note in found["notes"])


def test_a_stalled_total_is_reproduced(explain):
    found = explain(np.ones(4096, np.float16), 2048)
    assert found["verdict"] == "rounding"
    assert "one running total" in found["summary"]
    assert explain(np.ones(4096, np.float16), 2048, "--accumulator", "float32")["verdict"] == "bug"


def test_too_few_digits_prove_nothing(explain):
    x = data("uniform")
    assert explain(x, f"{x.sum():.2e}")["verdict"] == "cannot-tell"


@pytest.mark.parametrize(
    ("values", "got", "verdict"),
    [
        (np.array([1, np.nan], np.float32), "nan", "correct"),
        (np.array([1, np.nan], np.float32), "1", "bug"),
        (np.array([1, 2], np.float32), "nan", "bug"),
        (np.array([-3e38, -3e38, 3e38], np.float32), "-inf", "rounding"),
        (np.array([-1.5e-3], np.float32), "-1.5e-3", "correct"),
        (np.array([], np.float32), "0", "correct"),
        (np.array([2**31 - 1, 1], np.int32), -(2**31), "rounding"),
        (np.array([2**62, 1], np.int64), 2**62, "bug"),
    ],
)
def test_edges(explain, values, got, verdict):
    assert explain(values, got)["verdict"] == verdict


def test_a_dot_product_of_two_columns(tmp_path, capsys):
    (tmp_path / "sales.csv").write_text("price;count\n1,5;2,0\n2,25;4,0\n")
    flags = ["--column", "price", "--y-column", "count", "--got", "12"]
    assert main(["explain", str(tmp_path / "sales.csv"), *flags]) == 0
    assert capsys.readouterr().out.startswith("Correct.")
