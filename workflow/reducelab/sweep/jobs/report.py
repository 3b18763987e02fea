"""The job that renders the report from the tables, and its summary for the console."""

from argparse import Namespace

from reducelab.files import write_text
from reducelab.report.page import write_report


def run(_: None, args: Namespace) -> None:
    page, summary = args.outputs
    write_text(summary, "".join(f"{line}\n" for line in write_report(args.inputs[0].parent, page)))
