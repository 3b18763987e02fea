"""The child's side of a check: a user's kernel on the device, with padding around each buffer.

By default everything that a kernel should not read is zero, so that a stray read changes nothing.
A trial poisons one such place at a time, and a changed answer then points at that place.
"""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from reducelab.backends import BACKENDS, open_device
from reducelab.backends.operation import Operation
from reducelab.backends.protocol import Device, DeviceInfo
from reducelab.catalogue.launch import Build, Launch, Local, Shape
from reducelab.catalogue.plan_launch import plan_launch
from reducelab.catalogue.sources import read_source
from reducelab.catalogue.variants import Variant
from reducelab.diagnose.reading.device_code import HELPERS
from reducelab.diagnose.reading.types import Type
from reducelab.diagnose.samples import Sample, as_stored, make_arrays, true_cells
from reducelab.diagnose.setup import SPARE_PARTIALS, Setup
from reducelab.isolation.worker import announce
from reducelab.measure.results import finish_partials
from reducelab.numerics.dtypes import DTYPES, Array
from reducelab.ops.inputs import Input

RUNNING = "running"  # what the child announces while the user's code has the device
FRONT_BYTES = 4096
LEAST_PADDING, MOST_PADDING = 1 << 14, 1 << 23  # in elements
SPARE_CELLS = 4096
REPEAT_SECONDS = 0.5
STALE_BYTE = 0x47  # finite in every float type: a NaN in the total hangs some retry loops


@dataclass(frozen=True)
class Trial:
    device: DeviceInfo
    setup: Setup
    variant: Variant
    data: Input | None
    sample: Sample
    seconds: float
    poison: frozenset[str] = frozenset()  # of padding, local, output and partials
    restore: bool = True  # if not, the answer is that of a second launch on the same input
    finish: str = "exact"
    repeats: int = 1


@dataclass(frozen=True)
class Outcome:
    results: list[Array]  # each different answer, the first run's first
    wanted: Array | None  # of a probe
    runs: int
    seconds: float  # of the fastest run
    filled: int  # how many cells of the output are not zero
    last_filled: int  # the position of the last of them, or -1
    peak: float  # the largest magnitude among them
    trampled: str | None  # an input whose padding was written to

    @property
    def result(self) -> Array:
        return self.results[0]

    @property
    def exact(self) -> bool:
        return self.trampled is None and all(map(self.is_right, self.results))

    def is_right(self, result: Array) -> bool:
        assert self.wanted is not None
        return np.array_equal(result.astype(np.float64), self.wanted, equal_nan=True)

    @property
    def wrong(self) -> Array:
        return next((each for each in self.results if not self.is_right(each)), self.result)


def _poison_byte(type_: Type) -> int:
    return 0xFF if type_.is_float else 1  # all ones is a NaN


class Rig:
    """With `padded` false the inputs have their exact size, for a checker that knows it."""

    def __init__(self, device: Device, setup: Setup, variant: Variant, padded: bool = True) -> None:
        self.device, self.setup, self.padded = device, setup, padded
        self.plan = plan_launch(variant, setup.problem, device.info.limits, Shape(arch=setup.arch))
        self.front = FRONT_BYTES if padded else 0
        wanted = max(8 * setup.threads - setup.n, LEAST_PADDING)
        self.padding = min(wanted, MOST_PADDING) if padded else 0
        self.cells = max(self.plan.out_cells, setup.n if setup.layout == "thread" else 0)
        self.sizes = {name: buffer.nbytes for name, buffer in self.plan.buffers.items()}
        self.sizes["out"] = (
            max(self.cells, setup.room_cells) + SPARE_CELLS
        ) * setup.result.itemsize
        for role, argument in setup.inputs.items():
            self.sizes[role] = (setup.n + self.padding) * argument.type.itemsize
        self.whole = {name: device.allocate(self.front + size) for name, size in self.sizes.items()}
        views = {name: b[self.front :] if padded else b for name, b in self.whole.items()}
        self.launches = [
            device.bind(launch, [views[a] if isinstance(a, str) else a for a in launch.args])
            for launch in self.plan.launches
        ]
        self.arrays: dict[str, Array] = {}
        self.pattern: dict[str, int] = {}

    def load(self, arrays: dict[str, Array], poisoned: bool = False) -> None:
        for role, argument in self.setup.inputs.items():
            self.arrays[role] = as_stored(arrays[role], argument.type.dtype, argument.name, role)
            # An index stays valid, so that what is read beside it shows.
            byte = _poison_byte(argument.type) if poisoned and role != "index" else 0
            if self.padded and (self.pattern.get(role) != byte or self.setup.overwrites_input):
                self.device.fill(self.whole[role], self.front + self.sizes[role], byte)
            self.pattern[role] = byte
        self.restore()

    def restore(self) -> None:
        for role, array in self.arrays.items():
            if array.size:
                self.device.write(self.whole[role], array, self.front)

    def clear(self, output_byte: int = 0) -> None:
        for name in self.plan.buffers:
            byte = output_byte if not name.startswith("scratch") else 0
            if self.padded:
                self.device.fill(self.whole[name], self.front + self.sizes[name], byte)
            else:  # Oclgrind takes memory that was only filled to be unset
                self.device.write(self.whole[name], np.full(self.sizes[name], byte, np.uint8))

    def poison_partials(self) -> None:
        """The cells that follow the first stage's last partial."""
        partial = self.setup.first_alone().result
        end = self.front + self.sizes["partials"]
        spare = np.full(SPARE_PARTIALS * partial.itemsize, _poison_byte(partial), np.uint8)
        self.device.write(self.whole["partials"], spare, end - spare.size)

    def launch(self) -> None:
        for launch in self.launches:
            launch()

    def fetch(self) -> Array:
        dtype = DTYPES[self.plan.result_dtype]
        return self.device.read(self.whole["out"], dtype, self.cells, self.front)

    def trampled(self) -> str | None:
        for role, array in self.arrays.items() if self.setup.overwrites_input else ():
            spans = ((0, self.front), (self.front + array.nbytes, LEAST_PADDING))
            for offset, count in spans:
                found = self.device.read(self.whole[role], np.dtype(np.uint8), count, offset)
                if (found != self.pattern[role]).any():
                    return self.setup.inputs[role].name
        return None

    def finished(self, cells: Array, probing: bool, how: str = "exact") -> Array:
        """The partials added up, with no error of the finish's own unless it is `serial`."""
        bins, partials = self.setup.bins, cells[: self.plan.out_cells]
        if partials.size == (bins or 1):
            return partials
        rows = partials.reshape(-1, bins or 1)
        with np.errstate(all="ignore"):
            if how == "serial" and rows.size:
                return np.asarray(np.add.accumulate(rows, dtype=rows.dtype)[-1])
            if probing:
                return np.asarray(rows.sum(axis=0, dtype=np.float64))
        return finish_partials(partials, bins)

    @cached_property
    def operation(self) -> Operation:
        """For timing: it clears only what a sweep would."""
        cleared = [name for name, each in self.plan.buffers.items() if each.clear == "always"]

        def enqueue() -> None:
            for name in cleared:
                nbytes = self.front + self.plan.buffers[name].nbytes
                self.device.fill(self.whole[name], nbytes)
            self.launch()

        restore = self.restore if self.setup.overwrites_input else lambda: None
        plan = self.plan
        return Operation(enqueue, self.fetch, plan.accumulator, plan.result_dtype, restore=restore)


