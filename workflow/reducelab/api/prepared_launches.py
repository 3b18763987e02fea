"""The launches of `exact`, made ready for bare memory and for any size up to the planned one."""

from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from reducelab.api.reduction import Reduction, Shape
from reducelab.api.size_classes import covering_problem
from reducelab.catalogue.exact.layout import Layout, ViewProblem
from reducelab.catalogue.exact.segments import GROUPING_BUFFERS, GROUPING_KERNELS
from reducelab.catalogue.launch import KernelLimits, Launch, Limits
from reducelab.catalogue.plan_launch import plan_launch
from reducelab.catalogue.variants import builtin

ALIGNMENT = {"host": 64, "cuda": 256, "opencl": 4096}  # of a part of a buffer
SIZES = ("terms", "bins", "layout")  # the arguments that each call fills in, by these names


class Arena(NamedTuple):
    """Buffers that share one allocation."""

    parts: dict[str, tuple[int, int]]  # each one's offset and size
    nbytes: int
    zeros: int  # bytes at its start that must be zero
    left_zero: int  # those of them that the kernels leave so


class PreparedLaunches(NamedTuple):
    launches: list[Launch]
    roles: tuple[str, ...]  # of the inputs
    scratch: Arena
    grouping: Arena  # the result, or the third array, of a call for `Segments`
    word: str  # the type of the layout's fields
    out_shape: Shape  # of the grouping's bytes, if they are the result


def size_arguments(layout: Layout) -> Shape:
    """The values of SIZES, the layout field by field."""
    return layout.terms, layout.groups, *np.frombuffer(layout.struct().tobytes(), "i8").tolist()


def prepare_launches(
    reduction: Reduction,
    problem: ViewProblem,
    backend: str,
    limits: Limits,
    device: Any,
) -> PreparedLaunches:
    return _prepare(covering_problem(problem), reduction.grouping, backend, limits, device)


@lru_cache(maxsize=4096)
def _prepare(
    problem: ViewProblem,
    grouping: str | None,
    backend: str,
    limits: Limits,
    device: KernelLimits | None,
) -> PreparedLaunches:
    plan = plan_launch(builtin(problem.op, "exact")[backend], problem, limits, None, device)
    using = grouping == "use"
    launches = [each for each in plan.launches if not (using and each.kernel in GROUPING_KERNELS)]
    kept = plan.buffers.keys() & GROUPING_BUFFERS if grouping else set()
    needed = {arg for launch in launches for arg in launch.args if isinstance(arg, str)}

    def arena(names: set[str]) -> Arena:
        parts, end, ends, step = {}, 0, [], ALIGNMENT[backend]
        for clear in ("once", "always", "never"):
            for name in sorted(name for name in names if plan.buffers[name].clear == clear):
                parts[name] = end, plan.buffers[name].nbytes
                end += (plan.buffers[name].nbytes // step + 1) * step
            ends.append(end)
        return Arena(parts, *reversed(ends))

    scratch, grouped = arena((needed & plan.buffers.keys()) - kept - {"out"}), arena(kept)
    structs = [arg for launch in launches for arg in launch.args if isinstance(arg, np.void)]
    word = "i4" if structs and structs[0].nbytes < problem.layout.struct().nbytes else "i8"
    launches = [_with_sizes_named(launch, problem, word) for launch in launches]
    out_shape = (grouped.nbytes,) if grouping == "make" else ()
    roles = tuple(problem.input_dtypes())
    return PreparedLaunches(launches, roles, scratch, grouped, word, out_shape)


def _with_sizes_named(launch: Launch, problem: ViewProblem, word: str) -> Launch:
    """A kernel's first struct is the layout. Its first 64-bit counts are the terms, if it reads an
    input, and then the bins.
    """
    planned: dict[str, np.generic] = {"layout": problem.layout.struct(word)}
    if launch.args[0] in problem.input_dtypes():
        planned["terms"] = np.uint64(problem.layout.terms)
    if problem.bins:
        planned["bins"] = np.uint64(problem.bins)
    args: list[Any] = list(launch.args)
    for name, value in planned.items():
        if type(value) in (types := [type(arg) for arg in args]):
            at = types.index(type(value))
            assert args[at].tobytes() == value.tobytes(), f"{launch.kernel} has no {name} there"
            args[at] = name
    return replace(launch, args=tuple(args))
