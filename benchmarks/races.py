"""Count the races found, and the false alarms, in a public suite of labelled programs.

    python benchmarks/races.py FOLDER [--sample 60] [--sanitizer]

FOLDER is microbenchmarks/src of https://github.com/csl-iisc/ScoR, or the CUDA programs that
https://github.com/burtscher/IndigoSuite generates, with indigo_cuda.h among them. The suites'
authors put the labels in the files' names. With --sanitizer, compute-sanitizer's racecheck runs
the programs on a GPU instead.
"""

import argparse
import os
import random
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from reducelab.diagnose.recording import build_program, record

RACY = re.compile(r"^race_|(atomic|sync|race|guard)Bug")
VERTICES, THREADS = 200, 256


def write_graph(file: Path) -> None:
    """Indigo's input: a random directed graph, with a few vertices that have many edges."""
    random_ = np.random.default_rng(0)
    degrees = np.minimum(random_.zipf(1.6, VERTICES), VERTICES - 1)
    edges = [np.sort(random_.choice(VERTICES, degree, replace=False)) for degree in degrees]
    np.concatenate([[VERTICES, degrees.sum(), 0], degrees.cumsum(), *edges]).astype("i4").tofile(
        file
    )


def simulator(flags: list[str], arguments: list[str], file: Path) -> str:
    with build_program(file, flags) as program:
        recording = record(program, arguments)
    if not recording.complete:
        raise SystemExit(f"{file.name} {recording.ending}")
    kinds = {fault.kind for launch in recording.launches for fault in launch.observation.faults}
    notes = ", ".join(sorted(kinds & {"peek", "same-value", "no-acquire"}))
    return "race" if kinds & {"race", "lockstep"} else notes or "nothing"


def sanitizer(flags: list[str], arguments: list[str], file: Path) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        program = str(Path(scratch, "program"))
        subprocess.run(["nvcc", "-arch=native", "-w", *flags, file, "-o", program], check=True)
        command = ["compute-sanitizer", "--tool=racecheck", program, *arguments]
        log = subprocess.run(command, capture_output=True, text=True).stdout
    summary = re.search(r"RACECHECK SUMMARY: (\d+) hazard", log)
    if not summary or "Device not supported" in log:
        raise SystemExit(f"{file.name}: {log}")
    return "race" if int(summary[1]) else "nothing"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sample", type=int, default=60, help="the most programs to run")
    parser.add_argument("--sanitizer", action="store_true")
    options = parser.parse_args()
    files = [file for file in options.folder.rglob("*.cu") if "boundsBug" not in file.name]
    files.sort(key=lambda file: file.name)
    files = random.Random(0).sample(files, min(options.sample, len(files)))
    flags = [f"-I{header.parent}" for header in options.folder.rglob("indigo_cuda.h")]
    cores = len(os.sched_getaffinity(0))
    with tempfile.NamedTemporaryFile() as graph, ThreadPoolExecutor(cores) as pool:
        write_graph(Path(graph.name))
        tool = sanitizer if options.sanitizer else simulator
        seen = list(
            pool.map(partial(tool, flags, [graph.name, str(THREADS), str(VERTICES)]), files)
        )
    for racy, words in ((True, "races found"), (False, "false alarms")):
        own = {
            f.stem: x for f, x in zip(files, seen, strict=True) if bool(RACY.search(f.name)) == racy
        }
        wrong = sorted(f"{name}: {x}" for name, x in own.items() if (x == "race") != racy)
        print(f"{words}: {list(own.values()).count('race')} of {len(own)}", *wrong, sep="\n    ")


if __name__ == "__main__":
    main()
