"""The launch of the exact sum and dot product: as many blocks as the chip holds, or fewer."""

from math import ceil

import numpy as np

from reducelab.catalogue.launch import Local
from reducelab.catalogue.planner import Planner

BIN_BYTES = {"float16": 32, "bfloat16": 128, "float32": 128}  # a CUDA thread's, in exact_bins.cuh


def plan(planner: Planner) -> None:
    {"cuda": _cuda, "opencl": _opencl}[planner.variant.backend](planner)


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
