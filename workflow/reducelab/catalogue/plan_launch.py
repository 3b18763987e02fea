"""Planning a variant's launches for one problem on one device, from its `stages` or launch.py."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from reducelab.catalogue.expressions import count, evaluate
from reducelab.catalogue.launch import (
    KernelLimits,
    Launch,
    LaunchPlan,
    Limits,
    Local,
    Scratch,
    Shape,
)
from reducelab.catalogue.planner import Planner
from reducelab.catalogue.script_lines import described
from reducelab.catalogue.scripts import load_script
from reducelab.catalogue.variants import Variant
from reducelab.errors import CompileError, MachineError, NotMeasured, Unsupported
from reducelab.ops.problem import Problem


def plan_launch(
    variant: Variant,
    problem: Problem,
    limits: Limits,
    shape: Shape | None = None,
    device: KernelLimits | None = None,
) -> LaunchPlan:
    """With a `device`, the kernels are compiled, and the plan keeps to what each of them allows."""
    shape = shape or Shape()
    plan = _plan(Planner(variant, problem, limits, shape, device))
    for launch in plan.launches if device else ():
        assert device is not None
        largest, threads = (
            device.largest_block(launch.build, launch.kernel),
            math.prod(launch.block),
        )
        if threads > largest:
            # Plan again as for a device with smaller blocks. Trees need a power of two.
            smaller = replace(limits, max_block=2 ** (largest.bit_length() - 1))
            try:
                return plan_launch(variant, problem, smaller, shape, device)
            except Unsupported:
                raise Unsupported(
                    f"{launch.kernel} takes blocks of at most {largest} here, not {threads}"
                ) from None
    return plan


def _plan(planner: Planner) -> LaunchPlan:
    if script := planner.variant.launch_script:
        try:
            load_script(script)["plan"](planner)
        except (NotMeasured, MachineError):
            raise
        except Exception as error:
            raise CompileError(described(error, script)) from None
    else:
        _plan_stages(planner)
    plan = planner.finish()
    return _fold(planner, plan) if planner.manifest.get("fold") and plan.grid > 1 else plan


def _plan_stages(planner: Planner) -> None:
    manifest, names = planner.manifest, planner.names
    block = planner.block(1)
    if "resident" in str(manifest.get("grid")) and "resident" not in names:
        first = manifest["stages"][0]
        local = sum(
            count(a["local"], names)
            for a in first["args"]
            if isinstance(a, Mapping) and "local" in a
        )
        build = planner.build(*(stage["kernel"] for stage in manifest["stages"]))
        names["resident"] = max(1, planner.resident(build, first["kernel"], block, local))
    planner.grid(1)
    stages = [stage for stage in manifest["stages"] if evaluate(stage.get("when", 1), names)]
    build = planner.build(*(stage["kernel"] for stage in stages))
    for stage in stages:
        args = [arg for entry in stage["args"] for arg in _arguments(planner, entry)]
        own = {key: planner.dimensions(stage[key]) for key in ("grid", "block") if key in stage}
        planner.launch(build, stage["kernel"], args, **own)


def _arguments(planner: Planner, entry: str | Mapping[str, Any]) -> list[str | np.generic | Local]:
    if isinstance(entry, Mapping):
        if "local" in entry:
            return [Local(count(entry["local"], planner.names))]
        value, dtype = evaluate(entry["scalar"], planner.names), planner.dtype(entry["type"])
        try:
            return [dtype.type(value)]
        except OverflowError:
            raise Unsupported(f"{entry['scalar']} = {value} does not fit {dtype}") from None
    if entry == "inputs":
        return list(planner.inputs)
    if entry in (*planner.problem.sizes(), "grid"):
        return [np.uint64(planner.names[entry])]
    return [entry]


def _fold(planner: Planner, plan: LaunchPlan) -> LaunchPlan:
    """Launch the one stage again on its own partials, until one block is enough."""
    if plan.grid >= planner.problem.n:
        raise Unsupported("each launch must leave fewer partials than it was given")
    partials = f"partials{plan.grid}"
    smaller = replace(planner.problem, dtype=planner.types["accumulator"], n=plan.grid)
    rest = _plan(Planner(planner.variant, smaller, planner.limits, planner.shape, planner.device))
    launches = [_rename(launch, "out", partials) for launch in plan.launches]
    launches += [_rename(launch, "x", partials) for launch in rest.launches]
    scratch = Scratch(plan.grid * planner.dtype("accumulator").itemsize, "never")
    return replace(plan, launches=tuple(launches), buffers={**rest.buffers, partials: scratch})


def _rename(launch: Launch, old: str, new: str) -> Launch:
    args = tuple(new if isinstance(arg, str) and arg == old else arg for arg in launch.args)
    return replace(launch, args=args)
