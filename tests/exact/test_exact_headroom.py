"""Each accumulator at the edge of its headroom. The kernels are compiled as they ship.

An edge is reached by feeding few threads enough terms, or by starting from a total already full.
"""

from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

from exact import support
from exact.support import (
    FLOATS,
    OPS,
    Run,
    as_gpu,
    assert_same_bits,
    bits_of,
    in_one_bin,
    nearest,
)
from reducelab.catalogue.launch import Build, Launch, Shape
from reducelab.catalogue.sources import read_source
from reducelab.errors import OutOfMemory
from reducelab.numerics.dtypes import DTYPES
from reducelab.numerics.floats import FLOAT_FORMATS
from reducelab.ops.problem import Problem

# Short inputs would go to an enclosure, and never reach these accumulators.
check, prepare = (
    partial(each, defines={"ENCLOSED": 0}) for each in (support.check, support.prepare)
)

# In the CUDA sum: the exponents that share a bin, and the values that a bin has room for.
BINS = {"float16": (4, 2**10), "bfloat16": (8, 2**9), "float32": (16, 2**10)}


def from_fields(dtype, exponent, fraction):
    bits = exponent << (FLOAT_FORMATS[dtype].precision - 1) | fraction
    return np.array([bits], f"u{DTYPES[dtype].itemsize}").view(DTYPES[dtype])


def all_ones(dtype, exponent):
    return from_fields(dtype, exponent, 2 ** (FLOAT_FORMATS[dtype].precision - 1) - 1)


@pytest.mark.parametrize("dtype", BINS)
def test_a_threads_bin_is_emptied_before_it_would_round(cuda_device, dtype):
    exponents, room = BINS[dtype]
    last = 2 * FLOAT_FORMATS[dtype].max_exponent
    for low in (0, 2 * exponents, last + 2 - exponents):
        # The bin's largest value fills it, and an odd multiple of its unit shows any rounding.
        large = np.repeat(all_ones(dtype, min(low + exponents - 1, last)), 3 * room * 32)
        x = np.concatenate([large, -large])
        x[::61] = from_fields(dtype, low, 1)
        check(cuda_device, {"x": x}, result="float64", shape=Shape(block=32), grid=1)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("op", OPS)
def test_a_carry_runs_the_whole_length_of_a_blocks_total(device, op, dtype):
    form = FLOAT_FORMATS[dtype]
    fields = range(1, 2 * form.max_exponent + 1, form.precision)
    ones = np.concatenate([all_ones(dtype, exponent) for exponent in fields])
    tiny = from_fields(dtype, 0, 1)
    x = np.concatenate([ones, tiny, tiny, -ones, np.zeros(64, ones.dtype)])
    for sign in (x, -x):
        check(device, *in_one_bin(op, sign), "float64", Shape(block=1), grid=1)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("op", OPS)
@pytest.mark.slow
def test_many_of_the_largest_term_carry_into_the_spare_digits(device, op, dtype):
    large = np.repeat(all_ones(dtype, 2 * FLOAT_FORMATS[dtype].max_exponent), 2**16)
    arrays, bins = in_one_bin(op, np.concatenate([large, from_fields(dtype, 0, 1), -large]))
    if op == "dot":
        arrays["y"] = np.concatenate([large, np.ones(1, large.dtype), large])
    check(device, arrays, bins, "float64", grid=1)
    check(as_gpu(device), arrays, bins, "float64", grid=1)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_an_items_bin_is_emptied_before_it_would_wrap(opencl_device, dtype):
    # With this exponent a value is shifted furthest within its bin.
    x = np.repeat(all_ones(dtype, 30 if dtype == "float16" else 128), 64 * 1024)
    for path in (opencl_device, as_gpu(opencl_device)):
        check(path, {"x": x}, result="float64", grid=1)
        check(path, {"x": -x}, result="float64", grid=1)


