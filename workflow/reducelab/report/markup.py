"""The Jinja environment. Everything from the tables is escaped on its way into the page."""

import re
from collections.abc import Sequence

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from reducelab.layout import TEMPLATES
from reducelab.report import words
from reducelab.report.blocks import Entry
from reducelab.report.charts import COLOURS

_CODE = re.compile(r"`([^`\n]+)`")
LONG_TEXT = 32  # characters, from which a table's cell may wrap


def prose(text: str) -> Markup:
    """Escaped text, with what stands between backticks set as code."""
    unbroken = str(escape(text)).replace(" n = ", " n\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}")
    return Markup(_CODE.sub(r"<code>\1</code>", unbroken))


def cells(row: Sequence[Entry | str]) -> Markup:
    """A table's row. Tables are most of the page, so end tags that HTML implies are left out."""
    parts = []
    for cell in row:
        entry = Entry(cell) if isinstance(cell, str) else cell
        long = max(len(entry.text), len(entry.note or "")) > LONG_TEXT
        classes = " ".join(filter(None, (entry.tone, "long" if long else None)))
        parts.append(
            "<td"
            + (f' class="{classes}"' if classes else "")
            + (f' data-v="{entry.order:.10g}"' if entry.order is not None else "")
            + f">{prose(entry.text)}"
            + (f" <small>{prose(entry.note)}</small>" if entry.note else "")
        )
    return Markup("".join(parts))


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
    }
    jinja.globals["colours"] = COLOURS
    return jinja
