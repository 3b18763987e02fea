"""Running one launch, and putting what the engine saw into words."""

from dataclasses import fields
from functools import lru_cache
from operator import attrgetter

import numpy as np

from reducelab.diagnose.simulator import engine, flow
from reducelab.diagnose.simulator.engine import Reported
from reducelab.diagnose.simulator.launch import Fault, Launch, Observation, Site, three
from reducelab.diagnose.simulator.lowering import Lowering
from reducelab.diagnose.simulator.operations import decode
from reducelab.diagnose.simulator.ptx import Module
from reducelab.diagnose.simulator.regions import Regions
from reducelab.diagnose.simulator.steps import PARAMETERS, Code, Kind, Role, Step
from reducelab.errors import Unsupported
from reducelab.numerics.dtypes import Array

WATCHED, WATCHED_WITH_LOCKS = 2**21, 2**17  # threads; of a larger grid, the two ends are watched
STALLING = 4  # blocks
ACTIONS = {Kind.LOAD: "read", Kind.STORE: "write", Kind.ATOMIC: "atomic"}
ENDINGS = ("hang", "timeout", "trap")
REFUSALS = {
    "lack": "the simulator lacks the instruction {step.opcode}, at {step.line}",
    "too-far": "{step.line} writes over 256 MiB past the end of {buffer}, whose length is unknown",
    "too-big": "the simulator has too little memory for the blocks that must run at once",
}


def simulate(
    launch: Launch, *, watch: bool = True, seconds: float = 10, backwards: bool = False
) -> Observation:
    """Without `watch`, every fault but a race is seen. `backwards` is a second order of running.

    Raises Unsupported for a launch that no GPU takes, or that reaches an unknown instruction.
    """
    if reason := launch.refusal():
        raise Unsupported(reason)
    code, *tables = _prepare(launch.module, launch.kernel)
    locks = any(step.role == Role.LOCK for step in code.steps)
    watched = watch * (WATCHED_WITH_LOCKS if locks else WATCHED)
    # A swap that is retried wrongly has no race, and loses a term only if another comes between.
    swaps = any(step.verb in ("cas", "exch") for step in code.steps)
    stalling = STALLING * (backwards and swaps and not (watch or locks))
    sizes = [code.registers, *three(launch.grid), *three(launch.block), watched]
    sizes += [launch.shared_bytes or 0, launch.cooperative * PARAMETERS >> 32]

    def execute(on: Regions, backwards: bool, seconds: float) -> tuple[list[Reported], int, bool]:
        microseconds = int(min(max(seconds, 0), 1e9) * 1e6)
        return engine.execute((*tables, on.table), (*sizes, backwards, microseconds, stalling))

    races = []
    if watch and locks:
        # What a lock orders depends on who takes it first, so the other order is watched too.
        reports = execute(Regions(launch, code, on_copies=True), not backwards, seconds / 20)[0]
        races = [report for report in reports if report[0] == "race"]
    regions = Regions(launch, code, on_copies=False)
    reports, work, sampled = execute(regions, backwards, seconds)
    uses, shared_bytes = regions.collect()

    faults: dict[object, Fault] = {}
    for kind, (*sites, number, offset) in reports + races:
        region = regions.all[number] if number >= 0 else None
        name, space = (region.name, region.space) if region else (None, None)
        step = code.steps[sites[0]]  # of no step, the last, which has the kernel's own line
        if kind in REFUSALS:
            raise Unsupported(REFUSALS[kind].format(step=step, buffer=name))
        site, other = _site(launch, code, *sites[:3]), _site(launch, code, *sites[3:])
        site = site or Site(step.line, "", (0, 0, 0), (0, 0, 0))
        key = (kind, name, frozenset((s.line, s.action) for s in (site, other) if s))
        faults.setdefault(key, Fault(kind, site, other, space, name, offset))
    finished = not any(kind in ENDINGS for kind, _ in reports)
    return Observation(tuple(faults.values()), uses, work, shared_bytes, finished, sampled)


@lru_cache(maxsize=64)
def _prepare(module: Module, kernel: str) -> tuple[Code, Array, Array]:
    """With its steps and its constants as the engine reads them."""
    code = Lowering(module, module.kernels[kernel]).code
    flow.assign_roles(code.steps)
    flow.mark_detours(code.steps)
    numbers = attrgetter(*(each.name for each in fields(Step) if each.type is int))
    rows = np.array([(*decode(step.operation), *numbers(step)) for step in code.steps], object)
    return code, (rows % 2**64).astype(np.uint64), np.array([*code.constants], np.uint64)


def _site(launch: Launch, code: Code, number: int, block: int, thread: int) -> Site | None:
    def place(index: int, sizes: tuple[int, ...]) -> tuple[int, int, int]:
        x, y, _ = three(sizes)
        return index % x, index // x % y, index // x // y

    if number < 0:
        return None
    step = code.steps[number]
    action = ACTIONS.get(Kind(step.kind), step.opcode)
    return Site(step.line, action, place(block, launch.grid), place(thread, launch.block))
