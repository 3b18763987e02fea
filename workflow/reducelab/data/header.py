"""Where a text file's values are, judged from its first rows: delimiter, header and column."""

import csv
import re
import unicodedata
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from reducelab.data.datafile import unchosen
from reducelab.data.numerals import NUMBER, PLAIN_FLOAT, TOTAL, VALUE, is_a
from reducelab.errors import UserError

SAMPLE_ROWS = 200  # The header must be within these.
DELIMITERS = "\t;|, "  # The last two may also be part of a number.
COMMENT = "# "  # As numpy.savetxt writes it.
YEAR = r"(19|20)\d\d"


class Row(NamedTuple):
    line: int  # the one that it ends on
    cells: list[str]
    comment: bool

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def numbers(self) -> list[str]:
        return [] if self.comment else [cell for cell in self.cells if is_a(NUMBER, cell)]

    def cell(self, place: int) -> str:
        return self.cells[place] if place < len(self.cells) else ""


class Layout(NamedTuple):
    delimiter: str
    skip: int = 0  # lines above the values
    places: tuple[int, ...] = (0,)  # the columns that are read
    width: int = 1
    names: tuple[str, ...] = ()  # the header, if there is one
    comments: bool = False  # whether a line that starts with COMMENT cannot be a row
    one_line: bool = False  # whether the delimiter ends each value, as ndarray.tofile writes

    @property
    def place(self) -> int:
        return self.places[0]


def one_line_layout(start: str) -> Layout | None:
    start = start.strip()
    for mark in DELIMITERS if "\n" not in start else "":
        cells = [cell.strip() for cell in start.split(mark, 2)]
        several = len(cells) > 2 or not is_a(NUMBER, start)  # 1,5 may be one number.
        if several and len(cells) > 1 and is_a(NUMBER, cells[0]):
            return Layout(mark, one_line=True)
    return None


def table_layout(start: str, column: str | None) -> Layout:
    samples = {mark: _sample(start, mark) for mark in DELIMITERS}
    delimiter = _delimiter(samples, column)
    rows = samples[delimiter]
    if not rows:
        raise UserError("it is empty")
    header, place = _by_name(rows, column) or _by_place(rows, column)
    skip = header.line if header else 0
    first = next((row for row in rows if row.line > skip and not row.comment), None)
    if first is None:
        raise UserError("it has a header but no values")
    if header and not (column and _places(header, column)):
        prose = header.comment or delimiter == " " or len(header.cells) <= place
        header = None if prose and len(header.cells) != len(first.cells) else header
    width = len((header or first).cells)
    if place >= width:
        raise UserError(f"line {first.line} has no column #{place + 1}")
    names = tuple(header.cells) if header else ()
    return Layout(delimiter, skip, (place,), width, names, is_a(NUMBER, first.cells[0]))


def matrix_layout(start: str, columns: tuple[str, ...], besides: str | None) -> Layout:
    """These columns; or with none, all but `besides` and the unnamed index that pandas adds."""
    layout = table_layout(start, columns[0] if columns else _a_column(start))
    header = Row(layout.skip, list(layout.names), comment=False)

    def place(column: str) -> int:
        numbered = [f"#{at + 1}" for at in range(layout.width)]
        if found := _places(header, column) or _places(header._replace(cells=numbered), column):
            return found[0]
        raise unchosen("column", column, list(filter(None, header.cells)) or numbered)

    if columns:
        return layout._replace(places=tuple(map(place, columns)))
    if totals := [name for name in header.cells if is_a(TOTAL, name)]:
        raise UserError(f"its column {totals[0]!r} would be added in; name the `columns` to read")
    unnamed = [at for at, name in enumerate(header.cells) if is_a(r"(Unnamed: 0)?", name)]
    left_out = {*unnamed, *([place(besides)] if besides else [])}
    if not (places := tuple(at for at in range(layout.width) if at not in left_out)):
        raise UserError("it has no column of values")
    return layout._replace(places=places)


def _a_column(start: str) -> str:
    """One by which to find a matrix's header. The first may be an index that pandas wrote."""
    samples = {mark: _sample(start, mark) for mark in DELIMITERS}
    rows = samples[_delimiter(samples, None)]
    width = max((len(row.cells) for row in rows if not row.comment), default=1)
    counting = rows and rows[0].cells == [str(at) for at in range(width)]
    if counting and any(is_a(PLAIN_FLOAT, cell) for row in rows[1:2] for cell in row.cells):
        return "0"  # The names that pandas gives to the columns of an array.
    return f"#{min(width, 2)}"


def _sample(start: str, delimiter: str) -> list[Row]:
    """The first rows that are not empty."""
    lines = start.split("\n")
    bare = (line.removeprefix(COMMENT).strip(" ") + "\n" for line in lines)
    reader = csv.reader(bare, delimiter=delimiter, skipinitialspace=True)
    rows = []
    with suppress(csv.Error):  # Under the wrong delimiter, a cell can be too long.
        for record in islice((each for each in reader if "".join(each).strip()), SAMPLE_ROWS):
            comment = lines[reader.line_num - 1].startswith(COMMENT)
            rows.append(Row(reader.line_num, [cell.strip() for cell in record], comment))
    return rows


