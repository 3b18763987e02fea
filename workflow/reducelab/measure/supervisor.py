"""The parent's side of a job: hand groups to a worker, and find who is to blame when one fails."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import tee
from pathlib import Path
from typing import Self

from filelock import FileLock

from reducelab.backends import cache, list_devices
from reducelab.backends.protocol import DeviceInfo
from reducelab.catalogue.variants import Variant
from reducelab.errors import MachineError, NotMeasured, StrayWrite
from reducelab.isolation.worker import Worker, WorkerLost
from reducelab.measure.cell import Rows
from reducelab.measure.group import Group, add_rows
from reducelab.measure.runner import measure_group

LARGE = 1 / 16  # of a device's memory. The libraries' pools keep what such an input took.

Failure = WorkerLost | StrayWrite


def find_devices(worker: Worker, backend: str) -> list[DeviceInfo]:
    try:
        return worker.call(list_devices, backend)
    except WorkerLost as lost:
        reason = f"The {backend} driver failed while listing its devices ({lost}). Reinstall it."
        return [DeviceInfo(backend, f"{backend} device", "gpu", "unusable", reason)]


def device_lock(device: DeviceInfo) -> FileLock:
    """One lock a chip, whatever the backend. The system releases it if its holder is killed."""
    path = Path(tempfile.gettempdir(), f"reducelab-{os.getuid()}-{device.hardware}.lock")
    return FileLock(path, is_singleton=True)  # so that the thread which holds it may take it again


class Session:
    """A worker for as long as it measures one device, and that device's lock."""

    def __init__(self) -> None:
        self.worker, self._held, self._device = Worker(), ExitStack(), ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.worker.close()  # first, since taking down a context stalls the device too
        self._held.close()

    def take(self, device: DeviceInfo) -> None:
        if device.id != self._device:
            if self._device:
                self.__exit__()
            self._held.enter_context(device_lock(device))
            self._device = device.id

    def measure(self, device: DeviceInfo, groups: Iterable[Group]) -> Iterator[Rows]:
        """The rows of each group. Each is asked for only once the device is ours."""
        self.take(device)
        groups, again = tee(groups)
        yield from supervise(self.worker, groups)
        if any(group.data.nbytes > LARGE * device.memory_bytes for group in again):
            self.worker.close()


def supervise(worker: Worker, groups: Iterable[Group]) -> Iterator[Rows]:
    """The rows of each group. A variant that fails badly is not tried again in that dtype."""
    barred: dict[tuple[str, str], tuple[str, str]] = {}
    for group in groups:
        data, rows = group.data, Rows()
        alive = [v for v in group.variants if (v.label, data.dtype) not in barred]
        for variant in group.variants:
            if variant not in alive:
                add_rows(rows, group.failure(variant, *barred[variant.label, data.dtype]))
        measured, failures = _measure(worker, group, alive)
        add_rows(rows, measured)
        for variant, failure in failures.items():
            add_rows(rows, group.failure(variant, failure.status, str(failure)))
            reason = f"not tried, after n = {data.n:,} on {data.label}: {failure}"
            barred[variant.label, data.dtype] = (failure.status, reason)
        yield rows


def _measure(
    worker: Worker, group: Group, variants: Sequence[Variant]
) -> tuple[Rows, dict[Variant, Failure]]:
    """Variants share a process and an input, so the one that fails may be another's victim.

    One is blamed only if it also fails alone. The rest are then measured afresh, together.
    """
    failures: dict[Variant, Failure] = {}
    while alive := [variant for variant in variants if variant not in failures]:
        together = _attempt(worker, group, alive)
        if isinstance(together, dict):
            return together, failures
        apart, culprits = _narrow(worker, group, alive, together)
        if not culprits:
            return apart, failures
        failures |= culprits
    return {}, failures


def _narrow(
    worker: Worker, group: Group, variants: Sequence[Variant], failure: Failure
) -> tuple[Rows, dict[Variant, Failure]]:
    """Those of some variants, which failed together, that fail alone; or else all their rows."""
    if len(variants) == 1:
        return {}, {variants[0]: _blame(failure, group)}
    named = [v for v in variants if isinstance(failure, WorkerLost) and v.label == failure.subject]
    first = named or variants[: len(variants) // 2]
    rows: Rows = {}
    for part in (first, [variant for variant in variants if variant not in first]):
        outcome = _attempt(worker, group, part)
        if not isinstance(outcome, dict):
            outcome, culprits = _narrow(worker, group, part, outcome)
            if culprits:
                return {}, culprits
        add_rows(rows, outcome)
    return rows, {}


def _attempt(worker: Worker, group: Group, variants: Sequence[Variant]) -> Rows | Failure:
    if group.too_long_for_cpu:
        reason = f"cpu_max_n keeps a CPU to n = {group.settings.cpu_max_n:,}"
        return _refused(group, variants, "over-budget", reason)
    try:
        return worker.call(measure_group, replace(group, variants=variants))
    except NotMeasured as error:
        return _refused(group, variants, error.status, str(error))
    except (WorkerLost, StrayWrite) as failure:
        worker.close()  # a stray write may have reached anything in it
        return failure


def _refused(group: Group, variants: Sequence[Variant], status: str, reason: str) -> Rows:
    rows: Rows = {}
    for variant in variants:
        add_rows(rows, group.failure(variant, status, reason))
    return rows


def _blame(failure: Failure, group: Group) -> Failure:
    """Raises MachineError where the kernel is not at fault."""
    if isinstance(failure, WorkerLost):
        cache.check_room()  # a driver that cannot write what it compiles just aborts
        if failure.from_outside or failure.subject is None:
            raise MachineError(
                f"{group.device.name} failed on {group.data.label}, n = {group.data.n:,}, and no "
                f"kernel is to blame: {failure}. Is the machine short of memory, or its driver "
                "broken? Run again to go on from here."
            )
    return failure
