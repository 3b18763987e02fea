"""Faster, slower, same or unclear: for each cell, and for whole variants and whole devices.

A change counts when it is both significant and large enough. Nothing is normalised by a baseline,
since a driver can slow the baseline too. Where the noise could hide a large change, the
comparison is undecided, which is not a pass.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from reducelab.tables.compare import statistics
from reducelab.tables.compare.finding import Finding
from reducelab.tables.compare.pairing import Pair, axes

LEVEL = 0.01  # the chance of a false alarm, for each of the three kinds of verdict
LEAST_NOISE = 0.003  # no two runs are trusted to agree better than this
# The gap between two launches can settle at another value in each run, with tight samples both
# times. On an H100 that moved single cells by up to 1.3 us.
LEAST_CHANGE_US = 1.5
FEWEST_CELLS = 4  # to estimate noise from, or to judge together
# A change by this factor never passes: it is ruled out, or found, or leaves its cell undecided.
LARGE = 1.5
# However many cells there are, a change counts from this factor and this many times its noise.
FAR, FAR_NOISES = LARGE, 10
# When many cells really change, their scatter looks like noise. A change that is more than a busy
# machine usually makes is therefore held against the scatter within clusters.
GROSS, GROSS_NOISES = 3, 5


@dataclass
class Timed:
    pair: Pair
    time: float  # log of the old median
    change: float  # log of new over old
    error: float  # of `change`, from the samples
    samples: int
    noise: float = LEAST_NOISE  # between runs
    clustered_noise: float = LEAST_NOISE  # the same, if many of the other cells really changed
    device_noise: float = LEAST_NOISE  # the median uncertainty of its device's cells

    @property
    def uncertainty(self) -> float:
        return math.hypot(self.error, self.noise)

    @property
    def measured_again(self) -> bool:
        """A sweep keeps a cell's samples until something about it changes."""
        return self.pair.differs("job") or self.change != 0

    @property
    def far_outside_noise(self) -> bool:
        within_clusters = math.hypot(self.error, min(self.noise, self.clustered_noise))
        return abs(self.change) >= min(
            max(math.log(FAR), FAR_NOISES * max(self.uncertainty, self.device_noise)),
            max(math.log(GROSS), GROSS_NOISES * within_clusters),
        )

    def exceeds(self, change: float, least: float) -> bool:
        """Whether `change` is large enough, both as a ratio and in microseconds."""
        moved_us = math.exp(self.time) * abs(math.expm1(change))
        return abs(change) >= least and moved_us >= LEAST_CHANGE_US


def judge(pairs: Sequence[Pair], threshold: float) -> tuple[list[Finding], list[str]]:
    """The findings, and a note for each device on how well its two runs agree."""
    cells, least = [_timed(pair) for pair in pairs], math.log1p(threshold)
    devices = _grouped(cells, lambda cell: cell.pair.device)
    for on_device in devices:
        _estimate_noise(on_device)
    findings = [*_devices(devices, least), *_variants(cells, least), *_cells(cells, least)]
    findings += _noisy_devices(devices, least)
    return findings, [_describe(on_device, least) for on_device in devices]


def _grouped(cells: Sequence[Timed], key: Callable[[Timed], Hashable]) -> list[list[Timed]]:
    groups = defaultdict(list)
    for cell in cells:
        groups[key(cell)].append(cell)
    return list(groups.values())


def _changes(cells: Sequence[Timed]) -> statistics.Floats:
    return np.array([cell.change for cell in cells])


def _percent(change: float) -> str:
    return f"{math.expm1(change):+.1%}"


def _timed(pair: Pair) -> Timed:
    sides = [[r["samples_us"] or [r["median_us"]] for r in side] for side in (pair.old, pair.new)]
    (old, old_error), (new, new_error) = map(statistics.log_median, sides)
    samples = sum(len(run) for side in sides for run in side)
    return Timed(pair, old, new - old, math.hypot(old_error, new_error), samples)


def _estimate_noise(cells: Sequence[Timed]) -> None:
    """The controls are the cells whose code is unchanged, as baselines' and ceilings' is."""
    code = ("source_hash", "parameters")
    controls = [cell for cell in cells if not any(map(cell.pair.differs, code))]
    controls = controls if len(controls) >= FEWEST_CELLS else list(cells)
    times, control_times = (np.array([cell.time for cell in each]) for each in (cells, controls))
    noises = (
        statistics.run_noise(times, control_times, _changes(controls), scale).clip(LEAST_NOISE)
        for scale in (statistics.spread, statistics.spread_within_clusters)
    )
    for cell, noise, clustered in zip(cells, *noises, strict=True):
        cell.noise, cell.clustered_noise = float(noise), float(clustered)
    typical = float(np.median([cell.uncertainty for cell in cells]))
    for cell in cells:
        cell.device_noise = typical


