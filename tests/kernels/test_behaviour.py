"""What sets each variant apart, on inputs whose right and wrong answers are known beforehand."""

import numpy as np
import pytest

from reducelab.backends.operation import Request, make_operation
from reducelab.catalogue.launch import Shape
from reducelab.catalogue.variants import builtin
from reducelab.measure.edges import plant_edges
from reducelab.ops.inputs import Input
from reducelab.ops.problem import Problem
from running import prepare, total

TINY = 2.0**-149


@pytest.mark.parametrize("name", ["sequential", "two_pass", "tuned", "cas_loop", "compensated"])
def test_subnormals_survive(device, name):
    assert total(device, name, [TINY] * 1000) == np.float32(1000 * TINY)


def test_compensation_recovers_what_a_plain_tree_loses(device):
    values = [2.0**40, 1.0, -(2.0**40), 0.0, 1.0]
    assert total(device, "two_pass", values) != 2
    assert total(device, "compensated", values) == 2
    assert total(device, "wide", values) == 2


def test_compensation_does_not_turn_infinity_into_nan(device):
    assert total(device, "compensated", [np.inf, 1.0]) == np.inf


def test_integers_wrap_unless_the_accumulator_is_wider(device):
    values = [2**31 - 1, 2**31 - 1, -5]
    assert total(device, "tuned", values, "int32") == -7
    assert total(device, "wide", values, "int32") == 2**32 - 7


@pytest.mark.parametrize("name", ["cas_loop", "exchange_loop"])
def test_a_retry_loop_ends_on_nan(device, name):
    assert np.isnan(total(device, name, [1.0, np.nan] * 100))


def test_fixed_point_takes_its_scale_from_the_data(device):
    for scale in (2.0**-140, 1.0, 2.0**110):
        assert total(device, "fixed_point", [3 * scale] * 4096) == np.float32(3 * 4096 * scale)


def test_fixed_point_never_overflows_silently(device):
    largest = np.finfo(np.float32).max
    assert total(device, "fixed_point", [largest] * 4096) == np.inf
    assert total(device, "fixed_point", [largest] * 2048 + [-largest] * 2047) == largest
    assert np.isnan(total(device, "fixed_point", [1.0, np.inf]))


def test_fma_keeps_the_part_of_a_product_that_rounding_drops(device):
    # On one unit, one thread adds both products: -(1 + 2^-11), then (1 + 2^-12)^2.
    x, y = np.zeros((2, 4096), np.float32)
    second = 1 if device.info.limits.cpu else 2048
    x[[0, second]], y[[0, second]] = [-1 - 2**-11, 1 + 2**-12], [1, 1 + 2**-12]
    results = {
        name: prepare(device, "dot", name, {"x": x, "y": y}, shape=Shape(units=1)).run()[0]
        for name in ("two_pass", "two_pass_no_fma", "compensated")
    }
    assert results == {"two_pass": 2**-24, "two_pass_no_fma": 0, "compensated": 2**-24}


def test_question_1_a_total_is_exact_in_float64_and_for_ones(device):
    if device.info.backend == "opencl" and not device.info.limits.cpu:
        pytest.skip("a million retry loops on one cell take a GPU minutes")

    def run(dataset, dtype):
        arrays = Input("sum", dataset, dtype, 1000 * 1024).arrays()
        return prepare(device, "sum", "atomic", arrays, shape=Shape(block=1024)).run()[0]

    assert run("sawtooth:1024", "float64") == 523_776_000
    assert run("ones", "float32") == 1_024_000


def test_question_2_a_grid_rounded_down_drops_the_tail(device):
    ones = {"x": np.ones(1000, np.float32), "y": np.ones(1000, np.float32)}
    assert prepare(device, "dot", "grid_rounded_down", ones).run()[0] == 768
    assert prepare(device, "dot", "atomic", ones).run()[0] == 1000


def test_question_3_a_total_cleared_from_the_host_is_right(device):
    n = 2**14
    assert total(device, "cas_loop", np.arange(1, n + 1), "float64") == n * (n + 1) // 2


def test_question_4_a_warp_of_plain_additions_leaves_one(cuda_device):
    ones = {"x": np.ones(32, np.int32)}
    assert prepare(cuda_device, "sum", "racy_thread", ones).run()[0] == 1
    assert prepare(cuda_device, "sum", "elementwise", ones).run()[0] == 32


def test_question_4_a_serial_float32_loop_stalls_at_2_to_the_24(any_device):
    if any_device.info.backend != "host":
        pytest.skip("the serial loop is the host's")
    assert total(any_device, "serial", np.ones(2**24 + 1000)) == 2**24


@pytest.mark.parametrize(
    "name", ["racy_thread", "racy_block", "clear_in_kernel", "missing_barrier"]
)
def test_a_faulty_variant_is_right_on_one_element(device, name):
    """A race cannot be made to show on demand, but its kernel must build and run."""
    assert total(device, name, [7], "int32") == 7


@pytest.mark.parametrize("name", ["sequential", "several_per_thread", "last_block", "tuned"])
@pytest.mark.slow
def test_a_variant_is_sound_past_2_to_the_31(device, name):
    if device.info.limits.cpu and name != "tuned":
        pytest.skip("too slow on a CPU")
    problem = Problem("sum", "bfloat16", 2**31 + 5)
    if device.info.memory_bytes < 4 * problem.nbytes:
        pytest.skip("too little memory")
    inputs = {"x": device.allocate(problem.nbytes)}
    edges = plant_edges(device, problem, inputs)
    request = Request(device, builtin("sum", name)[device.info.backend], problem, inputs)
    assert float(make_operation(request).run()[0]) == sum(map(float, edges.terms)) > 100
