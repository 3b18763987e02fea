"""The launches of `exact`, made ready for bare memory, so that a call has little to do."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from reducelab.api.reduction import Reduction
from reducelab.catalogue.exact.segments import GROUPING_BUFFERS, GROUPING_KERNELS
from reducelab.catalogue.launch import KernelLimits, Launch, Limits
from reducelab.catalogue.plan_launch import plan_launch
from reducelab.catalogue.variants import builtin
from reducelab.numerics.dtypes import DTYPES
from reducelab.ops.problem import Problem

ALIGNMENT = 4096  # as OpenCL may ask of a part of a buffer


class Arena(NamedTuple):
    """Buffers that share one allocation."""

    parts: dict[str, tuple[int, int]]  # each one's offset and size
    nbytes: int
    zeros: int  # bytes at its start that must be cleared


class PreparedLaunches(NamedTuple):
    steps: list[tuple[Any, Launch]]  # each launch, and its loaded kernel
    roles: tuple[str, ...]  # of the inputs
    scratch: Arena
    grouping: Arena  # the result, or the third array, of a call for `Segments`
    out_shape: tuple[int, ...]
    out_dtype: np.dtype[Any]

    @property
    def out_bytes(self) -> int:
        return math.prod(self.out_shape) * self.out_dtype.itemsize


def prepare_launches(
    reduction: Reduction,
    problem: Problem,
    backend: str,
    limits: Limits,
    device: KernelLimits | None,
    load: Callable[[Launch], Any] = lambda launch: None,
) -> PreparedLaunches:
    plan = plan_launch(builtin(problem.op, "exact")[backend], problem, limits, None, device)
    using = reduction.grouping == "use"
    launches = [each for each in plan.launches if not (using and each.kernel in GROUPING_KERNELS)]
    kept = plan.buffers.keys() & GROUPING_BUFFERS if reduction.grouping else set()
    needed = {arg for launch in launches for arg in launch.args if isinstance(arg, str)}

    def arena(names: set[str]) -> Arena:
        parts, end, zeros = {}, 0, 0
        for name in sorted(names, key=lambda name: (plan.buffers[name].clear == "never", name)):
            buffer = plan.buffers[name]
            parts[name] = end, buffer.nbytes
            zeros = zeros if buffer.clear == "never" else end + buffer.nbytes
            end += (buffer.nbytes // ALIGNMENT + 1) * ALIGNMENT
        return Arena(parts, end, zeros)

    scratch, grouping = arena((needed & plan.buffers.keys()) - kept - {"out"}), arena(kept)
    shape, dtype = reduction.out_shape, DTYPES[reduction.result_dtype]
    if reduction.grouping == "make":
        shape, dtype = (grouping.nbytes,), np.dtype(np.uint8)
    steps = [(load(launch), launch) for launch in launches]
    return PreparedLaunches(steps, tuple(problem.input_dtypes()), scratch, grouping, shape, dtype)
