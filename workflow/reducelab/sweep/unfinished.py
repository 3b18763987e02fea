"""Taking stock of a sweep that has not finished, for a report of what there is."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from reducelab.sweep.plan import Job
from reducelab.tables.missing import missing_row
from reducelab.tables.store import Row


def take_stock(
    jobs: Iterable[Job], finished_file: Callable[[Job], Path | None]
) -> tuple[list[Path], list[Row]]:
    """The files of rows that exist, and a `devices` row for each target and backend with a gap."""
    files: dict[tuple[str, str], dict[str, Path | None]] = defaultdict(dict)
    one_machine = set()
    for job in jobs:
        if not job.target.needs_cluster:
            one_machine.add(job.target.name)
        files[job.target.name, job.backend][job.experiment.name] = finished_file(job)
    missing = []
    for (target, backend), by_experiment in files.items():
        if gaps := [name for name, file in by_experiment.items() if file is None]:
            reason = (
                f"{len(gaps)} of {len(by_experiment)} experiments did not finish on target "
                f"'{target}' ({', '.join(gaps)}): their job has not run, or was stopped. "
                "Run the sweep again to finish them."
            )
            begun_on = _first_device(by_experiment.values()) if target in one_machine else None
            missing.append(missing_row(target, backend, gaps, reason, begun_on))
    return [file for each in files.values() for file in each.values() if file], missing


def _first_device(files: Iterable[Path | None]) -> Row | None:
    listed = (row for file in files if file for row in json.loads(file.read_bytes())["devices"])
    return next((row for row in listed if row["status"] == "ok"), None)
