"""Count the races found, and the false alarms, in ScoR's microbenchmarks.

    python benchmarks/races.py ScoR/microbenchmarks/src [--sanitizer]

The suite is at https://github.com/csl-iisc/ScoR. Each program's name begins with its label, `race`
or `norace`. With --sanitizer, compute-sanitizer's racecheck runs them on a GPU instead.
"""

import argparse
import os
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from reducelab.diagnose.recording import build_program, record


def simulator(file: Path) -> bool:
    with build_program(file) as program:
        recording = record(program)
    if not recording.complete:
        raise SystemExit(f"{file.name} {recording.ending}")
    faults = (fault for launch in recording.launches for fault in launch.observation.faults)
    return any(fault.kind in ("race", "lockstep") for fault in faults)


def sanitizer(file: Path) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, "program")
        subprocess.run(["nvcc", "-arch=native", "-lineinfo", "-w", file, "-o", program], check=True)
        command = ["compute-sanitizer", "--tool=racecheck", str(program)]
        log = subprocess.run(command, capture_output=True, text=True).stdout
    summary = re.search(r"RACECHECK SUMMARY: (\d+) hazard", log)
    if not summary or "Device not supported" in log:
        raise SystemExit(f"{file.name}: {log}")
    return int(summary[1]) > 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sanitizer", action="store_true")
    arguments = parser.parse_args()
    files = sorted(arguments.folder.glob("*race_*.cu"))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        found = list(pool.map(sanitizer if arguments.sanitizer else simulator, files))
    for label, words in (("race", "races found"), ("norace", "false alarms")):
        own = {f.stem: x for f, x in zip(files, found, strict=True) if f.name.startswith(label)}
        wrong = [name for name, flagged in own.items() if flagged != (label == "race")]
        print(f"{words}: {sum(own.values())} of {len(own)}", *wrong, sep="\n    wrong: ")


if __name__ == "__main__":
    main()
