"""Changes that must leave the answer as it is. They show faults that no watcher sees."""

from contextlib import suppress

import numpy as np

from reducelab.diagnose.execute.observation import Contents, Fault, Stopped
from reducelab.diagnose.probes.formula import Formula
from reducelab.diagnose.probes.subject import Subject
from reducelab.numerics.dtypes import Array

FAULTS = {
    "backwards": Fault("race", detail="The answer changes with the order of blocks, or by chance"),
    "padding": Fault("out-of-bounds", detail="The answer changes with what lies past the input"),
    "local": Fault("uninitialised", detail="The answer changes with what local memory held"),
}
ROUNDING = 0.01  # of an answer that is not exact


def faults(subject: Subject, formula: Formula | None, contents: Contents) -> list[Fault]:
    def answer(how: str) -> Array:
        if formula:
            return formula.read(contents, how)
        written = subject.run(contents, how).values()
        return np.array(sum(np.abs(each.astype(np.float64)).sum() for each in written))

    plan, clean, hows = subject.plan, answer(""), ["backwards"]
    if subject.runner.id:  # poison in local memory may miss the core that runs a group
        hows += ["padding"] * plan.stated("n") + ["local"] * 4 * plan.traits.has_barrier
    exact = formula and np.all((clean % 1 == 0) & (np.abs(clean) < 2**formula.precision))
    for how in hows:
        with suppress(Stopped):  # a block may wait for those before it
            other = answer(how)
            same = np.allclose(other, clean, 0 if exact else ROUNDING, 0.5 if formula else 0, True)
            if not (same or (formula and formula.agree(other, clean))):
                return [FAULTS[how]]
    return []
