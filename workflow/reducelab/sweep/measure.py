"""A measuring job: one experiment, on every chosen device of one backend, where the job runs."""

import json
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from reducelab.backends.operation import load_libraries
from reducelab.backends.protocol import DeviceInfo
from reducelab.backends.selection import select
from reducelab.catalogue.variants import Catalogue
from reducelab.files import write_text
from reducelab.hashing import digest
from reducelab.isolation.worker import Worker, WorkerLost
from reducelab.measure.bench import Group, add_rows
from reducelab.measure.cell import Row, Rows
from reducelab.measure.supervisor import device_lock, find_devices, supervise
from reducelab.sweep import answers
from reducelab.sweep.plan import Job

PROGRESS_SECONDS = 10


def run(job: Job, output: Path, inputs: Sequence[Path]) -> None:
    """`inputs` are the folder of answers, if the experiment needs it."""
    folders = list(inputs)
    index = answers.read_index(folders.pop(0)) if job.experiment.needs_answers else None
    labels = {
        "job": uuid.uuid4().hex[:16],
        "experiment": job.experiment.name,
        "question": job.experiment.settings.question,
        "target": job.target.name,
    }
    rows: Rows = {"devices": []}
    with Worker() as worker:
        found = find_devices(worker, job.backend)
        chosen = select(found, job.target.devices)
        for device in found:
            rows["devices"].append(_device_row(device, job, device in chosen))
        for device in chosen:
            groups = list(_groups(job, device, index))
            # Done before the wait for the lock. If it fails, the variant's own rows will say so.
            with suppress(WorkerLost):
                worker.call(load_libraries, [v for group in groups for v in group.variants])
            with device_lock(device):
                measured = _measure(worker, groups, f"{job.experiment.name} on {device.id}")
                worker.close()  # taking down a context stalls the device, so it too needs the lock
            stamp = labels | _identity(device)
            add_rows(rows, {name: [row | stamp for row in each] for name, each in measured.items()})
    write_text(output, json.dumps(rows))


def _measure(worker: Worker, groups: Sequence[Group], title: str) -> Rows:
    rows: Rows = {}
    spoke = time.monotonic()
    for done, more in enumerate(supervise(worker, groups), start=1):
        add_rows(rows, more)
        if time.monotonic() - spoke > PROGRESS_SECONDS:
            print(f"  {title}: {done} of {len(groups)} inputs", flush=True)
            spoke = time.monotonic()
    return rows


def _groups(
    job: Job, device: DeviceInfo, index: Sequence[tuple[Path, str]] | None
) -> Iterator[Group]:
    experiment, catalogue = job.experiment, Catalogue(job.kernels)
    settings = experiment.settings
    older = settings.build_for if job.backend == "cuda" else ()
    for arch in (None, *older):
        for k, data in enumerate(experiment.inputs):
            names = experiment.variants[job.backend].get(data.dtype, ())
            variants = [
                variant
                for variant in (catalogue.get(data.op, name)[job.backend] for name in names)
                if (device.limits.cpu or not variant.manifest.get("cpu_only"))
                and not (arch and variant.role in ("baseline", "ceiling"))
            ]
            if variants:
                answer = index[k] if index else None
                yield Group(device, data, variants, experiment.measures, settings, arch, answer)


def _versions(device: DeviceInfo) -> dict[str, str]:
    return {**device.versions, "numpy": version("numpy")}


def _identity(device: DeviceInfo) -> Row:
    return {
        "device": device.id,
        "environment": digest(_versions(device), device.limits.units),
        "device_name": device.name,
        "backend": device.backend,
    }


def _device_row(device: DeviceInfo, job: Job, chosen: bool) -> Row:
    status, reason = device.status, device.reason
    if status == "ok" and not chosen:
        status, reason = "skipped", f"The config's `devices` is {', '.join(job.target.devices)}."
    return _identity(device) | {
        "target": job.target.name,
        "hardware": device.hardware,
        "kind": device.kind,
        "arch": device.arch,
        "status": status,
        "reason": reason,
        "units": device.limits.units,
        "memory_bytes": device.memory_bytes,
        "cache_bytes": device.cache_bytes,
        "features": sorted(device.limits.features),
        "versions": _versions(device),
        "measured_at": datetime.now(UTC).isoformat(timespec="seconds"),
    }
