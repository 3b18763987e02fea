"""Variants that are faulty on purpose: how much each loses, from which size, and its cure."""

from reducelab.report import blocks, words
from reducelab.report.blocks import BAD, BLANK, Content, Entry, Line, Table
from reducelab.report.findings import Findings
from reducelab.report.frames import OPS, place
from reducelab.report.totals import Fault


def view(found: Findings) -> Content:
    faults = sorted(found.faults[None], key=lambda f: (place(f.first.op, OPS), f.first.label))
    headers = ("Variant", "Device", "Wrong from", "Wrong runs", "Worst loss", "Cure")
    return {"table": Table(headers, list(map(_line, faults)))} if faults else {}


def _line(fault: Fault) -> Line:
    runs = sum(row.runs for row in fault.totals)
    wrong, worst = sum(row.wrong_runs for row in fault.totals), fault.worst
    at = f"{worst.dataset}, {words.sizes([worst])}"
    return [
        Entry(fault.first.name, note=fault.first.op),
        fault.first.site,
        blocks.extent(fault.wrong[0]) if wrong else "did not show",
        Entry(f"{wrong:,} of {runs:,}", wrong / runs),
        blocks.number(worst.loss, words.percent(worst.loss), at)._replace(tone=BAD)
        if wrong
        else BLANK,
        Entry(fault.cure, note=fault.cure_cost) if fault.cure else BLANK,
    ]
