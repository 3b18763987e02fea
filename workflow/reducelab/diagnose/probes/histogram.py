"""An input picks bins if a constant in it sends everything to a cell that depends on it."""

from dataclasses import replace

import numpy as np

from reducelab.diagnose.execute.observation import Contents
from reducelab.diagnose.plan import KERNEL
from reducelab.diagnose.probes.formula import Formula
from reducelab.diagnose.probes.subject import Subject


def histogram(subject: Subject, index: str) -> Formula | None:
    plan, n, keys, stated = subject.plan, subject.n, subject.keys(index), subject.options.insists
    low = min(keys.min(), 1) if keys.min() == keys.max() else keys.min()

    def run(first: float, second: float, change: int = n // 2, weight: int = 1) -> Contents:
        both = np.where(np.arange(n) < change, first, second)
        written = subject.run(subject.filled(weight, **{index: both}))
        return {k: each.astype(np.float64) for k, each in written.items() if k not in plan.inputs}

    at_low, last = run(low, low), n - 1
    for other in dict.fromkeys([keys.max(), low + 1, keys[n // 2]]) if at_low else ():
        for holder, moved in run(other, other).items():
            before, cell = at_low.get(holder, moved), int(moved.argmax())
            if not moved[cell] or before[cell : cell + 1].any() or before.sum() < 2 - stated:
                continue
            # Fewer keys must count less. A cell that keeps the latest position shows at the end.
            fewer = (run(*each).get(holder, before) for each in ((low, other), (other, low, last)))
            kept = max(each[: before.size][before[: each.size] != 0].sum() for each in fewer)
            saturates = kept >= before.sum() and not stated
            factors = tuple(name for name in plan.inputs if name != index)
            gain = 1.0
            if factors:
                gain = run(low, low, weight=2).get(holder, np.zeros(1)).sum() / before.sum()
            if saturates or gain not in (1, 2):
                return None
            sized, factors = subject.reaching(before.sum()), factors * int(gain == 2)
            known = plan.stated("bins") or plan.origins["bins"] == KERNEL
            known |= any(a.value == "bins" for a in plan.first.arguments)
            found = Formula(sized, holder, "thread", factors, index=index, bins=plan.bins)
            return _with_binning(found, index, known and cell % plan.bins == other)
    return None


def _with_binning(formula: Formula, index: str, direct: bool) -> Formula:
    """`direct` says that a key was seen to reach the bin of its own number."""
    subject, bins, contents = formula.subject, formula.bins, formula.filled(1)
    keys, unknown = contents[index], replace(formula, binning=None, bins=1)
    if keys.dtype.kind not in "iu" or keys.min() < 0:
        return unknown
    written = subject.run(contents)
    size = written.get(formula.holder, keys[:0]).size
    copies = "one" if size <= bins else "block" if size <= subject.plan.grid * bins else "thread"
    distinct, counts = np.unique(keys, return_counts=True)
    binnings = [(start, by, 0) for start in (0, int(distinct[0])) for by in range(1, 65)]
    for layout in (copies, "rows"):
        got = replace(formula, layout=layout).reading(contents, written)
        for binning in [*binnings, (0, 1, max(min(size, bins), 2))]:
            tried = replace(formula, binning=binning, layout=layout)
            cells = np.asarray(tried.targets({index: distinct}))
            if cells.max() < bins and np.array_equal(got, np.bincount(cells, counts, bins)):
                return tried
    return replace(formula, layout=copies) if direct and keys.max() < bins else unknown
