"""Other sizes, other blocks and special values: where a kernel starts to fail."""

import math
from collections.abc import Iterator
from dataclasses import replace

from reducelab.diagnose import cures
from reducelab.diagnose.findings import Check, Finding, Report
from reducelab.diagnose.lab import Lab
from reducelab.diagnose.reading.terms import mentions
from reducelab.diagnose.rig import RUNNING
from reducelab.diagnose.samples import PROBE, Sample, impulse
from reducelab.diagnose.setup import Setup
from reducelab.errors import NotMeasured, UserError
from reducelab.isolation.worker import WorkerLost
from reducelab.numerics.floats import FLOAT_FORMATS

SECONDS = 2.0
TRIAL_SECONDS = 3.0
BLOCKS = (48, 32, 512)
SYMPTOMS = {
    "out-of-bounds": "goes outside its input",
    "uninitialised": "reads a slot that its block has not set",
    "dropped": "drops elements",
    "repeated": "adds elements more than once",
    "race": "gives answers that vary",
    "unknown": "gives a wrong answer",
    "hang": "hangs",
    "crash": "crashes",
}


def fault_at(lab: Lab, setup: Setup) -> str | None:
    """The kind of fault that a small launch shows, if any. Raises NotMeasured."""
    try:
        if lab.run(setup, PROBE, "padding", "local", seconds=TRIAL_SECONDS, repeats=2).exact:
            return None
        plain = lab.run(setup, PROBE, seconds=TRIAL_SECONDS, repeats=3)
        if plain.trampled:
            return "out-of-bounds"
        if plain.exact:
            stray = not lab.run(setup, PROBE, "padding", seconds=TRIAL_SECONDS).exact
            return "out-of-bounds" if stray else "uninitialised" if setup.uses_local else "race"
    except WorkerLost as lost:
        if lost.subject != RUNNING or "INVALID_" in str(lost) or "RESOURCES" in str(lost):
            raise NotMeasured(str(lost)) from None
        return lost.status
    assert plain.wanted is not None
    excess = float(plain.wrong.astype(float).sum() - plain.wanted.sum())
    if len(plain.results) > 1:
        return "race"
    return "dropped" if excess < 0 else "repeated" if excess > 0 else "unknown"


def _sizes(setup: Setup, faulty: bool) -> list[int]:
    """A constant grid is not held to sizes that it was never meant to cover."""
    lanes = next(iter(setup.inputs.values())).type.lanes
    edges = [4, 32, *(k * setup.block for k in (1, 2, 4, 8))]
    # Where the partials come to outnumber the second stage's threads.
    edges += [k * setup.block * then.block[0] for then in setup.stages[1:] for k in (1, 2)]
    sizes = {1, 2, *(edge + step for edge in edges for step in (-1, 0, 1))}
    roomy = faulty or mentions(" ".join(setup.first.grid), "n")
    most = max(setup.n, setup.threads)
    return sorted({lanes * n for n in sizes if n > 0 and (roomy or lanes * n <= most)})


def _cases(lab: Lab, setups: Iterator[Setup]) -> Iterator[tuple[Setup, str | None]]:
    allowance = lab.allow(SECONDS)
    for setup in setups:
        try:
            kind = fault_at(lab, setup)
        except (NotMeasured, UserError):
            continue
        yield setup, kind
        if kind in ("hang", "crash") or not allowance.covers():
            return


def sweep(lab: Lab, setup: Setup, report: Report) -> None:
    """For a kernel with a fault this is evidence. For one without, it finds the limits."""
    if setup.fixed_n or not setup.inputs:
        report.checks.append(
            Check("other sizes and blocks", "not-run", "the kernel fixes its size")
        )
        return
    faulty = bool(report.faults)
    cases = list(_cases(lab, (setup.resized(n) for n in _sizes(setup, faulty))))
    passing = [case for case, kind in cases if kind is None] + ([] if faulty else [setup])
    failing = next(((case, kind) for case, kind in cases if kind), None)
    if failing:
        case, kind = failing
        nearest = min(passing, key=lambda other: abs(other.n - case.n), default=None)
        beside = f"; n = {nearest.n:,} passes" if nearest else ""
        if faulty:
            report.evidence.append(f"The smallest failing case found is {case.describe()}{beside}.")
        else:
            cause = "" if setup.first.takes_length else " It takes no length."
            message = f"At {case.describe()} it {SYMPTOMS[kind]}{beside}.{cause}"
            report.limits.append(Finding(kind, message))
    elif faulty and cases:
        report.evidence.append(f"Up to n = {cases[-1][0].n:,}, probes gave the right answer here.")
    tried = [f"{len(cases)} sizes"]
    if not setup.fixed_block and len(setup.first.block) == 1 and setup.block > 1:
        blocks = _other_blocks(lab, setup, report, faulty)
        tried += [f"blocks of {', '.join(map(str, sorted(blocks)))}"] if blocks else []
    status = "failed" if failing or report.limits else "passed"
    report.checks.append(Check("other sizes and blocks", status, "; ".join(tried)))


