"""Host arrays: in place, with no driver, after a fork, and sent elsewhere by `device=`."""

import math
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest

import reducelab
from api.arrays import HARD, needs_torch, run_script, wide
from exact.support import FLOATS, OPS, assert_same_bits, expected, hard_input
from reducelab.api import devices
from reducelab.backends.cuda import contexts
from running import usable


def call(arrays, bins=None, **options):
    if bins:
        return reducelab.scatter_add(*arrays.values(), bins, **options)
    return (reducelab.dot if "y" in arrays else reducelab.sum)(*arrays.values(), **options)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("op", OPS)
def test_every_size_and_layout_gives_the_oracles_bits(op, dtype):
    bins = 7 if op == "scatter" else None
    for n in (0, 1, 5, 123, 1021, 2039, 8190, 16_375, 300_001):
        arrays = hard_input(op, dtype, n, bins, seed=n)
        wanted = expected(arrays, bins, "float64")
        spread = {role: np.repeat(array, 2)[::-2] for role, array in arrays.items()}
        for layout in (arrays, spread):
            assert_same_bits(call(layout, bins, dtype="float64").reshape(-1), wanted)


@pytest.mark.parametrize(("dtype", "n"), [("float64", 10_000), ("float32", 2**19)])
def test_a_bin_that_would_wrap_loses_nothing(dtype, n):
    x = np.full(n, np.nextafter(2, 0, dtype=dtype))
    for arrays in ({"x": x}, {"x": -x, "y": x}):
        assert call(arrays, dtype="float64") == expected(arrays, None, "float64")[0]


def test_a_bin_of_float64_products_that_would_wrap_loses_nothing():
    x = np.full(2**22 + 5, np.nextafter(2, 0))
    assert reducelab.dot(x, x) == expected({"x": x, "y": x})[0]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_an_overflow_on_the_way_is_not_taken_for_an_infinity_or_a_nan(dtype):
    top, inf, nan = np.finfo(dtype).max, np.inf, np.nan
    rows = [[top, top, -top, -top, 1], [top, top, 0, 0, -inf], [inf, -top, -top, 0, 0]]
    x = np.array([*rows, [inf, 0, 0, 0, -inf], [top, top, 0, 0, nan]], dtype)
    wanted = np.array([1, -inf, inf, nan, nan], dtype)
    for got in (reducelab.sum(x, 1), reducelab.segment_sum(x.T.copy(), [0] * 5, 1)[0]):
        np.testing.assert_equal(got, wanted)
    y = np.array([top, top, top, top, 1], dtype)
    np.testing.assert_equal(reducelab.dot(x, y, axis=1), wanted)


@pytest.mark.parametrize("dtype", FLOATS)
def test_special_values_in_a_long_input(dtype):
    x = hard_input("sum", dtype, 20_000)["x"]
    x[11] = -np.inf
    assert reducelab.sum(x) == -np.inf
    assert reducelab.dot(x, -np.ones_like(x)) == np.inf
    assert np.isnan(reducelab.dot(np.zeros_like(x), x))
    x[5000] = np.inf
    assert np.isnan(reducelab.sum(x))


def test_unaligned_swapped_and_broadcast_arrays():
    x = wide(1000)
    unaligned = np.frombuffer(b"." + x.tobytes(), offset=1)
    assert reducelab.sum(unaligned) == reducelab.sum(x.astype(">f8")) == math.fsum(x)
    assert reducelab.dot(np.broadcast_to(2.0, (1000, 1)), x) == 2 * math.fsum(x)
    index = np.arange(1000).astype(">i4") % 2
    assert reducelab.scatter_add(x, index.astype(">i4"), 2)[1] == math.fsum(x[1::2])
    with pytest.raises(ValueError, match=r"at most 2\^40 terms"):
        reducelab.sum(np.broadcast_to(1.0, 2**41))


