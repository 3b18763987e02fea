"""`reducelab report`: rebuild the page from a folder's tables. It needs no device."""

import argparse
from pathlib import Path

from reducelab.report.page import write_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the folder that holds tables/")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="the page (default: DIR/report.html)"
    )


def run(args: argparse.Namespace) -> int:
    output = args.output or args.folder / "report.html"
    write_report(args.folder / "tables", output)
    print(output)
    return 0
