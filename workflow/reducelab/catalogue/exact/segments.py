"""The launches of exact sums of rows into bins: a grouping of the rows, and then a gather."""

from math import ceil

import numpy as np

from reducelab.catalogue.exact.layout import Layout, layout_of
from reducelab.catalogue.exact.teams import (
    FIXED_SCRATCH,
    MOST_TERMS,
    Tiling,
    choose_block,
    chosen,
    enclosure_bytes,
    host_build,
    launch_on_host,
    launch_teams,
    power_of_two,
    total_cells,
    widest_load,
)
from reducelab.catalogue.planner import Planner
from reducelab.errors import Unsupported

MARK_EVERY = 256  # as in exact_groups.h
ROWS_A_THREAD = 4
# The grouping depends only on the index and the bins, so the API's `Segments` keeps it.
GROUPING_KERNELS = ("exact_group", "exact_count", "exact_allot", "exact_place")
GROUPING_BUFFERS = ("counts", "starts", "order", "tally", "large", "marks")


def plan_segments(planner: Planner) -> None:
    layout = layout_of(planner.problem)
    rows, bins = layout.length, layout.groups
    long_rows = int(chosen(planner, "LONG_ROWS", rows >= 2**32))
    row_bytes = 8 if long_rows else 4
    planner.buffer("bad_index", 4, "always")
    if planner.variant.backend == "host":
        planner.buffer("order", rows * row_bytes)
        build = host_build(planner, layout, "exact_group", LONG_ROWS=long_rows)
        planner.buffer("starts", (bins + 2) * row_bytes, "always")
        sizes = (np.uint64(rows), np.uint64(bins))
        planner.launch(build, "exact_group", ("index", *sizes, "starts", "order", "bad_index"))
        launch_on_host(planner, build, ("x", "starts", "order"), layout)
        return
    has_atomics = "cl_khr_int64_base_atomics" in planner.limits.features
    if long_rows and planner.variant.backend == "opencl" and not has_atomics:
        raise Unsupported("the device lacks cl_khr_int64_base_atomics, which 2^32 rows need")
    # A bin well above the average would hold up the other bins of its block.
    few = MOST_TERMS if planner.limits.cpu else min(2 * rows // bins + 30, 1024)
    _group(planner, rows, bins, few, row_bytes)
    _gather(planner, layout, few, long_rows)


def _group(planner: Planner, rows: int, bins: int, few: int, row_bytes: int) -> None:
    limits = planner.limits
    fitting = (min(limits.local_bytes, 2**15 + 2**10) - 2**10) // (ROWS_A_THREAD * (4 + row_bytes))
    wanted = min(limits.max_block, fitting, 1024 if rows > 2**19 else 256)
    block = 1 if limits.cpu else power_of_two(wanted)
    build = planner.build(
        *GROUPING_KERNELS[1:], GROUPING=1, BLOCK=block, LONG_ROWS=int(row_bytes == 8)
    )
    bins_bytes = ceil(bins / ROWS_A_THREAD) * ROWS_A_THREAD * row_bytes
    lists_rows = planner.problem.op == "segment_sum"
    planner.buffer("order", rows * (row_bytes if lists_rows else planner.dtype("input").itemsize))
    planner.buffer("counts", bins_bytes, "always")
    planner.buffer("tally", 2 * row_bytes, "always")
    planner.buffer("starts", bins_bytes)
    planner.buffer("ranks", rows * row_bytes)
    planner.buffer("large", 4 * min(bins, rows // few))
    planner.buffer("marks", 4 * ceil(rows / MARK_EVERY))
    index = ("index", np.uint64(rows), np.uint64(bins))
    allotted = ("counts", np.uint64(bins), np.uint64(few), "starts", "large", "tally")
    for kernel, args, threads in (
        ("exact_count", (*index, "counts", "ranks", "bad_index"), rows / ROWS_A_THREAD),
        ("exact_allot", allotted, bins / ROWS_A_THREAD),
        ("exact_place", (*index, "x", "ranks", "starts", "order", "marks"), rows),
    ):
        most = limits.units * (1 if limits.cpu else 2**10)
        planner.launch(build, kernel, args, (min(ceil(threads / block), most),), (block,))


def choose_tilings(planner: Planner, layout: Layout, few: int) -> tuple[Tiling, Tiling]:
    """For bins of few rows, and for the others. The rules come from a search on an H100."""
    x, width, average = layout.x, layout.columns, layout.length / layout.groups
    cpu, size = planner.limits.cpu, planner.dtype("input").itemsize
    vector = widest_load(planner, width, x.start, x.step) if x.column == 1 else 1
    if not cpu and average >= 2:
        vector = min(vector, 4)
    teams = max(1, width // vector)
    block = choose_block(planner, 128 if average > 100 else 64, vector)
    depth = 2 if cpu or average < 3 else 8 if average > 30 and vector * size < 16 else 4
    waves = layout.groups * teams / (planner.limits.units * 1024)
    lanes = 1 if average > few else power_of_two(min(average / (2 * depth), 6 / waves), 1, block)
    neighbours = power_of_two(2 * teams - 1, 1, min(block, 16))
    turns = power_of_two(min(waves / 4, 32 / (average + 1)), 1, min(4, 32 // vector))
    resident = 1536 if depth * vector * size <= 16 else 1024
    plain = Tiling(False, vector, depth, block, lanes, resident=resident, turns=turns)
    return plain, plain._replace(lanes=block // neighbours)


def _gather(planner: Planner, layout: Layout, few: int, long_rows: int) -> None:
    rows, width, units = layout.length, layout.columns, planner.limits.units
    plain, large = choose_tilings(planner, layout, few)
    tiles = ceil(width / large.tile)
    slot_bytes = large.tile * (8 * total_cells(planner) + enclosure_bytes(planner) + 4)
    most_tasks = min(units * 2**12 // large.block, FIXED_SCRATCH // 2 // slot_bytes)
    wanted = max(rows * tiles / most_tasks, few, 16 * large.lanes)
    piece_rows = min(ceil(wanted / MARK_EVERY) * MARK_EVERY, MOST_TERMS)
    pieces = ceil(rows / piece_rows) if rows > piece_rows and width else 0
    large_bins = min(layout.groups, rows // (few + 1))
    leading = pieces * tiles + min(large_bins * tiles, units * 2**11 // large.block)
    launch_teams(
        planner,
        ("x" if planner.problem.op == "segment_sum" else "order", *GROUPING_BUFFERS),
        layout,
        plain,
        large._replace(pieces=pieces),
        (leading, plain.plain_blocks(layout.outputs)),
        (few, piece_rows),
        RAGGED=0,
        LONG_ROWS=long_rows,
    )
