"""The usual kernels and the libraries for sums along an axis and for rows into bins."""

from contextlib import suppress

import numpy as np
import pytest

from reducelab.backends.operation import Request, make_operation
from reducelab.catalogue.plan_launch import plan_launch
from reducelab.catalogue.variants import Catalogue, builtin
from reducelab.diagnose.simulator import LIMITS, run_plan
from reducelab.errors import Unavailable, Unsupported
from reducelab.measure.batches import batch_rows
from reducelab.measure.cell import Cell
from reducelab.measure.group import Group
from reducelab.measure.memory import GuardedMemory
from reducelab.measure.settings import Settings
from reducelab.ops.answers import solve
from reducelab.ops.inputs import Input
from reducelab.sweep.experiments import probe_inputs
from running import numpy_result, opened, usable

CATALOGUE = Catalogue()
VARIANTS = [
    f"{op}/{name}"
    for op in ("axis_sum", "segment_sum")
    for name in CATALOGUE.names(op)
    if name not in ("read_ceiling", "exact")
]


def cell_of(device, variant, data, memory):
    request = Request(
        device, variant, data.problem, memory.upload(data)[0], allocator=memory.allocate
    )
    return Cell(request, make_operation(request), 60)


def passes_the_probes(device, variant, dtype, most=None):
    passed, memory = 0, GuardedMemory(device)
    index_dtype = "int64" if variant.op == "segment_sum" else None
    for data in probe_inputs(variant.op, dtype, index_dtype, 0)[::-3][:most]:
        with memory.checked():
            try:
                cell = cell_of(device, variant, data, memory)
            except Unsupported as error:
                assert "axis must" in str(error)
                continue
            arrays = data.arrays()
            wanted = numpy_result(data.problem, arrays | {"x": arrays["x"].astype(float)})
            for _ in range(2):  # the second run meets whatever the first left behind
                result = cell.run()
                assert result.dtype.name == cell.operation.result_dtype
                np.testing.assert_array_equal(result.astype(float), wanted, str(data))
            passed += 1
    assert passed


@pytest.mark.parametrize(
    ("backend", "name"),
    [(backend, name) for name in VARIANTS for backend in builtin(*name.split("/"))],
)
def test_a_variant_passes_the_probes(backend, name):
    if not usable(backend):
        pytest.skip(f"no {backend} device")
    device, variant = opened(backend, 0), builtin(*name.split("/"))[backend]
    # A CPU's driver, nvcc and torch.compile each take seconds for a dtype.
    slow = device.info.limits.cpu or name.endswith(("cub", "compile"))
    for dtype in ["bfloat16"] if slow else variant.manifest["dtypes"]:
        try:
            passes_the_probes(device, variant, dtype, 1 if name.endswith("compile") else None)
        except Unavailable as error:
            pytest.skip(str(error))


@pytest.mark.parametrize(
    "variant",
    [v for name in VARIANTS if (v := builtin(*name.split("/")).get("cuda")) and v.compiled],
    ids=lambda variant: f"{variant.op}/{variant.name}",
)
def test_a_cuda_kernel_is_right_and_has_no_fault_in_the_simulator(variant):
    ran = 0
    for data in probe_inputs(variant.op, "bfloat16", None, 0)[::3]:
        with suppress(Unsupported):
            plan = plan_launch(variant, data.problem, LIMITS)
            if data.n < 10**4 and data.problem.cells < 1000:
                result, faults = run_plan(plan, arrays := data.arrays())
                assert not faults
                np.testing.assert_array_equal(result, numpy_result(data.problem, arrays))
                ran += 1
    assert ran >= 2


@pytest.mark.parametrize("name", [n for n in VARIANTS if "torch" in n])
def test_the_calls_to_torch_add_up_on_the_cpu(name, monkeypatch):
    monkeypatch.setattr(pytest.importorskip("torch"), "compile", lambda function, **_: function)
    passes_the_probes(opened("host", 0), builtin(*name.split("/"))["cuda"], "float32")


def test_a_block_for_each_row_is_batch_invariant_and_a_split_to_fill_the_device_is_not(device):
    variants = [
        builtin("axis_sum", name)[device.info.backend] for name in ("block_per_row", "split")
    ]
    rows = 128 * device.info.limits.units
    data = Input("axis_sum", "normal", "float32", rows * 1000, extents=(rows, 1000), axis=1)
    group = Group(device.info, data, variants, ["determinism"], Settings(1, 1, 1, 60, 2**30))
    memory = GuardedMemory(device)
    cells = [cell_of(device, variant, data, memory) for variant in variants]
    found = list(batch_rows(cells, solve(data.problem, data.chunks()), group, memory))
    changed = [(row["batch"], row["varying_cells"] > 0) for row in found]
    assert changed[0::2] == [("alone", False), ("larger", False), ("moved", False)]
    assert changed[1::2] == [("alone", True), ("larger", True), ("moved", False)]
