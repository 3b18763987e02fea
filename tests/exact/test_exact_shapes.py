"""Many exact results at once, against rational arithmetic: along axes, and rows into bins.

A CPU has time for few compilations, so each case there stands for one way through the kernels.
On a GPU, or with REDUCELAB_TRIALS=N, shapes and strides are also drawn at random.
"""

import math
import os
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

from exact import rational
from exact.places import as_on_a_gpu, everywhere, run_at
from exact.support import FLOATS, assert_same_bits, bits_of
from reducelab.api import calls, host, prepared_launches
from reducelab.api.reduction import along_axes, into_bins
from reducelab.catalogue.sources import Source
from reducelab.catalogue.variants import builtin
from reducelab.numerics.dtypes import DTYPES

S = np.s_
# The shape of an array, a view of it, and the axes to sum.
AXIS_CASES = {
    "short rows": ("sum", "float32", (700, 16), (), (1,)),
    "ragged rows": ("sum", "bfloat16", (37, 1003), S[:, 1:], (1,)),
    "rows in pieces": ("sum", "float64", (9, 6001), (), (1,)),
    "columns": ("mean", "float32", (3, 21, 200), (), (1,)),
    "columns in pieces": ("sum", "float16", (2500, 24), (), (0,)),
    "channels": ("mean", "float64", (5, 30, 7, 7), (), (0, 2, 3)),
    "products of reversed rows": ("dot", "float32", (60, 50), S[::-1, ::-2], (1,)),
    "products of columns": ("dot", "float64", (33, 90), (), (0,)),
}
# Rows, their shape, the bins, and the index's skew.
BIN_CASES = {
    "skewed": ("float32", 3000, (8,), 300, "zipf"),
    "one bin takes all": ("float64", 2000, (3,), 5, "single"),
    "mostly empty": ("bfloat16", 150, (2, 12), 400, "uniform"),
}


def trials(place):
    return range(int(os.environ.get("REDUCELAB_TRIALS", 12 if "gpu" in place else 0)))


@contextmanager
def kernels_changed(defines=None, edit=("", "")):
    def changed(op, name):
        variants = {}
        for backend, variant in builtin(op, name).items():
            variants[backend] = new = replace(
                variant, manifest={**variant.manifest, "defines": defines or {}}
            )
            assert edit[0] in variant.source.text
            vars(new)["source"] = Source(variant.source.text.replace(*edit), variant.source.files)
        return variants

    def forget():
        host._function.cache_clear()
        prepared_launches._prepare.cache_clear()
        calls._calls.clear()

    with pytest.MonkeyPatch.context() as patch:
        for module in (host, prepared_launches):
            patch.setattr(module, "builtin", changed)
        forget()
        try:
            yield
        finally:
            forget()


def filled(rng, view, axes, kinds=rational.KINDS):
    """The view, with terms of one kind for each output."""
    moved = np.moveaxis(view, axes, range(-len(axes), 0))
    terms = math.prod(view.shape[axis] for axis in axes)
    outputs = math.prod(moved.shape[: view.ndim - len(axes)])
    moved[...] = rational.mixed(rng, view.dtype.name, outputs, terms, kinds).reshape(moved.shape)
    return view


def answers(place, op, arrays, axes, result=None):
    dtype, shape = arrays[0].dtype.name, np.broadcast_shapes(*(a.shape for a in arrays))
    reduction = along_axes(
        "dot" if op == "dot" else "sum", dtype, shape, axes, False, result, op == "mean"
    )
    wanted = rational.along(np.broadcast_arrays(*arrays), axes, result or dtype, op == "mean")
    return run_at(place, reduction, *arrays), wanted


def check_axes(place, op, dtype, shape, view, axes):
    rng = np.random.default_rng(0)
    # What lies outside the view would spoil any total that took it in.
    arrays = [np.full(shape, np.nan, DTYPES[dtype])[view] for _ in range(1 + (op == "dot"))]
    for kinds in (rational.KINDS, ("normal",)):
        assert_same_bits(*answers(place, op, [filled(rng, a, axes, kinds) for a in arrays], axes))


@everywhere
@pytest.mark.parametrize("case", AXIS_CASES)
def test_every_output_along_an_axis_is_the_exact_value_rounded_once(place, case):
    check_axes(place, *AXIS_CASES[case])


