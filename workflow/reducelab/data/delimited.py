"""One column of a text file, or a matrix of them, as spreadsheets, pandas and NumPy write them.

Titles above the header, empty rows and notes set apart below the table are not data. Any other row
gives a value or an error that names its line. The file is read in blocks, and only its values kept.
"""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from reducelab.data.datafile import DataFile
from reducelab.data.header import COMMENT, Layout, matrix_layout, one_line_layout, table_layout
from reducelab.data.numerals import (
    MARGIN,
    NUMBER,
    PLAIN_FLOAT,
    TOTAL,
    VALUE,
    Cells,
    are,
    is_a,
    parse_column,
)
from reducelab.errors import UserError
from reducelab.numerics.dtypes import FLOATS, Array

MAX_BYTES = 1 << 30
BLOCK = 1 << 20  # characters
MAYBE_TOTAL = r"(.*[ _])?(totals?|sum|result|ergebnis)([ _].*)?|overall|\(?all\)?"  # North Total

# What a row seems to be.
DATA, LIKE_TOTAL, CALLED_ALL, CALLED_TOTAL, NOTE, HEADER, EMPTY = np.arange(7, dtype=np.int8)


def read_columns(file: DataFile) -> Array:
    if Path(file.path).stat().st_size > MAX_BYTES:
        raise UserError(f"text is limited to {MAX_BYTES >> 30} GiB; save it as .npy or Parquet")
    with Path(file.path).open(encoding="utf-8-sig", errors="replace") as stream:
        start = stream.read(BLOCK)
        if start[:100].count("\0") > 1:
            raise UserError("it is not UTF-8 text; save it as CSV UTF-8")
        layout = None if file.column else one_line_layout(start)
        if file.columns is not None:
            layout = layout or matrix_layout(start + stream.readline(), file.columns, file.besides)
        layout = layout or table_layout(start + stream.readline(), file.column)
        stream.seek(0)
        blocks = [_classify(cells, lines, layout) for cells, lines in _blocks(stream, layout)]
    cells = pa.chunked_array(block[0] for block in blocks)
    lines, kinds = (np.concatenate([block[at] for block in blocks]) for at in (1, 2))
    del blocks

    end = kinds.size - int((kinds[::-1] < NOTE).argmax())
    kept = kinds <= NOTE
    kept[end:] &= ~np.logical_or.accumulate(kinds[end:] == EMPTY)  # Notes below an empty row.
    if not kept.any():
        raise UserError("it has a header but no values")
    gaps = lines[:end][(kinds[:end] == EMPTY) & np.logical_or.accumulate(kept[:end])]
    width = len(layout.places)
    cells, kinds = cells.filter(kept.repeat(width)), kinds[kept]
    lines = lines[kept].repeat(width)

    missing = np.asarray(pc.is_in(cells, pa.array(["", '""'])))
    may_be_nan = (missing.any() or gaps.size) and layout.skip == 1
    as_pandas = may_be_nan and (are(PLAIN_FLOAT, cells) | missing).all()
    if missing.any():
        which = "a" if width > 1 else "this"
        problem = f"line {lines[missing.argmax()]} has no value in {which} column"
        if not as_pandas:
            raise UserError(f"{problem}; write a number or nan there, or delete the row")
        file.warn(f"{problem}, and is read as NaN")
        cells = pc.if_else(missing, "nan", cells)

    usual = "," if layout.delimiter == ";" else "."
    try:
        values = parse_column(cells, lines, usual, file.dtype in FLOATS)
    except UserError as error:
        raise UserError(f"{error}{'; or name the `columns` to read' * (width > 1)}") from None
    _check_totals(file, values[::width], lines[::width], kinds)
    if gaps.size and (layout.width == 1 or as_pandas):
        file.warn(f"line {gaps[0]} is empty, and is skipped; is a value missing there?")
    return values.reshape(-1, width) if width > 1 else values


def _blocks(stream: TextIO, layout: Layout) -> Iterator[tuple[Cells, Array]]:
    """Whole rows: their cells, column after column, and their line numbers."""
    done = sum(1 for _ in islice(stream, layout.skip))
    end = layout.delimiter if layout.one_line else "\n"
    names = [str(place) for place in range(layout.width)]
    strings = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    read = arrow_csv.ReadOptions(use_threads=False, block_size=16 * BLOCK, column_names=names)
    parse = arrow_csv.ParseOptions(delimiter=layout.delimiter, ignore_empty_lines=False)
    while text := stream.read(BLOCK):
        text += "".join(takewhile(end.__ne__, iter(lambda: stream.read(1), "")))
        text = _tidy(text.replace(end, "\n").removesuffix("\n") + "\n", layout)
        count, table = text.count("\n"), None
        if '"' not in text or f'{layout.delimiter} "' not in text:
            with suppress(pa.ArrowInvalid):  # A quote left open would swallow the line added here.
                table = arrow_csv.read_csv(pa.py_buffer(f"{text}\n".encode()), read, parse, strings)
        if table is not None and table.num_rows == count + 1:
            cells = pa.concat_arrays([c for column in table[:count].columns for c in column.chunks])
            lines = np.arange(done + 1, done + count + 1, dtype=np.int32)
        else:
            cells, lines = _uneven_block(chain(io.StringIO(text), stream), done, count, layout)
        done = int(lines[-1])
        yield cells, lines


