"""Every CUDA kernel compiles, in every dtype. This needs no GPU."""

import re
import subprocess

import numpy as np
import pytest

from reducelab.backends.cuda import nvrtc, shim, toolkit
from reducelab.catalogue.launch import Limits, Problem
from reducelab.catalogue.planning import plan_launch
from reducelab.catalogue.variants import OPS, Catalogue, builtin
from reducelab.errors import Unsupported
from running import prepare

CATALOGUE = Catalogue()
HOPPER = Limits(cpu=False, units=132, max_block=1024, local_bytes=232448)
KERNELS = [
    variant
    for op in OPS
    for name in CATALOGUE.names(op)
    if (variant := CATALOGUE.get(op, name).get("cuda")) and variant.compiled
] + [builtin("harness", "hold")["cuda"]]


@pytest.mark.parametrize("variant", KERNELS, ids=lambda v: f"{v.op}-{v.name}")
def test_a_cuda_kernel_compiles(variant):
    layouts = [(16, "int32"), (2**20, "int64")] if variant.op == "scatter" else [(None, None)]
    for dtype in variant.manifest["dtypes"]:
        builds = set()
        for bins, index_dtype in layouts:
            problem = Problem(variant.op, dtype, 2**22, bins, index_dtype)
            try:
                builds |= {
                    launch.build for launch in plan_launch(variant, problem, HOPPER).launches
                }
            except Unsupported:
                assert bins == 2**20
        assert builds
        for build in builds:
            assert nvrtc.compile_cuda(build, "sm_90").code.startswith(b"\x7fELF")


@pytest.mark.skipif(not toolkit.nvccs(), reason="needs nvcc")
def test_the_cub_shim_builds_and_exports_every_dtype(tmp_path):
    shim.build(tmp_path, ["sm_90"])
    _, flags = shim.load(tmp_path)
    assert flags.startswith("CUB 3.")
    symbols = subprocess.run(["nm", "-D", tmp_path / shim.LIBRARY], capture_output=True, text=True)
    for name in ("cub", "cub_atomic", "cub_reproducible"):
        for dtype in builtin("sum", name)["cuda"].manifest["dtypes"]:
            assert f" T {name}_{dtype}\n" in symbols.stdout
    # nvcc names each kernel with its template arguments: the operator is one that CUB tunes for.
    kernels = re.findall(
        rb"_ZN3cub\w*DeviceReduceKernel\w*", (tmp_path / shim.LIBRARY).read_bytes()
    )
    for half in (b"6__half", b"13__nv_bfloat16"):
        assert {b"4plusIvE" in name for name in kernels if half in name} == {True}


@pytest.mark.parametrize("name", ["cub", "cub_atomic", "cub_reproducible"])
def test_cub_allocates_nothing_while_it_is_timed(cuda_device, cub_shim, name):
    import cupy

    ones = {"x": np.ones(2**20, "float32")}
    operation = prepare(cuda_device, "sum", name, ones, None, shim=cub_shim)
    runtime = cupy.cuda.runtime
    pool = runtime.deviceGetDefaultMemPool(cuda_device.info.ordinal)
    runtime.memPoolSetAttribute(pool, runtime.cudaMemPoolAttrUsedMemHigh, 0)
    assert [operation.run()[0] for _ in range(3)] == [2**20] * 3
    assert runtime.memPoolGetAttribute(pool, runtime.cudaMemPoolAttrUsedMemHigh) == 0
