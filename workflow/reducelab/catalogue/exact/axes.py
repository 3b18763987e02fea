"""The tiling of exact sums, means and dot products along axes."""

from math import ceil

from reducelab.catalogue.exact.layout import Layout, layout_of
from reducelab.catalogue.exact.teams import (
    MOST_TERMS,
    Tiling,
    choose_block,
    host_build,
    launch_on_host,
    launch_teams,
    log2,
    power_of_two,
    widest_load,
)
from reducelab.catalogue.planner import Planner

THREADS_A_UNIT = 1024  # enough to keep the memory busy


def plan_axes(planner: Planner) -> None:
    layout = layout_of(planner.problem)
    if planner.variant.backend == "host":
        launch_on_host(planner, host_build(planner, layout), planner.inputs, layout)
        return
    tiling = choose_tiling(planner, layout)
    tiles = ceil(layout.outputs / tiling.tile)
    launch_teams(
        planner,
        planner.inputs,
        layout,
        tiling,
        (log2(tiling.lanes), tiling.pieces, 0, 0, 0),
        tiles * tiling.pieces,
        tiling,
        tiles * (tiling.pieces > 1),
        RAGGED=int(tiling.along_rows and _whole_loads(planner, layout) < tiling.vector),
    )


def _whole_loads(planner: Planner, layout: Layout) -> int:
    """The widest load along the terms that leaves none over at either end of a run."""
    return widest_load(planner, layout.length, *layout.x[:4], *layout.y[:4])


def _loads(planner: Planner, layout: Layout) -> tuple[bool, int]:
    """Whether loads run along an output's terms or across outputs, and their elements."""
    x, y = layout.x, layout.y
    if layout.columns > 1 and (abs(x.column) < abs(x.step) or layout.terms <= 1):
        if (x.column, y.column) != (1, 1):
            return False, 1
        return False, widest_load(planner, layout.columns, *x[:2], *x[3:], *y[:2], *y[3:])
    if (x.step, y.step) != (1, 1) or planner.limits.cpu:
        return True, 1
    if layout.runs > 1 or layout.length < 256:
        return True, _whole_loads(planner, layout)
    return True, widest_load(planner, *(a - b for a, b in zip(x[:3], y[:3], strict=True)))


def choose_tiling(planner: Planner, layout: Layout) -> Tiling:
    along_rows, vector = _loads(planner, layout)
    outputs = 1 if along_rows else vector
    load_bytes = vector * planner.dtype("input").itemsize
    teams, loads = max(1, layout.outputs // outputs), ceil(layout.terms * outputs / vector)
    full_depth = power_of_two(64 // (load_bytes * len(planner.inputs)), 1, 8)
    chip = planner.limits.units * (4 if planner.limits.cpu else THREADS_A_UNIT)
    block = choose_block(planner, 256, outputs)
    # A lane should have several steps to repay its part in the join, unless the chip is left idle.
    busy = power_of_two(min(chip / teams, loads / full_depth))
    if along_rows:
        lanes = max(
            busy,
            power_of_two(loads / (4 * full_depth)),
            min(32 // load_bytes, power_of_two(loads / 2)),
        )
    else:
        neighbours = min(128 // load_bytes or 1, power_of_two(2 * layout.columns // vector - 1))
        lanes = min(busy, max(1, block // neighbours))
    lanes = min(lanes, block)
    tiles = ceil(teams * lanes / block)
    pieces = min(chip // (tiles * block), loads // (lanes * full_depth * 2))
    if loads <= 8 * lanes * full_depth:
        pieces = 1
    pieces = max(1, pieces, ceil(layout.terms / MOST_TERMS))
    depth = power_of_two(2 * ceil(loads / lanes) - 1, 1, full_depth)
    return Tiling(along_rows, vector, depth, block, lanes, pieces)
