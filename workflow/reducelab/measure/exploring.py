"""Choosing which settings of a space to try. It knows nothing of kernels."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from reducelab.catalogue.space import Point, Space
from reducelab.numerics.dtypes import Array

MOST_LISTED = 20_000  # points that are held against `requires` before the search starts
GENERATIONS = 8  # of new settings that a budget should pay for
MOST_GENERATIONS = 200


def explore(
    space: Space,
    allowed: Callable[[Point], bool],
    costs: Callable[[Sequence[Point]], Sequence[float]],
    budget: int,
    seed: int,
) -> bool:
    """Ask the `costs` of at most `budget` allowed points, in batches. Says whether that was all.

    A larger space is searched by differential evolution, which the seed and the costs decide.
    """
    allowed = cache(allowed)
    listed = [point for point in space.points(MOST_LISTED, seed) if allowed(point)]
    # A tight rule leaves a sample few. Those that it missed are most often next to an allowed one.
    seen, first_values = set(listed), (0,) * len(space.lists)
    for point in itertools.chain([first_values], listed):
        if len(listed) > budget:
            break
        found = [each for each in space.around(point) if each not in seen and allowed(each)]
        seen.update(found)
        listed += found
    if len(listed) <= budget:
        costs(listed)
        return space.size <= MOST_LISTED
    from scipy.optimize import differential_evolution

    known: dict[Point, float] = {}

    def generation(columns: Array) -> Array:
        points = [tuple(column) for column in columns.T.astype(int).tolist()]
        new = [p for p in dict.fromkeys(points) if p not in known and allowed(p)]
        new = new[: budget - len(known)]
        known.update(zip(new, costs(new), strict=True))
        return np.array([known.get(point, math.inf) for point in points])

    generation(np.array([first_values]).T)  # the default setting, to show what the search gains
    rng, size = np.random.default_rng(seed), max(5, min(32, budget // GENERATIONS))
    # A population that has settled on one point is replaced, for as long as the budget lasts.
    while len(known) < budget and (fresh := [point for point in listed if point not in known]):
        first = rng.choice(len(fresh), size, replace=len(fresh) < size)
        with np.errstate(invalid="ignore"):  # the spread of costs that are infinite
            differential_evolution(
                generation,
                [(0, len(values) - 1) for values in space.lists.values()],
                init=np.array([fresh[k] for k in first]),
                integrality=True,
                vectorized=True,
                updating="deferred",
                maxiter=MOST_GENERATIONS,
                tol=0,
                polish=False,
                seed=rng,
                callback=lambda *_, **__: len(known) >= budget,
            )
    return False
