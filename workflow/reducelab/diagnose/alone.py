"""Checking a kernel with no program around it."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from reducelab.backends.selection import check_named, select
from reducelab.diagnose import cures, limits, saving, trials
from reducelab.diagnose.acquire import compilation
from reducelab.diagnose.acquire.guesses import Guesses
from reducelab.diagnose.acquire.signature import kernels_named
from reducelab.diagnose.acquire.syntax import Item, Unit
from reducelab.diagnose.conclusion import conclude
from reducelab.diagnose.execute.device import OnDevice
from reducelab.diagnose.execute.observation import Runner, Stopped, Watch
from reducelab.diagnose.execute.oclgrind import WithOclgrind
from reducelab.diagnose.execute.simulated import Simulated
from reducelab.diagnose.findings import Finding, NotRun, Report
from reducelab.diagnose.options import Options
from reducelab.diagnose.probes import host_duties, logic, timing
from reducelab.diagnose.probes.subject import Subject
from reducelab.diagnose.search import search
from reducelab.diagnose.verdict import Evidence, findings
from reducelab.errors import CompileError, NotMeasured, Unsupported
from reducelab.isolation.worker import Worker
from reducelab.measure.supervisor import find_devices

SHORT_SECONDS = 3.0  # for a tiny launch, at which a driver may yet compile
MOST_KERNELS = 8
_WORKERS: dict[str, Worker] = defaultdict(Worker)  # slow to start, so kept for the next check


class Alone:
    def __init__(self, unit: Unit, options: Options, report: Report) -> None:
        self.unit, self.options, self.report = unit, options, report
        worker, is_cuda = _WORKERS[unit.backend], unit.backend == "cuda"
        devices, self.device = find_devices(worker, unit.backend), None
        check_named(devices, [options.device])
        for info in select(devices, [options.device])[:1]:
            self.device = (OnDevice if is_cuda else WithOclgrind)(worker, info, options.timeout)
        if not (runner := Simulated(options.timeout) if is_cuda else self.device):
            absence = " ".join(dict.fromkeys(str(each.reason) for each in devices))
            raise NotRun("no-device", absence, "Run it on a machine with such a device.")
        self.runner: Runner = runner

    def check(self) -> None:
        options, report, device = self.options, self.report, self.device
        searched = self._search(self._compiled(self._choose()))
        kinds = [each.kind for each in searched.faults] + [each.kind for each in report.limits]
        if device and "out-of-bounds" in kinds:
            device.worker.close()  # a stray write may have spoilt it
        evidence = self._settled(searched)
        report.launch = {"output_zeroed": options.clear, "input_restored": options.restore}
        conclude(evidence, report)
        if (
            evidence.stop
            and evidence.stop.kind == "timeout"
            and trials.hangs(evidence, SHORT_SECONDS)
        ):
            message = "The kernel does not finish, even in a tiny launch."
            report.findings = [Finding("hang", message, cures.BY_KIND["hang"])]
        if report.verdict == "no-fault" and (why := evidence.watch and evidence.watch.failure):
            raise NotRun("unsupported", f"Its values are not judged, nor was it watched: {why}.")
        if formula := evidence.values and evidence.meant:
            host_duties.check(formula, report)
        if options.save:
            saving.save(evidence, options.save, report)
        if options.quick or evidence.stop:
            return
        if not device:
            compilation.survey(evidence.plan.build, report)
        self.runner.seconds = min(options.timeout, SHORT_SECONDS)
        limits.find(searched if evidence.formula else Evidence(searched.subject), report)
        if device and evidence.subject.runner is device and formula and not report.faults:
            device.seconds = options.timeout
            with suppress(Stopped):
                report.comparison = timing.compare(device, formula, report.ulp_error)

    def _choose(self) -> list[Item]:
        """The named kernel, or the file's only one, or its only reduction."""
        options, found = self.options, dict[str, Item]()
        then = kernels_named(self.unit, options.then)[:1] if options.then else []
        for item in kernels_named(self.unit, options.kernel):
            found.setdefault(item.qualified, item)
        items = [item for item in found.values() if item not in then] or then
        if 1 < len(items) <= MOST_KERNELS and not options.arguments:
            reductions = list(islice(filter(self._may_reduce, items), 2))
            items = reductions if len(reductions) == 1 else items
        if len(items) > 1:
            message = f"The file has several kernels: {', '.join(i.qualified for i in items)}."
            raise NotRun("ambiguous", message, "Name one with --kernel.")
        return [*items, *then]

    def _may_reduce(self, item: Item) -> bool:
        with suppress(NotRun, Unsupported):
            found = trials.examine(
                Subject(self._compiled([item]).plan({}), self.runner, self.options)
            )
            return bool(found.formula or found.stop)
        return True

    def _compiled(self, items: list[Item]) -> Guesses:
        guesses, arch = Guesses(self.unit, items, self.options), self.options.arch
        while True:
            try:
                if isinstance(self.runner, OnDevice):
                    self.runner.compile(guesses.plan({}))
                else:
                    guesses.build = compilation.for_an_architecture(
                        guesses.plan({}).build, arch, self.report
                    )
                return guesses
            except CompileError as error:
                if not guesses.mend(str(error)):
                    raise

    def _search(self, guesses: Guesses) -> Evidence:
        self.report.note("compilation", True, ", ".join(f"{k} guessed" for k in guesses.macros))
        try:
            best, worse = search(guesses, self.runner)
        except Unsupported as lack:  # where the simulator cannot go, a GPU still can
            if not self.device or self.runner is self.device:
                raise
            self.runner = self.device
            best, worse = search(guesses, self.runner)
            best.watch = Watch(failure=str(lack))
        self.report.limits += worse
        return self._without_the_optimiser(best)

    def _without_the_optimiser(self, found: Evidence) -> Evidence:
        """A fault that only the device shows may be its compiler's."""
        kinds, plan = {each.kind for each in findings(found)}, found.plan
        unseen = found.watch and not (found.watch.faults or found.watch.failure or found.stop)
        steady = "race" not in kinds and not plan.traits.synchronises  # or luck could pass it
        if kinds and steady and unseen and plan.backend == "opencl":
            plain = found.subject.at(plan.unoptimised())
            again = trials.watch(trials.examine(plain), closely=False)
            if again.judged == found.judged and not findings(again):
                message = "This driver's optimiser gives a wrong answer, so it was run without."
                self.report.limits.append(Finding("unsupported", message))
                return replace(again, watch=found.watch)
        return found

    def _settled(self, found: Evidence) -> Evidence:
        """With the shared memory that it used. A GPU gives the number and the time, if the launch
        needs nothing but its arguments."""
        plan, formula, device = found.plan, found.meant, self.device
        if used := found.watch and found.watch.shared_bytes:
            stages = (replace(each, shared=each.shared or str(used)) for each in plan.stages)
            plan = replace(plan, stages=tuple(stages))
        here = replace(found.subject, plan=plan)
        structs = any("." in each.name for stage in plan.stages for each in stage.arguments)
        variables = any(name in plan.traits.variables for name in plan.written)
        movable = not (structs or variables or plan.traits.cooperative or found.faults)
        wanted = formula or self.options.expect is not None
        if device and device is not self.runner and movable and wanted:
            with suppress(Stopped, NotMeasured):
                there = replace(here, runner=device)
                moved = formula and formula.on(there)
                probed = logic.probe(moved) if moved else None
                return replace(found, subject=there, formula=moved, logic=probed)
        return replace(found, subject=here, formula=found.formula and found.formula.on(here))
