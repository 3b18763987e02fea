"""`reducelab explain`: a verdict on a number, with no kernel."""

import argparse
import json
import re
from typing import Any

from reducelab.data.datasets import check_dataset, own_length
from reducelab.data.files import file_input, is_file
from reducelab.data.inputs import Input
from reducelab.diagnose import dataflags
from reducelab.diagnose.explanation import EXIT_CODES, Explanation, Printed, explain
from reducelab.diagnose.findings import figure
from reducelab.diagnose.wording import json_number, printable, table, wrap
from reducelab.errors import UserError
from reducelab.numerics.dtypes import FLOATS

HEADLINES = {
    "correct": "Correct.",
    "rounding": "Rounding can explain it.",
    "bug": "Bug: rounding cannot explain it.",
    "cannot-tell": "Cannot tell.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits 0 for correct and rounding, 1 for bug, 2 for cannot-tell."
    # By itself, argparse takes -1.5e-3 and -inf for flags.
    parser._negative_number_matcher = re.compile(r"-(\.?\d|inf|nan)", re.IGNORECASE)
    parser.add_argument("data", metavar="DATA", help="a file, or a dataset with --n")
    parser.add_argument("--got", required=True, metavar="X", help="the number, with all its digits")
    parser.add_argument("--op", choices=("sum", "dot"), help="default: dot with --y, or else sum")
    parser.add_argument("--accumulator", choices=FLOATS, help="the type it was added in, if known")
    parser.add_argument("--json", action="store_true")
    group = parser.add_argument_group("the data")
    dataflags.add_file_flags(group, ("y",))
    group.add_argument("--n", type=dataflags.whole, help="the length of a dataset")
    group.add_argument("--seed", type=dataflags.whole, default=0)


def run(args: argparse.Namespace) -> int:
    got = Printed.parse(args.got)
    found = explain(_input(args), got, args.accumulator)
    print(json.dumps(_as_json(found), indent=2) if args.json else _as_text(found))
    return EXIT_CODES[found.verdict]


def _input(args: argparse.Namespace) -> Input:
    if not is_file(args.data):
        check_dataset(args.data)
        dataflags.refuse_file_flags(args, args.data)
        n = own_length(args.data) if args.n is None else args.n
        if n is None:
            raise UserError(f"Give the length of '{args.data}' with --n.")
        return Input(args.op or "sum", args.data, args.dtype or "float32", n, seed=args.seed)
    file = dataflags.data_file(args.data, args)
    if file.y and args.op == "sum":
        raise UserError("--y is for a dot product.")
    data = file_input(args.op or ("dot" if file.y else "sum"), file)
    if args.n not in (None, data.n):
        raise UserError(f"{file.label} has {data.n:,} values, and --n is {args.n:,}.")
    return data


def _as_text(found: Explanation) -> str:
    data = found.data
    facts = {
        "data": f"{data.op} of {data.label}: {data.n:,} values of {data.dtype}",
        "you got": figure(found.got),
        "exact": figure(found.exact),
        f"as {data.dtype}": figure(found.rounded),
        "difference": f"{found.error:.6g}",
        "condition": "none: the total is zero or not finite"
        if found.condition is None
        else f"{found.condition:.4g} (the terms' magnitudes, over their total)",
        "worst case": "" if found.bound is None else f"{found.bound:.3g}, in any order",
    }
    lines = [f"{HEADLINES[found.verdict]} {found.reason}"]
    lines += [line for note in found.notes for line in wrap(note)]
    lines += ["", *table([(name, value) for name, value in facts.items() if value])]
    if found.attempts:
        lines += ["", f"  {'added in':<10}{'order':<31}{'result':>24}{'error':>12}"]
    for each in found.attempts:
        row = (
            f"  {each.accumulator:<10}{each.order:<31}{figure(each.result):>24}{each.error:>12.3g}"
        )
        lines.append(row + "  yours" * each.matches)
    return printable("\n".join(lines))


def _as_json(found: Explanation) -> dict[str, Any]:
    numbers = ("got", "exact", "rounded", "error", "condition", "bound")
    return {
        "verdict": found.verdict,
        "summary": f"{HEADLINES[found.verdict]} {found.reason}",
        "notes": found.notes,
        **{name: getattr(found.data, name) for name in ("op", "dtype", "n")},
        **{name: json_number(getattr(found, name)) for name in numbers},
        "orders": [
            {
                "order": each.order,
                "accumulator": each.accumulator,
                "result": json_number(each.result),
                "error": json_number(each.error),
                "matches": each.matches,
            }
            for each in found.attempts
        ],
    }
