"""`reducelab check`: a verdict on one kernel. Is it a bug, or is it rounding?"""

import argparse
import json
import re
from pathlib import Path

from reducelab.cli import dataflags
from reducelab.cli.dataflags import finite, positive, whole
from reducelab.data.datafile import DataFile
from reducelab.data.datasets import check_dataset, is_file
from reducelab.data.skews import SKEWS
from reducelab.diagnose import options as defaults
from reducelab.diagnose.check import check
from reducelab.diagnose.findings import EXIT_CODES
from reducelab.diagnose.options import Options
from reducelab.diagnose.render import text as wording
from reducelab.errors import UserError
from reducelab.files import write_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Checking a kernel runs its code. Arguments after -- go to a whole program. Exits 0 "
        "for correct, rounding and no-fault, 1 for bug, 2 for not-run."
    )
    parser.add_argument("file", type=Path, metavar="FILE", help="a .cu, .cl or .py file")
    parser.add_argument(
        "--run",
        action=argparse.BooleanOptionalAction,
        help="run a program's main(), even unconfined; or never (default: if it can be confined)",
    )
    parser.add_argument("words", nargs="*", metavar="-- ARG", help="for a whole program's main()")
    parser.set_defaults(passed_on=[])  # argparse leaves them here if a flag comes after FILE
    add = parser.add_argument_group("the kernel (inferred unless given)").add_argument
    add("--kernel", metavar="NAME", help="with any template arguments: 'sum<float, 256>'")
    add("--then", metavar="NAME", help="a second kernel, which adds the first one's partials")
    add("--op", choices=defaults.OPERATIONS)
    add(
        "--arg",
        action="append",
        default=[],
        type=_assignment,
        metavar="NAME=WHAT",
        help="a pointer's role (x, y, index, out, scratch), a scalar's value, or local bytes",
    )
    add("--answer", choices=defaults.LAYOUTS, help="how the answer is laid out")
    add("-D", dest="defines", action="append", default=[], metavar="NAME[=VALUE]")
    add("-I", dest="includes", action="append", default=[], type=Path, metavar="DIR")
    add("--flag", action="append", default=[], help="for the compiler: --flag=--use_fast_math")
    add("--arch", "-arch", type=_arch, help="the CUDA architecture to compile for, such as sm_75")

    add = parser.add_argument_group("the launch (from the file unless given)").add_argument
    add("--n", type=whole, help=f"elements (default {defaults.DEFAULT_N})")
    add("--shape", type=_shape, metavar="R,C", help="of the input, in C order")
    add("--axis", type=int, metavar="A", help="of --shape, that the kernel must add along")
    add("--block", type=_block, help=f"such as 128 or 8,4 (default {defaults.DEFAULT_BLOCK})")
    add(
        "--grid",
        type=_dimensions,
        metavar="EXPR",
        help="blocks, as a number or in n and block (default ceil(n / block))",
    )
    add("--then-block", type=positive, metavar="BLOCK", help="the second kernel's block")
    add("--shared", type=_as_in_c, metavar="EXPR", help="bytes of dynamic shared or local memory")
    add("--bins", type=positive, help=f"of a scatter-add (default {defaults.DEFAULT_BINS})")
    add("--no-clear", action="store_true", help="the host does not zero the output")
    add("--no-restore", action="store_true", help="the host launches twice on the same input")
    add("--finish", choices=("exact", "serial"), default="exact", help="how partials are added")
    add("--device", default="auto", metavar="ID", help="as `reducelab devices` lists it")
    add(
        "--timeout",
        type=_seconds,
        default=defaults.DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="for one launch (default %(default)g)",
    )

    group = parser.add_argument_group("the data")
    add = group.add_argument
    add("--data", help=f"a dataset or a file (default {defaults.DEFAULT_DATA})")
    dataflags.add_file_flags(group, ("y", "index"))
    add("--skew", choices=SKEWS, help="of a scatter-add's indices")
    add("--seed", type=whole, default=0)
    add("--expect", type=finite, metavar="X", help="the true total of a kernel with no input")

    add = parser.add_argument_group("the report").add_argument
    add("--json", action="store_true")
    add(
        "--html",
        type=Path,
        nargs="?",
        const=Path("check.html"),
        metavar="FILE",
        help="also write a page (default %(const)s)",
    )
    add("--save", type=Path, metavar="DIR", help="write a kernel folder that a sweep can take")
    add("--quick", action="store_true", help="the verdict alone: no limits and no timing")


