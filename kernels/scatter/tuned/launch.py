"""The launch of the tuned scatter-add: copies of the bins in shared memory, where they fit."""

from math import ceil

import numpy as np

from reducelab.catalogue.launch import Local
from reducelab.catalogue.planner import Planner


def plan(planner: Planner) -> None:
    n, bins, limits = planner.problem.n, planner.problem.bins or 1, planner.limits
    bins_bytes = bins * planner.dtype("accumulator").itemsize
    args: tuple[str | np.generic | Local, ...]
    if bins_bytes <= limits.local_bytes - 1024 and n >= bins:
        fitting = (min(limits.local_bytes, 2**16) - 1024) // (2 * bins_bytes)
        copies = (
            1
            if limits.cpu
            else 2 ** (max(1, min(planner.names["MOST_COPIES"], fitting)).bit_length() - 1)
        )
        kernel, local_bytes, least_share = "scatter_shared", copies * bins_bytes, copies * bins
        args = (np.uint64(bins), np.uint32(copies), "out", Local(local_bytes))
    else:
        kernel, local_bytes, least_share, args = "scatter_global", 0, 0, ("out",)
    build = planner.build(kernel)

    def resident(block: int) -> int:
        return 1 if limits.cpu else planner.resident(build, kernel, block, local_bytes)

    # Where shared memory limits the blocks, larger ones bring more threads.
    sizes = [1] if limits.cpu else [min(limits.max_block, 512)]
    sizes += [1024] if planner.variant.backend == "cuda" else []
    if (threads := planner.names["THREADS"]) and not limits.cpu:
        sizes = [threads]
    block = planner.block(max(sizes, key=lambda size: size * resident(size)))
    share = max(2**14 if limits.cpu else 8 * block, least_share)
    chip = planner.names["WAVES"] * resident(block) * limits.units
    planner.grid(max(1, min(ceil(n / share), chip)))
    planner.launch(build, kernel, ("x", "index", np.uint64(n), *args))
