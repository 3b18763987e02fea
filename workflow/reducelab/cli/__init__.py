"""The `reducelab` command: arguments in, exit code out. Each subcommand is a module here."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from reducelab import __version__
from reducelab.errors import MachineError, UserError

# Each module has `add_arguments(parser)` and `run(args) -> int`, and is loaded only when used.
COMMANDS = {
    "run": "run the sweep, into results/ in the current folder",
    "devices": "list what can be measured here, and why something cannot",
    "check": "give a verdict on one kernel: is it a bug, or is it rounding?",
    "explain": "give a verdict on a number, with no kernel",
    "merge": "join several machines' results into one set of tables and one report",
    "compare": "say what changed between two runs; exit 1 on a regression, 3 if too noisy",
    "report": "rebuild the report from its tables",
}


def plain_warning(message: Warning | str, *_: object, **__: object) -> str:
    return f"reducelab: warning: {' '.join(str(message).split())}\n"


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="reducelab")
    parser.add_argument("--version", action="version", version=f"reducelab {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:
            import_module(f"reducelab.cli.{name}").add_arguments(subparser)
    args, rest = parser.parse_known_args(words)
    if "passed_on" in args:
        args.passed_on = rest
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    warnings.formatwarning = plain_warning
    try:
        code: int = import_module(f"reducelab.cli.{args.command}").run(args)
        sys.stdout.flush()
        return code
    except (UserError, MachineError) as error:
        print(f"reducelab: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
