"""A column of numbers as a spreadsheet spells them: 1234.5, 1,234.5, 1.234,5 or 1 234,5."""

import math
import re
from collections.abc import Sequence

import numpy as np

from reducelab.errors import UserError
from reducelab.numerics.dtypes import Array

SPACERS = " '\u2019\u00a0\u202f"
MINUS = "\u2212"


def _spelling(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{grouping}{SPACERS}]\d{{3}})+"
    finite = rf"(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)?"
    return re.compile(rf"[-+{MINUS}]?(?:{finite}|inf|infinity|nan)", re.IGNORECASE)


# By decimal mark: what a number looks like, and how to make it Python's.
SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}
PLAIN = {
    ".": str.maketrans(MINUS, "-", "," + SPACERS),
    ",": str.maketrans(MINUS + ",", "-.", "." + SPACERS),
}


def is_number(text: str) -> bool:
    return any(spelling.fullmatch(text) for spelling in SPELLINGS.values())


def parse_column(cells: Sequence[str], lines: Sequence[int], usual: str, floats: bool) -> Array:
    """int64 if every cell is written as an integer and `floats` is false, else float64.

    `usual` is the decimal mark that the file's delimiter suggests.
    """
    plain = PLAIN[_decimal_mark(cells, lines, usual)]
    texts = [cell.translate(plain) for cell in cells]
    if not floats and all(text.lstrip("+-").isdigit() for text in texts):
        wholes = [int(text) for text in texts]
        for whole, line in zip(wholes, lines, strict=True):
            if not -(2**63) <= whole < 2**63:
                raise UserError(f"line {line}: {whole} is too large for int64; give dtype float64")
        return np.array(wholes, np.int64)
    values = [float(text) for text in texts]
    for value, text, line in zip(values, texts, lines, strict=True):
        if math.isinf(value) and "inf" not in text.lower():
            raise UserError(f"line {line}: {text} is too large for float64")
    return np.array(values, np.float64)


def _decimal_mark(cells: Sequence[str], lines: Sequence[int], usual: str) -> str:
    """The one mark under which the whole column reads."""
    misfit = {
        mark: next((at for at, cell in enumerate(cells) if not spelling.fullmatch(cell)), None)
        for mark, spelling in SPELLINGS.items()
    }
    point, comma = misfit["."], misfit[","]
    if point is not None and comma is not None:
        first, last = sorted((point, comma))
        if is_number(cells[last]):
            raise UserError(
                f"line {lines[first]} has {cells[first]!r} and line {lines[last]} has "
                f"{cells[last]!r}; use one decimal mark throughout"
            )
        raise UserError(
            f"line {lines[last]}: {cells[last][:40]!r} is not a number; "
            "the column must hold plain numbers, with no units or notes"
        )
    if point is not None or comma is not None:
        return "." if point is None else ","
    unusual = "," if usual == "." else "."
    for cell, line in zip(cells, lines, strict=True):
        if unusual in cell:
            raise UserError(
                f"line {line}: {cell!r} could have a decimal mark or a thousands separator; save "
                "the column without thousands separators, or with another number of decimals"
            )
    return usual
