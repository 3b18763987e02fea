"""`python -m reducelab.sweep RULE --spec FILE --outputs FILE...` runs one job."""

import argparse
import os
import sys
from importlib import import_module
from pathlib import Path

import yaml

from reducelab.errors import MachineError, UserError


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m reducelab.sweep")
    parser.add_argument("rule")
    parser.add_argument("--spec", type=Path, help="as the rule `plan` wrote it")
    parser.add_argument("--inputs", type=Path, nargs="*", default=[])
    parser.add_argument("--outputs", type=Path, nargs="*", default=[])
    parser.add_argument("--on-node", action="store_true", help="a cluster has allotted this job")
    args = parser.parse_args()
    # Whatever a kernel or a library prints goes to the log.
    sys.stdout = os.fdopen(os.dup(1), "w", buffering=1, errors="replace")
    os.dup2(2, 1)
    try:
        spec = yaml.load(args.spec.read_bytes(), yaml.CSafeLoader) if args.spec else None
        import_module(f"reducelab.sweep.jobs.{args.rule}").run(spec, args)
    except (UserError, MachineError) as error:
        # Standard error is the job's log, which is all that the console shows of a node.
        print(
            f"reducelab: {error}", file=sys.stderr if "SLURM_JOB_ID" in os.environ else sys.stdout
        )
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
