"""What sections hand to the templates: tables, recommendations and sentences by device."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from reducelab.report import words
from reducelab.report.timings import factor, ratio, tied
from reducelab.report.words import Row

GOOD, BAD, SAME, MIXED, FAINT = "good", "bad", "same", "mixed", "faint"

Content: TypeAlias = dict[str, Any]  # for a view's template; empty where there is nothing to show


class Entry(NamedTuple):
    """A table's cell. Its tone only underlines what its text says."""

    text: str
    order: float | None = None
    tone: str | None = None
    note: str | None = None  # a second, smaller line


BLANK = Entry("\N{EN DASH}", tone=FAINT)
Line: TypeAlias = Sequence[Entry | str]


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Any]  # lines, or what the template makes each from
    pinned: Line = ()  # stays under the headings, however the rest is sorted or filtered

    def __bool__(self) -> bool:
        return bool(self.rows)


class Pick(NamedTuple):
    need: str
    who: str
    detail: str
    call: str | None = None  # the same kernel from Python


class Account(NamedTuple):
    """What happened on the device of one row."""

    row: Row
    sentences: Sequence[Any]  # or what the template makes each from


def number(value: float | None, text: str = "", note: str = "", tone: str | None = None) -> Entry:
    if value is None or math.isnan(value):
        return BLANK
    return Entry(text or words.rounded(value), min(value, sys.float_info.max), tone, note)


def extent(cell: Row, note: str | None = None) -> Entry:
    return Entry(words.extent(cell), cell.n, note=note)


def timed_input(row: Row) -> Entry:
    return extent(row, f"{row.op}, {row.dtype}, {words.data(row)}, {row.cache}")


def duration(row: Row | None) -> Entry:
    return Entry(words.time(row), row.median_us) if row else BLANK


def relative(row: Row, against: Row | None, named: bool = True) -> Entry:
    if against is None:
        return BLANK
    tie = " (tie)" if row.unit != against.unit and tied(row, against) else ""
    note = against.name if named else None
    return Entry(factor(row, against) + tie, ratio(row, against), note=note)


def compared(tests: int, differing: int, noun: str = "input") -> Entry:
    """Whether the bits were the same."""
    if differing:
        return Entry(f"≠ in {differing:,} of {words.count(tests, noun)}", tone=MIXED)
    return Entry(f"= no difference in {words.count(tests, noun)}", tone=SAME) if tests else BLANK
