"""A measuring job: whatever the store lacks of one target's experiments, on its GPUs or its CPU."""

import os
from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

from reducelab.backends import machine
from reducelab.backends.operation import load_libraries
from reducelab.backends.protocol import DeviceInfo
from reducelab.backends.selection import check_named
from reducelab.errors import UserError
from reducelab.isolation.pool import Pool
from reducelab.isolation.worker import Worker
from reducelab.measure.precompiling import precompile
from reducelab.measure.supervisor import Session, find_devices
from reducelab.sweep import keys, store
from reducelab.sweep.console import progress
from reducelab.sweep.jobs import Spec, write_receipt
from reducelab.sweep.plan import Job, Plan
from reducelab.sweep.steps import StepRun

Found = Mapping[str, Sequence[DeviceInfo]]  # by backend


def run(spec: Spec, args: Namespace) -> None:
    job = Plan(spec["config"]).jobs[spec["job"]]
    if args.on_node:
        _keep_to_allocation(job)
    with Session() as session:
        write_receipt(args, _complete(job, session, args.on_node))


def _complete(job: Job, session: Session, on_node: bool) -> Iterable[Path]:
    """Measure the steps that the store lacks, and give the files of all."""
    found = _find_devices(session.worker, job, on_node)
    machines = {b: keys.machine_key(b, devices, on_node) for b, devices in found.items()}
    files = {step: store.rows_file(step, machines[step.backend]) for step in job.steps}
    runs = [
        StepRun(step, found[step.backend], file)
        for step, file in files.items()
        if store.read(file) is None
    ]
    groups = [group for run in runs for group in run.groups]
    name = ", ".join(dict.fromkeys(group.device.backend for group in groups))
    first = {v for g in groups if g.device is groups[0].device for v in g.variants}
    with ThreadPoolExecutor(1) as thread:
        loading = thread.submit(session.worker.call, load_libraries, list(first))

        def search_ahead(pool: Pool) -> None:
            """A GPU's own clock times its settings, and a compiler on the host is nothing to it."""
            wait([loading])
            for run in runs if groups[0].device.kind == "gpu" else ():
                run.search_ahead(session, groups[0].device, pool)

        precompile(groups, partial(progress, f"Compiling for {name}"), search_ahead)
    with progress(f"Measuring {name}", total=len(groups)) as bar:
        for run in runs:
            bar.set_postfix_str(f"{run.step.experiment.name} through {run.step.backend}", False)
            run.measure(session, bar.update)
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