@pytest.mark.parametrize("n", [2**9, 2**9 + 1, 2**15, 2**15 + 1, 2**17])
def test_digits_are_close_enough_for_all_values_to_share_a_cell(device, n):
    spacing = 40 - (n - 1).bit_length()
    large = np.repeat(all_ones("float32", 3 * spacing), n)  # shifted furthest within its cell
    for x in (large, -large):
        run = check(device, {"x": x, "index": np.ones(n, np.int32)}, n // 15, "float64")
        assert run.plan.launches[0].kernel == "exact_scatter_global"
        assert np.abs(run.read("totals", "int64")).max() > 2**62 - 2**40


@pytest.mark.parametrize("grid", [1, 8])
def test_a_full_run_of_float64_and_a_cell_that_wraps_lose_nothing(device, grid):
    large = np.repeat(all_ones("float64", 128), 20_000)  # shifted furthest within its cell
    for x in (large, -large, np.concatenate([large, from_fields("float64", 97, 1), -large])):
        arrays = {"x": x, "index": np.ones(x.size, np.int32)}
        run = check(device, arrays, 4000, "float64", Shape(block=1), grid=grid)
        assert run.plan.launches[0].kernel == "exact_scatter_global"


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("op", ["sum", "dot"])
def test_a_total_holds_2_to_the_40_of_the_largest_term(device, op, dtype, sign):
    form, factors, n = FLOAT_FORMATS[dtype], 2 if op == "dot" else 1, 1000
    term, unit = sign * Fraction(form.largest) ** factors, Fraction(form.smallest) ** factors
    x = np.full(n, form.largest, DTYPES[dtype])
    arrays = {"x": -x if sign < 0 else x, **({"y": x} if op == "dot" else {})}
    run = prepare(device, arrays, result="float64")

    # The scratch starts as if all but the last n terms had been added.
    before = int((2**40 - n) * abs(term) / unit)
    cells = [sign * ((before >> 32 * k) % 2**32) for k in range(-(-before.bit_length() // 32))]
    device.write(run.buffers["scratch"], np.array([0, *cells], np.int64))
    assert_same_bits(run(), np.array([nearest(2**40 * term, "float64")]))


def filled(device, dtype, stretches):
    """A buffer of (value, count) stretches, filled on the device."""
    buffer, start = device.allocate(sum(count for _, count in stretches) * dtype.itemsize), 0
    for value, count in stretches:
        bits = bits_of(np.array([value], dtype))[0]
        if device.info.backend == "cuda":
            buffer.view(bits.dtype)[start : start + count].fill(bits)
        else:
            word = {2: "ushort", 4: "uint", 8: "ulong"}[dtype.itemsize]
            build = Build(read_source(Path(__file__).with_name("fill.cl")), (), (("WORD", word),))
            launch = Launch(build, "fill", (1024,), (256,), ())
            device.bind(launch, [buffer, *map(np.uint64, (start, count, bits))])()
        start += count
    return buffer


@pytest.fixture
def whole_gpu(device, tmp_path_factory):
    """A GPU whose memory no other worker's large test is using."""
    if device.info.limits.cpu:
        pytest.skip("billions of terms need a GPU")
    with FileLock(tmp_path_factory.getbasetemp().parent / "reducelab-gpu-memory.lock"):
        yield device
        if device.info.backend == "cuda":
            import cupy

            cupy.get_default_memory_pool().free_all_blocks()


@pytest.mark.parametrize("dtype", FLOATS)
def test_billions_of_the_largest_value_their_negatives_and_one_subnormal(whole_gpu, dtype):
    device, form, half = whole_gpu, FLOAT_FORMATS[dtype], 2**31 + 2**20
    big, tiny, n = form.largest, form.smallest, 2 * half + 1
    try:
        x = filled(device, DTYPES[dtype], [(big, half), (-big, half), (tiny, 1)])
        index = filled(device, DTYPES["int32"], [(2, n)])
    except OutOfMemory as error:
        pytest.skip(str(error))

    def answer(op, n, bins=None, **inputs):
        problem = Problem(op, dtype, n, bins, "int32" if bins else None, "float64")
        return Run(device, problem, {"x": x, **inputs})()

    assert answer("sum", n)[0] == tiny
    assert answer("sum", half)[0] == nearest(half * Fraction(big), "float64")
    squares = 2 * half * Fraction(big) ** 2 + Fraction(tiny) ** 2
    assert answer("dot", n, y=x)[0] == nearest(squares, "float64")
    for bins in (3, 2**17):
        got = answer("scatter", n, bins, index=index)
        assert got[2] == tiny
        assert np.count_nonzero(got) == 1
