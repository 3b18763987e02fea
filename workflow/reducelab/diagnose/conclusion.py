"""From the evidence on a launch to its report."""

import math
import re
from typing import Any

from reducelab.catalogue.expressions import count
from reducelab.diagnose import cures, trials, verdict
from reducelab.diagnose.findings import NotRun, Report
from reducelab.diagnose.options import LAYOUTS
from reducelab.diagnose.plan import Argument
from reducelab.diagnose.probes import disturbances
from reducelab.diagnose.probes.values import exact_answer
from reducelab.diagnose.verdict import Evidence


def conclude(evidence: Evidence, report: Report) -> None:
    options, formula = evidence.subject.options, evidence.meant
    if not evidence.stop:
        with evidence.noting_stops():
            trials.run_on_own_data(evidence)
        if evidence.stop and formula and formula.cells == 1 and formula.binning:
            report.exact = float(exact_answer(formula, formula.own()).rounded("float64")[0])
    values = evidence.values
    unexplained = values and verdict.causes(evidence, values) is None
    if unexplained and values and values.erratic and not evidence.faults:
        evidence.disturbed = [disturbances.FAULTS["backwards"]]
    report.findings += verdict.findings(evidence)
    if unexplained and not report.faults:
        if options.insists or options.expect is not None:
            report.add("unknown", "Rounding cannot explain its answer on this data.", cures.RETRACE)
        else:  # it is a plain reduction only of small values, as one that clamps them is
            evidence.formula = evidence.values = None
    _list_checks(evidence, report)
    report.launch = _launch(evidence) | _computation(evidence) | report.launch
    if options.insists and report.verdict == "no-fault":
        message = "It shows no fault, but it does not answer to its input as such a reduction does."
        raise NotRun("unsupported", message, "Leave out --op, --answer and --axis.")


def _list_checks(evidence: Evidence, report: Report) -> None:
    if (watch := evidence.watch) and (watcher := evidence.subject.runner.watcher):
        passed = None if watch.failure and not watch.faults else not watch.faults
        name = f"races, bounds, barriers and unset values ({watcher})"
        report.note(name, passed, watch.failure or watch.gap)
    if evidence.disturbed:
        report.note("the same answer in another order, and over other unset memory", False)
    if evidence.logic and evidence.judged:
        report.note("probes that add up exactly in any order", evidence.logic.right)
    if evidence.in_doubles is not None:
        report.evidence.append(f"With every float made a double, it gives {evidence.in_doubles:,}.")
    if (found := evidence.values) and evidence.formula:
        report.result, report.exact, report.ulp_error = found.result, found.exact, found.ulp_error
        report.bin = found.cell if evidence.formula.cells > 1 else None
        answers = f"{found.answers} answers" if found.answers > 1 else "no difference"
        report.note("repeats", True, f"{answers} in {found.runs} launches")
    elif not evidence.plan.inputs and not evidence.stop:
        report.note("values", None, "it has no input; give its total with --expect")
    else:
        report.note("values", None, "it is no plain sum, dot product, mean, norm or histogram")


def _launch(evidence: Evidence) -> dict[str, Any]:
    plan, runner, formula = evidence.plan, evidence.subject.runner, evidence.meant
    first, then = plan.first, plan.stages[-1] if plan.stages[1:] else None
    shared = [a.value for a in first.arguments if a.kind == "local"] or [first.shared or "0"]
    roles = dict.fromkeys(plan.buffers, "out") | dict.fromkeys(plan.inputs, "input")
    roles |= {**evidence.subject.options.arguments, **(formula.roles if formula else {})}

    def entry(each: Argument) -> dict[str, str | None]:
        role = {"n": "length", "bins": "bins"}.get(each.value, each.kind)
        role = roles[each.value] if each.kind == "buffer" else role
        value = str(plan.scalar(first, each)) if each.kind == "scalar" else None
        type_ = "?" if each.kind == "opaque" else str(each.type)
        return {"name": each.name, "role": role, "type": type_, "value": value}

    return {
        "kernel": first.kernel,
        "then": then and then.kernel,
        "then_block": then and math.prod(then.block),
        "backend": plan.backend,
        "device": runner.id,
        "device_name": runner.name,
        "block": list(first.block),
        "grid": list(plan.grid_of(first)),
        "grid_formula": ", ".join(first.grid),
        "shared_bytes": sum(count(each, plan.names(first)) for each in shared) or None,
        "arguments": list(map(entry, first.arguments)),
        "origins": dict(plan.origins),
    }


def _computation(evidence: Evidence) -> dict[str, Any]:
    subject, plan, formula = evidence.subject, evidence.plan, evidence.meant
    x = next(iter((*(formula.factors if formula else ()), *plan.inputs)), None)
    own = x in subject.runner.own and not subject.options.data
    source = "the program's own" if own else subject.dataset(x) if x else ""
    layout = formula.layout.replace("rows", "block") if formula else None
    return {
        "computes": formula and formula.describe(),
        "op": formula and formula.op,
        "dtype": x and plan.dtypes[x],
        "result_dtype": formula and formula.dtype,
        "data": re.sub("^values:.*", "values", source) if isinstance(source, str) else source.label,
        "n": subject.n if x else None,
        "bins": formula.bins if formula and formula.index else None,
        "answer": layout,
        "answer_in": formula and formula.holder,
        "answer_layout": layout and LAYOUTS[layout],
        "finish": subject.options.finish,
    }
