"""Launching kernels/include/exact_teams.h and exact_host.h, once a tiling has been chosen."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, gcd
from typing import NamedTuple

import numpy as np

from reducelab.catalogue.exact.layout import Layout, struct
from reducelab.catalogue.expressions import count
from reducelab.catalogue.launch import Build, Local
from reducelab.catalogue.planner import Planner
from reducelab.numerics.floats import FLOAT_FORMATS

HEADROOM_BITS = 40  # as in exact_terms.h
FIXED_SCRATCH = 2**28  # bytes that a call may take, beyond 32 for each row and bin
MOST_TERMS = 2**29  # of one output in one piece: see exact_window.h
WINDOW = 10  # as in exact_window.h
OWN_BUILD_FROM = 2**20  # terms and outputs
HOST_FLAGS = ("-O3", "-fno-trapping-math", "-fno-math-errno", "-pthread")


class Tiling(NamedTuple):
    """See exact_tasks.h. All but `depth` and `pieces` are powers of two."""

    along_rows: bool
    vector: int  # elements in a load
    depth: int  # loads in flight from each input
    block: int
    lanes: int  # threads in a team
    pieces: int = 1
    resident: int = 1024  # threads on a multiprocessor, which limits their registers
    turns: int = 1  # plain tasks for each block: at most 32 outputs for a thread

    @property
    def outputs(self) -> int:
        """Of a team."""
        return 1 if self.along_rows else self.vector

    @property
    def tile(self) -> int:
        """The outputs of a block."""
        return self.block // self.lanes * self.outputs

    def plain_blocks(self, outputs: int) -> int:
        return -(-outputs // (self.tile * self.turns))


def power_of_two(at_most: float, low: int = 1, high: int = 2**62) -> int:
    return max(low, min(high, 1 << max(int(at_most), 1).bit_length() - 1))


def log2(power: int) -> int:
    return power.bit_length() - 1


def widest_load(planner: Planner, *counts: int) -> int:
    """The most elements in a load, if each of these counts of elements must be whole loads."""
    return gcd(16 if planner.limits.cpu else 16 // planner.dtype("input").itemsize, *counts)


def needs_float64(planner: Planner) -> bool:
    return "float64" in (planner.types["input"], planner.types["result"])


def chosen(planner: Planner, macro: str, default: bool) -> bool:
    """A manifest's `defines` overrule the plan, which must then agree with them."""
    return bool(count(planner.manifest.get("defines", {}).get(macro, int(default)), planner.names))


def encloses(planner: Planner) -> bool:
    """Integers alone are right too, and are faster than float64 that is emulated or slow."""
    features = planner.limits.features
    lacking = planner.variant.backend == "opencl" and "cl_khr_fp64" not in features
    too_slow = needs_float64(planner) and (lacking or "slow_float64" in features)
    return chosen(planner, "ENCLOSED", not too_slow)


def total_cells(planner: Planner) -> int:
    """CELLS, in exact_totals.h."""
    form = FLOAT_FORMATS[planner.problem.dtype]
    bits = (1 + ("y" in planner.inputs)) * (2 * form.max_exponent + form.precision)
    return 1 + ceil((bits + HEADROOM_BITS) / 32)


def enclosure_bytes(planner: Planner) -> int:
    real = 8 if needs_float64(planner) and encloses(planner) else 4
    narrow = planner.dtype("result").itemsize < real
    return real * (3 if narrow else 4)


def _thread_bytes(planner: Planner, outputs: int) -> int:
    """Shared memory: THREAD_CELLS, and a thread's part of the list of outputs to redo."""
    window = min(WINDOW, total_cells(planner) - 1)
    return 8 * max(window + 1, ceil(outputs * enclosure_bytes(planner) / 8)) + 2 * outputs


