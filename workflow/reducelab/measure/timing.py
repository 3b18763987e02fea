"""Timing several variants on one input, in turns, so that drift reaches them all alike."""

import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from weakref import WeakSet

import numpy as np

from reducelab.backends.conditions import Monitor, Reading
from reducelab.backends.protocol import Device
from reducelab.measure import stopping
from reducelab.measure.cell import Cell, Row
from reducelab.measure.timer import LONG_US, Timer
from reducelab.numerics.intervals import median_interval

BATCH_SECONDS = 0.005  # of sampling, between two readings of the card's clocks
MOST_RETAKES = 3  # a card at its power limit may never recover
RECOVERY_SECONDS = 0.05


@dataclass
class _Tally:
    samples: list[float] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=list)
    seconds: float = 0.0
    retaken: int = 0


class Sampler:
    def __init__(self, device: Device) -> None:
        self.timer, self.monitor = Timer(device), Monitor(device.info)
        self.budget, self._shuffler = stopping.Budget(), random.Random(0)
        self._long: WeakSet[Cell] = WeakSet()

    def time(self, cells: Sequence[Cell], cache: str, cell_seconds: float) -> list[Row]:
        tallies = {cell: _Tally() for cell in cells}
        active, retakes = list(cells), 0
        while active:
            batch = self._batch(active, cache)
            reading = self.monitor.read()
            if reading and reading.throttled and retakes < MOST_RETAKES:
                retakes += 1
                for cell, _, _ in batch:
                    tallies[cell].retaken += 1
                time.sleep(RECOVERY_SECONDS)
                continue
            for cell, sample, seconds in batch:
                tallies[cell].samples.append(sample)
                tallies[cell].readings += [reading] if reading else []
                tallies[cell].seconds += seconds
            finished = self.budget.finished
            active = [
                c
                for c in active
                if not finished(tallies[c].samples, tallies[c].seconds, cell_seconds)
            ]
        return [_row(cell, cache, tally) for cell, tally in tallies.items()]

    def _batch(self, cells: list[Cell], cache: str) -> list[tuple[Cell, float, float]]:
        """Whole rounds of samples, each with the seconds that it took."""
        batch: list[tuple[Cell, float, float]] = []
        deadline = time.perf_counter() + BATCH_SECONDS
        while not batch or time.perf_counter() < deadline:
            self._shuffler.shuffle(cells)  # so that no variant always follows the same one
            for cell in cells:
                cell.announce()
                began = time.perf_counter()
                # The other variants keep the input warm, and so long a run shows nothing else.
                state = "as it is" if cache == "warm" and cell in self._long else cache
                sample = self.timer.sample_us(cell.operation, state, (cell.name, cache))
                if sample > LONG_US:
                    self._long.add(cell)
                batch.append((cell, sample, time.perf_counter() - began))
        return batch


def _row(cell: Cell, cache: str, tally: _Tally) -> Row:
    samples = [round(sample, 3) for sample in tally.samples]
    p25, median, p75 = map(float, np.percentile(samples, [25, 50, 75]))
    low, high = median_interval(samples) or (None, None)
    return cell.row(
        cache=cache,
        median_us=median,
        p25_us=p25,
        p75_us=p75,
        ci_low_us=low,
        ci_high_us=high,
        gb_per_s=cell.request.problem.nbytes / median / 1e3 if median > 0 else None,
        stable=stopping.stable(tally.samples),
        samples_us=samples,
        retaken=tally.retaken,
        **_conditions(tally.readings),
    )


def _conditions(readings: Sequence[Reading]) -> Row:
    if not readings:
        return {}
    others = [each.other_processes for each in readings if each.other_processes is not None]
    return {
        "sm_clock_mhz": int(np.median([each.sm_clock_mhz for each in readings])),
        "memory_clock_mhz": int(np.median([each.memory_clock_mhz for each in readings])),
        "throttled": ", ".join(sorted({why for each in readings for why in each.throttled}))
        or None,
        "other_processes": max(others, default=None),
    }