def test_no_view_is_copied_whole():
    x = np.ones((2000, 2000))
    reducelab.dot(x[0], x[0])
    tracemalloc.start()
    totals = [reducelab.dot(a, b) for a, b in ((x, x), (x.T, x), (x[::2], x[1::2]))]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert totals == [4e6, 4e6, 2e6]
    assert peak < x.nbytes / 10


def test_no_driver_is_loaded():
    script = """
import sys, numpy, reducelab
print(reducelab.sum(numpy.ones(3)), reducelab.sum(numpy.ones(3), device="cpu"))
print(*{"pyopencl", "cupy"} & set(sys.modules))
"""
    assert run_script(script) == "3.0 3.0"


def test_after_a_fork_the_host_works_and_opencl_is_refused():
    script = """
import multiprocessing, numpy, reducelab
def total(n, device=None):
    try:
        return float(reducelab.sum(numpy.ones(n, "f4"), device=device))
    except RuntimeError as error:
        return "forked" in str(error)
def in_children(*calls):
    with multiprocessing.get_context("fork").Pool(2) as pool:
        print(pool.starmap(total, calls))
import pyopencl
in_children((5, "opencl"))  # no driver has started yet
total(10), total(10, "opencl")
in_children((10,), (20,), (5, "opencl"), (5, "opencl:0"))
"""
    assert run_script(script).splitlines() == ["[5.0]", "[10.0, 20.0, True, True]"]


@needs_torch
def test_a_data_loaders_workers():
    script = """
import sys, torch, reducelab
rows = torch.arange(8.0).reshape(4, 2)
reducelab.sum(rows)
def add(batch):
    return reducelab.sum(torch.stack(batch))
loader = torch.utils.data.DataLoader(rows, 2, num_workers=2, collate_fn=add)
print([float(total) for total in loader], "torch._dynamo" in sys.modules)
"""
    assert run_script(script) == "[6.0, 22.0] False"  # the compiler takes a second to load


def test_device_takes_every_name_that_the_command_lists(any_device):
    info = any_device.info
    for name in (info.id, f"{info.backend}:{info.ordinal}", info.id.upper()):
        assert devices.choose(name).id == info.id
        assert reducelab.sum(HARD, device=name) == np.float32(1 + 2.0**-20)


def test_an_ordinal_counts_the_gpus_or_else_opencls_devices():
    listed = usable("cuda") or usable("opencl")
    assert [devices.choose(np.int64(k)).id for k in range(len(listed))] == [d.id for d in listed]
    assert reducelab.sum(np.ones(3), device=0) == 3
    with pytest.raises(ValueError, match=f"unknown device '.*:{len(listed)}'"):
        reducelab.sum(HARD, device=len(listed))


@needs_torch
def test_device_takes_a_torch_device():
    import torch

    for device in (torch.device("cpu"), torch.device("cpu", 0)):
        assert devices.choose(device).backend == "host"
        assert reducelab.sum(torch.ones(3), device=device) == 3


def test_a_visit_to_one_gpu_makes_no_context_on_another(monkeypatch):
    made, stack = [], []

    def retain(context, device):
        made.append(device.value)
        context._obj.value = 100 + device.value

    mock = SimpleNamespace(
        cuInit=lambda flags: None,
        cuDeviceGet=lambda device, ordinal: setattr(device._obj, "value", ordinal),
        cuDevicePrimaryCtxRetain=retain,
        cuCtxPushCurrent_v2=lambda context: stack.append(context.value),
        cuCtxPopCurrent_v2=lambda context: stack.pop(),
        cuThreadExchangeStreamCaptureMode=lambda mode: None,
    )
    monkeypatch.setattr(contexts, "driver", lambda name: getattr(mock, name))
    monkeypatch.setattr(contexts, "_primary", contexts._primary.__wrapped__)
    with contexts.Visit(1):
        assert stack == [101]
    assert (made, stack) == ([1], [])
