"""Compiling on every core before anything is timed.

Drivers and libraries each compile in their own way and keep their own caches, some only at a first
launch. So each variant is simply run once on a few zeros, in a pool of workers.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import as_completed
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

from reducelab.backends import BACKENDS, cache, machine
from reducelab.backends.protocol import Buffer, DeviceInfo
from reducelab.catalogue.variants import Variant
from reducelab.errors import NotMeasured, StrayWrite, Unsupported, UserError
from reducelab.hashing import digest
from reducelab.isolation.pool import Pool
from reducelab.isolation.worker import Worker, WorkerLost, announce
from reducelab.measure.cell import Cell
from reducelab.measure.costs import FIRST_N
from reducelab.measure.determinism import other_shapes
from reducelab.measure.group import Group
from reducelab.measure.memory import GuardedMemory
from reducelab.measure.runner import prefix_operation, runner_for
from reducelab.measure.supervisor import device_lock

LEAST_N, N, LARGE_N = 2**7, 2**12, 2**20  # the sizes that stand in for an input's
LARGE_FROM = 2**16
MOST_WORKERS = 16
BYTES_A_WORKER = 2**31  # of the device's memory, for its context and buffers
MOST_SECONDS = 10  # for one run, after which it is left to the measuring to call it a hang

Task = tuple[Group, int]  # one variant, and the size to run it at


def precompile(
    groups: Iterable[Group], track: Callable[..., Iterable[Any]], meanwhile: Callable[[], object]
) -> None:
    """Whatever fails here is met again, and recorded, when it is measured.

    `meanwhile` is called once only the long builds are left, which leave the GPUs idle.
    """
    tasks = {name: task for name, task in dict(_tasks(groups)).items() if not cache.holds(name)}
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
                meanwhile()
            busy.discard(finished)


def _long_build(variant: Variant) -> bool:
    """Its kernel.py builds a source of its own, as CUB's does with nvcc."""
    return bool(variant.script and variant.file and not (variant.compiled or variant.arrays))


def _tasks(groups: Iterable[Group]) -> Iterator[tuple[str, Task]]:
    """Each with its name in the cache, which is the same for two that compile the same."""
    for group in (group for group in groups if not group.too_long_for_cpu):
        device, problem = group.device, group.data.problem.resized(0)
        for variant in (each for each in group.variants if not each.manifest.get("prebuilt")):
            layout = replace(problem, bins=None) if variant.script and not variant.file else problem
            shapes = (
                variant.compiled and "determinism" in group.measures and not group.settings.question
            )
            parts = (variant.source_hash, variant.values, layout, group.shape(variant), shapes)
            for n in _sizes(group, variant):
                name = digest(device.id, device.versions, *parts, n)
                yield f"precompiled/{name}", (replace(group, variants=[variant]), n)


def _sizes(group: Group, variant: Variant) -> set[int]:
    """Stand-ins for the input's size, and for the prefix from which its cost is foreseen."""
    n = group.data.n
    # PoCL compiles again for a large grid. On a GPU, a lock could take minutes at that size.
    pocl = group.device.limits.cpu and not BACKENDS[variant.backend].on_host
    like = LARGE_N if pocl and n >= LARGE_FROM else N
    if not variant.script or variant.file:
        return {like}
    # A library may compile apart for each small size, as CuPy does by powers of two.
    small = max(LEAST_N, 2 ** (n - 1).bit_length())
    return {small if small < N else like, min(small, FIRST_N)}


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
