"""Axes, means, broadcasting and rows into bins, on every array library that is present.

Nearly all values are float64, since each type and tiling is a compilation on OpenCL.
"""

import math
import pickle
from fractions import Fraction

import numpy as np
import pytest

import reducelab
from api.arrays import (
    SENDERS,
    back,
    every_library,
    exactly,
    exactly_into_bins,
    needs_gpu,
    to_cupy,
    wide,
)
from reducelab.api import prepared_launches

X = wide(3 * 5 * 7).reshape(3, 5, 7)
INDEX = np.random.default_rng(1).integers(0, 6, 50)
not_opencl = pytest.mark.parametrize("send", [each for each in SENDERS if each.id != "pyopencl"])


def same(result, wanted):
    result, wanted = np.asarray(back(result)), np.asarray(wanted)
    assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype)
    assert result.tolist() == wanted.tolist()


@every_library
@pytest.mark.parametrize("axis", [None, -1, np.int64(-1), (0, 2), [2, 0], ()], ids=str)
def test_axis_and_keepdims_have_numpys_meaning(send, axis):
    wanted = exactly(X, axis)
    same(reducelab.sum(send(X), axis), wanted)
    shape = X.sum(tuple(axis) if isinstance(axis, list) else axis, keepdims=True).shape
    same(reducelab.sum(send(X), axis=axis, keepdims=True), wanted.reshape(shape))


@every_library
def test_a_mean_is_the_exact_quotient_rounded_once(send):
    wanted = [[float(sum(map(Fraction, row)) / 7) for row in rows] for rows in X]
    same(reducelab.mean(send(X), -1), wanted)
    same(reducelab.mean(send(np.full((2, 7), 1.7e308)), 1), [1.7e308] * 2)


@every_library
def test_dot_broadcasts_along_an_axis(send):
    y = np.random.default_rng(2).choice([-1.0, 2.0], (5, 7))
    same(reducelab.dot(send(X), send(y), axis=2), exactly(X * y, 2))
    same(
        reducelab.dot(send(y[0]), send(X), axis=-1, keepdims=True), exactly(X * y[0], 2)[..., None]
    )


@not_opencl
def test_dot_broadcasts_both_factors_and_square_ones(send):
    y = np.array([-1.0, 2, 4])
    same(reducelab.dot(send(X[:, :1, 0]), send(y[None]), axis=0), exactly(X[:, :1, 0] * y, 0))
    square = X[:, :3, 0].copy()
    same(reducelab.dot(send(square), send(y), axis=0), exactly(square * y, 0))


@not_opencl
def test_empty_axes(send):
    same(reducelab.sum(send(np.zeros((3, 0))), 1), np.zeros(3))
    same(reducelab.sum(send(np.zeros((3, 0))), 0), np.zeros(0))
    assert np.isnan(back(reducelab.mean(send(np.zeros((2, 0))), 1))).tolist() == [True, True]
    none = send(INDEX[:0])
    same(reducelab.segment_sum(send(np.zeros((0, 2))), none, 3), np.zeros((3, 2)))
    same(reducelab.segment_sum(send(np.zeros((0, 2))), none, 0), np.zeros((0, 2)))
    same(
        reducelab.segment_sum(send(np.zeros((0, 2))), reducelab.Segments(none, 3)), np.zeros((3, 2))
    )
    same(reducelab.segment_sum(send(np.zeros((50, 0))), send(INDEX), 6), np.zeros((6, 0)))


@every_library
def test_a_bad_axis_is_named_even_after_a_good_one(send):
    x = send(X)
    reducelab.sum(x, 2), reducelab.sum(x, (0, 2))
    with pytest.raises(np.exceptions.AxisError, match="axis 3 is out of bounds"):
        reducelab.sum(x, 3)
    with pytest.raises(ValueError, match="repeated axis"):
        reducelab.mean(x, (2, -1))
    for axis in (2.0, True, (False, 2), "rows"):
        with pytest.raises(TypeError, match="axis must be an integer"):
            reducelab.sum(x, axis)
    with pytest.raises(ValueError, match=r"cannot be broadcast.*\(3, 5, 7\) and \(5,\)"):
        reducelab.dot(x, send(np.ones(5)), axis=1)


@every_library
def test_rows_go_into_bins_with_an_index_or_its_segments(send):
    values, index = wide(50 * 6).reshape(50, 2, 3), send(INDEX.copy())
    wanted, segments = exactly_into_bins(values, INDEX, 7), reducelab.Segments(index, 7)
    same(reducelab.segment_sum(send(values), index, 7), wanted)
    index *= 0
    same(reducelab.segment_sum(send(values), segments), wanted)
    same(reducelab.segment_sum(send(values)[:, 1], segments, 7), wanted[:, 1])


