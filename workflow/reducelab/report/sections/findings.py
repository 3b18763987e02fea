"""The winners of every device, operation and dtype, in one table."""

from collections.abc import Sequence

from reducelab.report import blocks, words
from reducelab.report.blocks import BLANK, Entry, Table
from reducelab.report.ranking import Standing
from reducelab.report.rows import Timing
from reducelab.report.study import Study


def findings(study: Study) -> Table:
    return Table(
        ("Device", "Op", "Dtype", "n", "Fastest", "Fastest repeatable", "Most accurate"),
        [
            (
                site.label,
                op,
                dtype,
                blocks.extent(each.contest.first, words.data(each.contest.first)),
                *(
                    _winners(study, each, rows)
                    for rows in (each.fastest, each.repeatable, each.accurate)
                ),
            )
            for (site, op, dtype), each in study.standings.items()
        ],
    )


def _winners(study: Study, standing: Standing, rows: Sequence[Timing]) -> Entry:
    if not rows:
        return BLANK
    labels = [blocks.code(row.variant.label) for row in rows]
    who = " = ".join(labels if len(rows) <= 3 else [*labels[:2], f"{len(rows) - 2} more"])
    note = f"{standing.contest.against_baseline(rows[0])}; {study.dossier.on(rows[0]).error_text()}"
    return Entry(who, note=note)
