"""What a kernel needs of its host: a cleared output, and its input put back."""

import numpy as np

from reducelab.diagnose import cures
from reducelab.diagnose.findings import Report
from reducelab.diagnose.plan import dtype_of
from reducelab.diagnose.probes.formula import Formula


def needs_clearing(formula: Formula) -> bool:
    written = formula.subject.run(contents := formula.probe())
    stale = (written.get(formula.holder, np.ones(1)) != 0).astype(dtype_of(formula.dtype))
    again = formula.read({formula.holder: stale, **contents})
    return not formula.agree(again, formula.reading(contents, written))


def check(formula: Formula, report: Report) -> None:
    plan, options = formula.subject.plan, formula.subject.options
    report.launch["overwrites_input"] = overwrites = any(k in plan.written for k in plan.inputs)
    if overwrites and not options.restore:
        message = "It overwrites its input, so a second launch adds the first one's sums."
        report.add("repeated", message, cures.BY_KIND["repeated"])
    if not options.clear and needs_clearing(formula):
        message = f"It adds to what {formula.holder} held before, and the host does not clear that."
        report.add("uninitialised", message, cures.CLEAR_FIRST)
