"""A guess never makes a bug: a fault counts only if the other ordinary launches show one too.

From the first guess, one part of the launch is changed at a time while that does better.
"""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from reducelab.diagnose import doubts
from reducelab.diagnose.acquire.guesses import Guesses
from reducelab.diagnose.execute.observation import Runner, Stopped, slowdown
from reducelab.diagnose.findings import Finding, NotRun
from reducelab.diagnose.options import DEFAULT_N
from reducelab.diagnose.plan import GUESSED, Plan
from reducelab.diagnose.probes.logic import probe
from reducelab.diagnose.probes.subject import Subject
from reducelab.diagnose.trials import examine, watch
from reducelab.diagnose.verdict import Evidence, findings
from reducelab.errors import Unsupported

MOST_LAUNCHES, MOST_TIMEOUTS = 32, 3
SECONDS = 15.0
TINY_N = 16  # for a kernel whose work grows far faster than its length
SIZES = ("order", "grid", "n", "length", "block", "bins", "room", "side", "step")


def search(guesses: Guesses, runner: Runner) -> tuple[Evidence, list[Finding]]:
    """The best launch, and the faults that other guesses showed. Raises NotRun."""
    first = _in_several_blocks(watch(_first(guesses, runner)), guesses)
    best = _climb(first, guesses)
    refitted = doubts.misfits(first) and best.plan.picks.keys() <= {"block", "room", "bins", "side"}
    if findings(best) and findings(first) and not (refitted or (first.stop and not first.logic)):
        best = first
    if findings(best):
        doubts.of_the_fault(best, guesses)
        return best, []
    if doubts.lossy_rows(best) and not best.plan.stated("side"):
        message = f"At {best.plan.describe()} it adds along an axis, but leaves elements out."
        raise NotRun("ambiguous", message, "Give its --shape and --axis, and its launch.")
    worse = [each for each in findings(first)[:1] if each.kind != "timeout"]
    if worse:
        doubts.of_the_pass(first, best, guesses)
    guessed = [part for part in ("order", "grid", "step") if first.plan.origins[part] == GUESSED]
    if best.plan.picks.keys() & guessed and not first.faults:
        worse = []  # a wrong total from a wrong guess says nothing of the kernel
    doubts.of_a_launch_in_place(best, guesses)
    worse = [replace(f, message=f"At {first.plan.describe()}: {f.message}") for f in worse]
    worse += doubts.one_too_far(best)
    if best.plan.origins["n"] == GUESSED and "n" not in best.plan.picks and best.judged:
        # The search was at a small length, to be quick. The answer is wanted at the usual one.
        large = _attempt(best, guesses.plan({**best.plan.picks, "n": DEFAULT_N}))
        if large and large.judged and not findings(large):
            best = replace(large, watch=best.watch)
    return best, worse


def _first(guesses: Guesses, runner: Runner) -> Evidence:
    """With the first block that the device takes."""
    refusals = []
    for block in guesses.choices["block"]:
        try:
            return examine(Subject(guesses.plan({"block": block}), runner, guesses.options))
        except Unsupported as refusal:
            refusals.append(refusal)
    raise refusals[0]


def _in_several_blocks(first: Evidence, guesses: Guesses) -> Evidence:
    """A guess of one block would hide any race between blocks."""
    plan = first.plan
    lone = plan.grid == 1 and plan.origins["grid"] == GUESSED and guesses.own.asks_block
    if lone and plan.extents and not findings(first):
        two = _attempt(first, guesses.plan({**plan.picks, "grid": ("2",)}))
        if two and any(each.between_blocks for each in watch(two).faults):
            return two
    return first


def _climb(first: Evidence, guesses: Guesses) -> Evidence:
    best, parent, began, timeouts = first, None, time.monotonic(), 0
    tried = {_key(guesses.plan(first.plan.picks))}
    thorough = _takes_all(first)
    while parent is not best and (findings(best) or not best.judged):
        parent = best
        for part, value in _suspects(parent, guesses):
            plan = guesses.plan({**parent.plan.picks, part: value})
            if _key(plan) in tried:
                continue
            tried.add(_key(plan))
            spent, faulty = (time.monotonic() - began) / slowdown(), findings(best)
            if faulty and spent > SECONDS:
                why = "That launch is a guess, and there was no time to try the others."
                raise doubts.about(best, why, "Give the launch with --n, --block and --grid.")
            late = not faulty and spent > SECONDS / 3
            if late or len(tried) > MOST_LAUNCHES or timeouts >= MOST_TIMEOUTS:
                return best
            other = _attempt(best, plan)
            timeouts += bool(other and other.stop and other.stop.kind == "timeout")
            if other and thorough and not other.subject.sees_the_end():
                continue  # it only does less
            # Watching is slow and can only add faults, so it is kept for a launch that may win.
            if other and _improves(other, best, first) and (best.faults or not findings(other)):
                watch(other)
            if other and _improves(other, best, first):
                best = other
                if not findings(best) and (best.judged or findings(parent)):
                    break
    return best


