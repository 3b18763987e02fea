"""A plan on a real device. It runs in a child process, so that a crash or a hang is survived."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from reducelab.backends import open_device
from reducelab.backends.protocol import Buffer, Device, DeviceInfo
from reducelab.catalogue.expressions import count
from reducelab.catalogue.launch import Build, Launch, Local
from reducelab.catalogue.sources import Source, read_source
from reducelab.diagnose.acquire.device_code import HELPERS, helper
from reducelab.diagnose.execute.observation import Contents, Fault, Runner, Stopped, slowdown
from reducelab.diagnose.findings import NotRun
from reducelab.diagnose.plan import GUESSED, Plan, Stage, dtype_of
from reducelab.errors import CompileError, Unsupported
from reducelab.isolation.worker import Worker, WorkerLost, announce
from reducelab.numerics.dtypes import Array

RUNNING = "running"  # what the child announces while the user's code has the device
FRONT_BYTES = 4096
SPARE_BYTES = 1 << 26  # after the room, and never touched by us: a far access is then no crash
MOST_ROOM = 1 << 22
_REFUSED = re.compile(r"INVALID_(WORK|ARG|VALUE|KERNEL|GLOBAL)|OUT_OF_RESOURCES|SIGKILL")
# Rounds of an empty loop. A CPU's are shared by the groups, and last many time slices.
CPU_STALL, GPU_STALL = 1 << 28, 1 << 12
_ATOMIC = re.compile(r"\b(atom(?:ic)?_(cmpxchg|xchg|inc|add))\s*\(")
_devices: dict[str, Device] = {}


def room(plan: Plan) -> int:
    """The elements of a buffer whose length nobody stated: enough for any ordinary kernel."""
    pointers = plan.buffers.values()
    copies = plan.bins if sum("int" in each.type.dtype for each in pointers) > 1 else 0
    each = max(8, copies, *(2 * each.type.lanes for each in pointers))
    return plan.n + min(max(each * plan.grid * plan.block, 4 * plan.n), MOST_ROOM) + 4096


def prefixed(plan: Plan, lines: str, *flags: str) -> Plan:
    source = Source(lines + plan.build.source.text, plan.build.source.files)
    return replace(plan, build=replace(plan.build, source=source, flags=plan.build.flags + flags))


def _reordered(plan: Plan, on_cpu: bool) -> Plan:
    """Few sizes of stall mean few builds."""
    rounds, source = "0", plan.build.source
    if plan.traits.synchronises or not on_cpu:
        terms_each = max(1, plan.n // max(1, plan.grid * plan.block))  # each may bring a stall
        most = f"{CPU_STALL} / get_num_groups(0) / get_num_groups(1)" if on_cpu else GPU_STALL
        rounds = f"({most} >> {terms_each.bit_length() // 2 * 2})"
    if plan.traits.synchronises:
        source = replace(source, text=_ATOMIC.sub(r"RL_\2(\1, ", source.text))
    plan = replace(plan, build=replace(plan.build, source=source))
    return prefixed(plan, helper("reordered.cl", RL_STALL=rounds, RL_WARPS=str(int(not on_cpu))))


class OnDevice(Runner):
    watcher = "the PTX simulator"  # which would have

    def __init__(self, worker: Worker, info: DeviceInfo, seconds: float) -> None:
        super().__init__(seconds)
        self.worker, self.info, self.name, self.id = worker, info, info.name, info.id

    def compile(self, plan: Plan) -> None:
        """Raises CompileError."""
        self.worker.call(_compile, self.info, plan)

    def run(self, plan: Plan, contents: Contents, how: str = "") -> Contents:
        if how == "backwards" and plan.backend == "opencl":
            plan = _reordered(plan, self.info.limits.cpu)
        seconds = min(self.seconds, 3) if plan.origins["n"] == GUESSED else self.seconds
        seconds += min(seconds, 3) * (slowdown() - 1)  # a longer deadline has a margin of its own
        try:
            return self.worker.call(_run, self.info, plan, contents, how, seconds)
        except CompileError as error:
            if how != "backwards":
                raise
            raise Stopped(Fault("crash", detail=str(error))) from None  # it has atomics of its own
        except WorkerLost as lost:
            if lost.subject != RUNNING:
                raise NotRun("unsupported", f"The driver failed: {lost}.") from None
            if _REFUSED.search(str(lost)):
                raise Unsupported(f"the device refused {plan.describe()}: {lost}") from None
            kind = "timeout" if lost.status == "hang" else "crash"
            raise Stopped(Fault(kind, detail=str(lost))) from None


@cache
def quiet() -> None:
    """A kernel's printf and a compiler's chatter would otherwise land in the report."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)


