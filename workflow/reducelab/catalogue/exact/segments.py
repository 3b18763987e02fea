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
    log2,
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
    planner.buffer("order", rows * row_bytes)
    if planner.variant.backend == "host":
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
    few = min(2 * rows // bins + 30, 1024)
    _group(planner, rows, bins, few, row_bytes)
    _gather(planner, layout, few, long_rows)


def _group(planner: Planner, rows: int, bins: int, few: int, row_bytes: int) -> None:
    limits = planner.limits
    block = 1 if limits.cpu else power_of_two(limits.max_block, 1, 256)
    build = planner.build(
        *GROUPING_KERNELS[1:], GROUPING=1, BLOCK=block, LONG_ROWS=int(row_bytes == 8)
    )
    planner.buffer("counts", bins * row_bytes, "always")
    planner.buffer("tally", 2 * row_bytes, "always")
    planner.buffer("starts", bins * row_bytes)
    planner.buffer("ranks", rows * row_bytes)
    planner.buffer("large", 4 * min(bins, rows // few))
    planner.buffer("marks", 4 * ceil(rows / MARK_EVERY))
    index = ("index", np.uint64(rows), np.uint64(bins))
    allotted = ("counts", np.uint64(bins), np.uint64(few), "starts", "large", "tally")
    for kernel, args, threads in (
        ("exact_count", (*index, "counts", "ranks", "bad_index"), rows / ROWS_A_THREAD),
        ("exact_allot", allotted, bins / ROWS_A_THREAD),
        ("exact_place", (*index, "ranks", "starts", "order", "marks"), rows),
    ):
        most = limits.units * (1 if limits.cpu else 2**10)
        planner.launch(build, kernel, args, (min(ceil(threads / block), most),), (block,))


def choose_tilings(planner: Planner, layout: Layout, few: int) -> tuple[Tiling, Tiling]:
    """For bins of few rows, and for the others."""
    x, width, average = layout.x, layout.columns, layout.length / layout.groups
    vector = widest_load(planner, width, x.start, x.step) if x.column == 1 else 1
    units = max(1, width // vector)
    block = choose_block(planner, 128, vector)
    depth = power_of_two(average + 1, 2, 4 if vector * planner.dtype("input").itemsize >= 16 else 8)
    chip = planner.limits.units * 1024
    lanes = power_of_two(
        min(min(average, few) / (2 * depth), max(4 * chip / (layout.groups * units), 32 / units)),
        1,
        block,
    )
    neighbours = power_of_two(2 * units - 1, 1, min(block, 32))
    return (
        Tiling(False, vector, depth, block, lanes),
        Tiling(False, vector, depth, block, block // neighbours),
    )


def _gather(planner: Planner, layout: Layout, few: int, long_rows: int) -> None:
    rows, width, units = layout.length, layout.columns, planner.limits.units
    small, large = choose_tilings(planner, layout, few)
    tiles = ceil(width / large.tile)
    slot_bytes = large.tile * (8 * total_cells(planner) + enclosure_bytes(planner) + 4)
    most_tasks = min(units * (4 if planner.limits.cpu else 32), FIXED_SCRATCH // 2 // slot_bytes)
    wanted = max(rows * tiles / most_tasks, few, 16 * large.lanes)
    piece_rows = min(ceil(wanted / MARK_EVERY) * MARK_EVERY, MOST_TERMS)
    pieces = ceil(rows / piece_rows) if rows > piece_rows else 0
    large_tasks = min(min(layout.groups, rows // few) * tiles, 8 * units)
    launch_teams(
        planner,
        ("x", *GROUPING_BUFFERS),
        layout,
        small,
        (log2(small.lanes), pieces, log2(large.lanes), few, piece_rows),
        pieces * tiles + large_tasks + ceil(layout.outputs / small.tile),
        large._replace(pieces=pieces),
        tiles * bool(pieces),
        RAGGED=0,
        LONG_ROWS=long_rows,
    )
