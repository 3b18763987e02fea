"""A measuring job on a cluster: all of a target's experiments, for one wait in the queue.

Only the node knows its drivers, so it is here that each experiment's file gets its name, and that
one which already exists is passed over. These files are not outputs of the rule, so Snakemake
does not delete them when the job is cancelled, and the next job carries on from them.
"""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from reducelab.backends import BACKENDS, machine
from reducelab.backends.protocol import DeviceInfo
from reducelab.backends.selection import check_named
from reducelab.errors import UserError
from reducelab.files import write_text
from reducelab.hashing import digest
from reducelab.isolation.worker import Worker
from reducelab.measure.bench import add_rows
from reducelab.measure.cell import Rows
from reducelab.measure.supervisor import find_devices
from reducelab.sweep import measure, paths
from reducelab.sweep.plan import Job
from reducelab.sweep.targets import Target


@dataclass(frozen=True)
class Step:
    job: Job
    hash: str  # of all that it depends on but the node
    answers: str | None

    def rows_file(self, drivers: str) -> Path:
        return Path(paths.rows(self.job, digest(self.hash, drivers)))

    def finished_file(self) -> Path | None:
        """Its rows under the drivers last seen on its target, if it has any."""
        seen = _drivers_file(self.job.target, self.job.backend)
        rows = self.rows_file(seen.read_text()) if seen.exists() else None
        return rows if rows and rows.exists() else None


@dataclass(frozen=True)
class Batch:
    target: Target
    gpus: int
    steps: Sequence[Step]


def run(batch: Batch, output: Path, _: Sequence[Path]) -> None:
    _keep_to_allocation(batch)
    with Worker() as worker:
        found = {backend: find_devices(worker, backend) for backend in batch.target.backends}
    if batch.gpus == batch.target.gpus:  # or else the devices named are another batch's
        _check_devices(batch.target, found)
    drivers = {step.job.backend: "" for step in batch.steps}
    for backend in drivers:
        drivers[backend] = _drivers(backend, found[backend])
        write_text(_drivers_file(batch.target, backend), drivers[backend])
    rows: Rows = {}
    for done, step in enumerate(batch.steps, start=1):
        job = step.job
        file = step.rows_file(drivers[job.backend])
        state = "up to date" if file.exists() else "measuring"
        progress = f"{done} of {len(batch.steps)}, {job.experiment.name} through {job.backend}"
        print(f"{progress}: {state}", flush=True)
        if not file.exists():
            inputs = [Path(step.answers)] if step.answers else []
            measure.run(job, file, inputs)
        add_rows(rows, json.loads(file.read_bytes()))
    write_text(output, json.dumps(rows))


def _keep_to_allocation(batch: Batch) -> None:
    """Not every site hides from a job the GPUs and cores that are other jobs'."""
    if not batch.gpus:
        machine.hide_gpus()
    # PoCL counts the node's cores, and has renamed the setting that stops it.
    for name in ("POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT"):
        os.environ.setdefault(name, str(min(machine.cores(), batch.target.queue.cpus or 2**16)))


def _check_devices(target: Target, found: Mapping[str, Sequence[DeviceInfo]]) -> None:
    try:
        check_named([device for each in found.values() for device in each], target.devices)
    except UserError as error:
        raise UserError(f"On target '{target.name}': {error}") from None


def _drivers(backend: str, devices: Sequence[DeviceInfo]) -> str:
    """The same on every node of a target that has the same software, whichever card it gives.

    A device's status is part of it, so that a GPU which failed to start is tried again.
    """
    kinds = {(d.kind, d.status, *sorted(d.versions.items())) for d in devices}
    return digest(BACKENDS[backend].software(), sorted(kinds))


def _drivers_file(target: Target, backend: str) -> Path:
    return Path(paths.DRIVERS.format(target=target.name, backend=backend))
