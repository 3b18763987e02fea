"""Checking a kernel with no program around it."""

import math
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from reducelab.backends.selection import check_named, select
from reducelab.catalogue.expressions import count
from reducelab.diagnose import cures, saving
from reducelab.diagnose.acquire import signature
from reducelab.diagnose.acquire.compilation import Architectures, virtual
from reducelab.diagnose.acquire.guesses import Guesses
from reducelab.diagnose.acquire.syntax import Item, Unit
from reducelab.diagnose.conclusion import conclude
from reducelab.diagnose.execute.device import OnDevice
from reducelab.diagnose.execute.observation import Stopped, Watch
from reducelab.diagnose.execute.oclgrind import Oclgrind
from reducelab.diagnose.execute.simulated import Simulated
from reducelab.diagnose.findings import Finding, NotRun, Report
from reducelab.diagnose.options import Options
from reducelab.diagnose.plan import Argument, Plan
from reducelab.diagnose.probes import boundaries, host_duties, logic, timing, values, widening
from reducelab.diagnose.search import search
from reducelab.diagnose.trials import Trials
from reducelab.diagnose.verdict import Evidence
from reducelab.errors import CompileError, NotMeasured, Unsupported
from reducelab.isolation.worker import Worker
from reducelab.measure.supervisor import find_devices

SHORT_SECONDS = 3.0  # for a tiny launch, at which a driver may yet compile
MOST_KERNELS = 8
_WORKERS: dict[str, Worker] = defaultdict(Worker)  # slow to start, so kept for the next check


