"""The job that renders the report from the tables."""

from collections.abc import Sequence
from pathlib import Path

from reducelab.report.page import write_report


def run(_: None, output: Path, tables: Sequence[Path]) -> None:
    write_report(tables[0].parent, output)
