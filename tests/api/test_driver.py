"""The way to a CUDA GPU, against a mock of its driver: plans, arguments, scratch and checks."""

import math
from dataclasses import replace

import numpy as np
import pytest

from api.arrays import exactly, exactly_into_bins, wide
from reducelab.api import calls

pytest.importorskip("cupy")
from api.mock_driver import MockGpu, Trapped
from reducelab.api import cuda_scratch

STREAM = 0x7F00_0000_1000


@pytest.fixture
def gpu(monkeypatch):
    return MockGpu(monkeypatch)


def test_lengths_of_one_class_share_a_call_that_is_one_launch(gpu):
    for n in (1021, 515, 777):
        x = wide(n, n)
        assert gpu.reduce("sum", [x], stream=STREAM) == math.fsum(x)
        assert (gpu.log, gpu.stream.value) == (["cuLaunchKernel"], STREAM)
    assert len(calls._calls) == len(gpu.functions) == 1


def test_a_stream_keeps_its_scratch_but_a_graph_has_its_own(gpu):
    logs = []
    for n, stream, gpu.in_graph in [(6001, 0, 0), (5003, 0, 0), (5003, STREAM, 0), (7001, 0, 1)]:
        x = wide(n, n)
        assert gpu.reduce("sum", [x], stream=stream) == math.fsum(x)
        logs.append([each for each in gpu.log if each != "cuStreamGetId"])
    fresh = ["allocate", "cuMemsetD8Async", "cuLaunchKernel"]
    assert logs == [fresh, ["cuLaunchKernel"], fresh, fresh]


@pytest.mark.parametrize(
    ("shapes", "view", "axis"),
    [
        ([(33, 17), (63, 31)], np.s_[:], 1),
        ([(2050, 12), (4094, 12)], np.s_[:], 0),
        ([(9, 70), (15, 122)], np.s_[1:, 1::2], 1),
        ([(3, 2, 3, 2, 3)], np.s_[:], (0, 2, 4)),  # which is copied
    ],
)
def test_a_plan_serves_the_smallest_and_largest_shapes_of_its_class(gpu, shapes, view, axis):
    for shape in shapes:
        x = wide(math.prod(shape)).reshape(shape)[view]
        assert gpu.reduce("sum", [x], axis).tolist() == exactly(x, axis).tolist()


def test_a_plan_for_more_outputs_redoes_cancelling_ones_and_leaves_its_scratch_zero(gpu):
    gpu.info.limits = replace(gpu.info.limits, units=32)
    for seed in range(2):
        x = wide(33 * 2052, seed).reshape(2052, 33)
        x[:1000] *= 2.0**200
        x[1000:2000] = -x[:1000]
        assert gpu.reduce("sum", [x], 0).tolist() == exactly(x, 0).tolist()
        assert gpu.log.count("cuLaunchKernel") == 2  # so it was cut into pieces
        ((workspace,),) = cuda_scratch._workspaces.values()
        assert not gpu.memory[workspace].data[: cuda_scratch.ZERO_BYTES].any()


@pytest.mark.parametrize("function", ["scatter_add", "segment_sum", "grouped_sum"])
def test_bins_of_any_count_and_a_bad_index_eagerly_and_in_a_graph(gpu, function):
    def run(x, index, bins):
        grouping = []
        if function == "grouped_sum":
            grouping = [gpu.reduce("segments", [index, index], bins=bins)]
        return gpu.reduce(function, [x, index, *grouping], bins=bins)

    for rows, bins, gpu.in_graph in [(300, 9, False), (500, 15, True)]:
        index = np.random.default_rng(rows).integers(bins, size=rows)
        x = wide(rows) if function == "scatter_add" else wide(3 * rows).reshape(rows, 3)
        assert run(x, index, bins).tolist() == exactly_into_bins(x, index, bins).tolist()
        index[-1] = bins
        with pytest.raises(Trapped) if gpu.in_graph else pytest.raises(IndexError, match="0 to 8"):
            run(x, index, bins)
