"""The last experiments, which every kind of subject shares, and the report that comes of them."""

import re
from typing import Any

import numpy as np

from reducelab.diagnose import cures, verdict
from reducelab.diagnose.execute.observation import Stopped, Subject
from reducelab.diagnose.findings import NotRun, Report
from reducelab.diagnose.options import LAYOUTS, Options
from reducelab.diagnose.probes import data, logic, values
from reducelab.diagnose.probes.formula import Formula
from reducelab.diagnose.verdict import Evidence
from reducelab.errors import UserError


def conclude(evidence: Evidence, options: Options, report: Report, watcher: str) -> None:
    if evidence.subject and not evidence.seen:
        try:
            _run_on_own_data(evidence, evidence.subject, options, report)
        except Stopped as stop:
            evidence.seen = (stop.fault,)
    report.findings += verdict.findings(evidence)
    if evidence.values and not report.faults and verdict.causes(evidence, evidence.values) is None:
        if evidence.insisted or options.expect is not None:
            report.add("unknown", "Rounding cannot explain its answer on this data.", cures.RETRACE)
        else:  # it is a plain reduction only of small values, as one that clamps them is
            evidence.formula = evidence.values = None
    _list_checks(evidence, report, watcher)
    if evidence.subject:
        report.launch = _describe(evidence.subject, evidence.meant, options) | report.launch
    if formula := evidence.meant:
        roles = dict(zip(dict.fromkeys(formula.factors), "xy", strict=False))
        for each in report.launch.get("arguments", []):
            each["role"] = (
                "index" if each["name"] == formula.index else roles.get(each["name"], each["role"])
            )
    if options.insists and report.verdict == "no-fault":
        message = "It shows no fault, but it does not answer to its input as such a reduction does."
        raise NotRun("unsupported", message, "Leave out --op, --answer and --axis.")


def _run_on_own_data(
    evidence: Evidence, subject: Subject, options: Options, report: Report
) -> None:
    if options.expect is not None:
        if subject.inputs:
            raise UserError("--expect is for a kernel with no input. Give this one's with --data.")
        cells = {k: int(np.count_nonzero(each)) for k, each in subject.run({}, "").items()}
        holder = min(cells, key=lambda name: cells[name] or np.inf, default=None)
        evidence.formula = Formula(holder, "thread") if holder else None
    formula, probe = evidence.meant, evidence.logic
    if formula and formula.binning:
        if probe and not (probe.right or probe.varies or evidence.faults or formula.index):
            evidence.logic = logic.locate(subject, formula, probe)
        try:
            evidence.values = values.measure(subject, formula, options.finish, options.expect)
        except Stopped:
            if formula.plain and not formula.index:
                own = values.own_contents(subject, formula)
                report.exact = float(formula.totals(own, subject.n)[0])
            raise
    elif options.data and 0 < len(subject.inputs) < 3:
        subject.run(subject.values(subject.inputs, subject.n), "")


def _list_checks(evidence: Evidence, report: Report, watcher: str) -> None:
    if watch := evidence.watch:
        passed = None if watch.failure and not watch.faults else not watch.faults
        name = f"races, bounds, barriers and unset values ({watcher})"
        report.note(name, passed, watch.failure or watch.gap)
    if evidence.logic and evidence.judged:
        report.note("probes that add up exactly in any order", evidence.logic.right)
    if (found := evidence.values) and evidence.formula:
        report.result, report.exact, report.ulp_error = found.result, found.exact, found.ulp_error
        report.bin = found.cell if evidence.formula.cells > 1 else None
        answers = f"{found.answers} answers" if found.answers > 1 else "no difference"
        report.note("repeats", True, f"{answers} in {found.runs} launches")
    elif evidence.subject and not evidence.subject.inputs:
        report.note("values", None, "it has no input; give its total with --expect")
    else:
        report.note("values", None, "it is no plain sum, dot product, mean, norm or histogram")


def _describe(subject: Subject, formula: Formula | None, options: Options) -> dict[str, Any]:
    dtype = next(
        (subject.dtypes[k] for k in (*(formula.factors if formula else ()), *subject.inputs)), None
    )
    source = data.dataset(options, dtype) if dtype else ""
    layout = formula.layout.replace("rows", "block") if formula else None
    return {
        "computes": formula and formula.describe(subject.n),
        "op": formula and formula.op,
        "dtype": dtype,
        "result_dtype": formula and subject.dtypes[formula.holder],
        "data": re.sub("^values:.*", "values", source) if isinstance(source, str) else source.label,
        "n": subject.n if subject.inputs else None,
        "bins": formula.bins if formula and formula.index else None,
        "answer": layout,
        "answer_in": formula and formula.holder,
        "answer_layout": layout and LAYOUTS[layout],
        "finish": options.finish,
    }
