"""Mocks of devices that we have not measured: less shared memory, smaller groups, no doubles."""

import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from exact.support import OPS, as_gpu, check, hard_input
from reducelab.backends.opencl import fence
from reducelab.backends.opencl.device import OpenClDevice
from reducelab.catalogue.launch import Limits, Shape
from reducelab.catalogue.plan_launch import plan_launch
from reducelab.catalogue.variants import builtin
from reducelab.errors import Unsupported
from reducelab.ops.problem import Problem
from running import prepare


class Card:
    """An NVIDIA card, by the KiB of shared memory and the threads that a multiprocessor has."""

    def __init__(self, kib, threads):
        self.kib, self.threads = kib, threads
        self.limits = Limits(False, 40, 1024, (kib - 1) * 1024)

    def largest_block(self, build, kernel):
        return 1024

    def resident(self, build, kernel, block, local_bytes):
        return min(self.threads // block, self.kib * 1024 // (local_bytes + 1024))


@pytest.mark.parametrize(
    ("card", "block", "blocks"),
    [(Card(64, 1024), 128, 3), (Card(100, 1536), 256, 3), (Card(228, 2048), 512, 3)],
    ids=["sm_75", "sm_86", "sm_90"],
)
def test_the_exact_sum_fills_the_card_in_one_wave(card, block, blocks):
    problem = Problem("sum", "float32", 2**28)
    plan = plan_launch(builtin("sum", "exact")["cuda"], problem, card.limits, None, card)
    assert (plan.block, plan.grid) == (block, 40 * blocks)


@pytest.mark.parametrize("card", [Card(64, 1024), Card(100, 1536), Card(164, 2048)])
@pytest.mark.parametrize(
    ("op", "name"), [("sum", "tuned"), ("scatter", "tuned"), ("scatter", "exact")]
)
def test_a_large_input_gets_as_many_blocks_as_the_card_holds(card, op, name):
    problem = Problem(op, "float32", 2**28, *((256, "int32") if op == "scatter" else ()))
    plan = plan_launch(builtin(op, name)["cuda"], problem, card.limits, None, card)
    held = card.resident(None, None, plan.block, plan.launches[0].local_bytes)
    assert plan.grid == 40 * held > 0


class Modest(OpenClDevice):
    """No doubles, no 64-bit atomics, and kernels that take smaller groups than the device does."""

    def __init__(self, real):
        limits = replace(as_gpu(real).info.limits, max_block=256, features=frozenset())
        super().__init__(replace(real.info, limits=limits), real.queue)

    def _program(self, build):
        text = re.sub("cl_khr_(fp64|int64_base_atomics)", "cl_absent", build.source.text)
        source = replace(build.source, text=re.sub(r"\b(double|atom_add)\b", r"no_\1_here", text))
        return super()._program(replace(build, source=source))

    def largest_block(self, build, kernel):
        return 48


@pytest.mark.parametrize("op", OPS)
def test_exact_needs_neither_doubles_nor_long_atomics(opencl_device, op):
    device = Modest(opencl_device)
    for bins in (3, 5000) if op == "scatter" else (None,):
        run = check(device, hard_input(op, "float64", 30_001, bins), bins)
        assert {launch.block for launch in run.plan.launches} <= {(32,), (1,)}


def test_a_cell_that_wraps_is_carried_without_long_atomics(opencl_device):
    large = np.full(20_000, np.nextafter(2.0**-894, 0))  # shifted furthest within its cell
    for x in (large, -large, np.concatenate([large, [2.0**-926], -large])):
        check(Modest(opencl_device), {"x": x, "index": np.ones(x.size, np.int32)}, 4000, grid=2)


def test_a_launch_keeps_to_the_kernels_own_largest_group(opencl_device):
    device, x = Modest(opencl_device), {"x": np.ones(5000, np.float32)}
    operation = prepare(device, "sum", "tuned", x)
    assert (operation.block, operation.run()[0]) == (32, 5000)
    with pytest.raises(Unsupported, match="reduce takes blocks of at most 48 here, not 64"):
        prepare(device, "sum", "tuned", x, shape=Shape(block=64))


@pytest.mark.parametrize("variant", ["sum/last_block", "dot/last_block", "sum/lock"])
def test_a_variant_that_needs_a_fence_is_unsupported_without_one(variant):
    op, name = variant.split("/")
    with pytest.raises(Unsupported, match="lacks device_fence"):
        plan_launch(
            builtin(op, name)["opencl"], Problem(op, "float32", 9), Limits(False, 4, 256, 2**15)
        )


@pytest.mark.parametrize(
    ("version", "language", "extensions", "features", "flags"),
    [
        ("OpenCL 3.0 CUDA", "OpenCL C 1.2", "cl_nv_pragma_unroll", [], []),
        ("OpenCL 2.0 ", "OpenCL C 2.0 ", "", [], ["-cl-std=CL2.0"]),  # ROCm
        ("OpenCL 3.0 NEO", "OpenCL C 1.2", "", fence.OPTIONAL_IN_3, ["-cl-std=CL3.0"]),
        ("OpenCL 3.0 ", "OpenCL C 1.2", "", ["__opencl_c_int64"], None),  # Rusticl
        ("OpenCL 1.2 Mesa", "OpenCL C 1.2", "", [], None),
    ],
)
def test_each_driver_is_compiled_for_its_own_fence(version, language, extensions, features, flags):
    device = SimpleNamespace(
        version=version,
        opencl_c_version=language,
        extensions=extensions,
        opencl_c_features=[SimpleNamespace(name=name) for name in features],
    )
    assert fence.flags(device) == flags
