"""The search for faults in one launch: exact probes, poison, and a checker, weighed together."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np

from reducelab.diagnose import buffers, cures, nature
from reducelab.diagnose.checkers.oclgrind import Oclgrind
from reducelab.diagnose.checkers.sanitizer import Sanitizer
from reducelab.diagnose.checkers.session import Inspection
from reducelab.diagnose.findings import Check, Finding, NotRun, counted, figure
from reducelab.diagnose.inference import Inference
from reducelab.diagnose.kernel import Kernel
from reducelab.diagnose.lab import Lab
from reducelab.diagnose.rig import RUNNING, Outcome
from reducelab.diagnose.roles import no_reduction
from reducelab.diagnose.samples import DENSE, OWN, PROBE, Sample
from reducelab.diagnose.setup import Setup
from reducelab.diagnose.stalls import TINY_SECONDS, explain_loss
from reducelab.diagnose.suspects import Suspect, never_cleared, suspects, synchronisation
from reducelab.diagnose.weights import miscounted, misweighed
from reducelab.isolation.worker import WorkerLost

PROBE_SECONDS = 2.5
REPEATS, POISON_TRIES = 8, 4
SIGNED, FRACTIONS = Sample("probe:1", signed=True), Sample("probe:2", scale=0.125)


@dataclass
class Examination:
    findings: list[Finding] = field(default_factory=list)
    limits: list[Finding] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    evidence: list[str] = field(default_factory=list)
    needs_clearing: bool = True

    def add(self, finding: Finding) -> None:
        """The first finding of each kind is the one kept. A later one may confirm it."""
        for position, other in enumerate(self.findings):
            if other.kind == finding.kind:
                if finding.basis == "observed":
                    self.findings[position] = replace(other, basis="observed")
                return
        self.findings.append(finding)


def examine(
    lab: Lab,
    inference: Inference,
    setup: Setup,
    crash: Finding | None = None,
    known: Sequence[Finding] = (),
) -> Examination:
    """`crash` is what became of the user's own launch, and `known` what the source shows."""
    examiner = _Examiner(lab, inference, setup, crash)
    examiner.found.findings += known
    return examiner.run()


