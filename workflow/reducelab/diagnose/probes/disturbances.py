"""Changes that must leave the answer as it is. They show faults that no watcher sees."""

from contextlib import suppress

import numpy as np

from reducelab.diagnose.execute.observation import Contents, Fault, Stopped
from reducelab.diagnose.plan import Traits
from reducelab.diagnose.probes.formula import Formula
from reducelab.diagnose.probes.subject import Subject
from reducelab.numerics.dtypes import Array

FAULTS = {
    "backwards": Fault("race", detail="The answer changes with the order of blocks, or by chance"),
    "padding": Fault("out-of-bounds", detail="The answer changes with what lies past the input"),
    "local": Fault("uninitialised", detail="The answer changes with what local memory held"),
}
ROUNDING = 0.01  # of an answer that is not exact


def faults(
    subject: Subject, formula: Formula | None, contents: Contents, closely: bool, unproven: bool
) -> list[Fault]:
    plan, clean, tries = subject.plan, subject.run(contents), {"backwards": 1}
    if subject.runner.id:  # a stall may meet no other group, and poison may miss a group's core
        if plan.traits.synchronises:
            tries["backwards"] = 2 * closely  # stalls are too slow to try at every size
        # Stray reads are likeliest where no watcher saw all, or the block is no power of two.
        poisons = 32 if closely and (unproven or plan.block & plan.block - 1) else 4
        tries |= {"padding": plan.stated("n"), "local": poisons * plan.traits.has_barrier}

    def same(how: str) -> bool:
        runs = clean, subject.run(contents, how)
        if not formula:
            return _same_outputs(plan.traits, *runs)
        beside = how != "backwards" or _same_floats(formula.holder, *runs)
        return beside and _same_reading(formula, *(formula.reading(contents, k) for k in runs))

    for how, times in tries.items():
        with suppress(Stopped):  # a block may wait for those before it
            if not all(same(how) for _ in range(times)):
                return [FAULTS[how]]
    return []


def _same_reading(formula: Formula, clean: Array, other: Array) -> bool:
    exact = np.all((clean % 1 == 0) & (np.abs(clean) < 2**formula.precision))
    same = np.allclose(other, clean, 0 if exact else ROUNDING, 0.5, True)
    return same or formula.agree(other, clean)


def _same_floats(holder: str, *runs: Contents) -> bool:
    """Any lone float beside the answer, such as a mean that is made from it."""
    names = {k for run in runs for k, each in run.items() if "float" in each.dtype.name} - {holder}
    pairs = (_paired(name, *runs) for name in names)
    return all(np.allclose(a, b, ROUNDING, 0, True) for a, b in pairs if a.size == 1)


def _same_outputs(traits: Traits, *runs: Contents) -> bool:
    """Outputs may change places, unless the kernel's swaps only ever update their own cells."""
    pairs = [_paired(name, *runs) for name in {name for run in runs for name in run}]
    if traits.retries and not traits.tickets:
        scaled = ((a, b, ROUNDING * np.abs(a[np.isfinite(a)]).max(initial=0)) for a, b in pairs)
        return all(np.allclose(a, b, 0, slack, True) for a, b, slack in scaled)
    clean, other = (sum(np.abs(pair[k]).sum() for pair in pairs) for k in (0, 1))
    return np.allclose(other, clean, ROUNDING, 0, True)


def _paired(name: str, *runs: Contents) -> list[Array]:
    """Zeros follow what was written."""
    arrays = [run.get(name, np.zeros(0)).astype(np.float64).reshape(-1) for run in runs]
    return [np.pad(each, (0, max(map(len, arrays)) - each.size)) for each in arrays]
