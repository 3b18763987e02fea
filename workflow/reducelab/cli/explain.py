"""`reducelab explain`: a verdict on a number, with no kernel."""

import argparse
import json
import re
from typing import Any

from reducelab.cli import dataflags
from reducelab.data.datafile import DataFile
from reducelab.data.datasets import check_dataset, is_file, own_length
from reducelab.data.readers import describe, is_table, read_array, shape_of
from reducelab.diagnose.findings import figure
from reducelab.diagnose.wording import json_number, printable, table, wrap
from reducelab.errors import UserError
from reducelab.explanation import Explanation, explain_total
from reducelab.explanation.arrays import check_length, factors_of_cell
from reducelab.explanation.numbers import Got
from reducelab.numerics.dtypes import FLOATS, Array
from reducelab.ops.files import as_index
from reducelab.ops.inputs import Input

EXIT_CODES = {"correct": 0, "rounding": 0, "bug": 1, "cannot-tell": 2}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits 0 for correct and rounding, 1 for bug, 2 for cannot-tell or bad input."
    # By itself, argparse takes -1.5e-3 and -inf for flags.
    parser._negative_number_matcher = re.compile(r"-(\.?\d|inf|nan)", re.IGNORECASE)
    parser.add_argument("data", metavar="DATA", help="a file, or a dataset with --n")
    parser.add_argument(
        "--got",
        required=True,
        action="append",
        metavar="X",
        help="the number, with all its digits; give it twice to ask why two numbers differ",
    )
    parser.add_argument("--op", choices=("sum", "dot"), help="default: dot with --y, or else sum")
    parser.add_argument("--accumulator", choices=FLOATS, help="the type it was added in, if known")
    parser.add_argument("--json", action="store_true")
    group = parser.add_argument_group("the data")
    dataflags.add_file_flags(group, ("y", "index"))
    group.add_argument("--n", type=dataflags.whole, help="the length of a dataset")
    group.add_argument("--seed", type=dataflags.whole, default=0)
    group = parser.add_argument_group("one cell of a sum along --axis, or into the bins of --index")
    group.add_argument("--axis", type=integers, metavar="A", help="such as 0, -1 or 0,2")
    group.add_argument("--cell", type=integers, metavar="I,J", help="its position in the result")


def integers(text: str) -> tuple[int, ...]:
    return tuple(int(part) for part in text.split(","))


def run(args: argparse.Namespace) -> int:
    numbers = [Got.parse(text) for text in args.got]
    label, arrays = _from_file(args) if is_file(args.data) else _from_dataset(args)
    x, y, index = arrays["x"], arrays.get("y"), arrays.get("index")
    factors, cell = factors_of_cell(x, y, args.axis, index, args.cell)
    column = is_file(args.data) and is_table(dataflags.data_file(args.data, args))
    typed = bool(args.dtype) or not column
    found = explain_total(factors, numbers, args.accumulator, column, typed)
    label += f", cell {','.join(map(str, cell.position))}" if cell.position else ""
    print(json.dumps(_as_json(found), indent=2) if args.json else _as_text(found, label))
    return EXIT_CODES[found.verdict]


def _from_dataset(args: argparse.Namespace) -> tuple[str, dict[str, Array]]:
    check_dataset(args.data)
    dataflags.refuse_file_flags(args, args.data)
    n = own_length(args.data) if args.n is None else args.n
    if n is None:
        raise UserError(f"Give the length of '{args.data}' with --n.")
    check_length(n)
    data = Input(args.op or "sum", args.data, args.dtype or "float32", n, seed=args.seed)
    return data.label, data.arrays()


def _from_file(args: argparse.Namespace) -> tuple[str, dict[str, Array]]:
    file = dataflags.data_file(args.data, args)
    if file.y and args.op == "sum":
        raise UserError("--y is for a dot product.")
    as_matrix = args.axis is not None and not file.index and (args.cell or not file.column)
    if as_matrix and is_table(file):
        raise UserError(
            f"{file.path} is read one column at a time, so it has no axes. For a column's total, "
            "give --column in place of --axis and --cell. Otherwise save the array as .npy."
        )
    files = {"x": file, "y": file.y, "index": file.index and as_index(file.index)}
    arrays = {role: _read(each) for role, each in files.items() if each}
    if args.op == "dot":
        arrays.setdefault("y", arrays["x"])
    if args.n not in (None, n := arrays["x"].size):
        raise UserError(f"{file.label} has {n:,} values, and --n is {args.n:,}.")
    return file.label, arrays


def _read(file: DataFile) -> Array:
    check_length(describe(file)[1])
    return read_array(file).reshape(shape_of(file))


def _as_text(found: Explanation, label: str) -> str:
    numbers = found.numbers or (found,)
    facts = {
        "data": f"{found.op} of {label}: {found.n:,} values of {found.dtype}",
        "you got": " and ".join(figure(each.got) for each in numbers),
        "exact": figure(found.exact),
        f"as {found.dtype}": figure(found.rounded),
        "difference": " and ".join(f"{each.error:.6g}" for each in numbers),
        "condition": "none: the total is zero or not finite"
        if found.condition is None
        else f"{found.condition:.4g} (the terms' magnitudes, over their total)",
        "worst case": "" if found.bound is None else f"{found.bound:.3g}, in any order",
    }
    lines = [found.summary, *(line for note in found.notes for line in wrap(note))]
    lines += ["", *table([(name, value) for name, value in facts.items() if value])]
    if found.orders:
        lines += ["", f"  {'added in':<10}{'order':<31}{'result':>24}{'error':>12}"]
    for each, matches in found.orders:
        row = (
            f"  {each.accumulator:<10}{each.order:<31}{figure(each.result):>24}{each.error:>12.3g}"
        )
        lines.append(row + "  yours" * matches)
    return printable("\n".join(lines))


def _as_json(found: Explanation) -> dict[str, Any]:
    numbers = ("got", "exact", "rounded", "error", "condition", "bound")
    words = ("verdict", "summary", "notes", "op", "dtype", "n")
    return {
        **{name: getattr(found, name) for name in words},
        **{name: json_number(getattr(found, name)) for name in numbers},
        "orders": [
            {
                "order": each.order,
                "accumulator": each.accumulator,
                "result": json_number(each.result),
                "error": json_number(each.error),
                "matches": matches,
            }
            for each, matches in found.orders
        ],
        "numbers": [_as_json(each) for each in found.numbers],
    }