def _other_blocks(lab: Lab, setup: Setup, report: Report, faulty: bool) -> list[int]:
    below = 1 << (setup.block.bit_length() - 1)
    blocks = [below] if faulty else BLOCKS
    per_block = max(1, min(8, setup.n // setup.block))
    if not setup.first.takes_length:  # then each thread needs its whole share
        per_block *= max(1, setup.n // max(setup.threads, 1))
    setups = (setup.resized(per_block * b, b) for b in blocks if b != setup.block)
    cases = list(_cases(lab, setups))
    for case, kind in cases:
        if faulty and kind is None and report.faults[0].kind != "race":
            report.evidence.append(f"It passes at {case.describe()}.")
        elif kind and not faulty:
            report.limits.append(Finding(kind, f"At {case.describe()} it {SYMPTOMS[kind]}."))
    return [case.block for case, _ in cases]


def special_values(lab: Lab, setup: Setup, report: Report) -> None:
    x = setup.inputs.get("x")
    if x is None or not setup.n:
        return
    if not x.type.is_float:
        _large_integers(lab, setup, x.type.itemsize, report)
        return
    small = setup if setup.fixed_n or setup.n <= 8 * setup.block else setup.resized(8 * setup.block)
    before = len(report.limits)
    tiny = FLOAT_FORMATS[setup.dtype].smallest
    try:
        if not lab.run(small, PROBE).exact:
            small = setup
        seconds = max(TRIAL_SECONDS / 1.5, 8 * lab.run_seconds if small is setup else 0)
        if not lab.run(small, impulse(0, tiny), seconds=seconds).exact:
            message = "It loses subnormal values."
            report.limits.append(Finding("flush-to-zero", message, cures.SUBNORMALS))
        for name, value in (("an infinity", math.inf), ("a NaN", math.nan)):
            sample: Sample = impulse(0, value)
            try:
                outcome = lab.run(small, sample, seconds=seconds)
            except WorkerLost as lost:
                message = f"With {name} in its input it {SYMPTOMS[lost.status]}."
                cure = cures.COMPARE_BITS if lost.status == "hang" else None
                report.limits.append(Finding(lost.status, message, cure))
                break
            if not replace(outcome, trampled=None).exact:
                got = outcome.wrong.astype(float).sum()
                report.limits.append(
                    Finding("unknown", f"With {name} in its input it gives {got}.")
                )
    except (WorkerLost, NotMeasured) as error:
        report.checks.append(Check("special values", "not-run", str(error)))
        return
    status = "failed" if len(report.limits) > before else "passed"
    report.checks.append(Check("special values", status, "a subnormal, an infinity and a NaN"))


def _large_integers(lab: Lab, setup: Setup, itemsize: int, report: Report) -> None:
    """A lone value that a float, or a 32-bit integer, on the way to the total would change."""
    room = 8 * min(itemsize, setup.result.itemsize) - 1
    powers = [power for power in (24, 40) if power < room and not setup.result.is_float]
    if not powers:
        return
    try:
        lost = next((p for p in powers if not lab.run(setup, impulse(0, 2**p + 1)).exact), None)
    except (WorkerLost, NotMeasured) as error:
        report.checks.append(Check("large integers", "not-run", str(error)))
        return
    if lost:
        message = f"It changes a lone 2^{lost} + 1: a narrower type lies on the way to the total."
        report.limits.append(Finding("overflow", message, cures.WIDEN_INTEGER))
    report.checks.append(Check("large integers", "failed" if lost else "passed"))