class _Examiner:
    def __init__(self, lab: Lab, inference: Inference, setup: Setup, crash: Finding | None) -> None:
        self.lab, self.inference, self.setup, self.crash = lab, inference, setup, crash
        self.found = Examination()
        self.failed: tuple[Sample, Outcome] | None = None
        self.poisoned: list[Finding] = []
        self.sample = PROBE

    def run(self) -> Examination:
        tool = Sanitizer if self.setup.backend == "cuda" else Oclgrind
        sync = synchronisation(self.inference.kernels)
        with closing(tool(self.lab, self.setup, sync)) as checker:
            try:
                if self.crash is None:
                    self.experiment()
            except WorkerLost as lost:
                kernel = self.inference.kernels[0]
                self.crash = explain_loss(self.lab, kernel, self.setup, self.sample, lost)
            if self.crash and self.crash.kind == "hang":
                self.found.add(self.crash)
                return self.found
            inspections = checker.inspections()
        if any(map(_misleads_oclgrind, self.inference.kernels)) and not self.poisoned:
            inspections = list(map(_without_unset_values, inspections))
        self.weigh(inspections)
        return self.found

    def attempt(self, sample: Sample, *poison: str, repeats: int = 1) -> Outcome:
        self.sample = sample
        return self.lab.run(self.setup, sample, *poison, repeats=repeats)

    def experiment(self) -> None:
        if not self.setup.inputs:
            self.found.checks.append(Check("exact probes", "not-run", "the kernel has no input"))
            self.poison(OWN, self.attempt(OWN, repeats=2))
            return
        allowance, plain = self.lab.allow(PROBE_SECONDS), self.attempt(PROBE, repeats=REPEATS)
        self.failed, done, cut = None if plain.exact else (PROBE, plain), 1, False
        for sample in self.probes():
            cut = done > 2 and not allowance.covers(self.lab.run_seconds)
            if self.failed or cut:
                break
            outcome, done = self.attempt(sample), done + 1
            if not outcome.exact:
                again = self.attempt(sample, repeats=REPEATS)
                distinct = {each.tobytes(): each for each in (*outcome.results, *again.results)}
                self.failed = sample, replace(again, results=list(distinct.values()))
        detail = counted(done, "input") + (
            "; there was no time to cover every element" if cut else ""
        )
        self.found.checks.append(
            Check("exact probes", "failed" if self.failed else "passed", detail)
        )
        steady = len((self.failed[1] if self.failed else plain).results) == 1
        status = "passed" if steady else "failed"
        self.found.checks.append(Check("repeated launches", status, f"{plain.runs} on a probe"))
        self.poison(PROBE, plain)

    def probes(self) -> Iterator[Sample]:
        setup, x = self.setup, self.setup.inputs.get("x")
        if x is None:
            return
        signed = not x.type.dtype.startswith("u") and not setup.result.dtype.startswith("u")
        yield SIGNED if signed else Sample("probe:1")
        yield FRACTIONS if x.type.is_float else Sample("probe:2")
        width = setup.exact_up_to // 2
        if setup.n > width // (2 if setup.op == "dot" else 1):  # then those had gaps
            yield from (Sample(DENSE, (at, at + width)) for at in range(0, setup.n, width))

    def poison(self, sample: Sample, plain: Outcome) -> None:
        def changes(place: str) -> bool:
            """A NaN, a lost launch, or a change in an integer answer that is otherwise steady."""
            for _ in range(2):
                try:
                    seconds = max(TINY_SECONDS, 8 * plain.seconds)
                    tries = POISON_TRIES if place == "local" else 1
                    outcome = self.lab.run(
                        self.setup, sample, place, seconds=seconds, repeats=tries
                    )
                except WorkerLost as lost:
                    if lost.subject != RUNNING:
                        raise
                    return True

                if (outcome.trampled and place == "padding") or (
                    _has_nan(outcome) and not _has_nan(plain)
                ):
                    return True
                steady = len(plain.results) == 1 and not self.setup.result.is_float
                if not steady or not self.moved(outcome, plain, place):
                    return False
            again = self.attempt(sample, repeats=REPEATS).results
            return all(each.tobytes() == plain.result.tobytes() for each in again)

        setup, checks = self.setup, self.found.checks
        if setup.inputs and any(each.kind == "uninitialised" for each in self.found.findings):
            why = "a variable that is never set could pick up the poison"
            checks.append(Check("poisoned padding", "not-run", why))
        elif setup.inputs:
            if stray := changes("padding"):
                message = "The kernel goes outside its input: what lies there changes the answer."
                if setup.overwrites_input:
                    message = "The kernel reads or writes outside its input."
                self.poisoned.append(Finding("out-of-bounds", message, cures.bounds("global")))
            checks.append(Check("poisoned padding", "failed" if stray else "passed"))
        if setup.uses_local:
            if unset := changes("local") or self.tail_is_unset():
                message = f"What an earlier kernel left in {setup.local} changes the answer."
                finding = Finding("uninitialised", message, cures.UNSET)
                named = next(iter(never_cleared(self.inference.kernels[0])), finding)
                self.poisoned.append(replace(named, basis="observed"))
            checks.append(Check(f"poisoned {setup.local}", "failed" if unset else "passed"))
        plain_partials = self.inference.roles[0].result.lanes == 1
        if len(setup.stages) > 1 and setup.layout in ("block", "thread") and plain_partials:
            if stray := changes("partials"):
                self.past_the_partials()
            checks.append(Check("poisoned partials", "failed" if stray else "passed"))
        dirty = self.attempt(sample, "output")
        self.found.needs_clearing = needs = dirty.result.tobytes() != plain.result.tobytes()
        detail = "the host must zero it before each launch" if needs else "it need not be zeroed"
        checks.append(Check("poisoned output", "passed", detail))

    def moved(self, outcome: Outcome, plain: Outcome, place: str) -> bool:
        """A race too can move a wrong answer, but by less than one poisoned integer does."""
        x = self.setup.inputs.get("x")
        wide = self.failed and place == "padding" and x and x.type.itemsize >= 4
        if wide and not self.setup.bins:
            return abs(float(outcome.result[0]) - float(plain.result[0])) > 1 << 23
        return any(each.tobytes() != plain.result.tobytes() for each in outcome.results)

    def past_the_partials(self) -> None:
        """A fault if the second stage is told their number, in a unit that is certain."""
        then = self.setup.stages[1]
        message = f"{then.kernel} reads past the last partial."
        if then.takes_elements and not self.inference.kernels[1].vector_lanes:
            self.poisoned.append(Finding("out-of-bounds", message, cures.bounds("global")))
        else:
            message += " It is right only if the host has put zeros there."
            self.found.limits.append(Finding("uninitialised", message, cures.bounds("global")))

    def tail_is_unset(self) -> bool:
        """A late block finds what earlier blocks left, and not the poison. So run it alone."""
        tail = self.setup.n % self.setup.block
        if not (self.failed and tail and self.setup.grid > 1) or self.setup.fixed_n:
            return False
        alone = self.setup.resized(tail)
        poisoned = self.lab.run(alone, PROBE, "local", repeats=3)
        return not poisoned.exact and self.lab.run(alone, PROBE, repeats=3).exact

    def weigh(self, inspections: list[Inspection]) -> None:
        found, wrong = self.found, bool(self.failed or self.crash or self.poisoned)
        watched_whole = any(i.setup == self.setup and not i.failure for i in inspections)
        unsteady = bool(self.failed and len(self.failed[1].results) > 1)
        for inspection in inspections:
            counts = False
            stray = any(finding.kind == "out-of-bounds" for finding in inspection.findings)
            for finding in inspection.findings:
                if stray and finding.kind == "uninitialised":  # what a stray read gives
                    continue

                # A race does not depend on the size, but a bad index may.
                elsewhere = inspection.setup != self.setup and finding.kind != "race"
                if not elsewhere or (wrong and not watched_whole):
                    found.add(finding)
                    counts = True
                elif inspection.setup and all(finding.kind != f.kind for f in found.limits):
                    message = f"At {inspection.setup.describe()}: {finding.message}"
                    found.limits.append(replace(finding, message=message))
            found.checks.append(_as_check(inspection, self.setup, counts))
        # Past a divergent barrier, a CPU driver runs the code that a work-item had left.
        derailed = watched_whole and any(f.kind == "barrier-divergence" for f in found.findings)
        for finding in self.poisoned:
            if not (
                derailed and self.setup.backend == "opencl" and finding.kind == "out-of-bounds"
            ):
                found.add(finding)
        watched = self.setup.backend == "opencl" and not inspections[0].failure
        guesses = suspects(self.inference.kernels[0], self.setup)
        if watched:  # Oclgrind forgets a store once the same work-group's atomics have followed it
            guesses = [guess for guess in guesses if guess.erases_atomics]
        if any(each.name.startswith("races") and not each.failure for each in inspections):
            guesses = [guess for guess in guesses if not guess.for_a_checker]
        if guesses or not watched:
            self.by_accesses(guesses + self.overlaps(unsteady))
        if self.crash:
            if not found.findings:
                self.rule_out_the_driver(inspections)
            found.add(self.crash)
        elif self.failed:
            self.describe_failure(*self.failed)
            if not found.findings:
                nature.require_a_sum(self.lab, self.inference, self.setup)
                if not unsteady:
                    self.rule_out_the_driver(inspections)
                doubts = [s.finding for s in guesses] + [
                    f for i in inspections for f in i.harmless if unsteady
                ]
                self.blame_logic(*self.failed, doubts)
        found.limits = [f for f in found.limits if all(f.kind != g.kind for g in found.findings)]

    def overlaps(self, unsteady: bool) -> list[Suspect]:
        if self.crash or self.poisoned or (self.failed and not unsteady):
            return []  # then it is not certain where the partials lie
        found = buffers.overwritten_early(self.lab, self.inference, self.setup)
        return [Suspect(finding, certain=True) for finding in found]

    def by_accesses(self, guesses: list[Suspect]) -> None:
        suspect = next((guess for guess in guesses if guess.certain), None)
        if suspect:
            certain = suspect.finding
            seen = self.failed or any(finding.kind == "race" for finding in self.found.findings)
            self.found.findings = [f for f in self.found.findings if f.kind != "race"]
            self.found.add(replace(certain, basis="observed") if seen else certain)
        detail = "judged from the source, and not by a checker"
        name = f"races in {self.setup.local if suspect and suspect.is_local else 'global memory'}"
        self.found.checks.append(Check(name, "failed" if suspect else "passed", detail))

    def describe_failure(self, sample: Sample, outcome: Outcome) -> None:
        assert outcome.wanted is not None
        got = outcome.wrong.astype(np.float64)
        cell = int((got != outcome.wanted).argmax())
        if got[cell] != outcome.wanted[cell]:
            where = f" in bin {cell:,}" if self.setup.bins else ""
            self.found.evidence.append(
                f"On a probe that adds up exactly in any order it gives {figure(float(got[cell]))}"
                f"{where}, not {figure(float(outcome.wanted[cell]))}, so this is not rounding."
            )

    def rule_out_the_driver(self, inspections: list[Inspection]) -> None:
        """A launch that a simulator finds right and clean, and the device does not, is in doubt."""
        first = inspections[0]
        clean = all(not each.findings and not each.failure for each in inspections)
        if self.setup.backend != "opencl" or not (clean and first.right and first.setup):
            return
        try:
            outcome = self.lab.run(first.setup, PROBE, repeats=REPEATS)
            if outcome.wanted is None or any(map(outcome.is_right, outcome.results)):
                return
            if len(outcome.results) > 1:
                return
        except WorkerLost:
            pass
        raise NotRun(
            "unsupported",
            f"At {first.setup.describe()} the kernel fails on this device, but under Oclgrind it "
            "is right and breaks no rule. The device's compiler may be at fault.",
            "Try another OpenCL device or driver, with --device.",
        )

    def blame_logic(self, sample: Sample, outcome: Outcome, doubts: list[Finding]) -> None:
        """A probe failed, and neither the poison nor a checker says why."""
        found, setup = self.found, self.setup
        # Past this size a wrong total is rounded, and then it may vary with no race.
        unrounded = all(np.abs(r.astype(float)).max() <= setup.exact_up_to for r in outcome.results)
        varied = len(outcome.results) if unrounded else 1
        if varied == 1 and not (doubts or setup.result.is_float):  # then any data adds up exactly
            varied = len(self.attempt(OWN, repeats=4 * REPEATS).results)
        if doubts:
            found.add(replace(doubts[0], basis="observed"))
        elif varied > 1:
            message = f"One input that adds up exactly gave {varied} different answers."
            cure = cures.barrier(setup.backend) if setup.uses_local else cures.atomic(setup.backend)
            if setup.overwrites_input and not setup.uses_local:
                cure = cures.barrier(setup.backend, "GLOBAL") + cures.IN_PLACE
            found.add(Finding("race", message, cure))
        elif sample in (SIGNED, FRACTIONS) and self.attempt(Sample(sample.dataset)).exact:
            what, cure = (
                ("negative values", cures.SIGNS)
                if sample.signed
                else ("fractions", cures.FRACTIONS)
            )
            found.add(
                Finding("unknown", f"It adds positive whole numbers rightly, but not {what}.", cure)
            )
        else:
            assert outcome.wanted is not None
            plain = Sample(sample.dataset, sample.window)
            offset = "x" in setup.inputs and self.attempt(Sample("ones", (0, 0))).result.any()
            if offset and setup.layout == "thread":
                raise no_reduction(
                    self.inference.kernels[0], "its cells are not zero for an input of zeros"
                )
            if setup.bins and not offset:
                found.findings += miscounted(setup, outcome)
            if "x" in setup.inputs and not (offset or found.findings):
                found.findings += misweighed(self.lab, setup, plain)
                self.blame_second_stage(plain)
            if not found.findings:
                message, cure = "It gets an exact probe wrong.", cures.RETRACE
                if offset:
                    message, cure = "The answer is not zero when every element is.", cures.UNSET
                elif setup.bins and outcome.wrong.astype(float).sum() == outcome.wanted.sum():
                    message, cure = (
                        "Values land in the wrong bins.",
                        "Check how the bin is indexed.",
                    )
                found.add(Finding("unknown", message, cure))

    def blame_second_stage(self, sample: Sample) -> None:
        found, setup = self.found, self.setup
        if len(setup.stages) > 1 and self.lab.run(setup.first_alone(), sample).exact:
            found.evidence.append(
                "The first launch's partials add up rightly, so the fault is in the second, of "
                f"{setup.stages[1].kernel}."
            )
            found.findings = [replace(each, cure=cures.EVERY_PARTIAL) for each in found.findings]


