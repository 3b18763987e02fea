"""`reducelab compare`: what changed between two runs. Exits 0 only on a clear pass."""

import argparse
import json
import math
from dataclasses import asdict
from pathlib import Path

from reducelab.errors import UserError
from reducelab.tables.compare import compare_tables, text
from reducelab.tables.folders import find_tables
from reducelab.tables.schemas import MEASUREMENTS
from reducelab.tables.store import read_tables

ONLY = {"time": ("timings",), "values": ("accuracy", "determinism", "simulations")}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", type=Path, metavar="OLD", help="a results folder, or its tables/")
    parser.add_argument("new", type=Path, metavar="NEW", help="the results to hold against it")
    parser.add_argument(
        "--threshold",
        type=float,
        default=5.0,
        metavar="PERCENT",
        help="the smallest change of time that counts (default: 5)",
    )
    parser.add_argument(
        "--only", choices=ONLY, help="judge time alone, or errors, repeatability and bits alone"
    )
    parser.add_argument("--all", action="store_true", help="list every cell's verdict")
    parser.add_argument("--json", action="store_true", help="print every verdict as JSON")


def run(args: argparse.Namespace) -> int:
    if not 0 < args.threshold < math.inf:
        raise UserError(f"--threshold must be a percentage above 0, not {args.threshold:g}.")
    old, new = (read_tables(find_tables(folder)) for folder in (args.old, args.new))
    comparison = compare_tables(old, new, args.threshold / 100, ONLY.get(args.only, MEASUREMENTS))
    # The probes are always the same, so they alone must not pass for a comparison of times.
    timed = any(f.table == "timings" and f.verdict == "not-compared" for f in comparison.findings)
    compared = comparison.compared["timings"] if timed else sum(comparison.compared.values())
    if not comparison.regressions and not compared:
        cell = "timed cell" if any(comparison.compared.values()) else "measured cell"
        raise UserError(
            f"{args.old} and {args.new} have no {cell} with the same input in common. "
            "Run both with the same config, seed and data."
        )
    if args.json:
        counts = {
            "regressions": len(comparison.regressions),
            "undecided": len(comparison.undecided),
        }
        print(json.dumps(counts | asdict(comparison)))
    else:
        print(*text.lines(comparison, args.all), sep="\n")
    return 1 if comparison.regressions else 3 if comparison.undecided else 0
