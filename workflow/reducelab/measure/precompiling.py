"""Compiling on every core before anything is timed.

Drivers and libraries each compile in their own way and keep their own caches, some only at a first
launch. So each variant is simply run once on a few zeros, in a pool of workers.
"""

from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace

from reducelab.backends import cache, machine
from reducelab.backends.operation import Request
from reducelab.backends.protocol import DeviceInfo
from reducelab.errors import NotMeasured, StrayWrite, Unsupported, UserError
from reducelab.hashing import digest
from reducelab.isolation.pool import Pool
from reducelab.isolation.worker import Worker, WorkerLost, announce
from reducelab.measure.group import Group
from reducelab.measure.memory import GuardedMemory
from reducelab.measure.runner import prefix_operation, runner_for
from reducelab.measure.supervisor import device_lock

N = 2**12
MOST_WORKERS = 16
BYTES_A_WORKER = 2**31  # of the device's memory, for its context and buffers
MOST_SECONDS = 10  # for one run, after which it is left to the measuring to call it a hang


def precompile(groups: Iterable[Group], track: Callable[..., Iterable[object]]) -> None:
    """Whatever fails here is met again, and recorded, when it is measured."""
    tasks: dict[str, Group] = {}
    for group in groups:
        device, problem = group.device, replace(group.data.problem, n=N)
        for variant in () if group.too_long_for_cpu else group.variants:
            parts = (variant.source_hash, variant.values, variant.op, problem, group.shape(variant))
            name = digest(device.id, device.versions, *parts)
            tasks.setdefault(f"precompiled/{name}", replace(group, variants=[variant]))
    # Libraries take longest, so they start first. Then each worker keeps to one device.
    order = sorted(tasks, key=lambda k: (not tasks[k].variants[0].script, tasks[k].device.id))
    if not (names := [name for name in order if not cache.holds(name)]):
        return

    def run(worker: Worker, name: str) -> None:
        try_out(worker, tasks[name])
        cache.entry(name, bytes)

    chips = {tasks[name].device.hardware: tasks[name].device for name in names}
    with ExitStack() as held:
        for hardware in sorted(chips):
            held.enter_context(device_lock(chips[hardware]))
        pool = held.enter_context(compilers(chips.values()))
        list(track(pool.map(run, names), total=len(names)))


def compilers(devices: Iterable[DeviceInfo]) -> Pool:
    room = min(device.memory_bytes for device in devices) // BYTES_A_WORKER
    return Pool(max(1, min(machine.cores(), MOST_WORKERS, room)))


def try_out(worker: Worker, group: Group) -> str | None:
    """Run the group's one variant. Gives a hash of its code and launches, or None if it fails."""
    try:
        with suppress(NotMeasured, UserError):
            return worker.call(_run_once, group)
    except (WorkerLost, StrayWrite):
        worker.close()
    return None


def _run_once(group: Group) -> str:
    device, (variant,) = runner_for(group.device).device, group.variants
    problem, memory = replace(group.data.problem, n=N), GuardedMemory(device)
    with memory.checked(), suppress(Unsupported):  # it may take only the real size
        inputs = {}
        for role, nbytes in problem.input_bytes().items():
            inputs[role] = memory.allocate(role, nbytes)
            device.fill(inputs[role], nbytes)
        request = Request(device, variant, problem, inputs, group.shape(variant), memory.allocate)
        prefix_operation(request, min(MOST_SECONDS, group.settings.timeout_seconds), N).run()
    if variant.script:
        return variant.label
    announce(variant.label)
    plan = Request(device, variant, group.data.problem, {}, group.shape(variant)).plan()
    launches = [
        (device.code_hash(k.build), k.kernel, k.grid, k.block, k.args) for k in plan.launches
    ]
    return digest(launches, plan.buffers)
