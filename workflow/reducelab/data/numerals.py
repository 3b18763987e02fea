"""A column of numbers as a spreadsheet spells them: 1234.5, 1,234.5, 1.234,5 or 1 234,5."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reducelab.errors import UserError
from reducelab.numerics.dtypes import Array

Cells = Any  # An Arrow array of strings.

SPACERS = " '\u2019\u00a0\u202f"
MINUS = "\u2212"
OTHER_MARK = {".": ",", ",": "."}
SPELLINGS = {  # by decimal mark
    mark: rf"[-+{MINUS}]?((((\d+|[1-9]\d?\d?([{other}{SPACERS}]\d\d\d)+)([{mark}]\d*)?|[{mark}]\d+)"
    r"(e[+-]?\d+)?)|inf|infinity|nan)"
    for mark, other in OTHER_MARK.items()
}
NUMBER = "|".join(SPELLINGS.values())
# A number, or what stands in the place of one: 3 kg, #DIV/0!, n/a.
VALUE = rf"{NUMBER}|[-+.,(]?\d.*|#\S+[!?]|#?n/?a|null|none|-+"
PLAIN_FLOAT = r"-?(\d+\.\d+|[\d.]+e[+-]\d+|inf|nan)"  # As Python writes one.
# What spreadsheets and pandas call a row of totals.
TOTAL = (
    r"((grand |sub-? ?)?totals?|total (result|g[eé]n[eé]ral|geral)|sum|summe|gesamt(ergebnis)?"
    r"|somme|totale( complessivo)?|(eind)?totaal|итого|общий итог|[总總]?[计計]|[合総][计計])\s*:?"
)
MARGIN = "All"


def is_a(pattern: str, cell: str) -> bool:
    return re.fullmatch(pattern, cell, re.IGNORECASE) is not None


def are(pattern: str, cells: Cells) -> Array:
    return np.asarray(pc.match_substring_regex(cells, f"^({pattern})$", ignore_case=True))


def parse_column(cells: Cells, lines: Array, usual: str, floats: bool) -> Array:
    """int64 if every cell is written as an integer and `floats` is false, else float64.

    `usual` is the decimal mark that the file's delimiter suggests.
    """
    values = None
    with suppress(pa.ArrowInvalid):
        values = np.asarray(cells.cast(pa.float64())) if usual == "." else None
    if values is None:
        mark = _decimal_mark(cells, lines, usual)
        changes = {**dict.fromkeys(OTHER_MARK[mark] + SPACERS, ""), MINUS: "-", mark: "."}
        for old, new in changes.items():
            cells = pc.replace_substring(cells, old, new)
        values = np.asarray(cells.cast(pa.float64()))
    whole = not floats and are(r"[-+]?\d+", cells).all()
    for at in np.flatnonzero(np.abs(values) >= (2.0**63 if whole else np.inf)):
        text = cells[at].as_py()
        if not (-(2**63) <= int(text) < 2**63 if whole else "inf" in text.lower()):
            limit = "int64; give dtype float64" if whole else "float64"
            raise UserError(f"line {lines[at]}: {text[:40]} is too large for {limit}")
    return np.asarray(pc.ascii_ltrim(cells, "+").cast(pa.int64())) if whole else values


def _decimal_mark(cells: Cells, lines: Array, usual: str) -> str:
    """The one mark under which the whole column reads."""

    def first(found: Array) -> str:
        at = int(found.argmax())
        return f"line {lines[at]}: {cells[at].as_py()[:40]!r}"

    point, comma = (are(SPELLINGS[mark], cells) for mark in ".,")
    if not (point | comma).all():
        raise UserError(
            f"{first(~(point | comma))} is not a number; "
            "the column must hold plain numbers, with no units or notes"
        )
    if point.all() != comma.all():
        return "." if point.all() else ","
    if not point.all():
        raise UserError(f"{first(~comma)} and {first(~point)}; use one decimal mark throughout")
    if (doubtful := are(f".*[{OTHER_MARK[usual]}].*", cells)).any():
        raise UserError(
            f"{first(doubtful)} could have a decimal mark or a thousands separator; save "
            "the column without thousands separators, or with another number of decimals"
        )
    return usual
