"""Text from the tables, on its way to a terminal."""

import textwrap

COLUMNS = 80


def printable(line: str) -> str:
    """One line in which nothing can move the cursor, change a colour or turn the text round."""
    spaced = line.replace("\N{NO-BREAK SPACE}", " ").replace("\t", " ")
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in spaced)


def wrapped(line: str) -> str:
    """It goes on further in than it began. A word is never cut."""
    indent = " " * (len(line) - len(line.lstrip()) + 4)
    return textwrap.fill(
        line, COLUMNS, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
