"""The fewest runs, at the smallest sizes, that compile all the code that some groups will need."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

from reducelab.backends import BACKENDS
from reducelab.catalogue.launch import Limits, Shape
from reducelab.catalogue.plan_launch import plan_launch
from reducelab.catalogue.variants import Variant
from reducelab.errors import NotMeasured, UserError
from reducelab.hashing import digest
from reducelab.layout import KERNELS
from reducelab.measure.costs import FIRST_N, next_size
from reducelab.measure.group import Group
from reducelab.ops.problem import Problem

LEAST_N, N, LARGE_N = 2**7, 2**12, 2**20  # the sizes that stand in for an input's
LARGE_FROM = 2**16  # work-items, for which PoCL compiles again


def rehearsals(groups: Iterable[Group]) -> dict[str, tuple[Group, int]]:
    """A group of one variant and a size, by a name that is the same for two that compile alike."""
    found: dict[str, tuple[Group, int]] = {}
    tried: dict[Hashable, set[int]] = defaultdict(set)
    for group in (group for group in groups if not group.too_long_for_cpu):
        device, question = group.device, group.settings.question
        for variant in (each for each in group.variants if not each.manifest.get("prebuilt")):
            reshaped = variant.compiled and "determinism" in group.measures and not question
            parts = (variant.source_hash, variant.values, group.shape(variant), reshaped)
            for code, n in _runs(group, variant, tried):
                name = f"precompiled/{digest(device.id, device.versions, *parts, code)}"
                if name not in found or n < found[name][1]:
                    found[name] = replace(group, variants=[variant]), n
    return found


def _runs(
    group: Group, variant: Variant, tried: dict[Hashable, set[int]]
) -> Iterator[tuple[object, int]]:
    """Each size, after whatever sets its code apart."""
    problem, limits = group.data.problem, group.device.limits
    pocl = limits.cpu and not BACKENDS[variant.backend].on_host
    if variant.manifest.get("each_size"):
        yield problem, problem.n
    elif variant.launch_script and variant.launch_script.is_relative_to(KERNELS):
        # Ours choose their code by the shape. A user's launch.py is run only in a worker.
        known, n = tried[group.device.id, group.series(variant)], None
        while n != problem.n:
            known.add(n := next_size(known, problem.n))
            if code := _code(variant, problem.resized(n), limits, group.shape(variant), pocl):
                yield code, n
    else:
        layout = problem.resized(0)
        layout = replace(layout, bins=None) if variant.script and not variant.file else layout
        yield from (((layout, n), n) for n in _stand_ins(variant, problem.n, pocl))


@lru_cache(maxsize=2**14)
def _code(variant: Variant, problem: Problem, limits: Limits, shape: Shape, pocl: bool) -> str:
    """Empty if it takes no such problem."""
    try:
        launches = plan_launch(variant, problem, limits, shape).launches
    except (NotMeasured, UserError):
        return ""
    builds = {(k.build.source.name, k.build.kernels, k.build.defines) for k in launches}
    grids = [(k.kernel, k.block, k.grid[0] * k.block[0] >= LARGE_FROM) for k in launches]
    return digest(sorted(builds), grids * pocl)


def _stand_ins(variant: Variant, n: int, pocl: bool) -> set[int]:
    """For the input's size, and for the prefix from which its cost is foreseen."""
    like = LARGE_N if pocl and n >= LARGE_FROM else N  # on a GPU, a large lock could take minutes
    if not variant.script or variant.file:
        return {like}
    # A library may compile apart for each small size, as CuPy does by powers of two.
    small = max(LEAST_N, 2 ** (n - 1).bit_length())
    return {small if small < N else like, min(small, FIRST_N)}