def skewed(rng, skew, rows, bins):
    index = {
        "uniform": rng.integers(bins, size=rows),
        "zipf": (bins ** rng.random(rows)).astype(int) - 1,
        "single": np.full(rows, bins // 2),
        "sorted": np.sort(rng.integers(bins, size=rows)),
    }[skew]
    return index.astype(np.int64 if rows % 2 else np.int32)


def check_bins(place, dtype, rows, row, bins, skew, result=None):
    rng = np.random.default_rng(rows)
    index = skewed(rng, skew, rows, bins)
    x = filled(rng, np.empty((rows, *row), DTYPES[dtype]), (0,))
    op = "scatter" if not row and rows % 3 else "segment_sum"
    got = run_at(place, into_bins(op, dtype, x.shape, index.dtype.name, bins, result), x, index)
    assert_same_bits(got, rational.into_bins(x, index, bins, result or dtype))


@everywhere
@pytest.mark.parametrize("case", BIN_CASES)
def test_every_bin_is_the_exact_value_rounded_once(place, case):
    check_bins(place, *BIN_CASES[case])


@everywhere
@pytest.mark.slow
def test_the_integers_alone_give_the_same_bits_and_so_do_64_bit_offsets(place):
    with kernels_changed({"ENCLOSED": 0, "LONG_ROWS": 1, "LONG_SPANS": 1}):
        check_axes(place, *AXIS_CASES["channels"])
        check_bins(place, *BIN_CASES["skewed"])


@pytest.mark.slow
@as_on_a_gpu
@pytest.mark.parametrize("case", [*AXIS_CASES, *BIN_CASES])
def test_the_build_for_a_large_launch_gives_the_same_bits(place, case):
    with kernels_changed({"SPECIALISED": 1}):
        if case in AXIS_CASES:
            check_axes(place, *AXIS_CASES[case])
        else:
            check_bins(place, *BIN_CASES[case])


@everywhere
@pytest.mark.parametrize(
    ("op", "dtype"), [("sum", "float32"), ("mean", "float64"), ("sum", "bfloat16")]
)
def test_the_enclosure_alone_settles_ordinary_data_and_ties_but_no_deep_cancellation(
    place, op, dtype
):
    rng, first = np.random.default_rng(1), "    if (flags == SAW_NAN ||"
    with kernels_changed(
        edit=(first, f"    return ~0;\n{first}")
    ):  # the fallback only leaves a mark
        for kind in ("normal", "bits", "ties", "tipped", "cancelling"):
            x = rational.terms(rng, kind, dtype, 400, 16)
            got, wanted = answers(place, op, [x], (1,))
            settled = ~bits_of(got) != 0
            assert_same_bits(got[settled], wanted[settled])
            # OpenCL leaves tiny terms out. A narrow result's enclosure has no `error`.
            if kind == "cancelling":
                assert settled.mean() < 0.1
            elif (
                kind != "tipped" or (dtype, place) == ("float32", "simulated") or dtype == "float64"
            ):
                assert settled.mean() > (0.9 if kind == "bits" else 0.999), kind


def random_view(rng, dtype, shape):
    """An array of that shape, with its axes in any order, direction and spacing."""
    order = rng.permutation(len(shape)) if rng.random() < 0.4 else np.arange(len(shape))
    steps = rng.choice([1, 1, 1, 1, 1, -1, 2], len(shape))
    spare = rng.choice([0, 0, 0, 1, 8], len(shape))
    whole = np.full([abs(steps[k]) * shape[k] + spare[k] for k in order], np.nan, DTYPES[dtype])
    whole = whole.transpose(np.argsort(order))
    return whole[(*(S[skip:] for skip in spare), ...)][(*(S[::step] for step in steps), ...)]


def random_shape(rng, most):
    lengths = [0, 1, 2, 3, 4, 7, 8, 16, 33, 64, 100, 256, 257, 1000, 4096, 20_001, 65_536]
    weights = np.array([0.15, *[1] * (len(lengths) - 1)])
    while True:
        shape = tuple(rng.choice(lengths, rng.integers(1, 6), p=weights / weights.sum()).tolist())
        if math.prod(max(k, 2) for k in shape) <= most:
            return shape


@everywhere
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("op", ["sum", "mean", "dot"])
@pytest.mark.slow
def test_any_shape_strides_and_result_type(place, op, dtype):
    seeds = trials(place) or (
        range(25)
        if place == "host" and (op, dtype) in [("dot", "float16"), ("mean", "float32")]
        else ()
    )
    if not seeds:
        pytest.skip("needs a GPU, or REDUCELAB_TRIALS")
    for seed in seeds:
        rng = np.random.default_rng([seed, FLOATS.index(dtype), ord(op[0])])
        shape = random_shape(rng, 150_000 if trials(place) else 10_000)
        axes = tuple(k for k in range(len(shape)) if rng.random() < 0.5)
        shapes = [shape, shape if rng.random() < 0.7 else tuple(rng.choice([k, 1]) for k in shape)]
        kinds = rational.KINDS if seed % 2 else ("normal", "bits", "ties")
        arrays = [
            filled(rng, random_view(rng, dtype, each), axes, kinds)
            for each in shapes[: 1 + (op == "dot")]
        ]
        result = rng.choice(FLOATS) if seed % 4 == 3 and trials(place) else None
        assert_same_bits(*answers(place, op, arrays, axes, result))


@everywhere
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("skew", ["uniform", "zipf", "single", "sorted"])
def test_any_rows_bins_and_skew(place, skew, dtype):
    if not trials(place):
        pytest.skip("needs a GPU, or REDUCELAB_TRIALS")
    for seed in trials(place):
        rng = np.random.default_rng([seed, FLOATS.index(dtype), ord(skew[1])])
        rows, *row = random_shape(rng, 150_000)[:3]
        bins = int(
            min(rng.choice([1, 7, 300, 5000, 100_000]), 100_000 // max(1, math.prod(row)) + 1)
        )
        check_bins(
            place, dtype, rows, row, bins, skew, rng.choice(FLOATS) if seed % 4 == 3 else None
        )
