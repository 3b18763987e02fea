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
    blocks = tiling.plain_blocks(layout.outputs)
    launch_teams(
        planner,
        planner.inputs,
        layout,
        tiling,
        tiling,
        (blocks * tiling.pieces, 0) if tiling.pieces > 1 else (0, blocks),
        RAGGED=int(tiling.along_rows and _whole_loads(planner, layout) < tiling.vector),
    )


def _whole_loads(planner: Planner, layout: Layout) -> int:
    """The widest load along the terms that leaves none over at either end of a run."""
    return widest_load(planner, layout.length, *layout.x[:4], *layout.y[:4])


def choose_tiling(planner: Planner, layout: Layout) -> Tiling:
    """The rules come from a search of all tilings, over 22 shapes on an H200."""
    size, cpu, inputs = planner.dtype("input").itemsize, planner.limits.cpu, len(planner.inputs)
    # Runs too short to fill a memory sector do not count.
    summed = "run" if layout.runs > 1 and layout.length * size < 32 else "step"
    column, step = (
        max(abs(getattr(strides, name)) for strides in (layout.x, layout.y))
        for name in ("column", summed)
    )
    across = layout.columns > 1 and (column < step or layout.terms <= 1)
    chip = planner.limits.units * (4 if cpu else THREADS_A_UNIT)
    tiling = (_across if across else _along)(planner, layout, chip)

    loads = ceil(layout.terms * tiling.outputs / tiling.vector / tiling.lanes)  # of a lane
    threads = max(1, tiling.plain_blocks(layout.outputs)) * tiling.block
    # Pieces cost a second launch, which only a long walk repays.
    worth_cutting = threads < 0.45 * chip and loads > (2**12 if cpu else 48)
    pieces = min(chip // threads, loads // 8) if worth_cutting else 1
    pieces = max(1, pieces, ceil(layout.terms / MOST_TERMS))
    # A thread keeps 64 bytes in flight, or twice that where the threads are few.
    in_flight = (64 if threads * pieces > 0.75 * chip else 128) // (tiling.vector * size * inputs)
    fewest = 1 if threads > chip else 4  # a small problem does not repay a build of its own
    depth = power_of_two(min(max(2 * ceil(loads / pieces) - 1, fewest), in_flight), 1, 16 // inputs)
    depth = 2 if cpu else min(depth, max(loads, 1)) if threads > chip else depth
    light = pieces == 1 and loads * tiling.vector * size < (64 if size > 2 else 128)
    turns = power_of_two(threads / (4 * chip), 1, min(4, 32 // tiling.outputs)) if light else 1
    resident = 1536 if light and depth * tiling.vector <= 4 else 1024
    return tiling._replace(depth=depth, pieces=pieces, resident=resident, turns=turns)


def _along(planner: Planner, layout: Layout, chip: int) -> Tiling:
    x, y, size = layout.x, layout.y, planner.dtype("input").itemsize
    if (x.step, y.step) != (1, 1) or planner.limits.cpu:
        vector = 1
    elif layout.runs > 1 or layout.length < (100 if size < 8 else 1000):
        vector = _whole_loads(planner, layout)
    else:  # ragged rows will do, if x's and y's are ragged alike
        vector = widest_load(planner, *(a - b for a, b in zip(x[:3], y[:3], strict=True)))
    loads, share = layout.terms / vector, chip / max(layout.outputs, 1)
    # One wave of threads, if that leaves a team lanes enough to read whole cache lines. Otherwise
    # many waves, with a few steps for each lane to repay its part in the join.
    one_wave = power_of_two(max(min(share, loads / 16), min(share / 2, loads / 2.7, 256)))
    many_waves = max(power_of_two(layout.terms * size / 43, 1, 4), power_of_two(loads / 7.5, 1, 32))
    lanes = one_wave if one_wave >= 16 else max(one_wave, many_waves)
    lanes = min(lanes, 1024 if share < 2048 else 512 if loads < 2**13 or loads > 2**19 else 256)
    block = choose_block(planner, max(256 if one_wave >= 16 and loads > 512 else 128, lanes), 1)
    return Tiling(True, vector, 1, block, min(lanes, block))


def _across(planner: Planner, layout: Layout, chip: int) -> Tiling:
    x, y, size = layout.x, layout.y, planner.dtype("input").itemsize
    vector = 1
    if (x.column, y.column) == (1, 1):
        vector = widest_load(planner, layout.columns, *x[:2], *x[3:], *y[:2], *y[3:])
    if layout.outputs < vector * chip and not planner.limits.cpu:  # fewer enclosures to join
        vector = min(vector, 8 // size)
    teams, line = max(1, layout.outputs // vector), max(1, 128 // (vector * size))
    lines = teams / line / planner.limits.units  # for each unit
    # Neighbours read a cache line together: half of one if that gives most units a block, and
    # several if the rows start anywhere in a line.
    if x.step * size % 32 and layout.terms > 2048 and layout.columns > 512:
        neighbours, largest = 64, 256
    elif lines < 0.7 and (lines >= 0.35 or layout.terms <= 2048):
        neighbours, largest = max(1, line // 2), 1024 if layout.terms > 2048 else 256
    else:
        neighbours, largest = line, 1024 if lines >= 0.7 else 512
    neighbours = power_of_two(2 * layout.columns // vector - 1, 1, neighbours)
    lanes = power_of_two(min(chip / teams, layout.terms / 8), 1, largest // neighbours)
    block = choose_block(planner, max(128, lanes * neighbours), vector)
    return Tiling(False, vector, 1, block, min(lanes, max(1, block // neighbours)))
