"""Whether a variant's bits repeat: from run to run, and under other launch shapes."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from reducelab.catalogue.launch import Shape
from reducelab.errors import NotMeasured
from reducelab.layout import KERNELS
from reducelab.measure.cell import Cell, Row, Run
from reducelab.measure.group import Group
from reducelab.measure.results import result_hash
from reducelab.measure.settings import Settings
from reducelab.numerics.answer import Answer
from reducelab.numerics.dtypes import Array
from reducelab.numerics.error import measure_error

FEWEST_RUNS = 3


def determinism_rows(
    cell: Cell, first: Array, answer: Answer, group: Group, timed: Sequence[Run] = ()
) -> list[Row]:
    """Runs that were `timed` count before any new one is made."""
    settings = group.settings
    rows = [_repeat(cell, first, "default", answer, settings, timed)]
    for name, shape in other_shapes(cell, group):
        try:
            other = cell.reshaped(shape)
            rows.append(_repeat(other, other.run(), name, answer, settings))
        except NotMeasured as error:
            rows.append(
                {**cell.labels, "shape": name, "status": error.status, "reason": str(error)}
            )
    return rows


def other_shapes(cell: Cell, group: Group) -> Iterator[tuple[str, Shape]]:
    """Shapes that really change the launch. A library's launch is its own affair."""
    request, block = cell.request, cell.operation.block
    # A question's experiment is about the asker's own launch.
    if block is None or not group.other_shapes or group.settings.question is not None:
        return
    limits = request.device.info.limits
    variant, own, shapes = request.variant, request.plan(), {}
    ours = variant.file and variant.file.is_relative_to(KERNELS)
    if block >= 64:
        shapes["other block"] = replace(request.shape, block=block // 2)
    # More threads than a kernel was written for could overrun its buffers, and get it blamed.
    elif ours or variant.manifest["repeats"] in ("launches", "devices"):
        shapes["other block"] = replace(request.shape, block=min(2 * block, limits.max_block))
    shapes["other grid"] = replace(request.shape, units=limits.units * 3 // 4 or 2)
    for name, shape in shapes.items():
        try:
            if replace(request, shape=shape).plan() != own:
                yield name, shape
        except NotMeasured:
            yield name, shape


def _repeat(
    cell: Cell,
    first: Array,
    shape: str,
    answer: Answer,
    settings: Settings,
    timed: Sequence[Run] = (),
) -> Row:
    bits = f"u{first.dtype.itemsize}"
    counts: Counter[str] = Counter()
    errors: dict[str, float] = {}
    varying = np.zeros(first.size, bool)
    low = high = first.astype(np.float64)
    result, deadline = first, time.perf_counter() + settings.repeat_seconds
    while True:
        name = result_hash(result)
        if name not in counts:
            errors[name] = measure_error(result, answer, cell.request.problem.dtype).ulp_error
            varying |= result.view(bits) != first.view(bits)
            wide = result.astype(np.float64)
            low, high = np.minimum(low, wide), np.maximum(high, wide)
        counts[name] += 1
        runs = counts.total()
        if runs >= settings.runs or (runs >= FEWEST_RUNS and time.perf_counter() > deadline):
            break
        result, seconds = timed[runs - 1] if runs <= len(timed) else (cell.run(), 0.0)
        deadline -= seconds
    with np.errstate(invalid="ignore", over="ignore"):
        widest = int(np.where(varying, high - low, -1).argmax())
    return cell.row(
        shape=shape,
        runs=runs,
        distinct_results=len(counts),
        result_hash=counts.most_common(1)[0][0],
        varying_cells=int(varying.sum()),
        result_min=float(low[widest]),
        result_max=float(high[widest]),
        true_value=float(answer.rounded("float64")[widest]),
        wrong_runs=sum(times for name, times in counts.items() if errors[name]),
        max_ulp_error=max(errors.values()),
    )
