"""Compiling on every core before anything is timed.

Drivers and libraries each compile in their own way and keep their own caches, some only at a first
launch. So each of `rehearsals` is simply run once on zeros, in a pool of workers.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import as_completed
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

from reducelab.backends import cache, machine
from reducelab.backends.protocol import Buffer, DeviceInfo
from reducelab.catalogue.variants import Variant
from reducelab.errors import NotMeasured, StrayWrite, Unsupported, UserError
from reducelab.hashing import digest
from reducelab.isolation.pool import Pool
from reducelab.isolation.worker import Worker, WorkerLost, announce
from reducelab.measure.cell import Cell
from reducelab.measure.determinism import other_shapes
from reducelab.measure.group import Group
from reducelab.measure.memory import GuardedMemory
from reducelab.measure.rehearsals import N, rehearsals
from reducelab.measure.runner import prefix_operation, runner_for
from reducelab.measure.supervisor import device_lock

MOST_WORKERS = 16
BYTES_A_WORKER = 2**31  # of the device's memory, for its context and buffers
MOST_SECONDS = 10  # for one run, after which it is left to the measuring to call it a hang


def precompile(
    groups: Iterable[Group],
    track: Callable[..., Iterable[Any]],
    meanwhile: Callable[[Pool], object],
) -> None:
    """Whatever fails here is met again, and recorded, when it is measured.

    `meanwhile` gets the pool once only the long builds are left, which leave the GPUs idle.
    """
    tasks = {name: task for name, task in rehearsals(groups).items() if not cache.holds(name)}
    if not tasks:
        return
    devices = {group.device.id: group.device for group, _ in tasks.values()}

    def order(name: str) -> tuple[object, ...]:
        """The long builds start first. The other workers take the devices from the last, so that
        few have to open more than one."""
        group, n = tasks[name]
        (variant,) = group.variants
        place = list(devices).index(group.device.id)
        return not _long_build(variant), -place, not variant.script, -n

    def run(worker: Worker, name: str) -> None:
        try_out(worker, *tasks[name])
        cache.entry(name, bytes)

    with ExitStack() as held:
        for device in sorted(devices.values(), key=lambda device: device.hardware):
            held.enter_context(device_lock(device))
        pool = held.enter_context(compilers(devices.values()))
        started = {pool.start(run, name): tasks[name][0] for name in sorted(tasks, key=order)}
        busy = {each for each, group in started.items() if not _long_build(group.variants[0])}
        for finished in track(as_completed(started), total=len(started)):
            finished.result()
            if busy == {finished}:
                meanwhile(pool)
            busy.discard(finished)


def _long_build(variant: Variant) -> bool:
    """Its kernel.py builds a source of its own, as CUB's does with nvcc."""
    return bool(variant.script and variant.file and not (variant.compiled or variant.arrays))


def compilers(devices: Iterable[DeviceInfo]) -> Pool:
    room = min(device.memory_bytes for device in devices) // BYTES_A_WORKER
    return Pool(max(1, min(machine.cores(), MOST_WORKERS, room)))


def try_out(worker: Worker, group: Group, n: int = N) -> str | None:
    """Run the group's one variant. Gives a hash of its code and launches, or None if it fails."""
    try:
        with suppress(NotMeasured, UserError):
            return worker.call(_run_once, group, n)
    except (WorkerLost, StrayWrite):
        worker.close()
    return None


def _run_once(group: Group, n: int) -> str:
    device, (variant,) = runner_for(group.device).device, group.variants
    problem, memory = group.data.problem.resized(n), GuardedMemory(device)
    seconds, inputs = min(MOST_SECONDS, group.settings.timeout_seconds), dict[str, Buffer]()
    request = group.request(memory, variant, inputs)
    with memory.checked(), suppress(Unsupported):  # it may take only the real size
        for role, nbytes in problem.input_bytes().items():
            inputs[role] = memory.allocate(role, nbytes)
            device.fill(inputs[role], nbytes)
        operation = prefix_operation(request, seconds, n)
        operation.run()
        cell = Cell(replace(request, problem=problem), operation, seconds)
        for _, shape in other_shapes(cell, group) if "determinism" in group.measures else ():
            cell.reshaped(shape).run()
    if variant.script:
        return variant.label
    announce(variant.label)
    plan = request.plan()
    launches = [
        (device.code_hash(k.build), k.kernel, k.grid, k.block, k.args) for k in plan.launches
    ]
    return digest(launches, plan.buffers)
