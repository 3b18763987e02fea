"""The stopping rule, the cost model and the judging of results, which are arithmetic."""

import numpy as np
import pytest

from reducelab.backends.operation import Operation
from reducelab.errors import OverBudget
from reducelab.measure import costs, stopping
from reducelab.measure.edges import Edges
from reducelab.measure.results import accuracy, finish_partials
from reducelab.numerics.dtypes import DTYPES
from reducelab.numerics.oracle import exact_cells


def test_a_steady_median_stops_early_in_spite_of_outliers():
    assert stopping.Budget().finished([10.0] * 13 + [500.0, 900.0], spent=0, own=1)


def test_a_noisy_median_goes_on_until_the_budget_ends():
    samples = list(np.random.default_rng(0).normal(10, 0.5, 50))
    assert not stopping.Budget().finished(samples, 0.5, 1)
    assert stopping.Budget().finished(samples, 1.0, 1)
    assert not stopping.stable(samples)


def test_what_a_settled_cell_leaves_goes_to_one_that_it_can_settle():
    budget, rng = stopping.Budget(), np.random.default_rng(0)
    near, far = (list(rng.normal(10, spread, 50)) for spread in (0.2, 5))
    for _ in range(5):
        assert budget.finished([10.0] * 15, 0.1, 1)
    assert not stopping.stable(near) and not budget.finished(near, 1.0, 1)
    assert budget.finished(far, 1.0, 1)
    assert budget.finished([10.0] * 15, 5.0, 1) and budget.spare_seconds == pytest.approx(0.5)


def test_a_median_that_cannot_settle_stops_at_a_quarter_of_its_budget():
    samples = list(np.random.default_rng(0).uniform(5, 15, 50))
    assert not stopping.Budget().finished(samples, 0.2, 1)
    assert stopping.Budget().finished(samples, 0.25, 1)


def test_a_spent_budget_still_leaves_a_few_samples():
    assert not stopping.Budget().finished([1e6, 1e6], 2.0, 0.1)


def test_a_stable_median_is_near_the_true_one():
    rng, misses = np.random.default_rng(1), 0
    for _ in range(200):
        samples = []
        while not stopping.Budget().finished(samples, 0, 1):
            samples.append(rng.normal(100, 1))
        misses += abs(np.median(samples) - 100) > 1
    assert misses <= 4


@pytest.mark.parametrize(
    ("known", "seconds"),
    [({100: 1.0}, 10.0), ({10: 0.01, 100: 1.0}, 100.0), ({10: 1.0, 100: 0.9}, 0.9)],
)
def test_cost_is_foreseen_from_the_growth_so_far(known, seconds):
    assert costs.predict(known, 1000) == pytest.approx(seconds)


def test_a_hopeless_size_is_refused_without_being_run(monkeypatch):
    tried = []
    monkeypatch.setattr(
        costs, "run_seconds", lambda n, *_: tried.append(n) or (n / 2**16) ** 2 / 10
    )
    with pytest.raises(OverBudget, match=r"about 26 s at n = 1,048,576"):
        costs.Costs(list).admit("quadratic", 2**28, 1.0, lambda n: n)
    assert tried == [2**10, 2**14, 2**14, 2**16]


def test_the_cost_of_starting_threads_is_not_taken_for_growth(monkeypatch):
    monkeypatch.setattr(costs, "run_seconds", lambda n, *_: n * 3e-10 + 0.004 * (n >= 2**18))
    assert costs.Costs(list).admit("threaded", 2**24, 0.1, lambda n: n) == 2**24


def test_the_cost_of_many_bins_is_not_taken_for_growth(monkeypatch):
    monkeypatch.setattr(costs, "run_seconds", lambda n, *_: 0.05 + n * 1e-10)
    assert costs.Costs(list).admit("clearing", 2**24, 0.1, lambda n: n) == 2**24


def test_a_run_is_timed_without_fetching_its_result():
    calls = []
    operation = Operation(lambda: calls.append("run"), lambda: calls.append("fetch"), "", "")
    costs.Costs(lambda: calls.append("wait")).admit("large", 8, 0.1, lambda _: operation)
    assert calls == ["run", "wait"] * 2


def test_a_costly_size_is_not_run_again_where_the_smaller_ones_agree(monkeypatch):
    tried = []
    monkeypatch.setattr(costs, "run_seconds", lambda n, *_: tried.append(n) or (n / 2**18) ** 2.2)
    with pytest.raises(OverBudget):
        costs.Costs(list).admit("steep", 2**28, 0.9, lambda n: n)
    assert tried == [2**10, 2**14, 2**18]


def test_one_lucky_run_does_not_admit_a_costly_size(monkeypatch):
    monkeypatch.setattr(costs, "run_seconds", lambda n, *_: n * 4e-9)
    lucky, steady = costs.Costs(list), costs.Costs(list)
    for each, median_us in ((lucky, 27_000), (steady, 6000)):
        each.admit("atomic", 2**20, 0.1, lambda n: n)
        each.revise("atomic", 2**20, median_us)
    assert steady.admit("atomic", 2**24, 0.1, lambda n: n) == 2**24
    with pytest.raises(OverBudget):
        lucky.admit("atomic", 2**24, 0.1, lambda n: n)


@pytest.mark.parametrize("stray", [None, 0, 3, 999])
@pytest.mark.parametrize("dtype", ["bfloat16", "float64", "int32"])
def test_a_probe_of_edges_is_judged_as_its_whole_answer_would_judge_it(dtype, stray):
    terms, targets = np.array([1, 2, 3], DTYPES[dtype]), np.array([3, 700, 3])
    answer = exact_cells([(terms, targets)], dtype, 1000)
    result = answer.rounded(dtype).copy()
    if stray is not None:
        result[stray] += 1
    whole, row = accuracy(result, answer, dtype), Edges(terms, targets, "").judge(result)
    assert row["wrong_cells"] == (stray is not None)
    assert {name: row[name] for name in whole} == pytest.approx(whole)


def test_one_stalled_measurement_does_not_cost_a_cell(monkeypatch):
    seconds = iter([1e-5, 2e-2, 1e-5, 1e-5])
    monkeypatch.setattr(costs, "run_seconds", lambda *_: next(seconds))
    assert costs.Costs(list).admit("flat", 2**18, 0.1, lambda n: n) == 2**18


def test_partials_are_finished_exactly():
    partials = np.array([2.0**40, 5, 1, 7, -(2.0**40), 0], np.float32)
    assert finish_partials(partials, None).tolist() == [13]
    assert finish_partials(partials, 2).tolist() == [1, 12]
