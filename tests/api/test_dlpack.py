"""JAX arrays, and any other that speaks DLPack."""

import gc
import math
import time
import tracemalloc
import weakref
from importlib.util import find_spec

import ml_dtypes
import numpy as np
import pytest

import reducelab
from api.arrays import HARD, long_wait, needs_gpu, needs_torch, run_script, to_cupy, wide

EXACT = 1 + 2.0**-20
# JAX starts threads, and takes most of a GPU, so it gets a process of its own.
JAX = f"""
import warnings, jax, jax.numpy as jnp, numpy as np, pytest, reducelab
warnings.simplefilter("error", UserWarning)
hard, exact, index = jnp.array({HARD.tolist()}), {EXACT}, jnp.array([1, 1, 1, 1])
"""
on_jax = pytest.mark.parametrize("platform", ["cpu", pytest.param("cuda", marks=needs_gpu)])
needs_jax = pytest.mark.skipif(not find_spec("jax"), reason="needs JAX")


class Foreign:
    def __init__(self, array):
        self.export, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    def __dlpack__(self, **options):
        return self.export(**options)


def test_a_host_array_is_read_in_place():
    x = wide(10**6).reshape(1000, 1000)
    x.flags.writeable = False
    reducelab.sum(Foreign(x.T[::2]))
    tracemalloc.start()
    total = reducelab.sum(Foreign(x.T[::2]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == math.fsum(x.T[::2].flat)
    assert peak < x.nbytes / 100
    index = np.zeros(4, int)
    for each in (reducelab.Segments(Foreign(index), 1), Foreign(index), index):
        assert reducelab.segment_sum(Foreign(HARD), each, 1) == [EXACT]


@needs_torch
@pytest.mark.parametrize("place", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_bfloat16_comes_in_and_goes_back_to_the_arrays_own_namespace(place):
    import torch

    x = Foreign(torch.ones(300, dtype=torch.bfloat16, device=place))
    assert reducelab.sum(x).dtype == ml_dtypes.bfloat16
    x.__array_namespace__ = lambda: torch
    total = reducelab.sum(x)
    assert (total.dtype, total.device.type, total.item()) == (torch.bfloat16, place, 300)


def test_another_kind_of_device_is_named():
    x = Foreign(HARD)
    x.__dlpack_device__ = lambda: (8, 0)
    with pytest.raises(TypeError, match="not on DLPack's 8"):
        reducelab.sum(x)


@needs_gpu
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_gpu_array_is_read_after_its_owners_work_and_held_only_until_then():
    import cupy

    x, owners, ours = to_cupy(np.zeros(2**20)), *(cupy.cuda.Stream(non_blocking=True) for _ in "ab")
    with ours:
        x.fill(2), reducelab.sum(Foreign(x))  # to compile either would outlast the wait
    cupy.cuda.Device().synchronize()
    _held = long_wait(owners.ptr)
    with owners:
        x.fill(1)

    def export(array=x, **options):
        with owners:
            return array.__dlpack__(**options)

    foreign, alive = Foreign(x), weakref.ref(x)
    foreign.export = export
    with ours:
        total = reducelab.sum(foreign)
        del x, foreign, export
        assert not owners.done
        assert alive() is not None
        assert float(total) == 2**20
    for _ in range(100):
        gc.collect()
        if alive() is not None:
            time.sleep(0.05)
    assert alive() is None


def run_jax(script, platform):
    variables = {"JAX_PLATFORMS": f"{platform},cpu" if platform != "cpu" else "cpu"}
    variables |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "JAX_NUM_CPU_DEVICES": "2"}
    return run_script(JAX + script, **variables).splitlines()[-1]


@pytest.mark.slow
@needs_jax
@on_jax
def test_jax_arrays_come_back_as_jax_arrays_in_and_out_of_jit(platform):
    script = """
segments = reducelab.Segments(index, 2)
for function in (
    reducelab.sum,
    lambda x: reducelab.mean(x[None], 1)[0] * 4,
    lambda x: reducelab.dot(x, jnp.ones(4)),
    lambda x: reducelab.scatter_add(x, np.array([1, 1, 1, 1]), 2)[1],
    lambda x: reducelab.segment_sum(x, segments)[1],
):
    for total in (function(hard), jax.jit(function)(hard)):
        assert isinstance(total, jax.Array) and total.devices() == hard.devices()
        assert (total.dtype, total.shape, float(total)) == (hard.dtype, (), exact)
total = reducelab.sum(jnp.ones(300, jnp.bfloat16))
assert (total.dtype, float(total)) == (jnp.bfloat16, 300)
assert (int(reducelab.sum(index)), float(reducelab.mean(index))) == (4, 1)
with pytest.raises(OverflowError, match="int32"):
    reducelab.sum(index * 2**30)
with pytest.raises(TypeError, match="jax_enable_x64"):
    reducelab.sum(hard, dtype="float64")
with pytest.raises(IndexError):
    reducelab.scatter_add(hard, np.full(4, 2**32), 2)
with pytest.raises(Exception, match="an index is out of range"):
    jax.jit(lambda i: reducelab.segment_sum(hard, reducelab.Segments(i, 1)))(index).tolist()
print("done")
"""
    assert run_jax(script, platform) == "done"


@pytest.mark.slow
@needs_jax
@on_jax
def test_jax_gradients_batches_and_shards(platform):
    script = """
from jax.test_util import check_grads
assert jax.grad(lambda w: reducelab.dot(hard, w, axis=0))(jnp.ones(1)).tolist() == [exact]
assert jax.vmap(reducelab.sum)(jnp.stack([hard, -hard])).tolist() == [exact, -exact]
mesh = jax.sharding.Mesh(jax.devices("cpu"), "shards")
shards = jax.device_put(hard, jax.NamedSharding(mesh, jax.sharding.PartitionSpec("shards")))
assert float(reducelab.sum(shards)) == exact
assert reducelab.Accumulator("float32").add(shards).result() == exact
with pytest.raises(TypeError, match="outside jax.jit"):
    jax.jit(reducelab.Accumulator("float32").add)(hard)
for n, dtype in ((65536, "float16"), (257, "bfloat16")):
    assert jax.grad(reducelab.mean)(jnp.ones(n, dtype))[0] == jnp.array(1 / n, dtype) > 0
jax.config.update("jax_enable_x64", True)
x = jnp.arange(8.0).reshape(4, 2) / 7
for function in (
    lambda x: reducelab.mean(x * x, 0),
    lambda x: reducelab.dot(x, x[0], axis=1),
    lambda x: reducelab.segment_sum(x * x, index, 3),
):
    check_grads(lambda x: function(jnp.asarray(x)), (x,), 2, modes=["rev"])
print("done")
"""
    assert run_jax(script, platform) == "done"
