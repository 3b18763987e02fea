"""Oclgrind, which simulates an OpenCL device and checks every access."""

import ctypes
import math
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from reducelab.backends import list_devices, open_device
from reducelab.catalogue.launch import Limits
from reducelab.diagnose.execute import device as devices
from reducelab.diagnose.execute.observation import Access, Contents, Fault, Watch, slowdown
from reducelab.diagnose.findings import Place
from reducelab.diagnose.plan import GUESSED, Plan, Traits, dtype_of
from reducelab.errors import NotMeasured
from reducelab.isolation.worker import Worker, WorkerLost, announce

SECONDS = 10.0  # for all its runs of one launch
MOST_THREADS = 2048  # of a launch that is watched whole
MOST_ELEMENTS = 1 << 14  # that the watched groups add, each
# Oclgrind takes a cell that only atomic_xchg set to be unset. It runs one work-item at a time.
_EXCHANGE = """#define atomic_xchg(p, v) \\
    ({ __auto_type p_ = (p); __auto_type v_ = (v); __auto_type o_ = *p_; *p_ = v_; o_; })
"""
_SWIZZLE = re.compile(r"\.(lo|hi|even|odd|s[\da-fA-F]{2,}|[xyzw]{2,4})\b")
_PLACE = re.compile(r"At line (\d+) \(column \d+\) of (.+):")
_ENTITY = re.compile(r"(?i)entity: +Global\(.*?\) Local\((.*?)\) Group\((.*?)\)\s*(.*)")


def find_program() -> str | None:
    return shutil.which("oclgrind")


class WithOclgrind(devices.OnDevice):
    """An OpenCL device, with Oclgrind beside it in a child of its own."""

    watcher = "Oclgrind"
    _child = Worker()  # slow to start, so kept for the next check

    def run(self, plan: Plan, contents: Contents, how: str = "") -> Contents:
        # Another order takes another build. Only atomics can hide from Oclgrind that it matters.
        needless = how == "backwards" and find_program() and not plan.traits.has_atomics
        return super().run(plan, contents, "" if needless else how)

    def watch(self, plan: Plan, fill: Callable[[Plan], Contents]) -> Watch:
        """Races in a small launch; the rest in the first and last groups of the real one."""
        if not (program := find_program()):
            return Watch(failure="Oclgrind is not installed")

        end, limits = time.monotonic() + SECONDS * slowdown(), self.info.limits

        def run(plan: Plan, mode: str) -> tuple[list[Fault], bytes]:
            contents, seconds = fill(plan), max(round(end - time.monotonic()), 1)
            log, out = self._child.call(_run, program, limits, plan, contents, mode, seconds)
            if "FATAL ERROR" in log:
                raise NotMeasured("Oclgrind cannot simulate this kernel")
            return list(read_log(log, plan, plan.lengths(contents))), out

        small = _shrunk(plan)
        real = plan if plan.n <= min(plan.grid * MOST_ELEMENTS, 1 << 22) else small
        gap = "" if _whole(plan) else f"a part of the launch, and {small.describe()}"
        try:
            faults, _ = run(small.unoptimised(), "DATA_RACES")
        except (WorkerLost, NotMeasured) as error:
            return Watch(failure=str(error))
        excused = {f for f in faults if f.kind == "race" and _may_be_ordered(f, plan.traits)}
        faults = [f for f in faults if f not in excused and (real is small or f.kind == "race")]
        plain = devices.prefixed(real.unoptimised(), _EXCHANGE)
        try:
            more, out = run(plain, "UNINITIALIZED")
        except (WorkerLost, NotMeasured):  # its tracking of unset values fails on some kernels
            more, out = None, None
        if more is None or _SWIZZLE.search(plan.build.source.text):  # or misjudges them
            try:
                checked, out = run(plain, "")
                marked = devices.prefixed(plain, "", "-ftrivial-auto-var-init=pattern")
                unset = [f for f in more or [Fault("uninitialised")] if f.kind == "uninitialised"]
                more = checked + unset * (run(marked, "")[1] != out)
            except (WorkerLost, NotMeasured) as error:
                return Watch(tuple(faults), failure=str(error))
        if excused and plan.traits.tickets:
            gap += "; " * bool(gap) + "a hand-over by an atomic was only tried in another order"
        return Watch((*faults, *more), gap, trusting=bool(excused))


def _whole(plan: Plan) -> bool:
    return plan.grid <= 2 or (plan.grid * plan.block <= MOST_THREADS and plan.n <= MOST_ELEMENTS)


