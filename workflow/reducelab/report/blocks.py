"""The tables that sections hand to the templates."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from reducelab.report import words
from reducelab.report.contests import ratio, tied
from reducelab.report.rows import Cell, Timing

GOOD, BAD, MIXED, FAINT = "good", "bad", "mixed", "faint"


@dataclass(frozen=True, slots=True)
class Entry:
    """A table's cell. Its tone only underlines what its text says."""

    text: str
    order: float | None = None
    tone: str | None = None
    note: str | None = None  # a second, smaller line


BLANK = Entry("\N{EN DASH}", tone=FAINT)


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[Entry | str]]

    def __bool__(self) -> bool:
        return bool(self.rows)


def code(text: str) -> str:
    return f"`{text}`"


def number(value: float | None, text: str | None = None, tone: str | None = None) -> Entry:
    if value is None:
        return BLANK
    order = sys.float_info.max if math.isinf(value) else value
    return Entry(text or words.rounded(value), order, tone)


def extent(cell: Cell, note: str | None = None) -> Entry:
    return Entry(words.extent(cell), cell.n, note=note)


def duration(row: Timing | None) -> Entry:
    return Entry(words.duration(row.median_us), row.median_us) if row else BLANK


def relative(row: Timing | None, against: Timing | None) -> Entry:
    if row is None or against is None:
        return BLANK
    value = ratio(row, against)
    tie = " (tie)" if row is not against and tied(row, against) else ""
    return Entry(words.factor(value) + tie, value)
