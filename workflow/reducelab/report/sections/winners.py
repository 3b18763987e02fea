"""The winners of every device, operation and dtype, in one table."""

from collections.abc import Sequence

from reducelab.report import words
from reducelab.report.blocks import BLANK, Content, Entry, Line, Table
from reducelab.report.findings import Findings
from reducelab.report.ranking import Ranking
from reducelab.report.timings import against_baseline
from reducelab.report.words import Row


def view(found: Findings) -> Content:
    headers = ("Device and input", "Fastest", "Fastest repeatable", "Most accurate")
    lines = [_line(ranking) for ranking in found.rankings.values()]
    return {"table": Table(headers, lines)} if lines[1:] else {}


def _line(ranking: Ranking) -> Line:
    def entry(winners: Sequence[Row]) -> Entry:
        if not winners:
            return BLANK
        names = [row.name for row in winners]
        who = " = ".join(names if len(names) <= 3 else [*names[:2], f"{len(names) - 2} more"])
        return Entry(who, note=f"{against_baseline(winners[0])}; {ranking.error_text(winners[0])}")

    first = ranking.first
    title = words.link(f"{first.op}, {first.dtype}, {first.site}", words.panel(first))
    where = Entry(title, first.subject, note=f"{words.extent(first)} values, {words.data(first)}")
    return [where, *map(entry, (ranking.fastest, ranking.repeatable, ranking.accurate))]
