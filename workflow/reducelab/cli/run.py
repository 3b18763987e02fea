"""`reducelab run`: Snakemake on the package's own Snakefile."""

import argparse
import os
import sys
from pathlib import Path
from typing import NoReturn

from reducelab.catalogue.validation import read_yaml
from reducelab.layout import CONFIGS, ROOT, SNAKEFILE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.allow_abbrev = False
    parser.epilog = "Any other option goes to Snakemake, such as --config only=sum-speed."
    parser.add_argument("--configfile", type=Path, help="your config, or `full` for the full sweep")
    parser.add_argument("--profile", help="a Snakemake profile, such as `slurm`")
    parser.add_argument("-c", "--cores", help="cores for the jobs that time nothing (default: 1)")
    parser.set_defaults(passed_on=[])


def run(args: argparse.Namespace) -> NoReturn:
    profiles = ROOT / "workflow" / "profiles"
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(SNAKEFILE)]
    if args.configfile:
        config = CONFIGS / "full.yaml" if str(args.configfile) == "full" else args.configfile
        read_yaml(config)  # Snakemake would answer a missing file with a traceback
        command += ["--configfile", str(config)]
    if args.profile:
        shipped = profiles / args.profile
        command += ["--profile", str(shipped) if shipped.is_dir() else args.profile]
    if args.cores or not args.profile:
        command += ["--cores", args.cores or "1"]
    command += ["--workflow-profile", str(profiles / "default"), *args.passed_on]
    os.execv(sys.executable, command)
