"""Exact results along axes and into bins, at sizes that rational arithmetic is too slow for."""

import ctypes
import ctypes.util
import itertools
from fractions import Fraction

import numpy as np
import pytest

import reducelab
from exact import rational
from exact.places import everywhere, run_at
from exact.support import FLOATS, assert_same_bits, nearest, random_bits
from reducelab.api import host
from reducelab.api.reduction import along_axes
from reducelab.catalogue.launch import Limits
from reducelab.catalogue.plan_launch import plan_launch
from reducelab.catalogue.variants import builtin
from reducelab.ops.problem import Problem


@pytest.mark.parametrize("backend", ["cuda", "host"])
@pytest.mark.parametrize("dtype", ["bfloat16", "float64"])
def test_scratch_is_at_most_32_bytes_a_row_or_bin_beyond_256_mib(backend, dtype):
    limits = Limits(backend == "host", 132, 1024, 227 * 1024)
    sizes = (1, 1000, 10**5, 10**7, 2 * 10**9)

    def scratch(problem):
        plan = plan_launch(builtin(problem.op, "exact")[backend], problem, limits)
        return sum(each.nbytes for name, each in plan.buffers.items() if name != "out")

    for rows, bins, width in itertools.product(sizes, sizes, (1, 7, 4096)):
        op = "scatter" if width == 1 else "segment_sum"
        problem = Problem(op, dtype, rows * width, bins, "int64", width=width)
        assert scratch(problem) <= 2**28 + 32 * (rows + bins), problem
    for extents, axis in itertools.product(itertools.product(sizes[:4], repeat=2), (0, 1)):
        problem = Problem("axis_sum", dtype, extents[0] * extents[1], extents=extents, axis=axis)
        assert scratch(problem) <= 2**28, problem


@pytest.mark.parametrize("threads", [1, 5])
def test_the_hosts_threads_and_its_long_fallback_change_no_bit(monkeypatch, threads):
    monkeypatch.setattr(host, "LIMITS", Limits(True, threads, 1, 0))
    rng = np.random.default_rng(0)
    # Column 0 is settled by its enclosure. The others cancel but for one term, and need integers.
    half = random_bits(rng, "float64", 3 * 1_800_000, (900, 1200)).reshape(-1, 3)
    x = np.concatenate([half, [[0.5, 2.0**-1074, -3]], -half[::-1]])
    x[:, 0] = np.arange(len(x))
    wanted = np.array([len(x) * (len(x) - 1) / 2, 2.0**-1074, -3])
    assert_same_bits(reducelab.sum(x, 0), wanted)
    assert_same_bits(reducelab.sum(x.T.copy(), 1), wanted)


@everywhere
def test_a_mean_of_more_terms_than_a_float32_can_count(place):
    if place == "simulated":
        pytest.skip("too long for the simulator")
    rows, repeats = 4099, 4101
    x = np.random.default_rng(0).normal(size=rows).astype(np.float32)
    view = np.broadcast_to(x, (repeats, rows))
    got = run_at(place, along_axes("sum", "float32", view.shape, None, False, None, True), view)
    assert_same_bits(got, rational.along([x], None, "float32", mean=True))


def test_the_callers_rounding_mode_and_flushing_change_no_bit_and_are_kept():
    torch, libm = pytest.importorskip("torch"), ctypes.CDLL(ctypes.util.find_library("m"))
    x = rational.mixed(np.random.default_rng(0), "float64", 300, 5)
    wanted, smallest = rational.along([x], 1, "float64"), np.array([5e-324])
    try:
        if not torch.set_flush_denormal(True) or libm.fesetround(0x800):  # upward, on x86
            pytest.skip("this processor's modes have other numbers")
        got = reducelab.sum(x, 1)
        assert libm.fegetround() == 0x800
        assert not (smallest * 2).view(np.uint64)[0]
    finally:
        torch.set_flush_denormal(False)
        libm.fesetround(0)
    assert_same_bits(got, wanted)


@pytest.mark.parametrize("dtype", FLOATS)
def test_large_arrays_of_whole_numbers_on_a_gpu(cuda_device, dtype):
    """Any order adds these exactly in float64. The huge pair sends some outputs to the integers."""
    torch = pytest.importorskip("torch")
    kind, seeded = getattr(torch, dtype), torch.Generator("cuda").manual_seed(0)

    def numbers(*shape, top=9):
        return torch.randint(-top, top + 1, shape, device="cuda", generator=seeded)

    def assert_equal(got, wanted):
        assert torch.equal(got, wanted.double().float().to(kind) if dtype != "float64" else wanted)

    for shape in [(3, 5_000_011), (257, 65_539), (300_007, 197), (2**20, 16), (1000, 40, 300)]:
        x = numbers(*shape).to(kind)
        x[0].view(-1)[::7] = torch.inf
        for axis in range(len(shape)):
            assert_equal(reducelab.sum(x, axis), x.double().sum(axis))
    for rows, width, bins in [
        (10**6, 36, 20_000),
        (3 * 10**6, 1, 10**7),
        (40_000, 1024, 3),
        (10**7, 1, 10**5),
    ]:
        x = numbers(rows, width).to(kind)
        x[:50, ::5] = torch.inf
        uniform = numbers(rows, top=bins - 1).abs()
        for index in (
            uniform,
            uniform.sort().values,
            (bins ** (uniform / bins)).long() - 1,
            0 * uniform + 2,
        ):
            wanted = torch.zeros(bins, width, device="cuda", dtype=torch.float64).index_add_(
                0, index, x.double()
            )
            assert_equal(reducelab.segment_sum(x, index, bins), wanted)
            assert_equal(reducelab.scatter_add(x[:, 0], index, bins), wanted[:, 0])


def test_more_than_2_to_the_32_elements_on_a_gpu(cuda_device):
    torch = pytest.importorskip("torch")
    rows, width = 2**20 + 3, 2**12
    if torch.cuda.mem_get_info()[0] < 3 * rows * width:
        pytest.skip("needs 13 GB of GPU memory")
    x = torch.ones(rows, width, dtype=torch.bfloat16, device="cuda")
    x[-1, -1], x[-2, -1], x[-3, -1] = 2.0**100, -(2.0**100), 2.0**-100
    f32 = {"dtype": torch.float32}
    columns = [rows] * (width - 1) + [rows - 3]
    assert reducelab.sum(x, 0, **f32).tolist() == columns
    assert reducelab.sum(x, 1, **f32)[-4:].tolist() == [width, width - 1, -(2.0**100), 2.0**100]
    mean = (rows * width - 3 + Fraction(2) ** -100) / (rows * width)
    assert reducelab.mean(x, dtype=torch.float64).item() == nearest(mean, "float64")
    one_bin = torch.ones(rows, dtype=torch.int32, device="cuda")
    assert reducelab.segment_sum(x, one_bin, 2, **f32).tolist() == [[0] * width, columns]
