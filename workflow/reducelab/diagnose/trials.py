"""The experiments on one plan, in order, with their evidence."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from reducelab.diagnose.acquire.guesses import GUESSED, chained
from reducelab.diagnose.execute.device import OnDevice, room
from reducelab.diagnose.execute.observation import (
    Contents,
    Fault,
    Runner,
    Stopped,
    Subject,
    Watcher,
)
from reducelab.diagnose.options import MAX_N, MAX_THREADS, Options
from reducelab.diagnose.plan import INPUTS, PARTIALS, Plan, dtype_of
from reducelab.diagnose.probes import data, extremes, logic
from reducelab.diagnose.probes.formula import Formula
from reducelab.diagnose.probes.identify import identify
from reducelab.diagnose.verdict import Evidence
from reducelab.errors import UserError

# A lock or a counter that does not start at zero can make a kernel wait for ever.
SYNCHRONISERS = ("lock", "mutex", "sem", "flag", "ticket", "done", "count", "barrier", "finish")
POISONS = {
    "padding": Fault("out-of-bounds", detail="The answer changes with what lies past the input"),
    "local": Fault("uninitialised", detail="The answer changes with what local memory held"),
}


def probed(evidence: Evidence, subject: Subject, options: Options) -> None:
    evidence.subject = subject
    evidence.subject, evidence.formula = identify(subject, options)
    if evidence.formula:
        evidence.logic = logic.probe(evidence.subject, evidence.formula)
        if evidence.formula.scaled and max(evidence.logic.first_weights, default=0) > 1:
            evidence.formula = evidence.logic = None  # the divisor only made a map look like a mean
    if not evidence.formula:
        evidence.missed = extremes.missed(evidence.subject)


def picks_a_part(sizes: tuple[int, ...], n: int, usual: set[float]) -> bool:
    """Whether some integer argument is neither a size of the launch nor a side of the input."""
    odd = [size for size in sizes if size not in {0, 1, n, n / 2, n / 4, 4 * n, 8 * n, *usual}]
    return bool(odd) and math.prod(odd) != n


@dataclass
class Trials:
    options: Options
    runner: Runner
    watcher: Watcher | None

    def examine(self, plan: Plan) -> tuple[Plan, Evidence]:
        """What a plan computes, and whether rightly. The plan comes back with its roles."""
        if plan.n > MAX_N:
            raise UserError(f"n is {plan.n:,}, and the limit of a check is {MAX_N:,}.")
        if (threads := plan.grid * plan.block) > MAX_THREADS:
            raise UserError(f"The launch has {threads:,} threads; the limit is 2^30.")
        evidence = Evidence(plan.backend, insisted=self.options.insists)
        try:
            try:
                plan = self._with_roles(plan)
            except Stopped:  # it may wait on a lock that we took for an input
                later = [
                    a
                    for a in plan.buffers.values()
                    if "int" in a.type.dtype and not a.const and a.slot
                ]
                if not later:
                    raise
                zeroed = {each.value: "scratch" for each in later}
                plan = self._with_roles(replace(plan, roles={**zeroed, **plan.roles}))
            probed(evidence, self.subject(plan), self.options)
        except Stopped as stop:
            evidence.seen = (stop.fault,)
        return plan, evidence

    def _with_roles(self, plan: Plan) -> Plan:
        """A buffer that a launch leaves as it was is an input."""
        alone = replace(plan, stages=plan.stages[:1])
        roles = {name: role for name, role in plan.roles.items() if name in alone.buffers}
        free = [name for name in alone.buffers if roles.get(name, "x") in INPUTS]
        written: dict[str, int] = {}
        for _ in range(2):  # some outputs are written only once a counter starts at zero
            contents = {
                name: np.full(plan.n, 1 + k % 3 * (plan.bins > 3), dtype_of(each.type.dtype))
                for k, (name, each) in enumerate(alone.buffers.items())
                if name in free and name not in written
                if each.const or not any(word in name.lower() for word in SYNCHRONISERS)
            }
            for name, after in self.runner.run(alone, contents).items():
                before = np.zeros_like(after)
                before[: plan.n] = contents[name][0] if name in contents else 0
                written.setdefault(name, int(np.count_nonzero(after != before)))
        inputs = [name for name in free if name not in written or name in roles]
        if not inputs and self.options.expect is None:  # it works in place
            inputs = sorted(free, key=lambda name: -written[name])[:1]
        found = {
            name: "input" if name in inputs else "out" for name in {**alone.buffers, **written}
        }
        plan = replace(plan, roles={**plan.roles, **found, **roles})
        if len(plan.stages) == 1:
            return plan
        outputs = [name for name in alone.buffers if plan.roles[name] == "out"] or inputs
        if not outputs:
            raise UserError(f"--then: {plan.first.kernel} leaves no partials.")
        partials = max(outputs, key=lambda name: written.get(name, 0))
        return chained(plan, partials, written.get(partials, 0))

    def subject(self, plan: Plan) -> Subject:
        options, first = self.options, plan.first
        dtypes = {name: each.type.dtype for name, each in plan.buffers.items()}
        inputs = [
            a.value
            for a in first.arguments
            if a.kind == "buffer" and plan.roles.get(a.name) in ("input", *INPUTS)
        ]
        integers = [a for a in first.arguments if a.kind == "scalar" and "int" in a.type.dtype]
        sizes = tuple(int(plan.scalar(first, each)) for each in integers)
        usual = {plan.block, plan.grid, *(plan.n / a.type.lanes for a in first.arguments)}
        usual |= {plan.bins} | {
            k for k, a in zip(sizes, integers, strict=True) if "grid" in a.value
        }
        last = [a.value for a in plan.stages[-1].arguments if a.kind == "buffer"]
        holders = [name for name, role in options.arguments.items() if role == "out"]
        holders = (
            ([name for name in last if name != PARTIALS] or last) if plan.stages[1:] else holders
        )
        return Subject(
            partial(self.runner.run, plan),
            {**plan.variables, **dtypes},
            tuple(sorted(inputs, key=lambda name: plan.roles.get(name) != "x")),
            plan.n,
            lambda names, n: data.values(options, {name: dtypes[name] for name in names}, n),
            lambda name, n: data.keys(options, dtypes[name], n, plan.bins, plan.skew),
            plan.bins,
            grid=1 if plan.stages[1:] else plan.grid,
            block=plan.block,
            sizes=sizes,
            floats=plan.traits.floats,
            room=0 if plan.stated("n") else room(plan),
            takes_length=first.takes_length or bool(plan.extents),
            knows_bins=plan.stated("bins") or any(a.value == "bins" for a in integers),
            selective=picks_a_part(sizes, plan.n, usual)
            or (bool(plan.extents) and plan.origins.get("side") == GUESSED),
            lanes=plan.buffers[inputs[0]].type.lanes if inputs else 1,
            staged=bool(plan.stages[1:]),
            holders=tuple(holders),
            roles={name: role for name, role in plan.roles.items() if role in INPUTS},
            repeats=self.runner.repeats,
            atomics=plan.traits.has_atomics,
        )

    def watch(self, plan: Plan, evidence: Evidence) -> None:
        """On varied data, since equal values hide some races. Any integer may be an index."""
        formula = evidence.formula

        def fill(plan: Plan) -> Contents:
            subject = self.subject(plan)
            if formula and formula.binning:
                return logic.probe_contents(subject, formula)
            return {name: subject.keys(name, plan.n) for name in subject.inputs}

        try:
            if self.watcher and not any(each.kind != "crash" for each in evidence.seen):
                evidence.watch = self.watcher.watch(plan, fill)
            unwatched = not evidence.watch or evidence.watch.failure
            if isinstance(self.runner, OnDevice) and formula and not evidence.faults:
                evidence.seen = self.poisoned(plan, formula)
            if unwatched and not (evidence.faults or evidence.judged):
                evidence.seen = self._reordered(plan, fill(plan))
        except Stopped as stop:
            evidence.seen = (stop.fault,)

    def _reordered(self, plan: Plan, contents: Contents) -> tuple[Fault, ...]:
        """With no watcher, a race shows only as a total that is far from the same in each order."""
        plan = replace(
            plan, traits=replace(plan.traits, has_atomics=True)
        )  # so that it is reordered
        runs = [self.runner.run(plan, contents, how).values() for how in ("", "backwards") * 2]
        totals = [sum(np.abs(each.astype(np.float64)).sum() for each in run) for run in runs]
        varies = Fault("race", detail="The answer changes from one order of blocks to another")
        return (varies,) * bool(np.ptp(totals) > max(totals) / 100)

    def poisoned(self, plan: Plan, formula: Formula) -> tuple[Fault, ...]:
        """With no watcher, a stray read shows only by what it brings into the answer."""
        subject = self.subject(plan)
        contents = logic.probe_contents(subject, formula)
        clean, again = (formula.read(subject, contents) for _ in range(2))

        def differs(place: str) -> bool:
            return not formula.agree(subject, formula.read(subject, contents, place), clean)

        tried = {"padding": plan.stated("n"), "local": plan.traits.has_barrier}
        return tuple(
            fault
            for place, fault in POISONS.items()
            if tried[place] and formula.agree(subject, again, clean)
            if any(map(differs, [place] * (4 if place == "local" else 1)))  # it may miss a core
        )
