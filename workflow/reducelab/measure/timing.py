"""Timing several variants on one input, in turns, so that drift reaches them all alike."""

import math
import random
import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from reducelab.backends.conditions import Monitor, Reading
from reducelab.backends.protocol import Device
from reducelab.measure import stopping
from reducelab.measure.cell import Cell, Row, Run
from reducelab.measure.timer import LONG_US, Timer
from reducelab.numerics.intervals import median_interval

BATCH_SECONDS = 0.005  # of sampling, between two readings of the card's clocks
MOST_RETAKES = 3  # a card at its power limit may never recover
RECOVERY_SECONDS = 0.05
# A GPU's times fall on steps up to a microsecond apart, and a median between two never settles.
# So a sample of a short operation is the mean of a few.
SHORT_US, TIMES_A_SAMPLE = 100, 4
WORTH_KEEPING_US = 1000  # the result of so long a run is fetched, to spare another run
MOST_KEPT_BYTES = 2**22  # a cell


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
        self._least_us: WeakKeyDictionary[Cell, float] = WeakKeyDictionary()

    def time(
        self,
        cells: Sequence[Cell],
        cache: str,
        cell_seconds: float,
        kept: Mapping[Cell, list[Run]] | None = None,
    ) -> list[Row]:
        """The long runs of the cells in `kept` are added to their lists."""
        tallies = {cell: _Tally() for cell in cells}
        active, retakes = list(cells), 0
        while active:
            batch = self._batch(active, cache, kept or {})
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

    def _batch(
        self, cells: list[Cell], cache: str, kept: Mapping[Cell, list[Run]]
    ) -> list[tuple[Cell, float, float]]:
        """Whole rounds of samples, each with the seconds that it took."""
        batch: list[tuple[Cell, float, float]] = []
        deadline = time.perf_counter() + BATCH_SECONDS
        while not batch or time.perf_counter() < deadline:
            self._shuffler.shuffle(cells)  # so that no variant always follows the same one
            for cell in cells:
                cell.announce()
                began = time.perf_counter()
                # The other variants keep the input warm, and so long a run shows nothing else.
                long = self._least_us.get(cell, 0) > LONG_US
                state = "as it is" if cache == "warm" and long else cache
                sample = self._sample_us(cell, state)
                batch.append((cell, sample, time.perf_counter() - began))
                # A warm sample shows only every second run, which a fault may spare.
                wanted = cell in kept and sample > WORTH_KEEPING_US and state != "warm"
                if wanted and sum(result.nbytes for result, _ in kept[cell]) < MOST_KEPT_BYTES:
                    kept[cell].append((cell.result(), sample / 1e6))
        return batch

    def _sample_us(self, cell: Cell, cache: str) -> float:
        read = partial(self.timer.sample_us, cell.operation, cache, (cell.name, cache))
        times = [read()]
        self._least_us[cell] = min(times[0], self._least_us.get(cell, math.inf))
        if self._least_us[cell] < SHORT_US and not self.timer.device.info.limits.cpu:
            times += [read() for _ in range(TIMES_A_SAMPLE - 1)]
        return statistics.fmean(times)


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