def _tidy(text: str, layout: Layout) -> str:
    if layout.comments and "#" in text:
        text = re.sub(f"(?m)^{COMMENT}.*", "", text)
    if layout.width == 1 and '"' in text:  # To pandas, "" is a missing value and not an empty row.
        text = re.sub('(?m)^""$', '"' * 6, text)
    if layout.delimiter == " ":
        while "  " in text:
            text = text.replace("  ", " ")
        text = text.replace(" \n", "\n").replace("\n ", "\n").lstrip(" ")
    return text


def _uneven_block(
    text: Iterator[str], done: int, count: int, layout: Layout
) -> tuple[Cells, Array]:
    """Arrow takes rows of one width and counts no lines; the standard library's reader does."""
    reader = csv.reader(text, delimiter=layout.delimiter, skipinitialspace=True, strict=True)
    width, place = layout.width, layout.place
    cells: list[str] = []
    lines = [done]
    try:
        for row in reader:
            lines.append(done + reader.line_num)
            if len(row) != width:
                if place < len(row) < width and layout.names and layout.delimiter != " ":
                    row += [""] * (width - len(row))
                elif any(is_a(NUMBER, cell.strip()) for cell in row):
                    raise _misshapen(lines[-1], "more" if len(row) > width else "fewer")
                else:
                    row = [""] * place + [" ".join(row)] + [""] * (width - place - 1)
            cells += row
            if reader.line_num >= count:
                break
    except csv.Error as error:
        raise UserError(
            f"line {lines[-1] + 1}: the quoting is broken ({error}); close each quote"
        ) from None
    columns = [pa.array(cells[at::width], pa.string()) for at in range(width)]
    return pa.concat_arrays(columns), np.array(lines[1:], np.int32)


def _misshapen(line: int, how: str) -> UserError:
    return UserError(
        f"line {line} has {how} cells than the table's first row; "
        "name and fill every column, and quote any number that contains the delimiter"
    )


def _classify(cells: Cells, lines: Array, layout: Layout) -> tuple[Cells, Array, Array]:
    """The chosen cells row by row, the rows' lines, and what each row seems to be."""

    def column(place: int) -> Cells:
        return pc.utf8_trim_whitespace(cells.slice(place * lines.size, lines.size))

    # Cells that start as numbers do are most of a file, and need no closer look.
    filled = np.array(pc.and_(pc.greater_equal(cells, "-"), pc.less(cells, ":")))
    others = np.flatnonzero(~filled)
    text, rows = pc.utf8_trim_whitespace(cells.take(others)), others % lines.size
    filled[others] = np.asarray(pc.not_equal(text, ""))
    filled = filled.reshape(layout.width, lines.size)

    kinds = np.full(lines.size, DATA)
    labels = are(f"{TOTAL}|{MAYBE_TOTAL}", text)
    named, at = text.filter(labels), rows[labels]
    kinds[at] = LIKE_TOTAL
    kinds[at[np.asarray(pc.equal(named, MARGIN))]] = CALLED_ALL
    # In lower case, "sum" is also the name of an operation.
    kinds[at[are(TOTAL, named) & np.asarray(pc.not_equal(named, "sum"))]] = CALLED_TOTAL
    alone = (filled.sum(axis=0)[rows] == 1) & filled.ravel()[others]
    kinds[rows[alone][~are(VALUE, text.filter(alone))]] = NOTE
    kinds[~filled.any(axis=0)] = EMPTY

    names, chosen = layout.names, column(layout.place)
    if not all(is_a(NUMBER, name) for name in names) and np.any(
        pc.equal(chosen, names[layout.place])
    ):
        kinds[np.all([pc.equal(column(at), name) for at, name in enumerate(names)], 0)] = HEADER
    last_named = max((at for at, name in enumerate(names) if name), default=layout.width)
    if (surplus := filled[max(last_named, layout.place) + 1 :].any(axis=0) & (kinds < NOTE)).any():
        raise _misshapen(lines[surplus.argmax()], "more")
    if layout.places[1:]:
        at = np.add.outer(np.arange(lines.size), np.array(layout.places) * lines.size)
        chosen = pc.utf8_trim_whitespace(cells.take(at.reshape(-1)))
    return chosen, lines, kinds


def _check_totals(file: DataFile, values: Array, lines: Array, kinds: Array) -> None:
    """A label alone may be a category. A total also adds up the rows above or below, or ends."""
    labelled = np.flatnonzero((kinds > DATA) & (kinds < NOTE))
    margin = np.flatnonzero(kinds == CALLED_ALL).tolist() == [values.size - 1]
    for at in (*labelled[:1], *labelled[-1:]):
        parts = [part for part in (values[:at], values[at + 1 :]) if part.size > 1]
        ends = at == values.size - 1 and (margin or kinds[at] == CALLED_TOTAL)
        if ends or any(_adds_up(part, values[at], 0.01) for part in parts):
            raise UserError(
                f"line {lines[at]} is a totals row, which would be added in; "
                "delete it or, if it is data, change its label"
            )
    above, last = values[:-1], values[-1]
    if above.size > 2 and last and _adds_up(above, last, 1e-9) and last not in above:
        file.warn(f"line {lines[-1]} is the sum of those above; if it is a total, delete it")


def _adds_up(values: Array, total: float, tolerance: float) -> bool:
    with np.errstate(all="ignore"):
        return bool(
            abs(np.nansum(values, dtype=np.float64) - total) <= tolerance * abs(total) < np.inf
        )
