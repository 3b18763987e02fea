"""Timing several variants on one input, in turns, so that drift reaches them all alike."""

import random
import time
from collections.abc import Sequence

import numpy as np

from reducelab.measure import stopping
from reducelab.measure.cell import Cell, Row
from reducelab.measure.timer import Timer


def time_cells(timer: Timer, cells: Sequence[Cell], cache: str, cell_seconds: float) -> list[Row]:
    samples: dict[Cell, list[float]] = {cell: [] for cell in cells}
    spent = dict.fromkeys(cells, 0.0)
    active, shuffler = list(cells), random.Random(0)
    while active:
        shuffler.shuffle(active)  # so that no variant always follows the same one
        for cell in active:
            cell.announce()
            began = time.perf_counter()
            samples[cell].append(timer.sample_us(cell.operation, cache, (cell.name, cache)))
            spent[cell] += time.perf_counter() - began
        active = [c for c in active if not stopping.finished(samples[c], spent[c], cell_seconds)]
    return [_row(cell, cache, samples[cell]) for cell in cells]


def _row(cell: Cell, cache: str, samples: list[float]) -> Row:
    p25, median, p75 = map(float, np.percentile(samples, [25, 50, 75]))
    return cell.row(
        cache=cache,
        median_us=median,
        p25_us=p25,
        p75_us=p75,
        gb_per_s=cell.request.problem.nbytes / median / 1e3 if median > 0 else None,
        stable=stopping.stable(samples),
        samples_us=[round(sample, 3) for sample in samples],
    )