def _takes_all(first: Evidence) -> bool:
    """Whether a launch with a fault fits the length that was given, in whatever it computes."""
    if not (first.plan.stated("n") and first.faults) or first.evident or first.stop:
        return False
    return first.subject.sees_the_end() and not _overruns_by_far(first)


def _overruns_by_far(evidence: Evidence) -> bool:
    """As it does if its length is in other units, or each thread takes several elements."""
    strays = any(each.kind == "out-of-bounds" for each in evidence.faults)
    return strays and evidence.subject.overruns(evidence.plan.n + evidence.plan.n // 2)


def _key(plan: Plan) -> str:
    stages = [replace(stage, grid=()) for stage in plan.stages]
    return repr((plan.describe(), plan.bins, plan.skew, plan.extents, stages))


def _attempt(best: Evidence, plan: Plan) -> Evidence | None:
    """None if it is refused. A large launch is costly to examine, so one probe comes first."""
    with suppress(Unsupported, Stopped):
        if plan.n > DEFAULT_N and not plan.stages[1:] and best.formula and best.evident:
            there = best.subject.at(replace(plan, inputs=best.plan.inputs))
            if not probe(best.formula.on(there), thorough=False).right:
                return None
        return examine(best.subject.at(plan))
    return None


def _suspects(evidence: Evidence, guesses: Guesses) -> Iterator[tuple[str, Any]]:
    """The other choices that could do better."""
    plan, formula, choices = evidence.plan, evidence.formula, {**guesses.choices}
    kinds, misfit = {each.kind for each in findings(evidence)}, doubts.misfits(evidence)
    if not kinds:
        parts = ["order", "step", "grid", *["n"] * (plan.grid == 1 or bool(formula)), "bins"]
    elif "timeout" in kinds:
        parts = ["n", "side"]
        choices["n"] = choices["n"] | ({} if plan.stated("n") else {TINY_N: GUESSED})
    elif "race" in kinds and not misfit:  # a smaller launch would only hide it
        parts = ["skew", "step", *["block"] * (not plan.traits.has_barrier)]
        choices["block"] = {k: GUESSED for k in choices["block"] if k in ((1,), (32,))}
    else:
        parts = [*["room", "block"] * misfit, *SIZES]
    overrun = "out-of-bounds" in kinds and plan.stated("n") and not evidence.judged
    if overrun and not _overruns_by_far(evidence):
        choices["length"] = {}  # a smaller one would hide a slip in a guard
    counts = formula and formula.index and plan.bins < plan.n
    return (
        (k, value) for k in parts for value in choices[k] if not (counts and value == "distinct")
    )


def _improves(other: Evidence, best: Evidence, first: Evidence) -> bool:
    def badness(evidence: Evidence) -> tuple[bool, bool, float, int]:
        times = evidence.logic.times if evidence.logic else 0
        miss = round(abs(math.log(times)), 3) if 0 < times < math.inf else math.inf
        return (
            bool(evidence.stop),
            doubts.misfits(evidence),
            miss,
            len({f.kind for f in evidence.faults}),
        )

    plan, crossed = other.plan, any(each.between_blocks for each in best.faults)
    idle = plan.stated("grid") and plan.stated("n") and (plan.grid - 1) * plan.block >= plan.n
    if idle or (plan.grid == 1 and plan.traits.names_block and crossed):
        return False  # with one block at work, any kernel is free of faults between blocks
    if plan.skew == "distinct" and other.formula and other.formula.index and plan.bins < plan.n:
        return False  # it adds into bins, which a race had kept the first launch from showing
    # Terms that were added twice may belong to other outputs. Nothing excuses those that were lost.
    lost = first.evident and first.logic and first.logic.times < 1
    elsewhere = other.subject.partial and not (lost or plan.stated("n"))
    evident = first.evident or (best.logic and best.logic.right)
    if (evident and not other.judged and not elsewhere) or (best.missed and other.missed is None):
        return False  # it only does less
    if not findings(other):
        return (
            bool(findings(best))
            or other.judged
            or doubts.lossy_rows(other) > doubts.lossy_rows(best)
        )
    if not findings(best):
        return bool(other.logic and other.logic.right)
    return badness(other) < badness(best)
