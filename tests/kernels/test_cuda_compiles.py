"""Every CUDA kernel compiles, in every dtype. This needs no GPU."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from reducelab.backends.cuda import nvrtc
from reducelab.catalogue.launch import Limits
from reducelab.catalogue.plan_launch import plan_launch
from reducelab.catalogue.variants import Catalogue, builtin
from reducelab.errors import Unsupported
from reducelab.ops import OPS
from reducelab.ops.problem import Problem
from running import prepare

CATALOGUE = Catalogue()
HOPPER = Limits(cpu=False, units=132, max_block=1024, local_bytes=232448)
KERNELS = [
    variant
    for op in OPS
    for name in CATALOGUE.names(op)
    if (variant := CATALOGUE.get(op, name).get("cuda")) and variant.compiled
] + [builtin("harness", "hold")["cuda"]]


@pytest.mark.slow
@pytest.mark.parametrize("variant", KERNELS, ids=lambda v: f"{v.op}-{v.name}")
def test_a_cuda_kernel_compiles(variant):
    for dtype in variant.manifest["dtypes"]:
        builds = set()
        for k, layout in enumerate(OPS[variant.op].build_layouts):
            problem = Problem(variant.op, dtype, 2**22, **layout)
            problem = replace(problem, index_dtype="int64") if k else problem
            with suppress(Unsupported):
                builds |= {
                    launch.build for launch in plan_launch(variant, problem, HOPPER).launches
                }
        assert builds
        for build in builds:
            assert nvrtc.compile_cuda(build, "sm_90").code.startswith(b"\x7fELF")


@pytest.mark.parametrize("name", ["cub", "cub_atomic", "cub_reproducible"])
def test_cub_allocates_nothing_while_it_is_timed(cuda_device, name):
    import cupy

    ones = {"x": np.ones(2**20, "float32")}
    operation = prepare(cuda_device, "sum", name, ones)
    runtime = cupy.cuda.runtime
    pool = runtime.deviceGetDefaultMemPool(cuda_device.info.ordinal)
    runtime.memPoolSetAttribute(pool, runtime.cudaMemPoolAttrUsedMemHigh, 0)
    assert [operation.run()[0] for _ in range(3)] == [2**20] * 3
    assert runtime.memPoolGetAttribute(pool, runtime.cudaMemPoolAttrUsedMemHigh) == 0
