"""A result that is kept by its input's content is always right, so only its time can show it."""

from collections.abc import Mapping

import numpy as np

from reducelab.backends.protocol import Buffer
from reducelab.errors import StrayWrite
from reducelab.measure.cell import Cell
from reducelab.measure.timer import Timer

PAIRS, TIMES_SLOWER = 10, 2


def check_new_values_cost_no_more(cell: Cell, inputs: Mapping[str, Buffer], timer: Timer) -> None:
    """Overwrites a value of x. Raises StrayWrite only if every pair of calls says so."""
    problem = cell.request.problem
    dtype = problem.input_dtypes()["x"]

    def time_with(value: int) -> float:
        timer.device.write(inputs["x"], np.array([value], dtype), problem.n // 2 * dtype.itemsize)
        cell.announce()
        return timer.sample_us(cell.operation, "as it is")

    values = range(100, 100 + PAIRS)
    if problem.n and all(time_with(k) > TIMES_SLOWER * time_with(k) for k in values):
        raise StrayWrite("cached", "it is far quicker on an input that it has seen before")
