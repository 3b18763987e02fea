"""A guess never makes a bug: a fault counts only if the other ordinary launches show one too."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass, replace

from reducelab.diagnose import verdict
from reducelab.diagnose.acquire.guesses import FILE, GIVEN, GUESSED, TINY_N, Guesses
from reducelab.diagnose.execute.device import slowdown
from reducelab.diagnose.execute.observation import Stopped, Watch
from reducelab.diagnose.findings import FAULTS, Finding, NotRun
from reducelab.diagnose.options import DEFAULT_N
from reducelab.diagnose.plan import Plan
from reducelab.diagnose.probes.logic import probe
from reducelab.diagnose.trials import Trials
from reducelab.diagnose.verdict import Evidence
from reducelab.errors import Unsupported

MOST_LAUNCHES, MOST_TIMEOUTS = 32, 3
SECONDS = 25.0
SIZES = ("grid", "n", "length", "block", "bins", "room", "side", "step")


@dataclass
class Attempt:
    picks: dict[str, int]
    plan: Plan
    evidence: Evidence

    @property
    def faults(self) -> list[Finding]:
        return [f for f in verdict.findings(self.evidence) if f.kind in (*FAULTS, "timeout")]

    @property
    def misfit(self) -> bool:
        """Whether the block does not suit the memory that it shares, which explains any race."""
        strays = ("out-of-bounds", "uninitialised")
        return any(f.kind in strays and f.space in ("shared", None) for f in self.evidence.faults)

    @property
    def badness(self) -> tuple[bool, bool, float, int]:
        logic, faults = self.evidence.logic, self.evidence.faults
        share = logic.got.sum() / logic.wanted.sum() if logic and logic.wanted.any() else 0
        miss = round(abs(math.log(share)), 3) if 0 < share < math.inf else math.inf
        return bool(self.evidence.seen), self.misfit, miss, len({each.kind for each in faults})

    def doubt(self, why: str, cure: str) -> NotRun:
        fault = self.faults[0]
        return NotRun(
            "ambiguous", f"At {self.plan.describe()}: {fault.message} {why}", cure, fault.place
        )

    def suspects(self, guesses: Guesses, trials: Trials) -> list[tuple[str, int]]:
        """The other choices that could do better."""
        kinds, formula = {each.kind for each in self.faults}, self.evidence.formula
        racy = "race" in kinds and not self.misfit
        if not kinds:
            parts = ["grid", *["n"] * (self.plan.grid == 1 or bool(formula)), "bins"]
        elif "timeout" in kinds:
            parts = ["n", "side"]
        elif racy:  # a smaller launch would only hide it
            parts = ["skew", "step", *["block"] * (not guesses.own.has_barrier)]
        else:
            parts = [*["room", "block"] * self.misfit, *SIZES]
        if "out-of-bounds" in kinds and self.plan.stated("n") and not self.evidence.judged:
            # A length in other units overruns by far. A smaller one would hide a slip in a guard.
            roomy = Evidence(self.plan.backend)
            trials.watch(replace(self.plan, slack=self.plan.n // 2), roomy)
            far = any(each.kind == "out-of-bounds" for each in roomy.faults)
            parts = [part for part in parts if far or part != "length"]
        counts = formula and formula.index and self.plan.bins < self.plan.n
        return [
            (part, k)
            for part in parts
            for k, value in enumerate(guesses.choices[part])
            if value != DEFAULT_N
            and (part != "n" or value != TINY_N or "timeout" in kinds)
            and not (racy and part == "block" and value not in ((1,), (32,)))
            and not (counts and value == "distinct")
        ]


def search(trials: Trials, guesses: Guesses) -> tuple[Attempt, list[Finding]]:
    """The best launch, and what the first guess did if that was worse. Raises NotRun."""
    tried: dict[str, Attempt | None] = {}
    refusals: list[Unsupported] = []
    best: Attempt | None = None
    began = time.monotonic()

    def attempt(picks: dict[str, int], watched: bool, known: Watch | None = None) -> Attempt | None:
        plan = guesses.plan(picks)
        stages = [replace(stage, grid=()) for stage in plan.stages]
        key = repr((plan.describe(), plan.bins, plan.skew, plan.extents, stages))
        timeouts = sum(f.kind == "timeout" for a in tried.values() if a for f in a.evidence.seen)
        if key in tried or len(tried) >= MOST_LAUNCHES or timeouts >= MOST_TIMEOUTS:
            return None
        spent = (time.monotonic() - began) / slowdown()
        if best and not best.faults and spent > SECONDS / 3 and not known:
            return None
        if best and best.faults and spent > SECONDS:
            why = "That launch is a guess, and there was no time to try the others."
            raise best.doubt(why, "Give the launch with --n, --block and --grid.")
        tried[key] = None
        try:
            if best and not known and _fails_alike(trials, best, plan):
                return None
            tried[key] = found = Attempt(picks, *trials.examine(plan))
            found.evidence.watch = known
            if known:
                return found
            if watched or (not found.faults and (found.evidence.judged or (best and best.faults))):
                trials.watch(found.plan, found.evidence)
        except Unsupported as refusal:
            refusals.append(refusal)
            return None
        return found

    blocks = range(len(guesses.choices["block"]))
    first = best = next(filter(None, (attempt({"block": k}, True) for k in blocks)), None)
    if best is None or first is None:
        raise refusals[0]
    parent = None
    while parent is not best and (best.faults or not best.evidence.judged):
        parent = best
        for part, k in parent.suspects(guesses, trials):
            other = attempt(parent.picks | {part: k}, bool(parent.evidence.faults))
            if other and _improves(other, best, first, guesses):
                best = other
                if not best.faults and (best.evidence.judged or parent.faults):
                    break
    refitted = first.misfit and best.picks.keys() <= {"block", "room", "bins", "side"}
    if (
        best.faults
        and first.faults
        and not (refitted or (first.evidence.seen and not first.evidence.logic))
    ):
        best = first
    elif best.evidence.watch is None:
        trials.watch(best.plan, best.evidence)
    _refuse_if_in_doubt(first, best, guesses, trials)
    if best.plan.origins["n"] == GUESSED and not best.picks.get("n") and not best.faults:
        # The search was at a small length, to be quick. The answer is wanted at the usual one.
        picks = best.picks | {"n": len(guesses.choices["n"]) - 1}
        large = attempt(picks, False, best.evidence.watch) if best.evidence.judged else None
        best = large if large and large.evidence.judged and not large.faults else best
    worse = [each for each in first.faults[:1] if not best.faults and each.kind != "timeout"]
    return best, [replace(f, message=f"At {first.plan.describe()}: {f.message}") for f in worse]


def _fails_alike(trials: Trials, best: Attempt, plan: Plan) -> bool:
    """A large launch is costly to examine, so one probe comes first."""
    formula = best.evidence.formula
    if (
        plan.n <= DEFAULT_N
        or plan.stages[1:]
        or not (formula and best.evidence.evident and best.faults)
    ):
        return False
    with suppress(Stopped):
        subject = trials.subject(replace(plan, roles=best.plan.roles))
        return not probe(subject, formula, thorough=False).right
    return True


def _improves(other: Attempt, best: Attempt, first: Attempt, guesses: Guesses) -> bool:
    plan, crossed = other.plan, any(each.between_blocks for each in best.evidence.faults)
    idle = plan.stated("grid") and plan.stated("n") and (plan.grid - 1) * plan.block >= plan.n
    if idle or (plan.grid == 1 and guesses.own.names_block and crossed):
        return False  # with one block at work, any kernel is free of faults between blocks
    elsewhere = other.evidence.subject and other.evidence.subject.selective and not plan.stated("n")
    evident = first.evidence.evident or (best.evidence.logic and best.evidence.logic.right)
    if evident and not other.evidence.judged and not elsewhere:
        return False
    if best.evidence.missed and other.evidence.missed is None:
        return False
    if not other.faults:
        return bool(best.faults) or other.evidence.judged
    if not best.faults:
        return bool(other.evidence.logic and other.evidence.logic.right)
    return other.badness < best.badness and bool(other.evidence.watch or not best.evidence.faults)


def _refuse_if_in_doubt(first: Attempt, best: Attempt, guesses: Guesses, trials: Trials) -> None:
    plan, evidence = best.plan, best.evidence

    if not best.faults:
        if all(each.kind == "timeout" for each in first.faults):
            return
        origins = first.plan.origins
        whole = all(origins[part] in (FILE, GIVEN) for part in ("n", "block", "grid"))
        changed = {part for part, pick in best.picks.items() if pick and origins[part] == FILE}
        if "block" in changed or (whole and "grid" in changed):
            flags = f"--n {first.plan.n} --block {first.plan.block} --grid {first.plan.grid}"
            why = "The file seems to launch it so, but its host code may make up for that."
            raise first.doubt(why, f"If that launch is to do the whole job, give {flags}.")
        lone = plan.grid == 1 < first.plan.grid and guesses.own.names_block
        if lone and not (evidence.subject and evidence.subject.selective):
            raise first.doubt("It may be meant for one block.", "Give its --n and --grid.")
        return
    unsure = [
        a.name
        for a in plan.first.arguments
        if a.kind == "scalar"
        and "int" in a.type.dtype
        and a.name not in trials.options.arguments
        and a.name != guesses.length
        and a.value not in ("bins", "block", "grid")
        and not (a.value[0] == "d" and plan.origins["side"] == GIVEN)
    ]
    if not evidence.judged and evidence.subject and not plan.stated("bins"):
        unsure += [
            name for name in evidence.subject.inputs[1:] if "int" in evidence.subject.dtypes[name]
        ]
    strays = [each.access for each in evidence.faults if each.kind == "out-of-bounds"]
    if not plan.stated("bins") and any(each and each.action == "atomic" for each in strays):
        unsure.append("the keys")
    unsure += guesses.macros
    sure = {"race", "barrier-divergence"} if not best.misfit else set()
    if unsure and not sure & {each.kind for each in best.faults} and evidence.faults:
        why = f"That may come from the guessed values of {', '.join(unsure)}."
        raise best.doubt(why, "Give them with --arg NAME=VALUE, --bins or -D.")
    if (
        best.faults[0].kind == "repeated"
        and plan.origins["block"] == plan.origins["grid"] == GUESSED
    ):
        raise best.doubt("It may be meant for fewer threads.", "Give its --block and --grid.")
    alone = plan.origins["n"] == plan.origins["grid"] == GUESSED and not guesses.own.names_block
    if alone and evidence.faults and all(each.between_blocks for each in evidence.faults):
        raise best.doubt("It may be meant for one group.", "Give the launch with --n and --grid.")
