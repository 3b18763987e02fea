"""Which buffers are inputs: those that a launch leaves as they were."""

import re
from dataclasses import replace

import numpy as np

from reducelab.diagnose.execute.observation import Stopped
from reducelab.diagnose.options import INPUTS
from reducelab.diagnose.plan import PARTIALS, Argument, Plan, Stage, dtype_of
from reducelab.diagnose.probes.subject import Subject
from reducelab.errors import UserError

# A lock or a counter that does not start at zero can make a kernel wait for ever.
SYNCHRONISER = re.compile(r"(?i)(?<!b)lock|mutex|sem|ticket|done|barrier|finish|(flag|count)(?!s)")


def with_roles(subject: Subject) -> Plan:
    plan, roles, buffers = subject.plan, subject.options.arguments, subject.plan.first.buffers
    free = [name for name in buffers if roles.get(name, "x") in INPUTS]
    try:
        changed = _changed(subject, free)
    except Stopped:  # it may wait on a lock that was taken for an input
        locks = [k for k, a in buffers.items() if "int" in a.type.dtype and a.slot and not a.const]
        if not locks:
            raise
        changed = _changed(subject, free := [k for k in free if k not in locks or k in roles])
    inputs = [name for name in free if name not in changed or name in roles]
    if plan.traits.synchronises:  # it leaves a lock or a counter as it found it
        inputs = [k for k in inputs if k in roles or not _may_synchronise(buffers[k])] or inputs
    if not inputs and subject.options.expect is None:  # it works in place
        inputs = sorted(free, key=lambda name: -changed[name])[:1]
    inputs.sort(key=lambda name: roles.get(name) != "x")
    plan = replace(plan, inputs=tuple(inputs), written=tuple(changed))
    return _chained(plan, subject, changed) if plan.stages[1:] else plan


def _may_synchronise(buffer: Argument) -> bool:
    writable = "int" in buffer.type.dtype and not buffer.const
    return writable and bool(SYNCHRONISER.search(buffer.value))


def _changed(subject: Subject, free: list[str]) -> dict[str, int]:
    """How many cells of each buffer the first stage changes, when the free ones hold constants."""
    plan, changed = replace(subject.plan, stages=subject.plan.stages[:1]), dict[str, int]()
    for _ in range(2):  # some outputs are written only once a counter starts at zero
        contents = {
            name: np.full(plan.n, 1 + k % 3 * (plan.bins > 3), dtype_of(each.type.dtype))
            for k, (name, each) in enumerate(plan.buffers.items())
            if name in free and name not in changed and not _may_synchronise(each)
        }
        for name, after in subject.runner.run(plan, contents).items():
            before = np.zeros_like(after)
            before[: plan.n] = contents[name][0] if name in contents else 0
            changed.setdefault(name, int(np.count_nonzero(after != before)))
    return changed


def _chained(plan: Plan, subject: Subject, changed: dict[str, int]) -> Plan:
    """With the second stage reading what the first one leaves."""
    (first, second), roles = plan.stages, subject.options.arguments
    outputs = [name for name in first.buffers if name not in plan.inputs] or plan.inputs
    if not outputs or not second.buffers:
        raise UserError(f"--then: no pointer leads from {first.kernel} to {second.kernel}.")
    leaves = max(outputs, key=lambda name: changed.get(name, 0))
    reads = min(second.buffers.values(), key=lambda a: (roles.get(a.name) != "x", not a.const))

    def wired(stage: Stage, name: str) -> Stage:
        arguments = (
            replace(a, value=PARTIALS) if a is stage.buffers[name] else a for a in stage.arguments
        )
        return replace(stage, arguments=tuple(arguments))

    second = replace(
        second, length="grid" if changed.get(leaves, 0) <= plan.grid else "grid * block"
    )
    inputs = tuple(PARTIALS if name == leaves else name for name in plan.inputs)
    return replace(plan, stages=(wired(first, leaves), wired(second, reads.value)), inputs=inputs)
