"""The cells that were not measured, gathered by cause."""

from reducelab.report import blocks, words
from reducelab.report.blocks import BAD, Content, Entry, Line, Table
from reducelab.report.findings import Findings
from reducelab.report.frames import group, place, rows
from reducelab.report.words import Row
from reducelab.tables.statuses import FAULTS

ALARMING = (*FAULTS, "compile-error")


def view(found: Findings) -> Content:
    lost = found.failures[["site", "op", "dtype", "status", "reason", "name", "n"]]
    lost = lost.assign(cause=lost.reason.map({each: _cause(each) for each in set(lost.reason)}))
    causes = group(rows(lost), lambda row: (row.site, row.op, row.status, row.cause)).values()
    lines = [_line(own) for own in sorted(causes, key=lambda own: place(own[0].status, ALARMING))]
    headers = ("Status", "Device", "Op", "Variants", "Rows", "Reason")
    return {"table": Table(headers, lines)} if lines else {}


def _cause(reason: str | None) -> str:
    """A limit is part of it, where any other figure belongs to one cell."""
    return reason if reason and reason.startswith("cpu_max_n") else words.without_figures(reason)


def _line(cells: list[Row]) -> Line:
    by_size = sorted(cells, key=lambda cell: cell.n)
    first, smallest = by_size[0], [own[0] for own in group(by_size, lambda c: c.name).values()]
    who = "; ".join(
        ", ".join(sorted(row.name for row in own)) + (f" from n = {words.size(n)}" if n else "")
        for n, own in group(smallest, lambda row: row.n * (row.status != "unsupported")).items()
    )
    return [
        *(
            Entry(first.status, tone=BAD if first.status in ALARMING else None),
            first.site,
            first.op,
        ),
        Entry(who, note=words.listing(cell.dtype for cell in cells)),
        blocks.number(len(cells)),
        words.gist(first.reason),
    ]
