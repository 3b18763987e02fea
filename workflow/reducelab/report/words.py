"""Numbers and lists as the page writes them. Code and links are marked as in Markdown."""

import math
import re
from collections.abc import Iterable
from typing import Any, TypeAlias

from reducelab.hashing import digest

Row: TypeAlias = Any  # of a dataframe, with its columns as attributes

TIMES = "\N{MULTIPLICATION SIGN}"
UNSETTLED, THROTTLED = "\N{DAGGER}", "\N{DOUBLE DAGGER}"
LINK = re.compile(r"\[(`[^`\n]+`|[^][`\n]+)\]\(#([\w-]+)\)")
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


def time(row: Row) -> str:
    """A timing's median, marked if it is in doubt."""
    return f"{duration(row.median_us)}{row.mark}"


def key_to_marks(text: str) -> list[str]:
    meanings = {UNSETTLED: "unsettled", THROTTLED: "throttled"}
    return [f"{mark} {meaning}" for mark, meaning in meanings.items() if mark in text]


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


def names(rows: Iterable[Row], most: int = 99) -> str:
    return listing((row.name for row in rows), most)


def link(text: str, anchor: str) -> str:
    return f"[{text}](#{anchor})"


def plain(text: str) -> str:
    """For the console, which has no links."""
    return LINK.sub(r"\1", text).replace("`", "")


def slug(*parts: str) -> str:
    """An address. Names that have to lose a character are kept apart by a hash."""
    text = "-".join(parts).replace(" #", "-no").replace(" ", "-")
    safe = re.sub(r"[^\w-]+", "", text, flags=re.ASCII)
    return safe if safe == text else f"{safe}-{digest(text)[:4]}"


def panel(row: Row) -> str:
    """The address of all that is known of the row's device, operation and dtype."""
    return slug(row.site, row.op, row.dtype)


def extents(cell: Row) -> tuple[int, ...]:
    if cell.input_shape:
        return tuple(map(int, cell.input_shape.split(",")))
    return (cell.n // cell.width, cell.width) if cell.width else (cell.n,)


def extent(cell: Row) -> str:
    """An input's length, or its shape."""
    return f" {TIMES} ".join(map(size, extents(cell)))


def along(cell: Row) -> str:
    return "" if cell.axis < 0 else f" along axis {cell.axis}"


def sizes(cells: Iterable[Row]) -> str:
    ordered = sorted(cells, key=lambda cell: (cell.n, cell.axis))
    flat = all(len(extents(cell)) == 1 for cell in ordered)
    return "n = " * flat + listing((extent(cell) + along(cell) for cell in ordered), most=4)


def gist(message: str) -> str:
    """The line of a compiler's message that says what is wrong."""
    lines = message.splitlines() or [""]
    mentions = [line for line in lines if "error" in line]  # perhaps only in a name
    return next(filter(_ERROR.search, mentions), (mentions or lines)[0]).strip()


def without_figures(reason: str | None) -> str:
    """Reasons that differ only in their figures are one cause."""
    return _FIGURES.sub("", reason or "")


def data(cell: Row, bins: bool = True) -> str:
    """An input, but for its extent and dtype."""
    if not cell.bins:
        return ",".join(filter(None, [cell.dataset, along(cell)]))
    where = f"{size(cell.bins)} bin{'' if cell.bins == 1 else 's'}, " if bins else ""
    return f"{cell.dataset}, {where}{cell.skew or 'its own'} {cell.index_dtype} indices"


def task(cell: Row) -> str:
    return f"{extent(cell)} {cell.dtype} values ({data(cell)})"


def operation(op: str) -> str:
    """For a heading."""
    return op.replace("_", " ").capitalize()
