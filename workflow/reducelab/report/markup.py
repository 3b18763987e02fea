"""The Jinja environment. Everything from the tables is escaped on its way into the page."""

import base64
import gzip
import re
from functools import lru_cache
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from reducelab.layout import TEMPLATES
from reducelab.report import blocks, drawing, timings, totals, words
from reducelab.report.blocks import BLANK, Entry, Line, Table
from reducelab.report.evidence import error_text
from reducelab.version import __version__

_CODE = re.compile(r"`([^`\n]+)`")
LONG_TEXT = 32  # characters, from which a table's cell may wrap
LONGEST_PLAIN_TABLE = 20_000  # characters. A longer one is gzipped, to a tenth of its size.


@lru_cache(4096)
def prose(text: str) -> Markup:
    """Escaped text, with its code and its links within the page."""
    unbroken = str(escape(text)).replace(" n = ", " n\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}")
    return Markup(_CODE.sub(r"<code>\1</code>", words.LINK.sub(r'<a href="#\2">\1</a>', unbroken)))


def cells(row: Line) -> Markup:
    """A table's row. Tables are most of the page, so end tags that HTML implies are left out."""
    parts = []
    for cell in row:
        text, order, tone, note = Entry(cell) if isinstance(cell, str) else cell
        long = any(
            len(t) > LONG_TEXT and len(words.plain(t)) > LONG_TEXT for t in (text, note or "")
        )
        classes = " ".join(filter(None, (tone, "long" if long else None)))
        parts.append(
            "<td"
            + (f' class="{classes}"' if classes else "")
            + (f' data-v="{order:.10g}"' if order is not None else "")
            + f">{prose(text)}"
            + (f" <small>{prose(note)}</small>" if note else "")
        )
    return Markup("".join(parts))


@lru_cache(1)
def environment() -> Environment:
    jinja = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters |= {
        "prose": prose,
        "cells": cells,
        "count": words.count,
        "operation": words.operation,
        "listing": words.listing,
        "size": words.size,
        "code": "`{}`".format,
        "distinct": lambda rows, column: len({getattr(row, column) for row in rows}),
        "slug": words.slug,
        "drawn": drawing.as_svg,
        "uri": lambda svg: Markup("data:image/svg+xml," + quote(svg, safe=" <>/=:;,(){}'")),
        "packed": lambda text: base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode(),
    }
    # A template words and lays out the rows that its section has chosen.
    jinja.globals |= {"words": words, "blocks": blocks, "timings": timings, "totals": totals}
    jinja.globals |= {"Table": Table, "Entry": Entry, "BLANK": BLANK, "error_text": error_text}
    jinja.globals |= {"LONGEST_PLAIN_TABLE": LONGEST_PLAIN_TABLE, "version": __version__}
    return jinja