def choose_block(planner: Planner, preferred: int, outputs: int) -> int:
    """A power of two: one thread on a CPU, and whole warps in CUDA."""
    limits = planner.limits
    room = min(limits.max_block, (limits.local_bytes - 64) // _thread_bytes(planner, outputs))
    wanted = planner.block(1 if limits.cpu else power_of_two(min(preferred, room)))
    if limits.cpu:
        return 1
    return power_of_two(min(wanted, room), 32 if planner.variant.backend == "cuda" else 1)


def _constants(planner: Planner, layout: Layout, plain: Tiling, leading: Tiling) -> dict[str, int]:
    """For `with_constants` in exact_tasks.h. Each must hold for all sizes that share a plan."""
    grouped = bool(planner.problem.bins)
    work = layout.outputs + layout.terms * (layout.columns if grouped else layout.outputs)
    if not chosen(planner, "SPECIALISED", work >= OWN_BUILD_FROM and not planner.limits.cpu):
        return {}
    return {
        "SPECIALISED": 1,
        "LANE_BITS": log2(plain.lanes),
        "LEADING_LANE_BITS": log2(leading.lanes),
        "WIDTH": layout.columns * grouped,
        "ONE_GROUP": int(layout.groups == 1),
        "UNIT_STEP": int(layout.x.step == layout.y.step == 1),
    }


def launch_teams(
    planner: Planner,
    inputs: Sequence[str],
    layout: Layout,
    plain: Tiling,
    leading: Tiling,
    blocks: tuple[int, int],
    bin_limits: tuple[int, int] = (0, 0),
    **macros: int,
) -> None:
    """`blocks` counts those for the leading tasks and for the plain ones. See exact_tasks.h.

    The two tilings differ only in their lanes and pieces. `bin_limits` are `few` and `piece_rows`.
    """
    fused, split = planner.variant.backend == "cuda", leading.pieces > 1
    later = ["exact_redo"] if fused else ["exact_join", "exact_redo", "exact_round_pieces"]
    later = later if split else []
    long_spans = chosen(planner, "LONG_SPANS", layout.span >= 2**30)
    build = planner.build(
        "exact_enclose",
        *later,
        BLOCK=plain.block,
        BLOCK_BITS=log2(plain.block),
        RESIDENT=max(1, plain.resident // plain.block),
        ALONG_ROWS=int(plain.along_rows),
        VECTOR=plain.vector,
        DEPTH=plain.depth,
        LEADING=int(blocks[0] > 0),
        SPLIT=int(split),
        RUNS=int(layout.runs > 1),
        LONG_SPANS=int(long_spans),
        MEAN=int(layout.mean),
        ENCLOSED=int(encloses(planner)),
        **_constants(planner, layout, plain, leading),
        **macros,
    )
    grouped = bool(planner.problem.bins)
    tiles = ceil((layout.columns if grouped else layout.outputs) / leading.tile)
    split_tasks, scratch = tiles * leading.pieces, ("partials", "unsettled", "totals", "tickets")
    if split:
        slots = split_tasks if grouped else tiles
        planner.buffer("partials", split_tasks * leading.tile * enclosure_bytes(planner))
        planner.buffer("unsettled", 4 * slots * leading.tile // leading.outputs)
        planner.buffer("totals", 8 * slots * leading.tile * total_cells(planner))
        planner.buffer("tickets", 4 * slots, "once")
    word = "i8" if long_spans else "i4"
    pieces = leading.pieces if split else 0
    fields = (log2(plain.lanes), plain.turns, blocks[0], log2(leading.lanes), pieces, *bin_limits)
    args: list[str | np.generic | Local] = [
        *inputs,
        layout.struct(word),
        struct(*fields, word=word),
    ]
    args += ["out", *(scratch if split else ())]
    args.append(Local(plain.block * _thread_bytes(planner, plain.outputs) + 16))
    planner.grid(sum(blocks))
    planner.launch(build, "exact_enclose", args, (sum(blocks),), (plain.block,))
    for kernel in later:
        planner.launch(build, kernel, args, (split_tasks,), (plain.block,))


def host_build(planner: Planner, layout: Layout, *kernels: str, **macros: int) -> Build:
    planner.block(1), planner.grid(1)
    build = planner.build(*kernels, "exact_enclose", ON_THREADS=1, MEAN=int(layout.mean), **macros)
    return replace(build, flags=(*HOST_FLAGS, *build.flags))


def launch_on_host(planner: Planner, build: Build, inputs: Sequence[str], layout: Layout) -> None:
    threads = np.int64(planner.limits.units)
    planner.launch(build, "exact_enclose", (*inputs, layout.struct(), threads, "out"))
