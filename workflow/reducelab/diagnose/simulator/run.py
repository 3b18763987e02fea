"""Running one launch, and putting what the engine saw into words."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import lru_cache

import numpy as np

from reducelab.diagnose.simulator import engine, flow
from reducelab.diagnose.simulator.launch import Fault, Launch, Observation, Site, Use, three
from reducelab.diagnose.simulator.lowering import Lowering
from reducelab.diagnose.simulator.ptx import Line, Module, Symbol
from reducelab.diagnose.simulator.regions import Regions
from reducelab.diagnose.simulator.steps import PARAMETERS, Code, Kind, Role
from reducelab.diagnose.simulator.variables import addresses
from reducelab.errors import Unsupported
from reducelab.numerics.dtypes import Array

WATCHED, WATCHED_WITH_LOCKS = 2**21, 2**17  # threads; of a larger grid, the two ends are watched
ACTIONS = {Kind.LOAD: "read", Kind.STORE: "write", Kind.ATOMIC: "atomic"}
ENDINGS = ("hang", "timeout", "trap")
REFUSALS = {
    "lack": "the simulator lacks the instruction {opcode}, at {line}",
    "too-far": "{line} writes over 256 MiB past the end of {buffer}, whose length is not known",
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
    code, steps = _prepare(launch.module, launch.kernel)
    locks, reports = any(step.role == Role.LOCK for step in code.steps), []
    watched = watch * (WATCHED_WITH_LOCKS if locks else WATCHED)
    if watch and locks:
        # What a lock orders depends on who takes it first, so the other order is watched too.
        copies = Regions(launch, code, on_copies=True)
        reports = _execute(launch, code, steps, copies, (watched, not backwards), seconds / 20)[0]
    regions = Regions(launch, code, on_copies=False)
    own, counts = _execute(launch, code, steps, regions, (watched, backwards), seconds)
    regions.hand_back()
    reports = own + [report for report in reports if report[0] == "race"]

    faults: dict[object, Fault] = {}
    touched = defaultdict(set)
    for kind, (*sites, number, offset, count) in reports:
        region = regions.all[number] if number >= 0 else None
        name, space = (region.name, region.space) if region else (None, None)
        statement = code.statements[code.steps[sites[0]].statement]
        if kind in REFUSALS:
            raise Unsupported(REFUSALS[kind].format(**statement._asdict(), buffer=name))
        if kind == "touch":
            touched[number].add(statement)
        elif kind != "sampled":
            site, other = _site(launch, code, *sites[:3]), _site(launch, code, *sites[3:])
            site = site or Site(statement.line, "", (0, 0, 0), (0, 0, 0))  # the kernel's own line
            key = (kind, name, frozenset((s.line, s.action) for s in (site, other) if s))
            first = faults.get(key, Fault(kind, site, other, space, name, offset, 0))
            faults[key] = replace(first, count=first.count + count)
    uses = {
        regions.all[number].name: Use(*regions.spans(number), frozenset(statements))
        for number, statements in touched.items()
        if regions.all[number].space == "global"
    }
    kinds = {kind for kind, _ in own}
    return Observation(
        faults=tuple(faults.values()),
        uses=uses,
        executed=_executed(code, counts),
        shared_bytes=regions.dynamic_shared_bytes(),
        finished=kinds.isdisjoint(ENDINGS),
        sampled="sampled" in kinds,
    )


@lru_cache(maxsize=64)
def _prepare(module: Module, kernel: str) -> tuple[Code, Array]:
    code = Lowering(module, module.kernels[kernel]).code
    flow.assign_roles(code)
    flow.mark_detours(code.steps)
    return code, engine.encode(code.steps)


def _execute(
    launch: Launch, code: Code, steps: Array, regions: Regions, how: tuple[int, bool], time: float
) -> tuple[list[tuple[str, list[int]]], Array]:
    values: dict[str | Symbol, int] = {"%dynamic_smem_size": launch.shared_bytes or 0}
    values |= {"%envreg1": launch.cooperative * PARAMETERS >> 32, "%envreg2": 0}
    for name, sizes in (("ntid", launch.block), ("nctaid", launch.grid)):
        values |= {f"%{name}.{axis}": n for axis, n in zip("xyz", three(sizes), strict=True)}
    values.update(addresses(launch.module).items())
    constants = np.array([c if isinstance(c, int) else values[c] for c in code.constants], "u8")
    sizes = (code.registers, *three(launch.grid), *three(launch.block), *how)
    return engine.execute(steps, constants, regions.table, sizes, time)


def _executed(code: Code, counts: Array) -> Counter[tuple[str, Line]]:
    runs = {step.statement: n for step, n in zip(code.steps, counts.tolist(), strict=True) if n}
    executed: Counter[tuple[str, Line]] = Counter()
    for number, count in runs.items():
        executed[code.statements[number]] += count
    return executed


def _site(launch: Launch, code: Code, step: int, block: int, thread: int) -> Site | None:
    def place(index: int, sizes: tuple[int, ...]) -> tuple[int, int, int]:
        x, y, _ = three(sizes)
        return index % x, index // x % y, index // x // y

    if step < 0:
        return None
    opcode, line = code.statements[code.steps[step].statement]
    action = ACTIONS.get(Kind(code.steps[step].kind), opcode)
    return Site(line, action, place(block, launch.grid), place(thread, launch.block))
