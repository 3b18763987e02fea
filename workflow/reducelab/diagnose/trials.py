"""The experiments on one plan, in order: what it computes, what is seen, and the user's data."""

from dataclasses import replace

import numpy as np

from reducelab.diagnose.execute.observation import Contents
from reducelab.diagnose.options import MAX_N, MAX_THREADS
from reducelab.diagnose.plan import Plan
from reducelab.diagnose.probes import disturbances, extremes, logic, values, widening
from reducelab.diagnose.probes.formula import Formula
from reducelab.diagnose.probes.identify import identify
from reducelab.diagnose.probes.roles import with_roles
from reducelab.diagnose.probes.subject import Subject
from reducelab.diagnose.verdict import Evidence
from reducelab.errors import UserError


def examine(subject: Subject) -> Evidence:
    """What a plan computes, and whether rightly."""
    plan, evidence = subject.plan, Evidence(subject)
    if plan.n > MAX_N:
        raise UserError(f"n is {plan.n:,}, and the limit of a check is {MAX_N:,}.")
    if (threads := plan.grid * plan.block) > MAX_THREADS:
        raise UserError(f"The launch has {threads:,} threads; the limit is 2^30.")
    with evidence.noting_stops():
        if not (plan.inputs or plan.written):
            evidence.subject = subject = replace(subject, plan=with_roles(subject))
        if formula := identify(subject):
            found = logic.probe(formula)
            # A divisor can make a map look like a mean.
            if not formula.scaled or max(found.first_weights, default=0) <= 1:
                evidence.subject, evidence.formula, evidence.logic = formula.subject, formula, found
        if not evidence.formula:
            evidence.missed = extremes.missed(subject)
    return evidence


def watch(evidence: Evidence, closely: bool = True) -> Evidence:
    """On varied data, since equal values hide some races. Any integer may be an index.

    A kernel that is no plain reduction may take other branches on the user's data.
    """
    subject, formula = evidence.subject, evidence.formula

    def fill(plan: Plan) -> Contents:
        there = subject.at(plan)
        if formula and formula.binning:
            return formula.on(there).probe()
        return {name: there.keys(name) for name in plan.inputs}

    def fill_with_own(plan: Plan) -> Contents:
        return {**fill(plan), **subject.at(plan).values(*plan.inputs[:1])}

    with evidence.noting_stops():
        if closely and (not evidence.stop or evidence.stop.kind == "crash"):
            evidence.watch = subject.runner.watch(subject.plan, fill)
            plain = formula and formula.binning
            if subject.options.data and not (plain or evidence.faults or evidence.watch.failure):
                evidence.watch = subject.runner.watch(subject.plan, fill_with_own)
        unproven = not evidence.watch or evidence.watch.failure or evidence.watch.trusting
        if not evidence.faults and (formula or unproven):
            contents = formula.probe() if formula else fill(subject.plan)
            evidence.disturbed = disturbances.faults(
                subject, formula, contents, closely, bool(unproven)
            )
    return evidence


def run_on_own_data(evidence: Evidence) -> None:
    subject, options, inputs = evidence.subject, evidence.subject.options, evidence.plan.inputs
    if options.expect is not None:
        if inputs:
            raise UserError("--expect is for a kernel with no input. Give this one's with --data.")
        cells = {name: np.count_nonzero(each) or np.inf for name, each in subject.run({}).items()}
        evidence.formula = (
            Formula(subject, min(cells, key=cells.__getitem__), "thread") if cells else None
        )
    formula, probe = evidence.meant, evidence.logic
    if formula and formula.binning:
        if probe and not (probe.right or evidence.faults or formula.index):
            evidence.logic = logic.locate(formula, probe)
        evidence.values = values.measure(formula)
        if options.expect is not None and evidence.values.ulp_error and not evidence.faults:
            evidence.in_doubles = widening.total_in_doubles(formula)
    elif options.data and 0 < len(inputs) < 3:
        subject.run(subject.values(*inputs))


def hangs(evidence: Evidence, seconds: float) -> bool:
    """A launch that missed its deadline has hung if one of a block or two does so too."""
    subject, plan = evidence.subject, evidence.plan
    if plan.extents:
        return False
    subject.runner.seconds = seconds
    tiny = examine(subject.at(plan.resized(min(plan.n, plan.block + plan.n % plan.block))))
    with tiny.noting_stops():
        if tiny.formula:
            tiny.formula.read(tiny.formula.own())
    return bool(tiny.stop)
