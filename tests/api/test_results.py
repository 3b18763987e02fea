"""reducelab.sum, dot and scatter_add, on every array library that is present."""

import math
import re
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest

import reducelab
from api.arrays import (
    HARD,
    SENDERS,
    back,
    needs_gpu,
    to_cupy,
    to_opencl,
    wide,
)
from running import opened
from running import reducelab as command


@pytest.fixture(params=SENDERS)
def send(request):
    return request.param


def test_the_result_is_exact_and_lives_beside_the_input(send):
    x = send(HARD)
    result = reducelab.sum(x)
    assert back(result) == np.float32(1 + 2.0**-20)
    assert result.dtype == x.dtype
    assert result.shape == ()
    assert isinstance(result, np.float32 if isinstance(x, np.ndarray) else type(x))
    assert str(getattr(result, "device", "cpu")) == str(getattr(x, "device", "cpu"))


def test_dot_rounds_no_product(send):
    x = np.array([1 + 2**-12, -1 - 2**-11, 2.0**100, 2.0**100], np.float32)
    y = np.array([1 + 2**-12, 1, 2.0**100, -(2.0**100)], np.float32)
    assert back(reducelab.dot(send(x), send(y))) == 2**-24


@pytest.mark.parametrize("index_dtype", [np.int32, np.int64])
def test_scatter_add_is_exact_in_each_bin(send, index_dtype):
    values, index = wide(5000), np.random.default_rng(1).integers(0, 6, 5000, index_dtype)
    result = back(reducelab.scatter_add(send(values), send(index), 7))
    assert result.tolist() == [math.fsum(values[index == k]) for k in range(7)]


def test_dtype_rounds_the_exact_value_once(send):
    result = back(reducelab.sum(send(np.array([1, 2**-30], np.float32)), dtype="float64"))
    assert (result.dtype, result) == (np.float64, 1 + 2**-30)
    # By way of float32 this would be a tie, and round down to 1.
    result = back(reducelab.sum(send(np.array([1, 2**-11, 2**-40], np.float32)), dtype=np.float16))
    assert (result.dtype, result) == (np.float16, 1 + 2**-10)


def test_empty_input_gives_zero(send):
    empty, index = send(np.zeros(0, np.float32)), send(np.zeros(0, np.int32))
    assert back(reducelab.sum(empty)).tobytes() == bytes(4)
    assert back(reducelab.dot(empty, empty)) == 0
    assert back(reducelab.scatter_add(empty, index, 2)).tolist() == [0, 0]