def _shrunk(plan: Plan) -> Plan:
    """A launch small enough to watch, with the same block, the same tail, and several blocks."""
    if plan.extents and plan.n > plan.grid * MOST_ELEMENTS // 2:
        extents = tuple(min(size, 64) for size in plan.extents)
        return replace(plan, extents=extents, n=math.prod(extents), origins={"n": GUESSED})
    if plan.extents or (plan.n <= MOST_ELEMENTS and _whole(plan)):
        return plan
    share = 1 if plan.first.takes_length else -(-plan.n // max(plan.grid, 1))
    span = math.lcm(4 * max(plan.block, 32), share)
    n = span + plan.n % span
    return plan.resized(n) if n < plan.n else plan


def _run(
    program: str, limits: Limits, plan: Plan, contents: Contents, mode: str, seconds: float
) -> tuple[str, bytes]:
    """Oclgrind stands in for every driver once it is loaded."""
    if "OCLGRIND_LOG" not in os.environ:
        shown = subprocess.run([program, "env"], capture_output=True, text=True, check=True).stdout
        (library,) = re.findall(r"(?m)^LD_PRELOAD=([^:\n]*)", shown)
        ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
    with tempfile.TemporaryDirectory(prefix="reducelab-") as folder:
        log = Path(folder, "log")
        settings = {"LOG": log, "MAX_ERRORS": 1 << 30, "NUM_THREADS": 1}
        settings |= {"QUICK": int(not _whole(plan))}
        settings |= {"MAX_WGSIZE": limits.max_block, "LOCAL_MEM_SIZE": limits.local_bytes}
        settings |= {"GLOBAL_MEM_SIZE": 1 << 31, "CONSTANT_MEM_SIZE": 1 << 30}
        settings |= {each: int(each == mode) for each in ("DATA_RACES", "UNINITIALIZED")}
        os.environ.update({f"OCLGRIND_{name}": str(value) for name, value in settings.items()})
        devices.quiet()
        device = open_device(next(d for d in list_devices("opencl") if "Oclgrind" in d.platform))
        buffers, arrays, known = {}, {}, plan.lengths(contents)
        for name, each in plan.buffers.items():  # in one write, or it takes the rest to be unset
            values = contents.get(name, np.zeros(0, dtype_of(each.type.dtype)))
            arrays[name] = np.pad(values, (0, known.get(name, devices.room(plan)) - values.size))
            buffers[name] = device.allocate(arrays[name].nbytes)
            device.write(buffers[name], arrays[name])
        announce(devices.RUNNING, seconds)
        for launch in devices.bind(device, plan, buffers):
            launch()
        out = b"".join(device.read(buffers[k], a.dtype, a.size).data for k, a in arrays.items())
        announce()
        with log.open(errors="replace") as file:
            return file.read(8 << 20), out


def read_log(log: str, plan: Plan, known: dict[str, int]) -> Iterator[Fault]:
    names, strayed = dict(enumerate(plan.buffers, start=1)), False
    for report in re.split(r"\n(?=\S)", log):
        title = report.strip().partition("\n")[0]
        sides = list(map(_access, report.split("Second ")))
        space = "shared" if " local " in title else "private" if " private " in title else "global"
        address = int(match[0], 16) if (match := re.search(r"0x[\da-f]+", title)) else 0
        buffer = names.get(address + (1 << 47) >> 48) if space == "global" else None
        if "data race" in title and len(sides) == 2:
            yield Fault("race", sides[0], sides[1], space, buffer)
        elif match := re.match(r"Invalid (read|write) of size", title):
            access = replace(sides[0], action=match[1])
            if space != "global" or buffer in known or address >> 47 & 1:
                yield Fault("out-of-bounds", access, None, space, buffer)
            else:  # past a length that we chose, so whatever it read there is no fault of its own
                strayed = True
        elif "exceeds static array size" in title:
            yield Fault("out-of-bounds", sides[0], space="shared")
        elif "divergence" in title:
            yield Fault("barrier-divergence", sides[0])
        elif (
            not strayed
            and "ninitialized" in title
            and ("written" not in title or space == "global")
        ):
            yield Fault("uninitialised", sides[0])


def _access(text: str) -> Access:
    at, entity = _PLACE.search(text), _ENTITY.search(text)
    place = Place(at[2], int(at[1])) if at and int(at[1]) else None
    if entity is None:
        return Access("read", place)
    thread, group = (tuple(map(int, entity[k].split(","))) for k in (1, 2))
    stores = entity[3].startswith("store") or "vstore" in entity[3]
    atomic = "atom" in entity[3] and "call" in entity[3]
    return Access("atomic" if atomic else "write" if stores else "read", place, thread, group)


def _may_be_ordered(race: Fault, traits: Traits) -> bool:
    """Oclgrind calls it a race wherever it is an atomic that puts two accesses in order."""
    assert race.access and race.other
    plain, other = sorted((race.access, race.other), key=lambda side: side.action == "atomic")
    fenced = race.space in traits.fenced
    if other.action != "atomic":
        return fenced and bool(traits.tickets if race.between_blocks else traits.locks)
    if other.place in traits.retries:  # the read that seeds it, or the write that frees a lock
        return plain.action == "read" or other.place in traits.locks
    peeks = plain.action == "read" and plain.place in traits.peeks
    return peeks or (fenced and other.place in traits.tickets)
