"""The launch of the exact sum and dot product: as many blocks as the chip holds, or fewer."""

from math import ceil

import numpy as np

from reducelab.catalogue.exact.axes import plan_axes
from reducelab.catalogue.exact.layout import layout_of
from reducelab.catalogue.exact.teams import encloses
from reducelab.catalogue.launch import Local
from reducelab.catalogue.planner import Planner

BIN_BYTES = {"float16": 32, "bfloat16": 128, "float32": 128}  # a CUDA thread's, in exact_bins.cuh
SCRATCH_BYTES = 8 * 136  # enough for every type
ONE_BLOCK_BYTES = 2**15  # up to here, a long integer costs more to set up than the terms to add


def plan(planner: Planner) -> None:
    backend = planner.variant.backend
    if backend == "host" or not layout_of(planner.problem).plain or _enclosure_wins(planner):
        plan_axes(planner)
        return
    planner.buffer("scratch", SCRATCH_BYTES, "once")
    {"cuda": _cuda, "opencl": _opencl}[backend](planner)


def _enclosure_wins(planner: Planner) -> bool:
    problem, itemsize = planner.problem, planner.dtype("input").itemsize
    if planner.variant.backend != "cuda" or not encloses(planner):
        return False
    if len(planner.inputs) == 2:
        slow = itemsize == 2 and problem.n >= 2**21  # shorter ones do not repay a second launch
    else:  # the bins of a float32 sum are float64
        slow = itemsize == 4 and "slow_float64" in planner.limits.features
    return slow or problem.nbytes <= ONE_BLOCK_BYTES


def _waves(planner: Planner, most: int) -> int:
    """Some blocks finish early. On a long input, further waves of them keep the chip full."""
    return max(1, min(most, planner.problem.n // (2**18 * planner.limits.units)))


def _cuda(planner: Planner) -> None:
    n, dtype, is_sum = planner.problem.n, planner.problem.dtype, len(planner.inputs) == 1
    bin_bytes = BIN_BYTES.get(dtype, 0) if is_sum else 0
    build = planner.build("exact_reduce")

    def shared(block: int) -> int:
        return ceil(block / 32) * 32 * bin_bytes

    def resident(block: int) -> int:
        return planner.resident(build, "exact_reduce", block, shared(block))

    # Large blocks are faster, unless small ones fit many more threads into the shared memory.
    threads = {size: size * resident(size) for size in (512, 256, 128)}
    block = planner.block(max(k for k in threads if threads[k] >= 0.8 * max(threads.values())))
    tile_bytes = 16 if not is_sum else 64 if bin_bytes else 32  # for each thread
    tiles = ceil(n * planner.dtype("input").itemsize / (tile_bytes * block))
    chip = resident(block) * planner.limits.units * (1 if is_sum else _waves(planner, 5))
    # A block for each tile until the chip is full, and threads enough for the part of a tile left.
    planner.grid(max(1, min(ceil(n / block), max(16 if is_sum else 8, tiles), chip)))
    local = Local(shared(block))
    planner.launch(build, "exact_reduce", (*planner.inputs, np.uint64(n), "scratch", "out", local))


def _opencl(planner: Planner) -> None:
    n, limits = planner.problem.n, planner.limits
    if limits.cpu:
        block, copies = planner.block(1), 1
        planner.grid(max(1, min(ceil(n / 2**14), 4 * limits.units)))
    else:
        block = planner.block(min(512, limits.max_block))
        copies = 16 if planner.problem.dtype == "float64" and limits.local_bytes < 36000 else 32
        planner.grid(max(1, min(ceil(n / (8 * block)), 3 * _waves(planner, 4) * limits.units)))
    binned = block if 64 * block + 4096 <= limits.local_bytes else 0
    build = planner.build("exact_reduce", "exact_finish", COPIES=copies, BINNED_ITEMS=binned)
    planner.launch(build, "exact_reduce", (*planner.inputs, np.uint64(n), "scratch"))
    planner.launch(build, "exact_finish", ("scratch", "out"), grid=(1,), block=(1,))
