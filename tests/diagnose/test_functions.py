"""`reducelab.check` on Python functions."""

import json

import numpy as np
import pytest

from diagnose.verdicts import kinds
from reducelab import check
from running import reducelab


def in_blocks(x):
    return x[: x.size // 256 * 256].reshape(-1, 256).sum(1).sum()


def assigned(x, index, bins):
    out = np.zeros(bins, x.dtype)
    out[index] += x  # the last write to a bin wins
    return out


def capped(x, index, bins):
    """It has room for only so many values of one bin."""
    return np.array([x[index == k][: x.size // 8].sum() for k in range(bins)], x.dtype)


@pytest.mark.parametrize(
    ("function", "computes"),
    [
        (np.sum, "the sum of a"),
        (lambda x: x.mean(), "the mean of x"),
        (lambda x, y: x @ y, "the sum of x * y"),
        (lambda x: np.linalg.norm(x), "the square root of the sum of x * x"),
        (lambda x: x.sum(axis=1), "the sum of x along axis 1 of 67 x 1,501"),
        (lambda x, index, bins: np.bincount(index, x, bins), "the sums of x in the bins of index"),
        (lambda index: np.bincount(index), "the counts in the bins of index"),
    ],
    ids=range(7),
)
def test_a_sound_function_passes_an_assert(function, computes):
    report = check(function, arrays="numpy")
    assert report
    assert report.launch["computes"] == computes


@pytest.mark.parametrize(
    ("function", "settings", "kind"),
    [
        (in_blocks, {}, "dropped"),
        (in_blocks, {"n": 1024}, "dropped"),  # by other lengths
        (lambda x: x.sum() + x[-7:].sum(), {}, "repeated"),
        (lambda x: x.reshape(5, 3).sum(0), {"shape": (3, 5), "axis": 1}, "misplaced"),
        (capped, {"n": 999}, "dropped"),
        (assigned, {"n": 999}, "dropped"),
    ],
    ids=range(6),
)
def test_a_broken_function_fails_an_assert_with_its_cause(function, settings, kind):
    report = check(function, **settings)
    assert not report
    assert (kinds(report.ranked)[0], repr(report)[:4]) == (kind, "bug:")


def test_a_stalled_total_is_rounding():
    report = check(lambda x: np.cumsum(x)[-1], dtype="float16", n=4096, data="ones")
    assert (report.verdict, kinds(report.findings), report.result) == (
        "rounding",
        ["stagnation"],
        2048,
    )


def test_a_row_that_depends_on_its_batch_is_reported():
    def rows(x):
        return x.sum(1) if len(x) > 4 else np.cumsum(x, 1)[:, -1]

    assert "batch-dependent" in kinds(check(rows).findings)
    assert "batch-dependent" not in kinds(check(lambda x: x.sum(1)).findings)


def test_an_answer_that_varies_on_exact_data_is_a_race():
    rng = np.random.default_rng(0)
    report = check(lambda x: x[rng.random(x.size) < 0.99].sum())
    assert kinds(report.faults) == ["race"]


@pytest.mark.parametrize("library", ["torch", "jax"])
def test_the_arrays_are_those_that_the_function_takes(library):
    module = pytest.importorskip({"jax": "jax.numpy"}.get(library, library))
    assert check(lambda x: module.sum(x), n=999, data="ones").verdict == "correct"


def test_a_function_that_cannot_be_called_says_why():
    report = check(lambda x: x.no_such_method())
    assert (report.verdict, "no_such_method" in report.findings[0].message) == ("not-run", True)


def test_a_function_in_a_file_is_checked_in_a_child(tmp_path):
    (tmp_path / "my.py").write_text("print('hello')\ndef short(x): return x[1:].sum()\nother = 1\n")
    done = reducelab("check", tmp_path / "my.py", "--kernel", "short", "--json")
    assert (done.returncode, json.loads(done.stdout)["findings"][0]["kind"]) == (1, "dropped")


@pytest.mark.parametrize(
    "kept",
    [
        lambda k: k % 4096 != 4095,
        lambda k: (k < 60_000) | (k > 80_000),
        lambda k: k != 2**16,
    ],
)
def test_a_maximum_that_skips_elements_far_from_the_ends_is_a_bug(kept):
    assert check(lambda x: x[kept(np.arange(x.size))].max()).verdict == "bug"
