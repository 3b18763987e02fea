"""`reducelab merge`: several machines' results as one set of tables and one report."""

import argparse
import tempfile
from pathlib import Path

from reducelab.errors import UserError
from reducelab.report.overwriting import refuse_to_overwrite
from reducelab.report.page import write_report
from reducelab.tables.earlier import replace_tables
from reducelab.tables.folders import find_tables, holds_tables
from reducelab.tables.merge import merge_tables, mixed_sources
from reducelab.tables.store import read_tables
from reducelab.tables.terminal import printable

REPORT = "report.html"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders", type=Path, nargs="+", metavar="DIR", help="a results folder, or its tables/"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="DIR",
        help="gets tables/ and report.html; results that it already holds are kept",
    )


def run(args: argparse.Namespace) -> int:
    sources = [find_tables(folder) for folder in args.folders]
    output: Path = args.output
    tables = output if holds_tables(output) else output / "tables"
    report = (tables.resolve().parent if tables.resolve().name == "tables" else tables) / REPORT
    if tables.resolve() == Path.cwd():
        raise UserError("The output's folder is replaced whole, so run this from outside it.")
    if holds_tables(tables):
        sources.append(tables)
    sources = list({source.resolve(): source for source in sources}.values())
    # Everything is made beside its destination, and moved there only once all of it is whole.
    nearest = next(path for path in tables.resolve().parents if path.exists())
    try:
        refuse_to_overwrite(report)
        with tempfile.TemporaryDirectory(dir=nearest, prefix=".merge-") as scratch:
            draft = Path(scratch, "tables")
            counts = merge_tables(sources, draft)
            write_report(draft, draft.with_name(REPORT))
            replace_tables(read_tables(draft), tables.resolve())
            draft.with_name(REPORT).replace(report)
    except UserError as error:
        raise UserError(f"{error} Nothing was written.") from None
    except OSError as error:
        raise UserError(f"Cannot write to {output}: {error.strerror}.") from None
    print(f"Rows in {tables}: " + ", ".join(f"{n:,} {name}" for name, n in counts.items()))
    if mixed := mixed_sources(tables):
        print(f"Measured from more than one source, and kept apart: {printable(', '.join(mixed))}")
    print(f"The report is {report}")
    return 0
