"""A measuring job: whatever the store lacks of one target's experiments, on its GPUs or its CPU."""

import os
import uuid
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np

from reducelab.backends import BACKENDS, machine
from reducelab.backends.operation import load_libraries
from reducelab.backends.protocol import DeviceInfo
from reducelab.backends.selection import check_named, select
from reducelab.errors import UserError
from reducelab.hashing import digest
from reducelab.isolation.worker import Worker
from reducelab.measure.cell import Row, Rows
from reducelab.measure.group import Group, add_rows
from reducelab.measure.precompiling import precompile
from reducelab.measure.supervisor import Session, find_devices
from reducelab.sweep import keys, store
from reducelab.sweep.console import progress
from reducelab.sweep.jobs import Spec, write_receipt
from reducelab.sweep.plan import Job, Plan, Step
from reducelab.sweep.targets import Target

Found = Mapping[str, Sequence[DeviceInfo]]  # by backend


def run(spec: Spec, args: Namespace) -> None:
    name, job = spec["job"], Plan(spec["config"]).jobs[spec["job"]]
    if args.on_node:
        _keep_to_allocation(job)
    with Session() as session:
        write_receipt(args, _complete(name, job, session, args.on_node))


def _complete(name: str, job: Job, session: Session, on_node: bool) -> Iterable[Path]:
    """Measure the steps that the store lacks, and give the files of all."""
    found = _find_devices(session.worker, job, on_node)
    machines = {b: keys.machine_key(b, devices, on_node) for b, devices in found.items()}
    files = {step: store.rows_file(step, machines[step.backend]) for step in job.steps}
    work = {
        step: [list(_groups(step, d)) for d in select(found[step.backend], job.target.devices)]
        for step, file in files.items()
        if store.read(file) is None
    }
    groups = [group for by_device in work.values() for each in by_device for group in each]
    first = {v for g in groups if g.device is groups[0].device for v in g.variants}
    with ThreadPoolExecutor(1) as meanwhile:
        meanwhile.submit(session.worker.call, load_libraries, list(first))
        precompile(groups, partial(progress, f"Compiling for {name}"))
    with progress(f"Measuring {name}", total=len(groups)) as bar:
        for step, by_device in work.items():
            bar.set_postfix_str(f"{step.experiment.name} through {step.backend}", refresh=False)
            store.write(
                files[step], _rows(session, step, found[step.backend], by_device, bar.update)
            )
        bar.set_postfix_str("", refresh=False)
    return files.values()


def _keep_to_allocation(job: Job) -> None:
    """Not every site hides from a job the GPUs and cores that are other jobs'."""
    if not job.gpus:
        machine.hide_gpus()
    # PoCL counts the node's cores, and has renamed the setting that stops it.
    for name in ("POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT"):
        os.environ.setdefault(name, str(min(machine.cores(), job.target.queue.cpus or 2**16)))


def _find_devices(worker: Worker, job: Job, on_node: bool) -> Found:
    target = job.target
    # On a node this is the first sight of them, unless they are the target's other job's.
    check = on_node and job.gpus == target.gpus
    backends = target.backends if check else dict.fromkeys(step.backend for step in job.steps)
    found = {backend: find_devices(worker, backend) for backend in backends}
    try:
        check_named([d for each in found.values() for d in each], target.devices if check else ())
    except UserError as error:
        raise UserError(f"On target '{target.name}': {error}") from None
    return found


def _groups(step: Step, device: DeviceInfo) -> Iterator[Group]:
    experiment, settings = step.experiment, step.experiment.settings
    for arch in (None, *(settings.build_for if BACKENDS[step.backend].older_targets else ())):
        for data in experiment.inputs:
            names = experiment.variants[step.backend].get(data.dtype, ())
            variants = [
                variant
                for variant in (step.variants[name] for name in names)
                if (device.limits.cpu or not variant.manifest.get("cpu_only"))
                and not (arch and variant.role in ("baseline", "ceiling"))
            ]
            if variants:
                answer = store.answer_file(data) if experiment.needs_answers else None
                measures = experiment.measures
                yield Group(
                    device, data, variants, measures, settings, arch, answer, experiment.name
                )


def _rows(
    session: Session,
    step: Step,
    found: Sequence[DeviceInfo],
    by_device: Sequence[Sequence[Group]],
    advance: Callable[[], object],
) -> Rows:
    labels = {
        "job": uuid.uuid4().hex[:16],
        "experiment": step.experiment.name,
        "question": step.experiment.settings.question,
        "target": step.target.name,
    }
    rows: Rows = {"devices": [_device_row(device, step.target, found) for device in found]}
    for groups in filter(None, by_device):
        stamp = labels | _identity(groups[0].device)
        for more in session.measure(groups):
            add_rows(rows, {name: [row | stamp for row in each] for name, each in more.items()})
            advance()
    return rows


def _versions(device: DeviceInfo) -> dict[str, str]:
    return {**device.versions, "numpy": np.__version__}


def _identity(device: DeviceInfo) -> Row:
    return {
        "device": device.id,
        "environment": digest(_versions(device), device.limits.units),
        "device_name": device.name,
        "backend": device.backend,
    }


def _device_row(device: DeviceInfo, target: Target, found: Sequence[DeviceInfo]) -> Row:
    status, reason = device.status, device.reason
    if status == "ok" and device not in select(found, target.devices):
        status, reason = "skipped", f"The config's `devices` is {', '.join(target.devices)}."
    return _identity(device) | {
        "target": target.name,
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
