"""The parent's side of a job: hand groups to a worker, and turn its deaths into rows."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from reducelab.backends import list_devices
from reducelab.backends.protocol import DeviceInfo
from reducelab.errors import BEFORE_ANY_VARIANT, NotMeasured
from reducelab.isolation.worker import Worker, WorkerLost
from reducelab.measure.bench import Group, add_rows, measure_group
from reducelab.measure.cell import Rows


def find_devices(worker: Worker, backend: str) -> list[DeviceInfo]:
    try:
        return worker.call(list_devices, backend)
    except WorkerLost as lost:
        reason = f"The {backend} driver failed while listing its devices ({lost}). Reinstall it."
        return [DeviceInfo(backend, f"{backend} device", "gpu", "unusable", reason)]


def device_lock(device: DeviceInfo) -> FileLock:
    """One lock a chip, whatever the backend. The system releases it if its holder is killed."""
    return FileLock(Path(tempfile.gettempdir(), f"reducelab-{os.getuid()}-{device.hardware}.lock"))


def supervise(worker: Worker, groups: Iterable[Group]) -> Iterator[Rows]:
    """The rows of each group. A variant that crashes or hangs is not tried again in that dtype."""
    barred: dict[tuple[object, str], tuple[str, str]] = {}
    for group in groups:
        rows: Rows = {}
        data, limit = group.data, group.settings.cpu_max_n
        failures = {
            v.name: barred[key] for v in group.variants if (key := (v.name, data.dtype)) in barred
        }
        verdict = None
        if group.device.limits.cpu and data.n > limit:
            verdict = ("over-budget", f"cpu_max_n keeps a CPU to n = {limit:,}")
        while verdict is None and (alive := [v for v in group.variants if v.name not in failures]):
            try:
                rows = worker.call(measure_group, replace(group, variants=alive))
                break
            except NotMeasured as error:
                verdict = (error.status, str(error))
            except WorkerLost as lost:
                if lost.subject is None:
                    verdict = (lost.status, f"{BEFORE_ANY_VARIANT}: {lost}")
                else:
                    failures[str(lost.subject)] = (lost.status, str(lost))
                    reason = f"not tried, after n = {data.n:,} on {data.label}: {lost}"
                    barred[lost.subject, data.dtype] = (lost.status, reason)
        for variant in group.variants:
            if outcome := failures.get(variant.name, verdict):
                add_rows(rows, group.failure(variant, *outcome))
        yield rows
