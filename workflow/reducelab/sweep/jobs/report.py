"""The job that renders the report from the tables, and its summary for the console."""

from argparse import Namespace

from reducelab.files import write_text
from reducelab.report.page import write_report
from reducelab.tables.terminal import wrapped


def run(_: None, args: Namespace) -> None:
    page, summary = args.outputs
    lines = write_report(args.inputs[0].parent, page)
    write_text(summary, "".join(f"{wrapped(line)}\n" for line in lines))