@cache
def _litterer(device_id: str, pattern: int) -> Callable[[], object]:
    device = _devices[device_id]
    limits = device.info.limits
    words = (min(limits.local_bytes, 1 << 16 if limits.cpu else 1 << 18) - 1024) // 4
    build = Build(
        read_source(HELPERS / f"litter{BACKENDS[device.info.backend].suffix}"), ("litter",)
    )
    args = (np.uint32(pattern), np.uint32(words), Local(4 * words))
    block = 1 if limits.cpu else min(256, limits.max_block)
    return device.bind(
        Launch(build, "litter", ((128 if limits.cpu else 8) * limits.units,), (block,), args), args
    )


_devices: dict[str, Device] = {}
_rigs: dict[Setup, Rig] = {}


def device_for(info: DeviceInfo) -> Device:
    if info.id not in _devices:
        # A kernel's printf and a compiler's chatter would otherwise land in the report.
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, 1)
        os.dup2(nowhere, 2)
        _devices[info.id] = open_device(info)
    return _devices[info.id]


def rig_for(trial: Trial) -> Rig:
    if trial.setup not in _rigs:
        _rigs.clear()
        _rigs[trial.setup] = Rig(device_for(trial.device), trial.setup, trial.variant)
    return _rigs[trial.setup]


def compile_on(info: DeviceInfo, build: Build) -> None:
    """Raises CompileError."""
    bind = getattr(device_for(info), "function" if info.backend == "cuda" else "kernel")
    bind(Launch(build, build.kernels[0], (1,), (1,), ()))


def run_trial(trial: Trial) -> Outcome:
    rig, setup, probing = rig_for(trial), trial.setup, trial.sample.dataset is not None
    arrays = make_arrays(setup, trial.data, trial.sample)
    rig.load(arrays, "padding" in trial.poison)
    pattern = 0xFFFFFFFF if "local" in trial.poison else 0
    litter = _litterer(trial.device.id, pattern) if setup.uses_local else lambda: None
    answers: dict[bytes, Array] = {}
    times: list[float] = []
    while len(times) < trial.repeats and (len(times) < 2 or sum(times[1:]) < REPEAT_SECONDS):
        if times and setup.overwrites_input:
            rig.restore()
        for _ in range(1 if trial.restore else 2):
            rig.clear(STALE_BYTE if "output" in trial.poison else 0)
            if "partials" in trial.poison:
                rig.poison_partials()
            litter()
            rig.device.finish()
            announce(RUNNING, trial.seconds)
            if pattern:  # again with no pause, in which another process could have the device
                litter()
            began = time.perf_counter()
            rig.launch()
            cells = rig.fetch()
            seconds = time.perf_counter() - began
            announce()
        times.append(seconds)
        answer = rig.finished(cells, probing, trial.finish)
        answers.setdefault(answer.tobytes(), answer)
        if seconds > trial.seconds / 4:
            break
    sizes = np.abs(cells.astype(np.float64))
    filled = np.flatnonzero(sizes)
    return Outcome(
        list(answers.values()),
        true_cells(setup, arrays) if probing else None,
        len(times),
        min(times),
        filled.size,
        int(filled.max(initial=-1)),
        float(sizes.max(initial=0)),
        rig.trampled(),
    )
