"""`reducelab report`: rebuild the page from a folder's tables. It needs no device."""

import argparse
from collections.abc import Callable
from pathlib import Path

from reducelab.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the folder that holds tables/")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="the page (default: DIR/report.html)"
    )
    parser.add_argument(
        "--picture", type=Path, metavar="FILE.png", help="also write the headline figure"
    )


def run(args: argparse.Namespace) -> int:
    tables = args.folder / "tables"
    if not tables.is_dir():
        raise UserError(f"{args.folder} has no tables/ in it. Name a folder such as results.")
    if args.picture and args.picture.suffix.lower() != ".png":
        raise UserError(f"The picture is a PNG, so {args.picture} must end in .png.")
    # The plotting stack takes seconds to load, which --help and a mistake need not wait for.
    from reducelab.report.page import write_picture, write_report

    _write(write_report, tables, args.output or args.folder / "report.html")
    if args.picture:
        _write(write_picture, tables, args.picture)
    return 0


def _write(writer: Callable[[Path, Path], object], tables: Path, output: Path) -> None:
    try:
        writer(tables, output)
    except OSError as error:
        raise UserError(f"{output} cannot be written: {error.strerror}.") from None
    print(output)