def _misleads_oclgrind(kernel: Kernel) -> bool:
    """It takes a float16's `.hi` to be unset, and so too a cell that an exchange has set."""
    exchanges = (a for a in kernel.flow.accesses if a.mode == "exchange" and not a.is_global)
    return kernel.swizzles or any(exchanges)


def _without_unset_values(inspection: Inspection) -> Inspection:
    kept = [finding for finding in inspection.findings if finding.kind != "uninitialised"]
    if kept == inspection.findings:
        return inspection
    note = "its report of an unset value is set aside, since it misjudges swizzles and exchanges"
    return replace(
        inspection, findings=kept, partial="; ".join(filter(None, [inspection.partial, note]))
    )


def _has_nan(outcome: Outcome) -> bool:
    return bool(np.isnan(np.array(outcome.results, np.float64)).any())


def _as_check(inspection: Inspection, setup: Setup, counts: bool) -> Check:
    stop = next((f for f in inspection.harmless if f.kind == "barrier-divergence"), None)
    if stop and not counts:
        where = f" at {stop.place.file}:{stop.place.line}" if stop.place else ""
        why = "a call that part of a warp did not make; harmless only if those threads had returned"
        return Check(inspection.name, "not-run", f"it stopped{where}, on {why}")
    if inspection.failure and not counts:
        return Check(inspection.name, "not-run", inspection.failure)
    notes = [inspection.partial] if inspection.partial else []
    if inspection.setup and inspection.setup != setup:
        notes.append(f"at {inspection.setup.describe()}")
    if inspection.harmless and not counts:
        notes.append("it flags only accesses that a retry loop, a lock or a counter makes safe")
    return Check(inspection.name, "failed" if counts else "passed", "; ".join(notes))
