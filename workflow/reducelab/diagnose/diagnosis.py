"""The experiments on a kernel that compiles, in order, from the user's own launch to its limits."""

import contextlib
from dataclasses import replace

import numpy as np

from reducelab.diagnose import (
    boundaries,
    buffers,
    cures,
    expectation,
    guesses,
    misfits,
    nature,
    rounding,
    shortfalls,
)
from reducelab.diagnose.comparison import compare
from reducelab.diagnose.examination import examine
from reducelab.diagnose.findings import Check, Finding, NotRun, Report, figure
from reducelab.diagnose.inference import Inference
from reducelab.diagnose.lab import Lab
from reducelab.diagnose.options import Options
from reducelab.diagnose.rig import Outcome
from reducelab.diagnose.roles import alterations
from reducelab.diagnose.samples import OWN, PROBE
from reducelab.diagnose.stages import GIVEN
from reducelab.diagnose.stalls import explain_loss
from reducelab.diagnose.suspects import ATOMIC
from reducelab.errors import UserError
from reducelab.isolation.worker import WorkerLost
from reducelab.numerics.answer import Answer
from reducelab.numerics.bounds import spacing
from reducelab.numerics.dtypes import DTYPES, INTEGERS
from reducelab.numerics.error import measure_error
from reducelab.numerics.floats import FLOAT_FORMATS
from reducelab.ops.answers import exact_answer

REPEATS = 20


