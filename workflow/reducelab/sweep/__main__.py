"""`python -m reducelab.sweep NAME OUTPUT [INPUT...] [--spec FILE]` runs one job of the workflow."""

import argparse
import pickle
import sys
from importlib import import_module
from pathlib import Path

from reducelab.errors import MachineError, UserError


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m reducelab.sweep")
    parser.add_argument("name")
    parser.add_argument("output", type=Path)
    parser.add_argument("inputs", type=Path, nargs="*")
    parser.add_argument(
        "--spec", type=Path, help="the job's part of the plan, as the rule wrote it"
    )
    args = parser.parse_args()
    spec = pickle.loads(args.spec.read_bytes()) if args.spec else None
    try:
        import_module(f"reducelab.sweep.{args.name}").run(spec, args.output, args.inputs)
    except (UserError, MachineError) as error:
        print(f"reducelab: {error}")  # standard error goes to the job's log
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
