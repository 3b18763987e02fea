"""The project's own CUDA kernels, run on the CPU, and held against a GPU where there is one."""

import math

import numpy as np
import pytest

from reducelab.backends.operation import Request, make_operation
from reducelab.catalogue.plan_launch import plan_launch
from reducelab.catalogue.variants import Catalogue
from reducelab.diagnose.simulator import LIMITS, run_plan
from reducelab.errors import Unsupported
from reducelab.layout import ROOT
from reducelab.measure.results import finish_partials
from reducelab.ops import OPS
from reducelab.ops.answers import solve
from reducelab.ops.inputs import Input

CATALOGUE = Catalogue()
KERNELS = [
    variant
    for op in OPS
    for name in CATALOGUE.names(op)
    if (variant := CATALOGUE.get(op, name).get("cuda")) and variant.compiled
]
SOUND = [variant for variant in KERNELS if variant.role in ("kernel", "control")]
MOST_TERMS, MOST_THREADS = 2**18, 2**20


def each(variants):
    return pytest.mark.parametrize("variant", variants, ids=lambda v: f"{v.op}-{v.name}")


def inputs(variant, dtype, dataset="probe:0", sizes=(0, 33, 4099)):
    op = OPS[variant.op]
    for layout in op.probe_layouts:
        if variant.script:  # which has a library sort the input for its kernel
            layout = {**layout, "skew": "sorted"}
        for size in sizes if op.takes_sizes else sizes[:1]:
            data = Input(variant.op, dataset, dtype, **op.fields(size, layout))
            if data.n <= MOST_TERMS:
                yield data


def too_large(plan):
    return sum(math.prod(each.grid + each.block) for each in plan.launches) > MOST_THREADS


def simulated(variant, dtype):
    """Whether each answer is right, and the faults. A second run meets what the first left."""
    for k, data in enumerate(inputs(variant, dtype)):
        try:
            plan = plan_launch(variant, data.problem, LIMITS)
        except Unsupported:
            continue
        if too_large(plan):
            continue
        runs = 1 + any(each.clear == "once" for each in plan.buffers.values())
        result, faults = run_plan(plan, data.arrays(), runs, backwards=bool(k % 2))
        if variant.finished_on_host:
            result = finish_partials(result, data.problem.cells)
        wanted = solve(data.problem, data.chunks()).rounded(plan.result_dtype)
        yield data, np.array_equal(result, wanted), faults


def assert_sound(variant, dtype):
    outcomes = list(simulated(variant, dtype))
    assert outcomes
    for data, right, faults in outcomes:
        assert [fault for fault in faults if fault.kind != "exit-before-barrier"] == [], data
        assert right, data


@each([variant for variant in SOUND if variant.name != "exact" or variant.op == "sum"])
def test_a_sound_kernel_is_right_and_clean(variant):
    """The other exact kernels are slow to compile, and the next test covers them."""
    dtypes = variant.manifest["dtypes"]
    assert_sound(variant, "float32" if "float32" in dtypes else dtypes[0])


@pytest.mark.slow
@each(SOUND)
def test_a_sound_kernel_is_right_and_clean_in_every_dtype(variant):
    for dtype in variant.manifest["dtypes"]:
        assert_sound(variant, dtype)


@each([variant for variant in KERNELS if variant.role == "faulty"])
def test_a_faulty_kernel_is_caught(variant):
    outcomes = list(simulated(variant, "float32"))
    if variant.name == "grid_rounded_down":  # its fault is in the launch
        assert not all(right for _, right, _ in outcomes)
    else:
        assert "race" in {fault.kind for *_, faults in outcomes for fault in faults}


@each(SOUND)
def test_a_gpu_gives_the_same_bits_wherever_order_does_not_matter(cuda_device, variant):
    repeats = variant.manifest["repeats"] != "never"
    for dtype in variant.manifest["dtypes"]:
        rounds = repeats and "float" in dtype
        for dataset in ("normal", "wide") if rounds else ("probe:1",):
            for data in inputs(variant, dtype, dataset, sizes=(20011 if repeats else 1025,)):
                arrays = data.arrays()
                buffers = {role: cuda_device.allocate(x.nbytes) for role, x in arrays.items()}
                for role, array in arrays.items():
                    cuda_device.write(buffers[role], array)
                request = Request(cuda_device, variant, data.problem, buffers)
                try:
                    plan, real = request.plan(), make_operation(request).run()
                except Unsupported:
                    continue
                if not too_large(plan):
                    assert run_plan(plan, arrays)[0].tobytes() == real.tobytes(), data


def test_the_example_in_the_manual_prints_what_it_says(capsys):
    example = (ROOT / "docs" / "simulator.md").read_text().split("```")[1].removeprefix("python")
    exec(example)
    assert capsys.readouterr().out == example.rpartition("# ")[2]
