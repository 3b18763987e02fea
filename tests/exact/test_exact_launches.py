"""The exact kernels on long inputs, against the oracle: every size, shape, path and alignment."""

import itertools

import numpy as np
import pytest

from exact.support import (
    FLOATS,
    OPS,
    Run,
    as_gpu,
    assert_same_bits,
    check,
    expected,
    hard_input,
    prepare,
    problem_of,
)
from reducelab.catalogue.launch import Limits, Shape
from reducelab.catalogue.plan_launch import plan_launch
from reducelab.catalogue.variants import builtin
from reducelab.ops.problem import Problem


def own_and_gpu_paths(device):
    return dict.fromkeys([device, as_gpu(device)])


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("op", OPS)
def test_every_size_gives_the_oracles_bits(device, op, dtype):
    bins = 5 if op == "scatter" else None
    large = [] if device.info.limits.cpu else [2**22 + 77]
    for n in [0, 1, 2, 7, 33, 511, 1024, 4097, 8191, 8192, 16385, 100_003, *large]:
        arrays = hard_input(op, dtype, n, bins, seed=n)
        for path in own_and_gpu_paths(device):
            check(path, arrays, bins, "float64")


@pytest.mark.parametrize(
    ("op", "dtype"), [("sum", "float32"), ("dot", "float64"), ("scatter", "float32")]
)
def test_the_launch_shape_changes_no_bit(device, op, dtype):
    bins = 37 if op == "scatter" else None
    arrays = hard_input(op, dtype, 150_001, bins)
    wanted = expected(arrays, bins, "float64")
    blocks = [48] if device.info.limits.cpu else [1, 32, 48, 256, device.info.limits.max_block]
    for shape in [*(Shape(block=block) for block in blocks), Shape(units=1), Shape(units=999)]:
        for path in own_and_gpu_paths(device):
            run = prepare(path, arrays, bins, "float64", shape)
            assert_same_bits(run(), wanted)
            assert_same_bits(run(), wanted)


def placed(device, array, skip):
    """A buffer of `array` that starts `skip` elements past a 16-byte boundary."""
    if device.info.backend == "cuda":
        buffer = device.allocate(array.nbytes + skip * array.itemsize)[skip * array.itemsize :]
        device.write(buffer, array)
        return buffer
    import pyopencl as cl

    # Only a buffer that lies in the host's own memory can start off a boundary.
    room = np.empty(array.nbytes + 128, np.uint8)
    view = room[-room.ctypes.data % 16 + skip * array.itemsize :][: array.nbytes]
    view[:] = array.view(np.uint8)
    flags = cl.mem_flags.READ_ONLY | cl.mem_flags.USE_HOST_PTR
    return cl.Buffer(device.queue.context, flags, hostbuf=view)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("op", OPS)
def test_each_input_may_start_at_any_element(device, op, dtype):
    for n, bins in [(2, 3), (40_001, 3), (40_001, 5000)]:
        bins = bins if op == "scatter" else None
        arrays = hard_input(op, dtype, n, bins)
        wanted = expected(arrays, bins, "float64")
        for skips in itertools.product([0, 1, 3], repeat=len(arrays)):
            starts = zip(arrays.items(), skips, strict=True)
            inputs = {role: placed(device, array, skip) for (role, array), skip in starts}
            run = Run(as_gpu(device), problem_of(arrays, bins, "float64"), inputs)
            assert_same_bits(run(), wanted)


@pytest.mark.parametrize(
    ("dtype", "index_dtype"), [("float16", "int32"), ("float32", "int64"), ("float64", "int32")]
)
def test_any_number_of_bins_gives_the_oracles_bits(device, dtype, index_dtype):
    kernels, sliced = set(), False
    for bins in [1, 16, 301, 1024, 3001, 9001, 15_011]:
        arrays = hard_input("scatter", dtype, 150_000, bins, index_dtype)
        wanted = expected(arrays, bins, "float64")
        for path in own_and_gpu_paths(device):
            run = prepare(path, arrays, bins, "float64")
            assert_same_bits(run(), wanted)
            first = run.plan.launches[0]
            kernels.add(first.kernel)
            sliced |= first.kernel == "exact_scatter_shared" and first.args[4] > 1
    assert kernels == {"exact_scatter_shared", "exact_scatter_global"}
    assert sliced


def test_more_than_a_million_bins(device):
    bins = 2**20 + 3
    arrays = hard_input("scatter", "float32", 50_000, bins)
    arrays["index"][:2] = 0, bins - 1
    check(device, arrays, bins)


@pytest.mark.parametrize("bins", [7, 30_000])
@pytest.mark.parametrize("index_dtype", ["int32", "int64"])
def test_an_index_out_of_range_adds_nothing_and_is_reported(device, index_dtype, bins):
    good = hard_input("scatter", "float32", 10_001, bins, index_dtype)
    limits = np.iinfo(index_dtype)
    strays = [-1, bins, limits.min, limits.max, *([2**32 + 1] if index_dtype == "int64" else [])]
    for path in own_and_gpu_paths(device):
        assert not check(path, good, bins, "float64").read("bad_index", "uint32")[0]
        for stray, place in zip(strays, itertools.cycle([0, 5000, 10_000])):
            arrays = {**good, "index": good["index"].copy()}
            arrays["index"][place] = stray
            run = prepare(path, arrays, bins, "float64")
            rest = {role: np.delete(array, place) for role, array in good.items()}
            assert_same_bits(run(), expected(rest, bins, "float64"))
            assert run.read("bad_index", "uint32")[0]


@pytest.mark.parametrize("backend", ["cuda", "opencl"])
@pytest.mark.parametrize("op", ["sum", "dot"])
def test_scratch_is_small_and_neither_it_nor_the_build_depends_on_n(op, backend):
    limits = Limits(False, 132, 1024, 227 * 1024, frozenset({"cl_khr_int64_base_atomics"}))
    first, *others = (
        plan_launch(builtin(op, "exact")[backend], Problem(op, "float32", n), limits)
        for n in (10**4, 10**6, 2**36)
    )
    assert sum(scratch.nbytes for scratch in first.buffers.values()) < 2**11
    for plan in others:
        assert plan.buffers == first.buffers
        assert plan.launches[0].build == first.launches[0].build
