"""Laying out text, for `check` and `explain` alike."""

import math
import re
import textwrap

from reducelab.diagnose.findings import Number

WIDTH = 100


def printable(text: str) -> str:
    """Names and source must not steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


def wrap(sentence: str, indent: str = "", hang: int = 2) -> list[str]:
    return textwrap.wrap(
        sentence,
        WIDTH,
        initial_indent=indent,
        subsequent_indent=indent + " " * hang,
        break_long_words=False,
        break_on_hyphens=False,
    )


def table(rows: list[tuple[str, str]]) -> list[str]:
    width = max((len(name) for name, _ in rows), default=0) + 2
    return [line for name, value in rows for line in wrap(f"{name:<{width}}{value}", "  ", width)]


def json_number(value: Number | None) -> Number | str | None:
    """JSON has no NaN and no infinity, so they are the strings nan, inf and -inf."""
    return value if value is None or math.isfinite(value) else str(value)
