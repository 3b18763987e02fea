"""Every variant that claims to be sound, on inputs where every order of addition is exact."""

from copy import copy
from dataclasses import replace

import numpy as np
import pytest

from reducelab.backends import BACKENDS
from reducelab.catalogue.variants import Catalogue
from reducelab.errors import Unavailable, Unsupported
from reducelab.numerics.dtypes import DTYPES
from reducelab.ops import OPS
from reducelab.ops.inputs import Input
from running import opened, prepare, usable

CATALOGUE = Catalogue()
SIZES = (0, 1, 2, 31, 257, 1024, 4099, 20011)
QUADRATIC = ("lock", "cas_loop")  # on a GPU, in n
COMPILES_EACH_SIZE = ("jax", "torch_compile")
# A CPU driver takes half a second to compile each dtype, so there only the variants that treat
# types differently get them all. A GPU runs every variant in every dtype.
EVERY_DTYPE = {("sum", "tuned"), ("sum", "sequential"), ("sum", "wide"), ("sum", "fixed_point")}
EVERY_DTYPE |= {("sum", "atomic"), ("dot", "tuned"), ("scatter", "tuned")}


def sound(backend):
    flat = (name for name, op in OPS.items() if not op.batched)  # test_shaped.py has the others
    variants = (CATALOGUE.get(op, name).get(backend) for op in flat for name in CATALOGUE.names(op))
    return [v for v in variants if v and v.role in ("kernel", "control", "baseline")]


CASES = [
    pytest.param((backend, position), v, id=f"{v.op}-{v.name}-{backend}-{info.kind}")
    for backend in BACKENDS
    for position, info in enumerate(usable(backend))
    for v in sound(backend)
    if info.limits.cpu or not v.manifest.get("cpu_only")
]


def expected(op, arrays, bins):
    terms = arrays["x"].astype(np.int64)
    if op == "dot":
        terms *= arrays["y"].astype(np.int64)
    if op != "scatter":
        return [terms.sum()]
    totals = np.zeros(bins, np.int64)
    np.add.at(totals, arrays["index"], terms)
    return totals


def layouts(op, device):
    if op != "scatter":
        return [(None, None, None)]
    other_index = "int32" if device.info.limits.cpu else "int64"
    return [(1, "uniform", "int32"), (37, "zipf", "int32"), (5003, "sorted", other_index)]


def check(device, op, name, dtype):
    for bins, skew, index_dtype in layouts(op, device):
        sizes = (0, 4099) if name in COMPILES_EACH_SIZE else SIZES
        for k, n in enumerate(sizes[:-2] if name in QUADRATIC else sizes):
            arrays = Input(op, f"probe:{k % 3}", dtype, n, bins, skew, index_dtype).arrays()
            try:
                operation = prepare(device, op, name, arrays, bins)
            except Unsupported:
                if n == 0 and name.endswith("bincount"):
                    continue
                raise
            for _ in range(2):  # the second run meets whatever the first left behind
                result = operation.run()
                assert result.dtype == DTYPES[operation.result_dtype]
                wanted = expected(op, arrays, bins)
                np.testing.assert_array_equal(result.astype(np.float64), wanted, f"{dtype} {n=}")


@pytest.mark.parametrize(("place", "variant"), CASES)
def test_a_sound_variant_passes_the_probes(place, variant):
    device, op, name = opened(*place), variant.op, variant.name
    info = device.info
    if set(variant.manifest.get("needs", [])) - info.limits.features:
        pytest.skip("the device lacks a feature that the variant needs")
    dtypes = variant.manifest["dtypes"]
    if info.backend == "opencl" and info.limits.cpu and (op, name) not in EVERY_DTYPE:
        dtypes = ["float32"]
    for dtype in dtypes:
        try:
            check(device, op, name, dtype)
        except Unavailable as error:
            pytest.skip(str(error))


@pytest.mark.parametrize("variant", ["sum/tuned", "sum/two_pass", "dot/tuned", "scatter/tuned"])
def test_the_code_for_a_gpu_is_sound_on_any_opencl_device(opencl_device, variant):
    device = copy(opencl_device)
    limits = replace(device.info.limits, cpu=False, units=3, local_bytes=16384)
    device.info = replace(device.info, limits=limits)
    for dtype in ("float16", "float32"):
        check(device, *variant.split("/"), dtype)
