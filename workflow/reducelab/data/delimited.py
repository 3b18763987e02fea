"""One column of a CSV or TSV file, as spreadsheets save them.

Titles above the header, empty rows and notes set apart below the table are not data. Any other row
gives a value or an error that names its line.
"""

import csv
import io
import re
import unicodedata
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reducelab.data.datafile import DataFile, unchosen
from reducelab.data.formats import Stored
from reducelab.data.numerals import is_number, parse_column
from reducelab.errors import UserError
from reducelab.numerics.dtypes import FLOATS, Array

MAX_BYTES = 32 << 20  # Text has no header that gives its length: every plan parses all of it.
SAMPLE_ROWS = 200  # The header must be within these.
DELIMITERS = "\t;|,"  # The comma is last, because it may be a decimal mark.

TOTAL = re.compile(r"((grand |sub-? ?)?totals?|sum|summe|gesamt|somme|totale|totaal)\s*:?", re.I)
FAILED_VALUE = re.compile(r"[-+.,(]?\d.*|#\S+[!?]|#?n/?a|null|none|-+", re.I)


class Row(NamedTuple):
    line: int
    cells: list[str]  # stripped, and ending at the last that is not empty
    after_gap: bool

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    def cell(self, place: int) -> str:
        return self.cells[place] if place < len(self.cells) else ""


def open_delimited(file: DataFile) -> Stored:
    path = Path(file.path)
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"text is limited to {MAX_BYTES >> 20} MiB; save it as .npy or Parquet")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError("it is not UTF-8 text; save it as CSV UTF-8") from None

    delimiter = _delimiter(text, file.column)
    sample = list(islice(_rows(text, delimiter), SAMPLE_ROWS))
    place, header = _locate(sample, file.column)
    rows = (row for row in _rows(text, delimiter) if not header or row.line > header.line)
    cells, lines, gap = _column(rows, place, header)
    values = parse_column(cells, lines, "," if delimiter == ";" else ".", file.dtype in FLOATS)
    doubts = []
    if gap:
        doubts.append(f"the empty row above line {gap} is skipped; is a value missing there?")
    if _ends_in_its_sum(values):
        doubts.append(f"line {lines[-1]} is the sum of those above; if it is a total, delete it")
    for doubt in doubts:
        warnings.warn(f"{file.path}: {doubt}", stacklevel=1)
    return Stored(values.dtype, values.size, lambda: values)


def _rows(text: str, delimiter: str, strict: bool = True) -> Iterator[Row]:
    """The rows that are not empty."""
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    after_gap = False
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield Row(reader.line_num, cells, after_gap)
            after_gap = not cells
    except csv.Error as error:
        raise UserError(f"line {reader.line_num}: the quoting is broken ({error})") from None


def _delimiter(text: str, column: str | None) -> str:
    """The first delimiter that splits the header, or failing that most rows."""
    start = text[: 1 << 16]
    samples = {mark: list(islice(_rows(start, mark, False), SAMPLE_ROWS)) for mark in DELIMITERS}
    if column is not None:
        for mark, rows in samples.items():
            if any(len(row.cells) > 1 and _places(row, column) for row in rows):
                return mark
    lines = [line for line in start.splitlines() if line.strip()][:SAMPLE_ROWS]
    for mark in DELIMITERS[:-1]:
        if 2 * sum(mark in line for line in lines) > len(lines):
            return mark
    # Under a header of one cell, a comma in a number cannot be a delimiter.
    named = column is not None and any(_places(row, column) for row in samples["\t"])
    return "\t" if named else ","


def _places(row: Row, column: str) -> list[int]:
    """Where a row has this name: as it is spelt, or else in any letter case."""

    def folded(name: str) -> str:
        return " ".join(unicodedata.normalize("NFKC", name).casefold().split())

    exact = [place for place, cell in enumerate(row.cells) if cell == column]
    return exact or [at for at, cell in enumerate(row.cells) if folded(cell) == folded(column)]


def _locate(sample: list[Row], column: str | None) -> tuple[int, Row | None]:
    """The column's place in a row, and the last row above its values, if there is one."""
    if not sample:
        raise UserError("it is empty")
    if column is not None and (headers := [row for row in sample if _places(row, column)]):
        header = max(headers, key=lambda row: row.filled)  # A title may repeat the name.
        places = _places(header, column)
        if len(places) > 1:
            raise UserError(f"line {header.line} has {len(places)} columns named {column!r}")
        return places[0], header

    places = sorted({at for row in sample for at, cell in enumerate(row.cells) if cell})
    if column is None and len(places) == 1:
        place = places[0]
    elif column is not None and re.fullmatch(r"#[1-9]\d*", column):
        place = int(column[1:]) - 1
    else:
        widest = max(sample, key=lambda row: row.filled)
        if any(map(is_number, widest.cells)):
            names = [f"#{place + 1}" for place in places]
        else:
            names = [cell for cell in widest.cells if cell]
        raise unchosen("column", column, names)

    return place, _above_values(sample, place)


def _above_values(sample: list[Row], place: int) -> Row | None:
    """With no name to look for, the values start at the first cell that is or stands for one."""
    above = None
    for row in sample:
        cell = row.cell(place)
        missing = above and not cell and any(map(is_number, row.cells))
        if is_number(cell) or FAILED_VALUE.fullmatch(cell) or missing:
            break
        above = row
    else:
        raise UserError(f"column #{place + 1} has no numbers in its first {SAMPLE_ROWS} rows")
    if above and re.search(r"(?<![A-Za-z_\d])\d", above.cell(place)):
        raise UserError(
            f"line {above.line}: {above.cell(place)[:40]!r} is not a number; "
            "if it is the header, give it as the column"
        )
    return above


def _column(
    rows: Iterator[Row], place: int, header: Row | None
) -> tuple[list[str], list[int], int | None]:
    """The column's cells, their lines, and the first line that may follow a missing value."""
    cells: list[str] = []
    lines: list[int] = []
    note = previous = gap = None
    for row in rows:
        if header and row.cells == header.cells and not is_number(row.cell(place)):
            continue  # The header again, at the top of a page.
        if (note or (cells and row.after_gap)) and _is_note(row):
            note = note or row
            continue
        if note:
            raise UserError(f"line {note.line}: {note.cells[-1][:40]!r} interrupts the table")
        if any(map(TOTAL.fullmatch, row.cells)):
            raise UserError(f"line {row.line} is a totals row, which would be added in; delete it")
        if not row.cell(place):
            raise UserError(f"line {row.line} has no value in this column; fill or delete the row")
        shape = header if header and len(header.cells) > place else previous
        if shape and len(row.cells) > len(shape.cells):
            raise UserError(
                f"line {row.line} has more cells than line {shape.line}; "
                "name every column, and quote any number that contains the delimiter"
            )
        if cells and row.after_gap and len(row.cells) == 1:
            gap = gap or row.line  # In a lone column, an empty cell and an empty row look alike.
        cells.append(row.cell(place))
        lines.append(row.line)
        previous = row
    if not cells:
        raise UserError("it has a header but no values")
    return cells, lines, gap


def _is_note(row: Row) -> bool:
    text = row.cells[-1]
    return row.filled == 1 and not is_number(text) and not FAILED_VALUE.fullmatch(text)


def _ends_in_its_sum(values: Array) -> bool:
    """Whether the last value looks like a total with no label. It could as well be data."""
    if values.size < 4 or values[-1] in values[:-1] or values[-1] == 0:
        return False
    with np.errstate(all="ignore"):
        return bool(np.isclose(values[:-1].sum(dtype=np.float64), values[-1], rtol=1e-9, atol=0))
