"""What a kernel needs of its host: a cleared output, and its input put back."""

import numpy as np

from reducelab.diagnose import cures
from reducelab.diagnose.execute.observation import Subject
from reducelab.diagnose.findings import Report
from reducelab.diagnose.options import Options
from reducelab.diagnose.plan import dtype_of
from reducelab.diagnose.probes.formula import Formula
from reducelab.diagnose.probes.logic import probe_contents


def check(subject: Subject, formula: Formula, options: Options, report: Report) -> bool:
    """Whether the output must be cleared."""
    contents, holder = probe_contents(subject, formula), formula.holder
    written = subject.run(contents, "")
    report.launch["overwrites_input"] = overwrites = not written.keys().isdisjoint(subject.inputs)
    if overwrites and not options.restore:
        message = "It overwrites its input, so a second launch adds the first one's sums."
        report.add("repeated", message, cures.BY_KIND["repeated"])
    stale = (written.get(holder, np.ones(1)) != 0).astype(dtype_of(subject.dtypes[holder]))
    again = formula.read(subject, {holder: stale, **contents})
    clears = not formula.agree(subject, again, formula.reading(subject, contents, written))
    if clears and not options.clear:
        message = f"It adds to what {holder} held before, and the host does not clear that."
        report.add("uninitialised", message, cures.CLEAR_FIRST)
    return clears
