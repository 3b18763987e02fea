"""Which settings a search tries, on made-up costs."""

import math

import pytest

from reducelab.catalogue.space import Space
from reducelab.errors import UserError
from reducelab.measure.exploring import explore


def bowl(point):
    return math.inf if point[0] == 3 else 1 + sum((k - 7) ** 2 for k in point)


def search(lengths, budget, seed=0, allowed=lambda point: True):
    tried = []

    def costs(points):
        tried.extend(points)
        return list(map(bowl, points))

    space = Space({f"P{k}": range(length) for k, length in enumerate(lengths)})
    return explore(space, allowed, costs, budget, seed), tried


def test_a_space_that_is_small_once_pruned_is_searched_in_full():
    complete, tried = search([30, 30], 256, allowed=lambda point: point[0] < 8)
    assert complete and sorted(tried) == [(a, b) for a in range(8) for b in range(30)]


@pytest.mark.parametrize(("most", "count"), [(0, 1), (2, 28)])
def test_a_tight_rule_in_a_vast_space_loses_no_setting(most, count):
    _, tried = search([10] * 6, 256, allowed=lambda point: sum(point) <= most)
    assert len(set(tried)) == len(tried) == count


def test_a_large_space_is_searched_within_its_budget_and_by_its_seed():
    def allowed(point):
        return sum(point) % 3 != 2

    complete, tried = search([12] * 5, 200, allowed=allowed)
    assert not complete and len(set(tried)) == len(tried) == 200
    assert all(map(allowed, tried))
    assert (
        search([12] * 5, 200, allowed=allowed)[1] == tried != search([12] * 5, 200, 1, allowed)[1]
    )


def test_the_optimiser_beats_drawing_at_random():
    space = Space({f"P{k}": range(16) for k in range(4)})
    found = [min(map(bowl, search([16] * 4, 256, seed)[1])) for seed in range(8)]
    drawn = [min(map(bowl, space.points(256, seed))) for seed in range(8)]
    assert sum(found) < 0.6 * sum(drawn)


def test_a_list_of_one_and_a_space_just_over_its_budget():
    assert len(search([1, 7, 1], 6)[1]) == 6
    assert search([5], 9, allowed=lambda point: False) == (True, [])


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ({f"P{k}": range(100) for k in range(5)}, "10,000,000,000 settings"),
        ({"n": [1]}, "cannot be named n"),
        ({"A": [1, 1]}, "A has a value twice"),
    ],
)
def test_a_bad_space_is_refused(lists, message):
    with pytest.raises(UserError, match=message):
        Space(lists)


def test_a_search_within_a_budget_tries_the_default_setting():
    assert search([30, 30], 10)[1][0] == (0, 0)