VIEWS = {
    "whole": lambda a: a,
    "offset": lambda a: a[3:],
    "strided": lambda a: a[::2, 1::3],
    "transposed": lambda a: a.T,
    "column": lambda a: a[:, 5],
    "middle": lambda a: a.reshape(4, 10, 3, 11)[1:, ::3, :, 2:9],
    "one": lambda a: a[7:8, 4:5],
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_views_give_the_right_answer(send, view):
    x = wide(40 * 33).reshape(40, 33)
    assert back(reducelab.sum(view(send(x)))) == math.fsum(view(x).flat)
    # The partner is laid out otherwise, and must still pair element with element.
    signs = np.random.default_rng(2).choice([-1.0, 2.0], view(x).shape)
    assert back(reducelab.dot(view(send(x)), send(signs))) == math.fsum((view(x) * signs).flat)


@pytest.mark.parametrize("bad", [-1, 4, 2**40])
def test_an_index_out_of_range_is_refused(send, bad):
    with pytest.raises(IndexError, match="from 0 to 3"):
        reducelab.scatter_add(send(HARD), send(np.array([0, 1, bad, 3])), 4)
    assert back(reducelab.scatter_add(send(HARD), send(np.arange(4)), 4)).tolist() == HARD.tolist()


def test_wrong_arguments_are_named(send):
    x, index = send(HARD), send(np.arange(4))
    with pytest.raises(TypeError, match="not int32"):
        reducelab.sum(x, dtype="int32")
    with pytest.raises(TypeError, match="x is float32 but y is float64"):
        reducelab.dot(x, send(np.ones(4)))
    with pytest.raises(ValueError, match=r"lengths differ.*\(4,\) and \(3,\)"):
        reducelab.dot(x, send(HARD[:3].copy()))
    with pytest.raises(TypeError, match="index must be int32 or int64"):
        reducelab.scatter_add(x, x, 4)
    with pytest.raises(ValueError, match="bins must be from 1"):
        reducelab.scatter_add(x, index, 0)


def test_too_many_bins_for_the_memory_are_refused(send):
    with pytest.raises(MemoryError, match="2,000,000,000 bins"):
        reducelab.segment_sum(send(np.ones((4, 1000))), send(np.arange(4)), 2 * 10**9)


def test_arrays_in_different_places_are_refused():
    with pytest.raises(ValueError, match=r"different devices: OpenCL context .* and the host"):
        reducelab.dot(to_opencl(HARD), HARD)
    with pytest.raises(ValueError, match="device= is for arrays on the host"):
        reducelab.sum(to_opencl(HARD), device="cpu")
    with pytest.raises(TypeError, match="not set"):
        reducelab.sum({1.0})


def test_numpy_arrays_of_any_kind(device):
    assert reducelab.sum(HARD.astype(">f4"), device=device.info.id) == np.float32(1 + 2.0**-20)
    result = reducelab.sum(np.ones(300, ml_dtypes.bfloat16), device=device.info.id)
    assert (result.dtype, result) == (ml_dtypes.bfloat16, 300)
    assert reducelab.sum(np.float32(3), device=device.info.id) == 3
    with pytest.raises(TypeError, match="masked"):
        reducelab.sum(np.ma.masked_less(HARD, 0))


def test_an_unknown_device_is_named():
    with pytest.raises(ValueError, match="unknown device 'tpu'"):
        reducelab.sum(HARD, device="tpu")


def test_an_out_of_order_queue_is_waited_for():
    context = opened("opencl", 0).queue.context
    unordered = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    x = wide(100_000)
    on_device = cla.to_device(cl.CommandQueue(context, properties=unordered), x)
    assert reducelab.sum(on_device * 2).get() == 2 * math.fsum(x)


def test_threads_do_not_disturb_each_other(send):
    def work(seed):
        x = wide(50_000, seed)
        on_device = send(x)
        return {float(back(reducelab.sum(on_device))) for _ in range(10)} == {math.fsum(x)}

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(8)))


@pytest.mark.parametrize("send", [np.asarray, to_opencl, pytest.param(to_cupy, marks=needs_gpu)])
def test_reversed_views_pair_element_with_element(send):
    x, y = wide(600).reshape(20, 30), np.random.default_rng(3).choice([-1.0, 2.0], (20, 30))
    assert back(reducelab.sum(send(x)[::-1, ::-1])) == math.fsum(x.flat)
    got = reducelab.dot(send(x)[::-1, ::2], send(y)[:, ::-2])
    assert back(got) == math.fsum((x[::-1, ::2] * y[:, ::-2]).flat)


def test_a_slice_of_shared_virtual_memory():
    from pyopencl.tools import SVMAllocator

    queue = opened("opencl", 0).queue
    x = cla.to_device(queue, np.arange(10.0), allocator=SVMAllocator(queue.context, queue=queue))
    assert [reducelab.sum(view).get() for view in (x, x[5:], x[1::3])] == [45, 35, 12]
    x = cla.to_device(queue, np.arange(10.0))  # the same kernels, now with a buffer
    assert [reducelab.sum(view).get() for view in (x, x[5:], x[1::3])] == [45, 35, 12]


def test_the_version_is_the_packages():
    assert re.fullmatch(r"\d+\.\d+\.\d+", reducelab.__version__)
    assert command("--version").stdout == f"reducelab {reducelab.__version__}\n"
