"""A plan in the PTX simulator, which both runs it and watches it."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np

from reducelab.catalogue.expressions import count
from reducelab.diagnose import simulator
from reducelab.diagnose.execute.device import slowdown
from reducelab.diagnose.execute.observation import Access, Contents, Fault, Stopped, Watch
from reducelab.diagnose.findings import Place
from reducelab.diagnose.plan import Plan, dtype_of
from reducelab.diagnose.simulator import Buffer, Launch, Observation, simulate

NAME = "the PTX simulator"
SAMPLED = "races in a sample of the accesses"
_KINDS = {"divergent-barrier": "barrier-divergence", "trap": "crash"}
_HARMLESS = ("same-value", "no-acquire", "exit-before-barrier")
_DETAILS = {"trap": "an assertion failed", "timeout": "did not finish in time"}
_compiled = lru_cache(maxsize=8)(simulator.compile_module)


def faults_in(seen: Observation) -> Iterator[Fault]:
    def access(site: simulator.Site | None) -> Access | None:
        place = site and site.line.number and Place(Path(site.line.file).name, site.line.number)
        return Access(site.action, place or None, site.thread, site.block) if site else None

    for each in seen.faults:
        if each.kind not in _HARMLESS:
            kind, space = (
                _KINDS.get(each.kind, each.kind),
                {"local": "private"}.get(each.space or "", each.space),
            )
            sides = (access(each.site), access(each.other))
            yield Fault(kind, *sides, space, each.buffer, _DETAILS.get(each.kind, ""))


def run_all(launches: Iterable[Launch], seconds: float, how: str) -> tuple[set[str], Watch]:
    """The names of the buffers that were written, and the faults. Raises Stopped."""
    written, faults, gap, shared = set[str](), list[Fault](), "", 0
    for launch in launches:
        settings = {"watch": how == "watch", "backwards": how == "backwards"}
        seen = simulate(launch, seconds=seconds * slowdown(), **settings)
        faults += faults_in(seen)
        if not seen.finished:
            raise Stopped(next(f for f in faults if f.kind in ("hang", "timeout", "crash")))
        written |= {name for name, use in seen.uses.items() if use.written}
        gap, shared = SAMPLED if seen.sampled else gap, max(shared, seen.shared_bytes)
    return written, Watch(tuple(faults), gap, shared_bytes=shared)


def typed(buffer: Buffer, dtype: str) -> np.ndarray:
    size = dtype_of(dtype).itemsize
    return np.pad(buffer.data, (0, -buffer.data.size % size)).view(dtype_of(dtype))


class Simulated:
    name, repeats = NAME, 2

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds

    def run(self, plan: Plan, contents: Contents, how: str = "") -> Contents:
        launches, buffers = self._launches(plan, contents, {})
        guessed = plan.origins.get("n") == "guessed"  # then a smaller n will do
        written, _ = run_all(launches, min(self.seconds, 0.7) if guessed else self.seconds, how)
        dtypes = {**plan.variables, **{k: a.type.dtype for k, a in plan.buffers.items()}}
        return {
            name: typed(buffers[name], dtype) for name, dtype in dtypes.items() if name in written
        }

    def watch(self, plan: Plan, fill: Callable[[Plan], Contents]) -> Watch:
        contents = fill(plan)
        launches, _ = self._launches(plan, contents, plan.lengths(list(contents)))
        return run_all(launches, 2 * self.seconds, "watch")[1]

    def _launches(
        self, plan: Plan, contents: Contents, lengths: dict[str, int]
    ) -> tuple[list[Launch], dict[str, Buffer]]:
        module, symbols = _compiled(plan.build)
        buffers = {each.name: each for each in simulator.variables(module)}
        for name, each in plan.buffers.items():
            values = contents.get(name, np.zeros(0, dtype_of(each.type.dtype)))
            if lengths.get(name, 0) > values.size:
                values = np.pad(values, (0, lengths[name] - values.size))
            buffers[name] = Buffer.of(name, values, stated=name in lengths)
        addresses, launches = {name: each.address for name, each in buffers.items()}, []
        for stage in plan.stages:
            kernel = symbols[stage.cast + stage.kernel]
            sizes = enumerate(each.nbytes for each in module.kernels[kernel].params)
            args = tuple(
                plan.packed(stage, k, addresses).ljust(size, b"\0")[:size] for k, size in sizes
            )
            shared = count(stage.shared, plan.names(stage)) if stage.shared else None
            if min(grid := plan.grid_of(stage)):
                reached = tuple(buffers.values())
                launches.append(Launch(module, kernel, grid, stage.block, args, shared, reached))
        return launches, buffers