def _delimiter(samples: dict[str, list[Row]], column: str | None) -> str:
    """The first delimiter that splits the header, or failing that most rows of numbers."""
    named = {m: [r for r in rows if column and _places(r, column)] for m, rows in samples.items()}
    for mark in DELIMITERS[:-1]:
        if any(len(row.cells) > 1 for row in named[mark]):
            return mark
    if any(not row.comment for row in named["\t"]):
        return "\t"  # Under a header of one cell, a comma or a space is part of a number.
    for mark, rows in samples.items():
        rows = [row for row in rows if not row.comment and re.search(r"\d", "".join(row.cells))]
        split = [row for row in rows if len(row.cells) > 1 and row.numbers]
        if 2 * len(split) > len(rows) or any(row.numbers == row.cells for row in split):
            return mark
    return ","


def _places(row: Row, column: str) -> list[int]:
    """Where a row has this name: as it is spelt, or else in any letter case."""

    def folded(name: str) -> str:
        return " ".join(unicodedata.normalize("NFKC", name).casefold().split())

    exact = [place for place, cell in enumerate(row.cells) if cell == column]
    return exact or [at for at, cell in enumerate(row.cells) if folded(cell) == folded(column)]


def _by_name(rows: list[Row], column: str | None) -> tuple[Row, int] | None:
    if column is None or not (named := [row for row in rows if _places(row, column)]):
        return None
    header = max(named, key=lambda row: row.filled)  # A title may repeat the name.
    if is_a(NUMBER, column):  # So may a value; and the user may mean "#2" by 2.
        header = named[0]
        at = rows.index(header)
        place_meant = column.isdecimal() and 0 < int(column) <= len(header.cells)
        if any(not row.comment and row.filled >= header.filled for row in rows[:at]) or (
            place_meant and header.numbers == header.cells and not _may_be_names(rows[at:])
        ):
            return None
    if len(places := _places(header, column)) > 1:
        raise UserError(f"line {header.line} has {len(places)} columns named {column!r}")
    return header, places[0]


def _by_place(rows: list[Row], column: str | None) -> tuple[Row | None, int]:
    """With no name to look for, the values start at the first row that has one."""
    table = [row for row in rows if not row.comment]
    places = sorted({at for row in table for at, cell in enumerate(row.cells) if cell})
    top = max(rows[:1] + table, key=lambda row: (len(row.cells), row.filled))
    if places == [0, 1] and rows[0].cell(1) and not rows[0].cell(0):
        places, top = [1], rows[0]  # The first column is the index that pandas adds.
    if column and re.fullmatch(r"#[1-9]\d*", column):
        place = int(column[1:]) - 1
    elif column is None and len(places) == 1:
        place = places[0]
    else:
        top = rows[0] if len(rows[0].cells) == len(top.cells) <= rows[0].filled + 1 else top
        names = [f"#{at + 1}" for at in places] if top.numbers else filter(None, top.cells)
        raise unchosen("column", column, list(names))

    above = None
    for at, row in enumerate(rows):
        cell = "" if row.comment else row.cell(place)
        if is_a(NUMBER, cell) and not (above and above.filled >= row.filled):
            if row.cells == ["", *map(str, range(len(row.cells) - 1))]:
                return row, place  # What pandas writes above an index and unnamed columns.
            if _may_be_names(rows[at:]):
                raise UserError(
                    f"line {row.line} could be the header or values; if it is the header, "
                    f"give {cell!r} as the column, or a matrix's names as its `columns`; "
                    "if not, add a header above it"
                )
        if is_a(VALUE, cell) or (not cell and row.numbers and (above or place < len(row.cells))):
            break
        above = row
    else:
        raise UserError(f"column #{place + 1} has no numbers in its first {SAMPLE_ROWS} rows")
    if above and not above.comment and re.search(r"(?<![A-Za-z_\d])\d", above.cell(place)):
        raise UserError(
            f"line {above.line}: {above.cell(place)[:40]!r} is not a number; "
            "if it is the header, give it as the column"
        )
    return above, place


def _may_be_names(rows: list[Row]) -> bool:
    """Whether the first row's numbers are unlike those below, as years or 0, 1, 2 would be."""
    top, below = rows[0], [row for row in rows[1:] if row.numbers]
    if not below or (not top.cells[0] and all(row.cells[0] for row in below)):
        return bool(below)
    if not all(cell.isdecimal() for cell in top.numbers):
        return False
    names, under = [int(cell) for cell in top.numbers], below[0].numbers
    counting = len(names) > 1 and names == list(range(names[0], names[0] + len(names)))
    floats = all(is_a(PLAIN_FLOAT, cell) for row in below for cell in row.numbers)
    return (
        len(names) < len(under)
        or (counting and (names[0] == 0 or len(names) < top.filled))
        or (all(is_a(YEAR, cell) for cell in top.numbers) and not is_a(YEAR, under[-1]))
        or (floats and len(names) > 1)
        or top.cells == ["0"]  # What pandas writes above a Series with no name.
    )
