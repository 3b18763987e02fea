"""Where a search's result still rests on a guess, so that it is no verdict. Most raise NotRun."""

from dataclasses import replace

from reducelab.diagnose.acquire.guesses import Guesses
from reducelab.diagnose.findings import Finding, NotRun
from reducelab.diagnose.plan import FILE, GIVEN, GUESSED
from reducelab.diagnose.trials import watch
from reducelab.diagnose.verdict import Evidence, findings


def misfits(evidence: Evidence) -> bool:
    """Whether the block does not suit the memory that it shares, which explains any race."""
    strays = ("out-of-bounds", "uninitialised")
    return any(each.kind in strays and each.space in ("shared", None) for each in evidence.faults)


def lossy_rows(evidence: Evidence) -> bool:
    """Whether it adds along an axis, but not every element."""
    formula, logic = evidence.formula, evidence.logic
    return bool(formula and formula.shape and logic and 0 < logic.times < 1 and not logic.right)


def about(evidence: Evidence, why: str, cure: str) -> NotRun:
    fault, where = findings(evidence)[0], evidence.plan.describe()
    return NotRun("ambiguous", f"At {where}: {fault.message} {why}", cure, fault.place)


def of_the_pass(first: Evidence, best: Evidence, guesses: Guesses) -> None:
    """The first guess failed, and another launch passed."""
    plan, origins = first.plan, first.plan.origins
    whole = all(origins[part] in (FILE, GIVEN) for part in ("n", "block", "grid"))
    changed = {part for part in origins if origins[part] == FILE != best.plan.origins[part]}
    if "block" in changed or (whole and "grid" in changed):
        flags = f"--n {plan.n} --block {plan.block} --grid {plan.grid}"
        why = "The file seems to launch it so, but its host code may make up for that."
        raise about(first, why, f"If that launch is to do the whole job, give {flags}.")
    if best.plan.grid == 1 < plan.grid and guesses.own.names_block and not best.subject.selective:
        raise about(first, "It may be meant for one block.", "Give its --n and --grid.")


def of_a_launch_in_place(best: Evidence, guesses: Guesses) -> None:
    """It passed with a buffer for each pointer, but the file may give it one for two."""
    plan = best.plan
    for place, same in () if plan.stated("grid") else guesses.kernel.in_place():
        arguments = (replace(a, value=same.get(a.name, a.value)) for a in plan.first.arguments)
        stage = replace(plan.first, arguments=tuple(arguments))
        inputs = tuple(dict.fromkeys(same.get(name, name) for name in plan.inputs))
        found = watch(Evidence(best.subject.at(replace(plan, stages=(stage,), inputs=inputs))))
        if any(each.between_blocks for each in found.faults):
            why = f"Line {place.line} launches it in place, which is safe only with one block."
            raise about(found, why, "Use a second buffer. To check it with two, give its --grid.")


def one_too_far(best: Evidence) -> list[Finding]:
    """A buffer whose length is a guess hides `i <= n`."""
    subject, n = best.subject, best.plan.n
    longer = subject.partial and best.plan.first.takes_length and not best.plan.stated("n")
    if longer and subject.overruns(n) and not subject.overruns(n + 1):
        message = "It reads one element past its length, as `i <= n` does. With --n, that is a bug."
        return [Finding("out-of-bounds", message)]
    return []


def of_the_fault(best: Evidence, guesses: Guesses) -> None:
    """Every launch that was tried failed, but they share the guesses that were not varied."""
    plan, kinds = best.plan, [each.kind for each in findings(best)]
    known = [*guesses.options.arguments, guesses.length and guesses.length.name]
    known += guesses.sides * plan.stated("side")
    integers = [a for a in plan.first.arguments if a.is_integer and a.name not in known]
    unsure = [a.name for a in integers if a.value not in ("bins", "block", "grid")] + [
        *guesses.macros
    ]
    if not plan.stated("bins"):
        unsure += [k for k in plan.inputs[1:] if "int" in plan.dtypes[k] and not best.judged]
        strays = [each.access for each in best.faults if each.kind == "out-of-bounds"]
        unsure += ["the keys"] * any(each and each.action == "atomic" for each in strays)
    sure = not misfits(best) and ("race" in kinds or "barrier-divergence" in kinds)
    if unsure and (best.faults or plan.extents) and not sure:
        why = f"That may come from the guessed values of {', '.join(unsure)}."
        raise about(best, why, "Give them with --arg NAME=VALUE, --bins or -D.")
    if kinds[0] == "repeated" and plan.origins["block"] == plan.origins["grid"] == GUESSED:
        raise about(best, "It may be meant for fewer threads.", "Give its --block and --grid.")
    if kinds[0] == "dropped" and plan.grid == 1 and plan.traits.tickets and not plan.stated("grid"):
        raise about(best, "It may be meant for more blocks.", "Give its --block and --grid.")
    alone = plan.origins["n"] == plan.origins["grid"] == GUESSED and not guesses.own.names_block
    if alone and best.faults and all(each.between_blocks for each in best.faults):
        raise about(best, "It may be meant for one group.", "Give the launch with --n and --grid.")