def options_from(args: argparse.Namespace) -> Options:
    if args.passed_on[:1] not in ([], ["--"]):
        raise UserError(f"Unknown argument {args.passed_on[0]}. A program's own go after --.")
    data: str | DataFile | None = args.data
    named = defaults.DEFAULT_DATA if args.data is None else args.data
    if is_file(named):
        data = dataflags.data_file(args.data, args)
    else:
        check_dataset(named)
        dataflags.refuse_file_flags(args, named)
    same = ("file", "kernel", "then", "then_block", "op", "dtype", "answer", "n", "block", "grid")
    more = ("shared", "bins", "skew", "seed", "expect", "finish", "arch", "device", "timeout")
    return Options(
        **{
            name: getattr(args, name)
            for name in (*same, *more, "shape", "axis", "run", "quick", "save")
        },
        arguments=dict(args.arg),
        program_arguments=(*args.words, *args.passed_on[1:]),
        data=data,
        clear=not args.no_clear,
        restore=not args.no_restore,
        defines=tuple(args.defines),
        includes=tuple(args.includes),
        flags=tuple(args.flag),
    )


def run(args: argparse.Namespace) -> int:
    if args.html and args.html.resolve() == args.file.resolve():
        raise UserError("--html names the kernel's own file.")
    report = check(options_from(args))
    print(json.dumps(wording.as_json(report), indent=2) if args.json else wording.as_text(report))
    if args.html:
        from reducelab.diagnose.render.page import render

        try:
            write_text(args.html, render(report))
        except OSError as error:
            raise UserError(f"Cannot write {args.html}: {error.strerror}.") from None
    return EXIT_CODES[report.verdict]


def _assignment(text: str) -> tuple[str, str]:
    name, _, value = map(str.strip, text.partition("="))
    if not name or not value:
        raise argparse.ArgumentTypeError("write it as NAME=ROLE or NAME=VALUE")
    return name, _as_in_c(value)


def _as_in_c(expression: str) -> str:
    """`n / block` rounds down, unless it is rounded up or a float is meant."""
    if "/" not in expression or "." in expression:
        return expression
    return f"floor({expression})" if "ceil" in expression else re.sub("/+", "//", expression)


def _dimensions(text: str) -> tuple[str, ...]:
    """Split at the commas that are outside brackets."""
    sizes, depth = [""], 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if character == "," and not depth:
            sizes.append("")
        else:
            sizes[-1] += character
    if len(sizes) > 3 or not all(map(str.strip, sizes)):
        raise argparse.ArgumentTypeError("give one to three sizes, with commas between them")
    return tuple(_as_in_c(size.strip()) for size in sizes)


def _block(text: str) -> tuple[int, ...]:
    return tuple(map(positive, _dimensions(text)))


def _shape(text: str) -> tuple[int, ...]:
    return tuple(map(positive, text.split(",")))


def _arch(text: str) -> str:
    if match := re.fullmatch(r"(?:sm_|compute_)?(\d{2,3})", text):
        return f"sm_{match[1]}"
    raise argparse.ArgumentTypeError("write it as sm_75")


def _seconds(text: str) -> float:
    if 0 < (seconds := finite(text)) <= 3600:
        return seconds
    raise argparse.ArgumentTypeError("must be above 0, and at most 3600")
