"""`reducelab report`: rebuild the page from a folder's tables. It needs no device."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from reducelab.errors import UserError
from reducelab.report.overwriting import refuse_to_overwrite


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
    page = args.output or args.folder / "report.html"
    if args.picture and args.picture.resolve() == page.resolve():
        raise UserError(f"The page and the picture cannot both be {page}.")
    with _writing(page):
        refuse_to_overwrite(page)
    # The plotting stack takes seconds to load, which --help and a mistake need not wait for.
    from reducelab.report.page import write_picture, write_report

    for writer, output in ((write_report, page), (write_picture, args.picture)):
        if output:
            with _writing(output):
                writer(tables, output)
            print(output)
    return 0


@contextmanager
def _writing(output: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"{output} cannot be written: {error.strerror}.") from None
