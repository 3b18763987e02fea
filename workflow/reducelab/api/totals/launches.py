"""The launches of kernels/harness/accumulate, on a GPU or an OpenCL device.

Their buffers are `x`, `totals` and `out`; and `copy`, for a view that must be gathered first.
"""

from dataclasses import replace
from functools import cache, lru_cache
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from reducelab.api.arrangement import arrange
from reducelab.api.reduction import Reduction
from reducelab.api.views import View, gather
from reducelab.catalogue.exact.layout import Layout, ViewProblem
from reducelab.catalogue.exact.teams import log2, power_of_two
from reducelab.catalogue.launch import Build, Launch, Limits
from reducelab.catalogue.plan_launch import plan_launch
from reducelab.catalogue.sources import read_source
from reducelab.catalogue.variants import Variant, builtin
from reducelab.layout import KERNELS
from reducelab.numerics.dtypes import DTYPES

FEW_TERMS = 8  # for each output, which do not repay a total in shared memory
TERMS_A_LANE = 64  # that repay its part in clearing and reading that total
BLOCKS_A_UNIT = 32  # where the terms allow, so that the last blocks leave little of the chip idle
BATCH_BYTES = 64  # in flight for each thread
UNTILED = {"LONG_SPANS": 1, "ENCLOSED": 0, "ALONG_ROWS": 0, "RUNS": 0, "COLUMNS": 1, "DEPTH": 1}


class Adding(NamedTuple):
    launches: tuple[Launch, ...]
    copy_bytes: int


@cache
def build(file: str, kernel: str, dtype: str, result: str, **macros: int) -> Build:
    source = read_source(KERNELS / "harness" / "accumulate" / file)
    types = {"RL_VALUE": f"RL_{dtype.upper()}", "RL_RESULT": f"RL_{result.upper()}"}
    if file == "accumulate.h":
        macros = UNTILED | macros
    return Build(source, (kernel,), (*types.items(), *((k, str(v)) for k, v in macros.items())))


def plan_adding(device: Any, reduction: Reduction, view: View) -> Adding:
    problem, ((_, copy),) = arrange(reduction, view)
    layout, limits = problem.layout, device.info.limits
    launch = _whole_array(device, reduction.dtype, layout) or _along_axes(
        limits, reduction.dtype, layout
    )
    if not copy:
        return Adding((launch,), 0)
    gathering = _renamed(gather(copy, limits), source="x", target="copy")
    return Adding((gathering, _renamed(launch, x="copy")), copy.nbytes)


def plan_rounding(
    limits: Limits, dtype: str, result: str, outputs: int, terms: int | None
) -> Launch:
    """With `terms`, each total is divided by that."""
    code = build("accumulate.h", "exact_round_totals", dtype, result, MEAN=int(terms is not None))
    args = ("totals", np.int64(outputs), np.uint64(terms or 0), "out")
    return Launch(code, "exact_round_totals", *_thread_for_each(limits, outputs), args)


def _renamed(launch: Launch, **names: str) -> Launch:
    args = tuple(names.get(arg, arg) if isinstance(arg, str) else arg for arg in launch.args)
    return replace(launch, args=args)


def _thread_for_each(limits: Limits, outputs: int) -> tuple[tuple[int], tuple[int]]:
    block = min(256, limits.max_block)
    return (min(ceil(outputs / block), 256 * limits.units),), (block,)


def _whole_array(device: Any, dtype: str, layout: Layout) -> Launch | None:
    """The first launch of `sum` itself, where that fills a long total."""
    if not layout.plain:
        return None
    # Any grid is right, so one plan serves lengths that are alike.
    dropped = max(0, layout.length.bit_length() - 3)
    launch = _first_of_sum(device, dtype, layout.length >> dropped << dropped)
    return launch and replace(launch, args=("x", np.uint64(layout.length), *launch.args[2:]))


@cache
def _running_sum(backend: str) -> Variant:
    variant = builtin("sum", "exact")[backend]
    return replace(variant, manifest={**variant.manifest, "defines": {"RUNNING_TOTAL": 1}})


@lru_cache(maxsize=1024)
def _first_of_sum(device: Any, dtype: str, n: int) -> Launch | None:
    problem, info = ViewProblem("sum", dtype, n, layout=Layout(length=n)), device.info
    launch = plan_launch(_running_sum(info.backend), problem, info.limits, None, device).launches[0]
    if launch.kernel != "exact_reduce":
        return None
    return _renamed(launch, scratch="totals", out="totals")


def _along_axes(limits: Limits, dtype: str, layout: Layout) -> Launch:
    args, runs = ("x", layout.struct(), "totals"), int(layout.runs > 1)
    if layout.terms <= FEW_TERMS:
        code = build("accumulate.h", "exact_add_few", dtype, dtype, RUNS=runs)
        return Launch(code, "exact_add_few", *_thread_for_each(limits, layout.outputs), args)
    block = 1 if limits.cpu else power_of_two(min(256, limits.max_block))
    columns = min(block, 32)
    along_rows = layout.columns == 1 or abs(layout.x.step) < abs(layout.x.column)
    tile = power_of_two(2 * layout.outputs - 1, 1, columns)
    if along_rows:
        tile = power_of_two(block * TERMS_A_LANE / layout.terms, 1, tile)
    tiles, lanes = ceil(layout.outputs / tile), block // tile
    wanted = ceil(limits.units * (4 if limits.cpu else BLOCKS_A_UNIT) / tiles)
    pieces = max(1, min(wanted, layout.terms // (lanes * TERMS_A_LANE)))
    macros = {"RUNS": runs, "ALONG_ROWS": int(along_rows), "COLUMNS": columns}
    macros["DEPTH"] = BATCH_BYTES // max(4, DTYPES[dtype].itemsize)
    macros["ENCLOSED"] = int(dtype != "float64")
    return Launch(
        build("accumulate.h", "exact_add_many", dtype, "float32", **macros),  # for an `error` part
        "exact_add_many",
        (min(tiles * pieces, 2**30),),
        (block,),
        (*args, np.uint32(log2(tile)), np.int64(pieces)),
    )