class Diagnosis:
    def __init__(self, lab: Lab, inference: Inference, options: Options, report: Report) -> None:
        self.lab, self.inference, self.options, self.report = lab, inference, options, report
        self.setup, self.kernel = inference.setup, inference.kernels[0]
        self.outcome: Outcome | None = None
        self.answer: Answer | None = None

    def run(self) -> None:
        lab, report, data = self.lab, self.report, self.inference.data
        if data is not None:
            self.answer = exact_answer(data.op, data.chunks(), data.dtype, data.bins)
            report.exact = rounding.as_number(
                self.answer.rounded(self.setup.result.held_as), 0, self.setup
            )
        else:
            report.exact = self.options.expect
        crash = self.launch()
        if crash and crash.kind == "hang":
            report.findings.append(crash)
            report.checks.append(Check("all other experiments", "not-run", "the kernel hangs"))
            return
        self.find_faults(crash)
        if self.outcome is not None:
            self.judge(self.outcome)
        if self.options.quick:
            report.checks.append(
                Check("other sizes, special values and timing", "not-run", "--quick")
            )
            return
        if self.outcome is not None:
            report.comparison = compare(lab, self.setup, self.answer, report.ulp_error)
        if all(fault.kind != "hang" for fault in report.faults):
            boundaries.sweep(lab, self.setup, report)
        if not report.faults:
            boundaries.special_values(lab, self.setup, report)
            report.limits += misfits.signed_bytes(self.inference)

    def launch(self) -> Finding | None:
        """The launch as given, on the user's data."""
        options = self.options
        poison = () if options.clear else ("output",)
        trial = self.lab.trial(
            self.setup,
            OWN,
            *poison,
            repeats=REPEATS,
            restore=options.restore,
            finish=options.finish,
        )
        try:
            self.outcome = self.lab.perform(trial)
        except WorkerLost as lost:
            self.outcome = None
            return explain_loss(self.lab, self.kernel, self.setup, OWN, lost)
        self.lab.run_seconds = self.outcome.seconds
        return None

    def find_faults(self, crash: Finding | None) -> None:
        lab, inference, launched, settled = self.lab, self.inference, self.setup, True
        with contextlib.suppress(WorkerLost):  # the examination will meet the same end
            if crash is None:
                self.setup, settled = guesses.settle_layout(lab, inference, self.setup)
                own_cells = self.setup.layout == "thread" or (
                    not settled and inference.roles[0].layouts[0] == "thread"
                )
                if own_cells and not self.report.faults and inference.origins["answer"] != GIVEN:
                    nature.require_a_reduction(lab, inference, replace(self.setup, layout="thread"))
        found = examine(lab, inference, self.setup, crash, self.report.faults)
        if found.findings and not self.report.faults:
            misfits.refuse(inference, self.options, {each.kind for each in found.findings})
            self.setup, found = guesses.second_thoughts(lab, inference, self.setup, found)
            if settled and {each.kind for each in found.findings} == {"dropped"}:
                shortfalls.refuse(lab, inference, self.setup, self.options)
        kinds = {finding.kind for finding in found.findings}
        if not settled and kinds and kinds <= {"dropped", "repeated", "unknown"}:
            raise guesses.unsettled(inference)
        if replace(self.setup, room=launched.room) != launched and (crash := self.launch()):
            found.add(crash)
        self.report.findings = found.findings
        self.report.limits += found.limits
        self.report.checks += found.checks
        self.report.evidence += found.evidence
        if not found.findings:
            self.host_faults(found.needs_clearing)
            self.report.findings += buffers.too_short(lab, inference, self.setup)
        self.setup = replace(self.setup, needs_clearing=found.needs_clearing)

    def host_faults(self, needs_clearing: bool) -> None:
        """What the kernel needs from a host that, by the user's flags, does not provide it."""
        if needs_clearing and not self.options.clear:
            message = "The answer depends on what the output held before the launch."
            cure = "Zero the output from the host before each launch."
            self.report.findings.append(Finding("uninitialised", message, cure))
        again = self.lab.trial(self.setup, PROBE, restore=False)
        if (
            not self.options.restore
            and self.setup.overwrites_input
            and not self.lab.perform(again).exact
        ):
            message = "The kernel overwrites its input, so a second launch adds its partials again."
            cure = "Copy the input afresh before each launch."
            self.report.findings.append(Finding("repeated", message, cure))

    def judge(self, outcome: Outcome) -> None:
        """Measure the worst of the answers, and if there is no fault, explain it."""
        report, setup, data = self.report, self.setup, self.inference.data
        if self.answer is None or data is None:
            self.judge_total(outcome)
        else:
            errors = [
                measure_error(each, self.answer, self.error_dtype) for each in outcome.results
            ]
            error, result = max(
                zip(errors, outcome.results, strict=True), key=lambda pair: pair[0].ulp_error
            )
            cell, report.ulp_error = error.worst_cell, error.ulp_error
            report.bin = cell if setup.bins else None
            report.result = rounding.as_number(result, cell, setup)
            report.exact = rounding.as_number(self.answer.rounded(result.dtype.name), cell, setup)
            if not report.faults and error.ulp_error:
                found = rounding.causes(setup, data, self.answer, result, cell, outcome)
                report.findings += [self.unexplained()] if found is None else found
            elif not report.faults and (wraps := rounding.wrapping(setup, self.answer, cell)):
                report.findings.append(wraps)
        if len(outcome.results) > 1 and report.faults:
            report.evidence.append(
                f"{outcome.runs} launches gave {len(outcome.results)} different answers."
            )
        if report.verdict == "rounding":
            atomics = any(
                a.mode in ATOMIC and a.value
                for k in self.inference.kernels
                for a in k.flow.accesses
            )
            stalled = any(finding.kind == "stagnation" for finding in report.findings)
            order = rounding.order_dependence(setup, outcome, atomics and not stalled)
            report.findings += [order] if order else []

    @property
    def error_dtype(self) -> str:
        return self.setup.result.held_as if self.setup.dtype in INTEGERS else self.setup.dtype

    def unexplained(self) -> Finding:
        misfits.refuse(self.inference, self.options, {"unknown"})
        message = (
            "It passes the exact probes, but on this data it is further off than rounding can be."
        )
        if altered := alterations(self.kernel, self.inference.roles[0]):
            first = altered[0]
            message += f" It does more than add: see `{first.operator}` on line {first.place.line}."
            raise NotRun(
                "ambiguous",
                message,
                "If it skips, clamps or quantises values, give data that it takes as they are.",
                altered[0].place,
            )
        return Finding("unknown", message, cures.FRACTIONS)

    def judge_total(self, outcome: Outcome) -> None:
        report, setup, expected = self.report, self.setup, self.options.expect
        assert expected is not None
        totals = [rounding.as_number(each, 0, setup) for each in outcome.results]
        if setup.result.is_float:
            form = FLOAT_FORMATS[setup.result.dtype]
            with np.errstate(over="ignore"):
                expected = float(
                    form.round(np.array(float(expected))).astype(DTYPES[setup.result.dtype])
                )
        elif expected != int(expected):
            raise UserError(f"--expect {figure(expected)}: the kernel's total is {setup.result}.")
        got = max(totals, key=lambda total: abs(total - expected))
        step = spacing(expected, FLOAT_FORMATS[setup.result.dtype]) if setup.result.is_float else 1
        modulus = None if setup.result.is_float else 1 << 8 * setup.result.itemsize
        same = got == expected or (modulus and (got - expected) % modulus == 0)
        report.result, report.exact = got, got if same else expected
        report.ulp_error = 0.0 if same else abs(got - expected) / step
        if same and got != expected:
            message = f"The true total, {figure(expected)}, does not fit {setup.result} and wraps."
            report.findings.append(Finding("overflow", message, cures.WIDEN_INTEGER))
        if not same and not report.faults:
            expectation.judge(self.lab, setup, got, expected, report)
            if report.faults and (
                self.inference.guessed("grid") or self.inference.guessed("block")
            ):
                message = "The total depends on the launch, which had to be guessed."
                raise NotRun("ambiguous", message, "Give the launch with --grid and --block.")
        elif not same and not setup.result.is_float:
            report.findings = [replace(each, basis="observed") for each in report.findings]
