"""Numbers and lists as the page writes them. Backticks mark code."""

import math
import re
from collections.abc import Iterable

from reducelab.report.rows import Cell

TIMES = "\N{MULTIPLICATION SIGN}"
_ERROR = re.compile(r"\berror( [#\w-]+)?:")
_FIGURES = re.compile(r"\d[\d,.e+]*")
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def power(base: int, exponent: int) -> str:
    return f"{base}{str(exponent).translate(_RAISED)}"


def size(n: int) -> str:
    exponent = n.bit_length() - 1
    if n >= 2**16 and n == 2**exponent:
        return power(2, exponent)
    if n >= 2**20 and n - 2**exponent < 10:
        return f"{power(2, exponent)}+{n - 2**exponent}"
    return f"{n:,}"


def rounded(value: float) -> str:
    """Three significant digits, or a whole number up to a million."""
    if math.isinf(value):
        return "∞"
    if 100 <= abs(value) < 1e6:
        return f"{value:,.0f}"
    digits, _, exponent = f"{value:.3g}".partition("e")
    return f"{digits}e{int(exponent)}" if exponent else digits


def total(value: float) -> str:
    """A result with every digit, since results are told apart by their last ones."""
    if math.isnan(value):
        return "NaN"
    return f"{value:,.0f}" if value.is_integer() and 0 < abs(value) < 1e16 else _plain(value)


def _plain(value: float) -> str:
    return repr(value).removesuffix(".0")


def duration(microseconds: float) -> str:
    for unit, worth in (("s", 1e6), ("ms", 1e3)):
        if microseconds >= worth:
            return f"{rounded(microseconds / worth)}\N{NO-BREAK SPACE}{unit}"
    return f"{rounded(microseconds)}\N{NO-BREAK SPACE}µs"


def factor(ratio: float) -> str:
    return (f"{ratio:.2f}" if 0.1 <= ratio < 10 else rounded(float(f"{ratio:.2g}"))) + TIMES


def percent(share: float) -> str:
    if 0.999 < share < 1:
        return "over 99.9%"
    return f"{rounded(100 * share)}%"


def ulps(error: float) -> str:
    return f"{rounded(error)}\N{NO-BREAK SPACE}ULP"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(items: Iterable[str], most: int = 99) -> str:
    words = list(dict.fromkeys(items))
    if len(words) > most + 1:
        words[most:] = [f"{len(words) - most} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def names(labels: Iterable[str], most: int = 99) -> str:
    return listing((f"`{label}`" for label in labels), most)


def extent(cell: Cell) -> str:
    """An input's length, or its shape."""
    return f" {TIMES} ".join(map(size, cell.extents))


def along(cell: Cell) -> str:
    return "" if cell.axis is None else f" along axis {cell.axis}"


def sizes(cells: Iterable[Cell]) -> str:
    ordered = sorted(cells, key=lambda cell: (cell.n, cell.axis or 0))
    flat = all(len(cell.extents) == 1 for cell in ordered)
    return "n = " * flat + listing((extent(cell) + along(cell) for cell in ordered), most=4)


def gist(message: str) -> str:
    """The line of a compiler's message that says what is wrong."""
    lines = message.splitlines() or [""]
    mentions = [line for line in lines if "error" in line]  # perhaps only in a name
    return next(filter(_ERROR.search, mentions), (mentions or lines)[0]).strip()


def without_figures(reason: str | None) -> str:
    """Reasons that differ only in their figures are one cause."""
    return _FIGURES.sub("", reason or "")


def data(cell: Cell, bins: bool = True) -> str:
    """An input, but for its extent and dtype."""
    if cell.bins is None:
        return ",".join(filter(None, [cell.dataset, along(cell)]))
    where = f"{size(cell.bins)} bin{'' if cell.bins == 1 else 's'}, " if bins else ""
    return f"{cell.dataset}, {where}{cell.skew or 'its own'} {cell.index_dtype} indices"


def task(cell: Cell) -> str:
    return f"{extent(cell)} {cell.dtype} values ({data(cell)})"


def operation(op: str) -> str:
    """For a heading."""
    return op.replace("_", " ").capitalize()