def _cells(cells: Sequence[Timed], least: float) -> Iterator[Finding]:
    scores = np.array([cell.change / cell.uncertainty for cell in cells])
    freedom = np.array([min(max(cell.samples - 2, 1), statistics.TAILS) for cell in cells], float)
    sure = statistics.significant(statistics.two_sided(scores, freedom), LEVEL)
    large = max(least, math.log(LARGE))
    for cell, is_sure in zip(cells, sure, strict=True):
        old_us, new_us = math.exp(cell.time), math.exp(cell.time + cell.change)
        if (is_sure or cell.far_outside_noise) and cell.exceeds(cell.change, least):
            verdict = "slower" if cell.change > 0 else "faster"
        else:
            could_be = abs(cell.change) + 2 * cell.uncertainty
            verdict = "unclear" if cell.measured_again and could_be >= least else "same"
        message = (
            f"{old_us:,.2f} -> {new_us:,.2f} us, "
            f"{_percent(cell.change)} (noise {cell.uncertainty:.1%})"
        )
        finding = cell.pair.finding(verdict, verdict == "slower", message, math.exp(cell.change))
        at_worst = max(0, cell.change + 2 * cell.uncertainty)
        hidden = verdict == "unclear" and cell.exceeds(at_worst, large) and not cell.pair.faulty
        yield replace(finding, undecided=hidden)


def _variants(cells: Sequence[Timed], least: float) -> Iterator[Finding]:
    """A variant's cells together can show a change that noise hides in each of them.

    They must have changed both outright and against the variants that were timed in turns with
    them, which met the same disturbances.
    """
    columns = [axis for axis in axes("timings") if axis not in ("variant", "parameters")]
    against_peers: dict[int, float] = {}
    for turn in _grouped(cells, lambda c: (c.pair.device, *(c.pair.row[a] for a in columns))):
        for cell in turn:
            if peers := [other for other in turn if other is not cell]:
                against_peers[id(cell)] = cell.change - float(np.median(_changes(peers)))
    usable = [cell for cell in cells if id(cell) in against_peers and not cell.pair.faulty]
    variants = _grouped(usable, lambda c: (c.pair.device, c.pair.row["op"], c.pair.row["variant"]))
    variants = [each for each in variants if len(each) >= FEWEST_CELLS]
    tests = [
        statistics.shared_change(np.array([against_peers[id(c)] for c in each]), LEAST_NOISE)
        for each in variants
    ]
    sure = statistics.significant(np.array([chance for _, chance in tests]), LEVEL)
    for each, (relative, _), is_sure in zip(variants, tests, sure, strict=True):
        change, row = float(np.median(_changes(each))), each[0].pair.row
        if is_sure and min(abs(change), abs(relative)) >= least and change * relative > 0:
            message = (
                f"{_percent(change)} over its {len(each)} cells, and {_percent(relative)} against "
                "the variants timed beside it"
            )
            name = {"op": row["op"], "variant": row["variant"]}
            yield _joint("variant", each, name, change, message)


def _devices(devices: Sequence[Sequence[Timed]], least: float) -> Iterator[Finding]:
    """A change of everything counts once it stands clear of how much the cells disagree."""
    for cells in (each for each in devices if len(each) >= FEWEST_CELLS):
        changes = _changes(cells)
        change = float(np.median(changes))
        _, chance = statistics.shared_change(changes, LEAST_NOISE)
        if abs(change) >= max(least, 3 * statistics.spread(changes)) and (
            chance * len(devices) <= LEVEL
        ):
            message = f"{_percent(change)} over all {len(cells)} cells, baselines included"
            yield _joint("device", cells, {}, change, message)


def _noisy_devices(devices: Sequence[Sequence[Timed]], least: float) -> Iterator[Finding]:
    """Those on which a change of the threshold's size is lost in the typical cell's noise."""
    for on_device in devices:
        cells = [cell for cell in on_device if cell.measured_again]
        noisy = [cell for cell in cells if cell.exceeds(cell.uncertainty, least)]
        if 2 * len(noisy) > len(cells):
            message = f"in {len(noisy)} of {len(cells)} cells the noise is above the threshold"
            device = cells[0].pair.device
            yield Finding("unclear", False, "device", "timings", device, {}, message, None, True)


def _joint(
    scope: str, cells: Sequence[Timed], name: dict[str, str], change: float, message: str
) -> Finding:
    verdict, device = "slower" if change > 0 else "faster", cells[0].pair.device
    return Finding(verdict, change > 0, scope, "timings", device, name, message, math.exp(change))


def _describe(cells: Sequence[Timed], least: float) -> str:
    roles = ("baseline", "ceiling")
    references = [cell for cell in cells if cell.pair.row["claims"].get("role") in roles]
    noise = cells[0].device_noise
    note = f"{cells[0].pair.device}: the median time changed by "
    note += _percent(float(np.median(_changes(cells))))
    if references:
        note += f" (baselines and ceiling: {_percent(float(np.median(_changes(references))))})"
    note += f", and a cell's noise is about {noise:.1%}."
    if 2 * noise > least:
        note += " That can hide a real change: use an idle machine, or a larger cell_seconds."
    return note
