"""Taking stock of a sweep that has not finished, for a report of what there is."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from reducelab.catalogue.plan import Job
from reducelab.tables.missing import missing_row
from reducelab.tables.store import Row


def take_stock(
    jobs: Iterable[Job], finished_file: Callable[[Job], Path | None]
) -> tuple[list[Path], list[Row]]:
    """The files of rows that exist, and a `devices` row for each target and backend with a gap."""
    files: dict[tuple[str, str], dict[str, Path | None]] = defaultdict(dict)
    for job in jobs:
        files[job.target.name, job.backend][job.experiment.name] = finished_file(job)
    missing = []
    for (target, backend), by_experiment in files.items():
        if gaps := [name for name, file in by_experiment.items() if file is None]:
            reason = (
                f"{len(gaps)} of {len(by_experiment)} experiments did not finish on target "
                f"'{target}' ({', '.join(gaps)}): their job has not run, or was stopped. "
                "Run the sweep again to finish them."
            )
            missing.append(missing_row(target, backend, gaps, reason))
    return [file for each in files.values() for file in each.values() if file], missing
