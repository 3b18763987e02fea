"""Compiling on every core before anything is timed.

Drivers and libraries each compile in their own way and keep their own caches, some only at a first
launch. So each variant is simply run once on a few zeros, in a pool of workers.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from queue import LifoQueue

from reducelab.backends import cache, machine
from reducelab.backends.operation import Request
from reducelab.errors import NotMeasured, UserError
from reducelab.hashing import digest
from reducelab.isolation.worker import Worker, WorkerLost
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
            parts = (variant.source_hash, variant.op, problem, group.shape(variant))
            name = digest(device.id, device.versions, *parts)
            tasks.setdefault(f"precompiled/{name}", replace(group, variants=[variant]))
    # Libraries take longest, so they start first. Then each worker keeps to one device.
    order = sorted(tasks, key=lambda k: (not tasks[k].variants[0].script, tasks[k].device.id))
    if not (names := [name for name in order if not cache.holds(name)]):
        return
    room = min(tasks[name].device.memory_bytes for name in names) // BYTES_A_WORKER
    idle: LifoQueue[Worker] = LifoQueue()
    workers = [Worker() for _ in range(max(1, min(machine.cores(), MOST_WORKERS, room)))]

    def run(name: str) -> None:
        worker = idle.get()
        try:
            with suppress(WorkerLost, NotMeasured, UserError):
                worker.call(_run_once, tasks[name])
            cache.entry(name, bytes)
        finally:
            idle.put(worker)

    chips = {tasks[name].device.hardware: tasks[name].device for name in names}
    with ExitStack() as held:
        for hardware in sorted(chips):
            held.enter_context(device_lock(chips[hardware]))
        for worker in workers:
            idle.put(held.enter_context(worker))
        pool = ThreadPoolExecutor(len(workers))
        held.callback(pool.shutdown, wait=False, cancel_futures=True)
        list(track(pool.map(run, names), total=len(names)))


def _run_once(group: Group) -> None:
    device, (variant,) = runner_for(group.device).device, group.variants
    problem, memory = replace(group.data.problem, n=N), GuardedMemory(device)
    inputs = {}
    for role, nbytes in problem.input_bytes().items():
        inputs[role] = memory.allocate(role, nbytes)
        device.fill(inputs[role], nbytes)
    request = Request(device, variant, problem, inputs, group.shape(variant), memory.allocate)
    prefix_operation(request, min(MOST_SECONDS, group.settings.timeout_seconds), N).run()
