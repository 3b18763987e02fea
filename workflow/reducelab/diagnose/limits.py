"""Other sizes, other blocks and special values: where a kernel starts to fail."""

import math
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from reducelab.diagnose import cures, trials
from reducelab.diagnose.execute.observation import Stopped
from reducelab.diagnose.findings import FAULTS, Finding, Report
from reducelab.diagnose.plan import GIVEN, KERNEL, Plan
from reducelab.diagnose.probes import logic
from reducelab.diagnose.probes.formula import Formula
from reducelab.diagnose.probes.subject import Subject
from reducelab.diagnose.verdict import KINDS, Evidence, findings
from reducelab.errors import NotMeasured, UserError
from reducelab.numerics.floats import FLOAT_FORMATS

SECONDS = 1.5
BLOCKS = (48, 32, 512)


def find(evidence: Evidence, report: Report) -> None:
    subject, formula, plan = evidence.subject, evidence.meant, evidence.plan
    flat = len(plan.first.block) == len(plan.first.grid) == 1 and subject.n == plan.n
    flat &= not (plan.extents or subject.selective or (formula and formula.shape))
    if flat and plan.inputs:
        _sweep(evidence, report)
    if plan.extents and "d" in "".join(plan.first.grid) and not report.faults:
        _odd_sides(evidence, report)
    if formula and not report.faults:
        small = plan.resized(8 * plan.block)
        fits = flat and plan.n > small.n and not fault_at(evidence, small)
        special_values(formula.on(subject.at(small)) if fits else formula, report)


def fault_at(evidence: Evidence, plan: Plan) -> str | None:
    """The kind of fault that another launch of the same kernel shows. Raises Stopped."""
    subject = evidence.subject.at(replace(plan, origins={**plan.origins, "n": GIVEN}))
    other = Evidence(subject, evidence.meant and evidence.meant.on(subject))
    trials.watch(other, closely=not subject.runner.id)  # Oclgrind is too slow for so many
    if other.faults or not other.formula:
        return next((KINDS.get(each.kind, each.kind) for each in other.faults), None)
    found = logic.probe(other.formula, thorough=False)
    return None if found.right else "repeated" if found.times > 1 else "dropped"


def _cases(evidence: Evidence, plans: Iterable[Plan]) -> list[tuple[Plan, str | None]]:
    found, end = list[tuple[Plan, str | None]](), time.monotonic() + SECONDS
    for each in plans:
        with suppress(NotMeasured, UserError):
            try:
                kind = fault_at(evidence, each)
            except Stopped as stop:
                kind = stop.fault.kind
            found.append((each, kind and kind.replace("timeout", "hang")))
            if time.monotonic() > end or kind in ("timeout", "hang", "crash"):
                break
    return found


