"""The kernels that add a chunk to long totals, in every layout, wherever they can run."""

import numpy as np
import pytest

from exact import rational
from exact.places import device_at, everywhere
from exact.support import FLOATS, assert_same_bits
from reducelab import Accumulator
from reducelab.api import host
from reducelab.api.reduction import along_axes
from reducelab.api.totals import on_host
from reducelab.api.totals.launches import plan_adding
from reducelab.api.views import View
from reducelab.catalogue.launch import Limits
from reducelab.numerics.dtypes import DTYPES


def accumulated(place, x, axis):
    reduction = along_axes("sum", x.dtype.name, x.shape, axis, False, None)
    total = Accumulator(x.dtype, reduction.out_shape)
    if place == "host":
        return total.add(x, reduction.axes)
    device, owner = device_at(place), x if x.base is None else x.base
    buffer = device.allocate(owner.nbytes)
    device.write(buffer, np.ravel(owner, "K"))
    view = View(x.ctypes.data - owner.ctypes.data, x.itemsize, x.shape, x.strides)
    like = np.empty((total.cells_per_total(x.dtype), *total.shape), np.int64)
    cells = on_host.totals_of(device, plan_adding(device, reduction, view), buffer, like)
    return Accumulator.from_cells(cells, x.dtype)


def check(place, x, axis):
    total = accumulated(place, x, axis)
    assert_same_bits(np.asarray(total.result("float64")), rational.along([x], axis, "float64"))
    return total


def quick(*dtypes):
    return [d if d in dtypes else pytest.param(d, marks=pytest.mark.slow) for d in FLOATS]


@everywhere
@pytest.mark.parametrize("dtype", quick("float32"))
def test_rows_and_columns_of_every_kind_are_added_exactly(place, dtype):
    rng = np.random.default_rng(0)
    for count, n in ((70, 3), (37, 150)):
        x = rational.mixed(rng, dtype, count, n)
        check(place, x, 1)
        check(place, x.T.copy(), 0)


@everywhere
@pytest.mark.parametrize("dtype", quick("float32"))
def test_a_long_chunk_loses_no_bit(place, dtype):
    """Taking all but its first term away again must leave that one."""
    rng = np.random.default_rng(1)
    for kind in ("normal", "bits", "huge"):
        x = rational.terms(rng, kind, dtype, 1, 40_001)[0].copy()
        x[0] = np.ones(1, f"u{x.itemsize}").view(x.dtype)[0]
        total = accumulated(place, x, None) + accumulated(place, np.negative(x)[1:], None)
        assert total.result() == x[0]


@pytest.mark.slow
@everywhere
def test_views_are_added_where_they_lie_or_gathered(place):
    x = rational.terms(np.random.default_rng(2), "normal", "float32", 1, 4 * 5 * 6 * 7 * 3).copy()
    x = x.reshape(4, 5, 6, 7, 3)
    check(place, x[::-1, 1:, :, 2, 1], (0, 2))
    check(place, x[:, :, :, :, 0].transpose(3, 1, 0, 2), (2, 3))
    check(place, x, (0, 2, 4))


@everywhere
@pytest.mark.parametrize("dtype", quick("float32"))
def test_a_term_that_raises_a_doubt_loses_neither_itself_nor_those_before(place, dtype):
    x = rational.terms(np.random.default_rng(3), "normal", dtype, 3000, 32).copy()
    x[1000::700] = np.ones(1, f"u{x.itemsize}").view(x.dtype)
    rest = x.copy()
    rest[1000] = 0
    total = accumulated(place, x, 0) + accumulated(place, np.negative(rest), 0)
    assert_same_bits(total.result(), x[1000])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_no_bit_is_lost_at_any_spread_of_a_stretchs_terms(dtype):
    """Across the widest that an enclosure holds. Each term is then taken away with no enclosure."""
    rng = np.random.default_rng(4)
    for spread in range(20, 120, 4):
        x = np.ldexp(1 + rng.random(2**15), rng.integers(-spread, 1, 2**15)).astype(dtype)
        each = Accumulator(dtype, x.size).add(-x).to_integers()[5:].reshape(-1, x.size)
        total = Accumulator(dtype).add(x) + Accumulator.from_cells(each.sum(1), dtype)
        assert total.result("float64") == 0, spread


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(), (3,), (1100,)])
def test_threads_and_stretches_that_miss_and_settle_by_turns_lose_no_bit(dtype, shape, monkeypatch):
    monkeypatch.setattr(host, "LIMITS", Limits(True, 3, 1, 0))
    rng, rows = np.random.default_rng(3), 3_000_000 // int(np.prod(shape))
    x = rng.standard_normal((rows, *shape), DTYPES[dtype])
    x[rows // 3 : rows // 2] **= 5  # some stretches of these span too many bits
    x[: rows // 20 : 7] *= 2.0**100
    total = Accumulator(dtype, shape).add(x)
    for part in np.array_split(-x[1:][::-1], 7):
        total.add(part)
    assert_same_bits(np.asarray(total.result()), x[0, ...])
    x[-1] = -np.inf
    assert np.all(Accumulator(dtype, shape).add(x).result() == -np.inf)
