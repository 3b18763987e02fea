"""Two small systems driven by a sum, to see what the order of additions does to a simulation.

Each step updates every element from its own value and from the mean of them all. The update runs
on the host, the same in every run; only the sum runs on the device. So any parting of two runs
comes from the sum.
"""

from collections.abc import Callable

import numpy as np

from reducelab.measure.cell import Cell, Row
from reducelab.numerics.dtypes import Array

Step = Callable[[Array, np.generic, int], Array]


def _chaotic(state: Array, mean: np.generic, step: int) -> Array:
    """Logistic maps, weakly coupled through their mean. Any difference grows exponentially."""
    mixed = 0.9 * state + 0.1 * np.asarray(mean)
    return np.asarray(1 - 1.99 * mixed * mixed, state.dtype)


def _contracting(state: Array, mean: np.generic, step: int) -> Array:
    """Damped elements under a periodic force. Any difference shrinks by a quarter each step."""
    force = np.linspace(0, 1, state.size, dtype=state.dtype) * (1 + step % 7) / 14
    return np.asarray(0.5 * state + 0.25 * np.asarray(mean) + force, state.dtype)


SYSTEMS: dict[str, Step] = {"chaotic": _chaotic, "contracting": _contracting}
RUNS = ("first", "second", "nudged")


def sums_needed(steps: int) -> int:
    return steps * len(RUNS) * len(SYSTEMS)


def simulation_rows(cell: Cell, start: Array, steps: int) -> list[Row]:
    """Two runs from `start`, and a third from a start one ULP away. Overwrites the input."""
    nudged = np.nextafter(start, np.ones_like(start))
    starts = dict(zip(RUNS, (start, start, nudged), strict=True))
    return [
        cell.row(system=system, run=run, trajectory=_trajectory(cell, update, state, steps))
        for system, update in SYSTEMS.items()
        for run, state in starts.items()
    ]


def _trajectory(cell: Cell, update: Step, state: Array, steps: int) -> list[float]:
    means = []
    for step in range(steps):
        cell.request.device.write(cell.request.inputs["x"], state)
        mean = state.dtype.type(float(cell.run()[0]) / state.size)
        means.append(float(mean))
        state = update(state, mean, step)
    return means