class Alone:
    def __init__(self, unit: Unit, options: Options, report: Report) -> None:
        self.unit, self.options, self.report = unit, options, report
        worker, backend = _WORKERS[unit.program.backend], unit.program.backend
        devices, self.device = find_devices(worker, backend), None
        if any(each.status == "ok" for each in devices) or options.device != "auto":
            check_named(devices, [options.device])
            self.device = OnDevice(worker, select(devices, [options.device])[0], options.timeout)
        if backend == "cuda":
            simulator = Simulated(options.timeout)
            self.trials = Trials(options, simulator, simulator)
        elif self.device:
            watcher = Oclgrind(_WORKERS[Oclgrind.name], self.device.info.limits)
            self.trials = Trials(options, self.device, watcher)
        else:
            absence = " ".join(dict.fromkeys(str(each.reason) for each in devices))
            raise NotRun("no-device", absence, "Run it on a machine with such a device.")

    def check(self) -> None:
        options, report = self.options, self.report
        plan, evidence = self._search(self._compiled(self._choose()))
        kinds = [each.kind for each in evidence.faults] + [each.kind for each in report.limits]
        if self.device and "out-of-bounds" in kinds:
            self.device.worker.close()  # a stray write may have spoilt it
        searched = plan
        if used := evidence.watch and evidence.watch.shared_bytes:
            stages = (replace(each, shared=each.shared or str(used)) for each in plan.stages)
            plan = replace(plan, stages=tuple(stages))
        device = self._move_to_device(plan, evidence)
        report.launch = _describe(plan, device, options)
        self._conclude(plan, evidence)
        subject, formula = evidence.subject, evidence.meant if evidence.values else None
        clears = (
            host_duties.check(subject, formula, options, report) if subject and formula else True
        )
        if options.save:
            saving.save(plan, evidence, clears, options.save, report)
        if options.quick or evidence.seen or not subject:
            return
        if plan.backend == "cuda" and not self.device:
            Architectures(plan.build, report).survey()
        self.trials.runner.seconds = min(options.timeout, SHORT_SECONDS)
        boundaries.find_limits(self.trials, searched, subject, evidence.meant, report)
        if device and formula and not report.faults:
            device.seconds = options.timeout
            with suppress(Stopped):
                contents, error = values.own_contents(subject, formula), report.ulp_error
                report.comparison = timing.compare(device, plan, formula, contents, clears, error)

    def _choose(self) -> list[Item]:
        """The named kernel, or the file's only one, or its only reduction."""
        options, found = self.options, dict[str, Item]()
        then = signature.kernels_named(self.unit, options.then)[:1] if options.then else []
        for item in signature.kernels_named(self.unit, options.kernel):
            found.setdefault(item.qualified, item)
        items = [item for item in found.values() if item not in then] or then
        if 1 < len(items) <= MOST_KERNELS and not options.arguments:
            reductions = list(islice(filter(self._may_reduce, items), 2))
            items = reductions if len(reductions) == 1 else items
        if len(items) > 1:
            listed = ", ".join(each.qualified for each in items)
            message = f"The file has several kernels: {listed}."
            raise NotRun("ambiguous", message, "Name one with --kernel.")
        return [*items, *then]

    def _may_reduce(self, item: Item) -> bool:
        try:
            evidence = self.trials.examine(self._compiled([item]).plan({}))[1]
        except (NotRun, Unsupported):
            return True
        return bool(evidence.formula or evidence.seen)

    def _compiled(self, items: list[Item]) -> Guesses:
        guesses = Guesses(self.unit, items, self.options)
        while True:
            try:
                if guesses.backend == "cuda":
                    architectures = Architectures(guesses.plan({}).build, self.report)
                    arch = virtual(architectures.choose(self.options.arch))
                    guesses.build = replace(guesses.build, arch=arch)
                elif self.device:
                    self.device.compile(guesses.plan({}))
                return guesses
            except CompileError as error:
                if not guesses.mend(str(error)):
                    raise

    def _search(self, guesses: Guesses) -> tuple[Plan, Evidence]:
        self.report.note("compilation", True, ", ".join(f"{k} guessed" for k in guesses.macros))
        try:
            best, limits = search(self.trials, guesses)
        except Unsupported as lack:  # where the simulator cannot go, a GPU still can
            if not self.device or self.trials.runner is self.device:
                raise
            self.trials = Trials(self.options, self.device, None)
            best, limits = search(self.trials, guesses)
            best.evidence.watch = Watch(failure=str(lack))
        self.report.limits += limits
        return best.plan, best.evidence

    def _move_to_device(self, plan: Plan, evidence: Evidence) -> OnDevice | None:
        """A GPU gives the number and the time, if the launch needs nothing but its arguments."""
        device, subject, formula = self.device, evidence.subject, evidence.meant
        if device is None or device is self.trials.runner:
            return device
        structs = any("." in each.name for stage in plan.stages for each in stage.arguments)
        variables = plan.variables.keys() & plan.roles.keys()  # those that it writes
        if structs or variables or plan.traits.cooperative or evidence.faults or not subject:
            return None
        there = replace(subject, run=partial(device.run, plan), repeats=device.repeats)
        with suppress(Stopped, NotMeasured):
            if formula or self.options.expect is not None:
                evidence.logic = logic.probe(there, formula) if formula else None
                evidence.subject = there
                return device
        return None

    def _conclude(self, plan: Plan, evidence: Evidence) -> None:
        report, watcher = self.report, self.trials.watcher
        conclude(evidence, self.options, report, watcher.name if watcher else Simulated.name)
        if [each.kind for each in evidence.seen] == ["timeout"] and self._hangs(plan):
            message = "The kernel does not finish, even in a tiny launch."
            report.findings = [Finding("hang", message, cures.BY_KIND["hang"])]
        if report.verdict == "no-fault" and (why := evidence.watch and evidence.watch.failure):
            raise NotRun("unsupported", f"Its values are not judged, nor was it watched: {why}.")
        if report.verdict == "rounding" and self.options.expect is not None:
            widening.judge_total(self.trials, plan, evidence, report)

    def _hangs(self, plan: Plan) -> bool:
        """A launch that missed its deadline has hung if one of a block or two does so too."""
        if plan.extents:
            return False
        self.trials.runner.seconds = SHORT_SECONDS
        found = self.trials.examine(plan.resized(min(plan.n, plan.block + plan.n % plan.block)))[1]
        try:
            if found.subject and found.formula:
                found.subject.run(values.own_contents(found.subject, found.formula), "")
        except Stopped:
            return True
        return bool(found.seen)


def _describe(plan: Plan, on: OnDevice | None, options: Options) -> dict[str, Any]:
    first, then = plan.first, plan.stages[1] if plan.stages[1:] else None
    shared = [a.value for a in first.arguments if a.kind == "local"] or [first.shared or "0"]

    def entry(each: Argument) -> dict[str, str | None]:
        role = {"n": "length", "bins": "bins"}.get(each.value, each.kind)
        role = plan.roles.get(each.name, "out") if each.kind == "buffer" else role
        value = str(plan.scalar(first, each)) if each.kind == "scalar" else None
        return {"name": each.name, "role": role, "type": str(each.type), "value": value}

    return {
        "kernel": first.kernel,
        "then": then and then.kernel,
        "then_block": then and math.prod(then.block),
        "backend": plan.backend,
        "device": on and on.info.id,
        "device_name": on.info.name if on else Simulated.name,
        "block": list(first.block),
        "grid": list(plan.grid_of(first)),
        "grid_formula": ", ".join(first.grid),
        "shared_bytes": sum(count(each, plan.names(first)) for each in shared) or None,
        "arguments": list(map(entry, first.arguments)),
        "output_zeroed": options.clear,
        "input_restored": options.restore,
        "origins": dict(plan.origins),
    }