def test_segments_pickle_and_serve_another_device(device):
    values, segments = wide(50 * 6).reshape(50, 6), reducelab.Segments(INDEX, 7)
    wanted = exactly_into_bins(values, INDEX, 7)
    same(reducelab.segment_sum(values, pickle.loads(pickle.dumps(segments))), wanted)
    same(reducelab.segment_sum(values, segments, device=device.info.id), wanted)


@every_library
def test_a_bad_index_is_named(send):
    values, index = send(np.ones((50, 6))), send(INDEX)
    for bad in (-1, 7):
        wrong = send(np.append(INDEX[1:], bad))
        with pytest.raises(IndexError, match="from 0 to 6"):
            reducelab.segment_sum(values, wrong, 7)
        with pytest.raises(IndexError, match="from 0 to 6"):
            reducelab.Segments(wrong, 7)
    with pytest.raises(IndexError, match="no bins"):
        reducelab.segment_sum(values, index, 0)
    with pytest.raises(ValueError, match=r"it has 49, and the values' shape is \(50, 6\)"):
        reducelab.segment_sum(values, send(INDEX[1:]), 7)
    with pytest.raises(ValueError, match="must have one axis"):
        reducelab.Segments(send(INDEX.reshape(5, 10)), 7)
    with pytest.raises(ValueError, match="have 7 bins, not 8"):
        reducelab.segment_sum(values, reducelab.Segments(index, 7), 8)
    with pytest.raises(TypeError, match="needs `bins`"):
        reducelab.segment_sum(values, index)
    with pytest.raises(TypeError, match="float"):
        reducelab.segment_sum(values, index, 7.0)
    with pytest.raises(ValueError, match="bins must be from 0 to 2,147,483,647"):
        reducelab.segment_sum(values, index, 2**31)


@not_opencl
@pytest.mark.parametrize("seed", range(4))
def test_shapes_that_share_a_plan_each_get_their_own_result(send, seed):
    rng = np.random.default_rng(seed)
    for _ in range(12):
        shape = tuple(rng.integers(1, (3000, 70, 20, 9)[seed], seed + 1).tolist())
        x, axes = (
            wide(math.prod(shape), seed).reshape(shape),
            np.flatnonzero(rng.random(seed + 1) < 0.6),
        )
        same(reducelab.sum(send(x), axes.tolist()), exactly(x, axes))
        bins = int(rng.integers(1, 40))
        index = rng.integers(bins, size=shape)
        same(reducelab.scatter_add(send(x), send(index), bins), exactly_into_bins(x, index, bins))
        index = index.reshape(len(x), -1)[:, 0].copy()
        segments = reducelab.Segments(send(index), bins)
        same(reducelab.segment_sum(send(x), segments), exactly_into_bins(x, index, bins))


@not_opencl
def test_a_new_length_is_seldom_planned(send):
    x, before = send(np.ones(5000)), prepared_launches._prepare.cache_info().misses
    lengths = range(2100, 2400)
    for step in (1, 2):
        assert [float(reducelab.sum(x[: step * n : step])) for n in lengths] == list(lengths)
    assert prepared_launches._prepare.cache_info().misses - before <= 12


@needs_gpu
@pytest.mark.parametrize("seed", range(4))
def test_a_gpu_gives_the_hosts_bits_on_large_odd_shapes_that_cancel(seed):
    rng = np.random.default_rng(seed)
    for _ in range(6):
        half = int(2 ** rng.uniform(4, 19))
        x = rng.standard_normal((2 * half + 3, int(rng.uniform(1, 2**21 / half))), np.float32)
        bins = int(2 ** rng.uniform(0, np.log2(half)))
        index = (bins ** rng.random(len(x))).astype(int) - 1
        x[:half] *= 1e25
        x[half:-3], index[half:-3] = -x[:half], index[:half]
        for function in (
            lambda x, _: reducelab.sum(x, 0),
            lambda x, _: reducelab.mean(x.T.copy(), 1),
            lambda x, i, bins=bins: reducelab.scatter_add(x[:, 0], i, bins),
            lambda x, i, bins=bins: reducelab.segment_sum(x, reducelab.Segments(i, bins)),
        ):
            assert np.array_equal(back(function(to_cupy(x), to_cupy(index))), function(x, index))
