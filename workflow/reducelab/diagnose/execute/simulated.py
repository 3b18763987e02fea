"""A plan in the PTX simulator, which both runs it and watches it."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from reducelab.catalogue.expressions import count
from reducelab.diagnose import simulator
from reducelab.diagnose.execute.observation import (
    Access,
    Contents,
    Fault,
    Runner,
    Stopped,
    Watch,
    slowdown,
)
from reducelab.diagnose.findings import Place
from reducelab.diagnose.plan import GUESSED, Plan, dtype_of
from reducelab.diagnose.simulator import Buffer, Launch, Observation, simulate

SAMPLED = "races in a sample of the accesses"
GUESSED_SECONDS = 0.7  # for a launch whose length is a guess: a smaller one will do
_WORDS = {"divergent-barrier": "barrier-divergence", "trap": "crash", "local": "private"}
_HARMLESS = ("same-value", "peek", "no-acquire", "exit-before-barrier")
_DETAILS = {"trap": "an assertion failed", "timeout": "did not finish in time"}


def faults_in(seen: Observation) -> Iterator[Fault]:
    def access(site: simulator.Site | None) -> Access | None:
        place = site and site.line.number and Place(Path(site.line.file).name, site.line.number)
        return Access(site.action, place or None, site.thread, site.block) if site else None

    for each in seen.faults:
        if each.kind not in _HARMLESS:
            kind, space = _WORDS.get(each.kind, each.kind), _WORDS.get(each.space or "", each.space)
            sides = (access(each.site), access(each.other))
            yield Fault(kind, *sides, space, each.buffer, _DETAILS.get(each.kind, ""))


def typed(buffer: Buffer, dtype: str) -> np.ndarray:
    spare = -buffer.data.size % dtype_of(dtype).itemsize
    return (np.pad(buffer.data, (0, spare)) if spare else buffer.data).view(dtype_of(dtype))


def _run_all(launches: list[Launch], seconds: float, how: str) -> list[Observation]:
    settings, found = {"watch": how == "watch", "backwards": how == "backwards"}, []
    for launch in launches:
        found.append(seen := simulate(launch, seconds=seconds * slowdown(), **settings))
        if not seen.finished:
            raise Stopped(
                next(f for f in faults_in(seen) if f.kind in ("hang", "timeout", "crash"))
            )
    return found


class Simulated(Runner):
    name = watcher = "the PTX simulator"
    repeats = 2

    def run(self, plan: Plan, contents: Contents, how: str = "") -> Contents:
        launches = self.launches(plan, contents, watched=False)
        seconds = min(self.seconds, GUESSED_SECONDS if plan.origins["n"] == GUESSED else np.inf)
        seen = _run_all(launches, seconds, how)
        written = {name for each in seen for name, use in each.uses.items() if use.written}
        buffers = {each.name: each for launch in launches for each in launch.buffers}
        return {k: typed(buffers[k], dtype) for k, dtype in plan.dtypes.items() if k in written}

    def watch(self, plan: Plan, fill: Callable[[Plan], Contents]) -> Watch:
        seen = _run_all(self.launches(plan, fill(plan), watched=True), 2 * self.seconds, "watch")
        faults = tuple(fault for each in seen for fault in faults_in(each))
        shared = max((each.shared_bytes for each in seen), default=0)
        return Watch(faults, SAMPLED * any(each.sampled for each in seen), shared_bytes=shared)

    def launches(self, plan: Plan, contents: Contents, watched: bool) -> list[Launch]:
        module, symbols = simulator.compile_module(plan.build)
        buffers, lengths = [*simulator.variables(module)], plan.lengths(contents) if watched else {}
        for name, each in plan.buffers.items():
            values = contents.get(name, np.zeros(lengths.get(name, 0), dtype_of(each.type.dtype)))
            buffers.append(Buffer.of(name, values, stated=name in lengths))
        addresses, launches = {each.name: each.address for each in buffers}, []
        for stage in plan.stages:
            kernel = symbols[stage.cast + stage.kernel]
            sizes = enumerate(each.nbytes for each in module.kernels[kernel].params)
            args = [plan.packed(stage, k, addresses).ljust(size, b"\0")[:size] for k, size in sizes]
            shared = count(stage.shared, plan.names(stage)) if stage.shared else None
            if min(grid := plan.grid_of(stage)):
                launches.append(
                    Launch(module, kernel, grid, stage.block, (*args,), shared, (*buffers,))
                )
        return launches