def device_for(info: DeviceInfo) -> Device:
    quiet()
    if info.id not in _devices:
        _devices[info.id] = open_device(info)
    return _devices[info.id]


def _compile(info: DeviceInfo, plan: Plan) -> None:
    device_for(info).kernel(plan.build, plan.build.kernels[0])  # type: ignore[attr-defined]


def bind(device: Device, plan: Plan, buffers: dict[str, Buffer]) -> list[Callable[[], object]]:
    def launch(stage: Stage) -> Callable[[], object]:
        names, args = plan.names(stage), list[Any]()
        for slot, each in {a.slot: a for a in stage.arguments}.items():
            if each.kind == "local":
                args.append(Local(count(each.value, names)))
            elif each.kind == "buffer":
                args.append(buffers[each.value])
            else:
                args.append(np.void(plan.packed(stage, slot, {})))
        if plan.backend == "cuda":
            args = [np.array(a) if isinstance(a, np.void) else a for a in args]
            args.append(Local(count(stage.shared or "0", names)))
        shape = (plan.grid_of(stage), stage.block)
        local = tuple(each for each in args if isinstance(each, Local))
        return device.bind(Launch(plan.build, stage.cast + stage.kernel, *shape, local), args)

    return [launch(stage) for stage in plan.stages if min(plan.grid_of(stage))]


def upload(device: Device, plan: Plan, contents: Contents, poison: bool) -> dict[str, Buffer]:
    """Each buffer, with padding before and after it."""
    buffers, cells = {}, room(plan)
    known = plan.lengths(contents) if poison else {}
    for name, each in plan.buffers.items():
        dtype = dtype_of(each.type.dtype)
        whole = device.allocate(FRONT_BYTES + cells * dtype.itemsize + SPARE_BYTES)
        byte = 0 if name not in known else 0xFF if "float" in dtype.name else 1  # a NaN, or large
        device.fill(whole, FRONT_BYTES + cells * dtype.itemsize, byte)
        buffers[name] = device.part(whole, FRONT_BYTES, cells * dtype.itemsize)
        if (values := contents.get(name, np.zeros(known.get(name, 0), dtype))).size:
            device.write(buffers[name], values)
    return buffers


def _run(info: DeviceInfo, plan: Plan, contents: Contents, how: str, seconds: float) -> Contents:
    device = device_for(info)
    buffers = upload(device, plan, contents, how == "padding")
    launches = bind(device, plan, buffers)
    if plan.backend == "opencl" and plan.traits.has_barrier:
        launches.insert(0, _litter(device, 0xFFFFFFFF if how == "local" else 0))
    device.finish()
    announce(RUNNING, seconds)
    for launch in launches:
        launch()
    device.finish()
    announce()
    written, known = {}, plan.lengths(contents) if how == "padding" else {}
    for name, each in plan.buffers.items():
        if not each.const:
            dtype, before = dtype_of(each.type.dtype), contents.get(name, np.empty(0))
            after = device.read(buffers[name], dtype, known.get(name, room(plan)))
            after = after[: max(before.size, _extent(after))]
            if after.tobytes() != before.tobytes():
                written[name] = after
    return written


def _extent(array: Array) -> int:
    """Up to the last cell that is not zero."""
    filled = array.view(f"u{array.itemsize}")[::-1] != 0
    return array.size - int(filled.argmax()) if filled.any() else 0


def _litter(device: Device, pattern: int) -> Callable[[], object]:
    limits = device.info.limits
    words = (min(limits.local_bytes, 1 << 15) - 1024) // 4
    args = (np.uint32(pattern), np.uint32(words), Local(4 * words))
    build = Build(read_source(HELPERS / "litter.cl"), ("litter",))
    grid, block = (128 * limits.units,), (1 if limits.cpu else min(256, limits.max_block),)
    return device.bind(Launch(build, "litter", grid, block, args), args)
