"""The cells that were not measured, gathered by cause."""

from reducelab.report import blocks, words
from reducelab.report.blocks import BAD, Entry, Table, code
from reducelab.report.rows import OPS, Cell, Results, group, place
from reducelab.tables.statuses import FAULTS

ALARMING = (*FAULTS, "compile-error")


def gaps(results: Results) -> Table:
    causes = {text: words.without_figures(text) for text in {c.reason for c in results.failures}}
    gathered = group(results.failures, lambda c: (c.site, c.op, c.status, causes[c.reason]))

    def order(cells: list[Cell]) -> tuple[int, int, int]:
        return place(cells[0].status, ALARMING), cells[0].site.rank, place(cells[0].op, OPS)

    rows: list[list[Entry | str]] = []
    for cells in sorted(gathered.values(), key=order):
        first = min(cells, key=lambda cell: cell.n)
        variants = group(cells, lambda cell: cell.variant.label)
        smallest = {label: min(cell.n for cell in own) for label, own in sorted(variants.items())}
        who = "; ".join(
            ", ".join(map(code, labels)) + (f" from n = {words.size(n)}" if n else "")
            for n, labels in sorted(group(smallest, smallest.__getitem__).items())
        )
        rows.append(
            [
                Entry(first.status, tone=BAD if first.status in ALARMING else None),
                first.site.label,
                first.op,
                Entry(who, note=words.listing(cell.dtype for cell in cells)),
                blocks.number(len(cells)),
                words.gist(first.reason or ""),
            ]
        )
    return Table(("Status", "Device", "Op", "Variants", "Rows", "Reason"), rows)