def _sweep(evidence: Evidence, report: Report) -> None:
    """For a kernel with a fault this is evidence. For one without, it finds the limits."""
    plan, faulty = evidence.plan, bool(report.faults)
    edges = [4, 32, *(k * plan.block for k in (1, 2, 4, 8))]
    edges += [k * plan.block * then.block[0] for then in plan.stages[1:] for k in (1, 2)]
    sizes = sorted({1, 2, *(edge + step for edge in edges for step in (-1, 0, 1))} - {0})
    sized = _cases(evidence, (plan.resized(plan.lanes * n) for n in sizes))
    passing = [case.n for case, kind in sized if kind is None] + [plan.n] * (not faulty)
    symptoms = {"dropped", "repeated", *(each.kind for each in report.faults)} if faulty else FAULTS
    for case, kind in [(case, kind) for case, kind in sized if kind and kind in symptoms][:1]:
        nearest = min(passing, key=lambda n: abs(n - case.n), default=None)
        beside = f"; n = {nearest:,} passes." if nearest else "."
        if faulty:
            report.evidence.append(f"The smallest failing case found is {case.describe()}{beside}")
        else:
            beside += "" if plan.first.takes_length else " It takes no length."
            report.limits.append(Finding(kind, f"At {case.describe()} it {FAULTS[kind]}{beside}"))
    blocks = [1 << plan.block.bit_length() - 1] if faulty else BLOCKS
    share = 1 if plan.first.takes_length else max(1, plan.n // max(plan.grid * plan.block, 1))
    free = plan.block > 1 and plan.origins["block"] != KERNEL and "<" not in plan.first.kernel
    times = share * max(1, min(8, plan.grid))
    others = (plan.unoptimised().resized(times * b, b) for b in blocks if free and b != plan.block)
    blocked = _cases(evidence, others)
    for case, symptom in blocked:
        if faulty and symptom is None and report.faults[0].kind != "race":
            report.evidence.append(f"It passes at {case.describe()}.")
        elif symptom and not faulty:
            report.limits.append(Finding(symptom, f"At {case.describe()} it {FAULTS[symptom]}."))
    passed = not any(kind for _, kind in sized + blocked)
    tried = f"{len(sized)} sizes" + f", {len(blocked)} blocks" * bool(blocked)
    report.note("other sizes and blocks", passed, tried)


def _odd_sides(evidence: Evidence, report: Report) -> None:
    """For a kernel with several sizes, which its grid follows. Two guessed ones also come apart."""

    def odd(sizes: Iterable[int], apart: int = 0) -> tuple[int, ...]:
        return tuple(size + 1 + size % 2 + apart * k for k, size in enumerate(sizes))

    def tried(grid: Iterable[str]) -> Evidence:
        there = replace(plan, stages=(replace(plan.first, grid=tuple(grid)), *plan.stages[1:]))
        return trials.watch(trials.examine(Subject(there, subject.runner, options)))

    def faults(seen: Evidence) -> list[Finding]:
        return [each for each in findings(seen) if each.kind in FAULTS][:1]

    subject, plan = evidence.subject, evidence.plan
    square = len(plan.extents) == 2 and not (plan.stated("side") or plan.stated("grid"))
    extents = odd(plan.extents, 2 * square)
    known = {**plan.origins, **dict.fromkeys(("n", "side") * evidence.judged, GIVEN)}
    plan = replace(plan, extents=extents, n=math.prod(extents), origins=known)
    options = replace(subject.options, shape=subject.options.shape and odd(subject.options.shape))
    if math.prod(options.shape or extents) == plan.n:
        with suppress(NotMeasured, UserError):
            found, sides = faults(tried(plan.first.grid)), " x ".join(map(str, extents))
            if found and square:  # which did not show the side that the grid follows
                turned = tried(
                    re.sub(r"d(\d)", lambda k: f"d{1 - int(k[1])}", size)
                    for size in plan.first.grid
                )
                found = found if faults(turned) or turned.judged < evidence.judged else []
            report.limits += [replace(f, message=f"At {sides}: {f.message}") for f in found]
            report.note("odd sizes", not found, sides)


def special_values(formula: Formula, report: Report) -> None:
    form = (
        FLOAT_FORMATS.get(formula.subject.plan.dtypes[formula.factors[0]])
        if formula.plain
        else None
    )
    if form is None:
        return
    found, specials = [], {"a subnormal": form.smallest, "an infinity": math.inf, "a NaN": math.nan}
    for name, value in specials.items():
        try:
            got = formula.total(np.where(np.arange(formula.subject.n), 0, value))
        except Stopped as stop:
            kind = stop.fault.kind.replace("timeout", "hang")
            message = f"With {name} in its input it {FAULTS[kind]}."
            found.append(Finding(kind, message, cures.BY_KIND[kind]))
            break
        if value == form.smallest and got != value:
            found.append(Finding("flush-to-zero", "It loses subnormal values.", cures.SUBNORMALS))
        elif not np.array_equal(got, value, equal_nan=True):
            found.append(Finding("unknown", f"With {name} in its input it gives {got}."))
    report.limits += found
    report.note("special values", not found)
