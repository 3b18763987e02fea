"""The launch of the exact scatter-add: through shared memory while the bins are few enough."""

from math import ceil

import numpy as np

from reducelab.catalogue.exact.segments import plan_segments
from reducelab.catalogue.exact.teams import FIXED_SCRATCH, HEADROOM_BITS
from reducelab.catalogue.launch import Build, Local
from reducelab.catalogue.planner import Planner
from reducelab.numerics.floats import FLOAT_FORMATS


def plan(planner: Planner) -> None:
    problem, limits = planner.problem, planner.limits
    n, bins, form = problem.n, problem.bins or 1, FLOAT_FORMATS[problem.dtype]
    last_position, wide = 2 * form.max_exponent, problem.dtype == "float64"
    digits, spacing = ceil((last_position + form.precision + HEADROOM_BITS) / 32), 32
    inputs = ("x", "index", np.uint64(n), np.uint64(bins))
    bin_bytes = 4 * (2 * digits + 1)
    room = max(min(limits.local_bytes, 2**20) - 1024, bin_bytes)
    slices = ceil(bins / (room // bin_bytes))
    on_host = planner.variant.backend == "host"
    # Each slice of the bins reads the whole input, which for a few still beats global atomics.
    shared = not on_host and slices <= (1 if limits.cpu else 12 if wide else 5) and n >= 16 * bins
    if not (on_host or shared or wide):  # see exact_scatter.h
        spacing = min(32, 64 - form.precision - max(n - 1, 0).bit_length())
        digits = last_position // spacing + 1
    totals_bytes = 8 * (1 + digits) * bins
    # The totals are cleared and read whole, which a few values for each do not repay.
    sorting_bytes = 48 * n + (2**12 if on_host else 2**22)  # that take as long as a grouping
    if totals_bytes > min(sorting_bytes, 32 * (n + bins) + FIXED_SCRATCH):
        plan_segments(planner)
        return
    if on_host:
        build = planner.build("exact_scatter", "exact_round")
        planner.block(1), planner.grid(1)
        planner.launch(build, "exact_scatter", (*inputs, "totals", "bad_index"))
    elif shared:
        build = _through_shared_memory(planner, slices, ceil(bins / slices) * bin_bytes, room)
    else:
        build = planner.build("exact_scatter_global", "exact_round")
        block = planner.block(1 if limits.cpu else min(limits.max_block, 512))
        share, per_unit = (2**14, 4) if limits.cpu else (4 * block, 32)
        planner.grid(max(1, min(ceil(n / share), per_unit * limits.units)))
        args = (*inputs, np.uint32(spacing), "totals", "bad_index")
        planner.launch(build, "exact_scatter_global", args)
    planner.buffer("bad_index", 4, "always")
    planner.buffer("totals", totals_bytes, "always")
    planner.launch(
        build,
        "exact_round",
        ("totals", np.uint64(bins), np.uint32(digits), np.uint32(spacing), "out"),
        grid=(min(ceil(bins / (4096 if limits.cpu else 256)), 32 * limits.units),),
        block=(1 if limits.cpu else min(limits.max_block, 256),),
    )


def _through_shared_memory(planner: Planner, slices: int, slice_bytes: int, room: int) -> Build:
    n, bins, limits = planner.problem.n, planner.problem.bins or 1, planner.limits
    kernel = "exact_scatter_shared"
    build = planner.build(kernel, "exact_round")
    # A power of two, which leaves room for a second block where it can.
    copies = 1 if limits.cpu else 2 ** (max(1, min(32, room // (2 * slice_bytes))).bit_length() - 1)
    local = Local(copies * slice_bytes)
    preferred = 1 if limits.cpu else 1024 if limits.local_bytes > 2**16 else 512
    block = planner.block(min(limits.max_block, preferred))
    chip = planner.resident(build, kernel, block, local.nbytes) * limits.units
    share = max(2**14 if limits.cpu else 8 * block, 8 * bins)
    planner.grid(slices * max(1, min(ceil(n / share), chip // slices)))
    sizes = (np.uint64(n), np.uint64(bins), np.uint32(slices), np.uint32(copies))
    planner.launch(build, kernel, ("x", "index", *sizes, "totals", "bad_index", local))
    return build
