"""Other sizes, other blocks and special values: where a kernel starts to fail."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from reducelab.diagnose import cures
from reducelab.diagnose.execute.observation import Stopped, Subject
from reducelab.diagnose.findings import Finding, Report
from reducelab.diagnose.plan import Plan
from reducelab.diagnose.probes import logic
from reducelab.diagnose.probes.formula import Formula, filled
from reducelab.diagnose.trials import Trials
from reducelab.diagnose.verdict import Evidence
from reducelab.errors import NotMeasured, UserError
from reducelab.numerics.floats import FLOAT_FORMATS

SECONDS = 1.5
BLOCKS = (48, 32, 512)
SYMPTOMS = {
    "out-of-bounds": "goes outside a buffer",
    "uninitialised": "uses a value that was never set",
    "dropped": "drops elements",
    "repeated": "adds elements more than once",
    "barrier-divergence": "has a barrier that some threads miss",
    "race": "has a race",
    "hang": "hangs",
    "crash": "crashes",
}


def wrong_at(subject: Subject, formula: Formula, n: int) -> str | None:
    """The kind of fault that a probe shows, for a formula that was found at length n."""
    formula = replace(formula, divisor=subject.n) if formula.divisor == n else formula
    found = logic.probe(subject, formula, thorough=False)
    return (
        None if found.right else "repeated" if found.got.sum() > found.wanted.sum() else "dropped"
    )


def find_limits(
    trials: Trials, plan: Plan, subject: Subject, formula: Formula | None, report: Report
) -> None:
    def fault_at(other: Plan) -> str | None:
        other = replace(other, origins={**other.origins, "n": "given"})
        there, found = trials.subject(other), Evidence(other.backend, formula=formula)
        if other.backend == "cuda":
            trials.watch(other, found)
        elif formula:  # Oclgrind is too slow for so many
            found.seen = trials.poisoned(other, formula)
        kind = next((each.kind for each in found.faults), None)
        return kind or (wrong_at(there, formula, plan.n) if formula else None)

    flat = len(plan.first.block) == len(plan.first.grid) == 1 and subject.n == plan.n
    flat &= not (plan.extents or subject.selective or (formula and formula.shape))
    if flat and subject.inputs:
        _sweep(plan, fault_at, report)
    if formula and not report.faults:
        small = plan.resized(8 * plan.block)
        fits = flat and plan.n > small.n and not fault_at(small)
        special_values(trials.subject(small) if fits else subject, formula, report)


def _sweep(plan: Plan, fault_at: Callable[[Plan], str | None], report: Report) -> None:
    """For a kernel with a fault this is evidence. For one without, it finds the limits."""

    def cases(plans: Iterable[Plan]) -> list[tuple[Plan, str | None]]:
        found, end = [], time.monotonic() + SECONDS
        for each in plans:
            try:
                found.append((each, fault_at(each)))
            except Stopped as stop:
                return [*found, (each, stop.fault.kind.replace("timeout", "hang"))]
            except (NotMeasured, UserError):
                continue
            if time.monotonic() > end:
                break
        return found

    faulty, lanes = bool(report.faults), max(each.type.lanes for each in plan.first.arguments)
    edges = [4, 32, *(k * plan.block for k in (1, 2, 4, 8))]
    edges += [k * plan.block * then.block[0] for then in plan.stages[1:] for k in (1, 2)]
    sizes = sorted({1, 2, *(edge + step for edge in edges for step in (-1, 0, 1))} - {0})
    sized = cases(plan.resized(lanes * n) for n in sizes)
    passing = [case for case, kind in sized if kind is None] + [plan] * (not faulty)
    for case, kind in [(case, kind) for case, kind in sized if kind][:1]:
        nearest = min(passing, key=lambda other: abs(other.n - case.n), default=None)
        beside = f"; n = {nearest.n:,} passes." if nearest else "."
        if faulty:
            report.evidence.append(f"The smallest failing case found is {case.describe()}{beside}")
        else:
            cause = "" if plan.first.takes_length else " It takes no length."
            report.limits.append(
                Finding(
                    kind, f"At {case.describe()} it {SYMPTOMS.get(kind, 'fails')}{beside}{cause}"
                )
            )
    blocks = [1 << plan.block.bit_length() - 1] if faulty else BLOCKS
    share = 1 if plan.first.takes_length else max(1, plan.n // max(plan.grid * plan.block, 1))
    free = plan.block > 1 and plan.origins["block"] != "the kernel" and "<" not in plan.first.kernel
    times = share * max(1, min(8, plan.grid))
    blocked = cases(plan.resized(times * b, b) for b in blocks if free and b != plan.block)
    for case, symptom in blocked:
        if faulty and symptom is None and report.faults[0].kind != "race":
            report.evidence.append(f"It passes at {case.describe()}.")
        elif symptom and not faulty:
            report.limits.append(
                Finding(symptom, f"At {case.describe()} it {SYMPTOMS.get(symptom, 'fails')}.")
            )
    passed = not any(kind for _, kind in sized + blocked)
    report.note("other sizes and blocks", passed, f"{len(sized)} sizes, {len(blocked)} blocks")


def special_values(subject: Subject, formula: Formula, report: Report) -> None:
    form = FLOAT_FORMATS.get(subject.dtypes[formula.factors[0]] if formula.factors else "")
    if form is None or not formula.plain:
        return
    keys = {formula.index: subject.keys(formula.index, subject.n)} if formula.index else {}
    found = []
    for name, value in (
        ("a subnormal", form.smallest),
        ("an infinity", math.inf),
        ("a NaN", math.nan),
    ):
        try:
            got = formula.read(
                subject, filled(subject, np.where(np.arange(subject.n), 0, value), **keys)
            ).sum()
        except Stopped as stop:
            kind = stop.fault.kind.replace("timeout", "hang")
            found.append(
                Finding(kind, f"With {name} in its input it {SYMPTOMS[kind]}.", cures.BY_KIND[kind])
            )
            break
        if value == form.smallest and got != value:
            found.append(Finding("flush-to-zero", "It loses subnormal values.", cures.SUBNORMALS))
        elif not np.array_equal(got, value, equal_nan=True):
            found.append(Finding("unknown", f"With {name} in its input it gives {got}."))
    report.limits += found
    report.note("special values", not found)
