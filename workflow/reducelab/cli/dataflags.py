"""The flags by which `check` and `explain` name data in files."""

import argparse
import math

from reducelab.catalogue.expressions import count
from reducelab.data.datafile import DataFile
from reducelab.data.literals import parse_number
from reducelab.errors import UserError
from reducelab.numerics.dtypes import DTYPES


def whole(text: str) -> int:
    """A count, written as 1000, 1e6 or 2^20."""
    try:
        return count(text, {})
    except UserError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def positive(text: str) -> int:
    if value := whole(text):
        return value
    raise argparse.ArgumentTypeError("must be 1 or more")


def finite(text: str) -> int | float:
    try:
        if math.isfinite(value := parse_number(text)):
            return value
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    raise argparse.ArgumentTypeError("must be finite")


def add_file_flags(group: argparse._ArgumentGroup, operands: tuple[str, ...]) -> None:
    group.add_argument("--key", help="the array in an .npz or safetensors file")
    group.add_argument("--column", help="the column of a CSV or Parquet file")
    group.add_argument(
        "--dtype", choices=DTYPES, help="what a raw file holds; for any other, a conversion"
    )
    for name in operands:
        what = "a dot product's second factor" if name == "y" else "a scatter-add's indices"
        group.add_argument(f"--{name}", metavar="FILE", help=f"the file of {what}")
        group.add_argument(
            f"--{name}-key", f"--{name}-column", metavar="NAME", help="its key or column"
        )


def data_file(path: str, args: argparse.Namespace) -> DataFile:
    def partner(name: str, dtype: str | None) -> DataFile | None:
        own, part = getattr(args, name, None), getattr(args, f"{name}_key", None)
        if own is None and part is None:
            return None
        keyed = (own or path).lower().endswith((".npz", ".safetensors"))
        return DataFile(own or path, part if keyed else None, None if keyed else part, dtype)

    return DataFile(
        path, args.key, args.column, args.dtype, partner("y", args.dtype), partner("index", None)
    )


def refuse_file_flags(args: argparse.Namespace, dataset: str) -> None:
    for name in ("key", "column", "y", "y_key", "index", "index_key"):
        if getattr(args, name, None) is not None:
            raise UserError(
                f"--{name.replace('_', '-')} is for a file, and '{dataset}' is not one."
            )
