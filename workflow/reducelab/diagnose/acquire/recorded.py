"""A program's recorded launches, as a plan that can be run again on other data."""

import itertools
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from reducelab.diagnose.acquire.device_code import build_of
from reducelab.diagnose.acquire.syntax import Item, Unit, bare, listed, parameters_of
from reducelab.diagnose.acquire.traits import traits_of
from reducelab.diagnose.acquire.types import resolve
from reducelab.diagnose.execute.observation import Contents, Stopped, Watch
from reducelab.diagnose.execute.simulated import SAMPLED, Simulated, faults_in, typed
from reducelab.diagnose.options import Options
from reducelab.diagnose.plan import PROGRAM, Argument, Plan, Stage, dtype_of, trimmed
from reducelab.diagnose.recording import Recorded
from reducelab.diagnose.simulator import Buffer, Launch

LARGEST_REPLAY, MOST_INSTRUCTIONS = 1 << 22, 1 << 28


def title_of(step: Recorded) -> tuple[str, list[str]]:
    """The kernel's name with its template arguments, and its parameters' types."""
    title = step.launch.module.kernels[step.launch.kernel].title
    title = title.replace("(anonymous namespace)::", "")
    found = re.fullmatch(r"(?:void )?(.*?(?:<.*>)?)\((.*)\)", title)
    return (found[1], listed(found[2])) if found else (title, [])


def chains(steps: list[Recorded]) -> list[list[Recorded]]:
    """Launches that go on with the work of those before them, with no help from the host."""
    found: list[list[Recorded]] = []
    for step in steps:
        chain, uses = found[-1] if found else [], step.observation.uses
        left = {name: after for each in chain for name, after in each.after.items()}
        taken = [
            np.array_equal(left[each.name].data, each.data)
            for each in step.launch.reachable()
            if each.name in left and (use := uses.get(each.name))
            if use.read or use.atomic
        ]
        if taken and all(taken) and _gathers(chain[0]):
            chain.append(step)
        else:
            found.append([step])
    return found


def _gathers(step: Recorded) -> bool:
    """Not a launch that only prepares the data, and writes as much as it reads."""
    uses = step.observation.uses.values()
    most = max((len(use.read) for use in uses), default=0)
    return any(use.written and (use.read or len(use.written) < most) for use in uses)


class Replay(Simulated):
    """Runs one chain of launches, in the program's own buffers."""

    def __init__(self, unit: Unit, steps: list[Recorded], options: Options, pieces: int) -> None:
        """The program has so many `pieces`, which share the time."""
        super().__init__(options.timeout)
        names = [title_of(step)[0] for step in steps]
        items = [item for item in unit.kernels if item.names[0] in map(bare, names)]
        traits, self.steps = traits_of(unit, items), steps
        self.before = {each.name: each for step in steps[::-1] for each in step.launch.reachable()}
        # What the kernels call each buffer.
        self.names = {key: key for key in self.before if key in traits.variables}
        stages = tuple(self._stage(unit, items, step) for step in steps)
        origins = dict.fromkeys(("n", "bins", "block", "grid", "shared", "then-block"), PROGRAM)
        build = build_of(unit, items, names[:1], options)
        plan = Plan("cuda", build, stages, 0, 1, (), options.skew or "uniform", traits, origins)

        uses, keys = steps[0].observation.uses, {name: key for key, name in self.names.items()}
        read = {name: len(uses[key].read) for name, key in keys.items() if key in uses}
        most = max([1, *read.values()])
        inputs = [k for k in read if not uses[keys[k]].written and 16 * read[k] > most]
        if not inputs and options.expect is None:  # it works in place
            inputs = [name for name in read if read[name] == most][:1]
        written = [name for name, key in keys.items() if any(key in step.after for step in steps)]
        plan = replace(plan, inputs=tuple(inputs), written=tuple(written))
        self.start, n, self.seen = self._span(plan, keys[inputs[0]]) if inputs else (0, 0, 0)

        cells = {
            k: self.before[keys[k]].data.size // dtype_of(plan.dtypes[k]).itemsize for k in keys
        }
        bins = min((cells[name] for name in written if name not in inputs), default=1) or 1
        copied = bins in (k * plan.grid for k in (*plan.sizes, 256) if k > 1)  # for each block
        self.plan = replace(plan, n=n, bins=bins // plan.grid if copied else bins)
        self.unfilled = [
            k for k in inputs if steps[0].replayable and self.before[keys[k]].unset.all()
        ]
        work = sum(step.observation.work for step in steps)
        whole = all(step.replayable and step.observation.finished for step in steps)
        self.too_large = (
            n * pieces > LARGEST_REPLAY or work * pieces > MOST_INSTRUCTIONS or not whole
        )
        own = {
            name: typed(self.before[keys[name]], plan.dtypes[name])[self.start :][:n]
            for name in inputs
            if name not in self.unfilled and not self.too_large
        }
        self.own = {name: np.pad(each, (0, n - each.size)) for name, each in own.items()}

    def _stage(self, unit: Unit, items: list[Item], step: Recorded) -> Stage:
        (title, spellings), launch = title_of(step), step.launch
        lists = (parameters_of(item.node) for item in items if item.names[0] == bare(title))
        declared = next((each for each in lists if len(each) == len(launch.args)), [])
        if len(spellings) != len(launch.args):  # an `extern "C"` name does not tell them
            spellings = [each.type for each in declared] or [""] * len(launch.args)
        arguments = []
        for slot, raw in enumerate(launch.arguments()):
            name = (declared and declared[slot].name) or f"argument{slot}"
            type_, at = resolve(unit, spellings[slot], {}), int.from_bytes(raw, "little")
            keys = [b.name for b in launch.reachable() if 0 <= at - b.address < b.data.size]
            if type_ and keys:
                own = f"{name} ({keys[0]})" if name in self.names.values() else name
                found = Argument(name, "buffer", type_, self.names.setdefault(keys[0], own))
            elif type_ and not type_.pointers and len(raw) == dtype_of(type_.dtype).itemsize:
                number = np.nan_to_num(np.frombuffer(raw, dtype_of(type_.dtype))).item()
                found = Argument(name, "scalar", type_, str(number))
            else:
                found = Argument(name, "opaque")
            arguments.append(replace(found, slot=slot))
        grid = tuple(map(str, trimmed(launch.grid)))
        return Stage(title, tuple(arguments), trimmed(launch.block), grid, str(launch.shared_bytes))

    def _span(self, plan: Plan, key: str) -> tuple[int, int, int]:
        """Where the data starts, how long it is, and how many elements lie in what was read."""
        size, buffer = dtype_of(plan.dtypes[plan.inputs[0]]).itemsize, self.before[key]
        reads = [use.read for s in self.steps if (use := s.observation.uses.get(key)) and use.read]
        held = buffer.data.size // size
        low, high = min(r.start for r in reads) // size, -(-max(r.stop for r in reads) // size)
        filled = int(np.count_nonzero(buffer.unset == 0)) // size or held
        seen = min(high, held) - low
        products = [a * b for a, b in itertools.combinations(plan.sizes, 2)]
        lengths = [k * lanes for k in (*plan.sizes, *products) for lanes in {1, plan.lanes}]
        n = min((k for k in lengths if seen <= k <= filled), default=seen)
        if not any(seen < 2 * k for k in lengths) and 0 < filled - high < high / plan.grid:
            n = filled  # it takes no length, and its grid was rounded down
        return low if n == seen else 0, n, seen

    def launches(self, plan: Plan, contents: Contents, watched: bool) -> list[Launch]:
        state = {}
        for key, each in self.before.items():
            name = self.names.get(key, key)
            data = each.data * np.uint8(name not in (*contents, *plan.written))
            if name in contents:
                place = data[self.start * contents[name].itemsize :]
                place[: contents[name].nbytes] = contents[name].view(np.uint8)[: place.size]
            state[key] = Buffer(name, data, np.zeros(data.size, np.uint8), address=each.address)
        return [
            replace(s.launch, args=tuple(s.launch.arguments()), buffers=tuple(state.values()))
            for s in self.steps
        ]

    def run(self, plan: Plan, contents: Contents, how: str = "") -> Contents:
        """Past what the last of several passes leaves, the cells that a pass has read are spent."""
        written, uses = super().run(plan, contents, how), [s.observation.uses for s in self.steps]
        for key, last in uses[-1].items() if uses[1:] else ():
            if last.written and not last.atomic and (name := self.names.get(key, key)) in written:
                size = written[name].itemsize
                # Halving an odd number in place leaves the middle one as it was.
                live = max(last.written.stop // size, -(-last.read.stop // (2 * size)))
                read = max(each[key].read.stop for each in uses if key in each)
                written[name][live : read // size] = 0
        return written

    def watch(self, plan: Plan, fill: Callable[[Plan], Contents]) -> Watch:
        """The recording was watched. But equal values hide some races, and programs often add
        ones; and where the program never fills its input, what that spoils is left out."""
        seen = [step.observation for step in self.steps]
        gap = SAMPLED * any(each.sampled for each in seen)
        gap = gap if all(each.finished for each in seen) else "as far as it got"
        unset = "uninitialised" * bool(self.unfilled)
        faults = [f for each in seen for f in faults_in(each) if f.kind not in ("timeout", unset)]
        flat = [name for name, each in self.own.items() if np.all(each == each[:1])]
        masked = any(fault.kind == "same-value" for each in seen for fault in each.faults)
        if not (faults or self.too_large) and (flat or masked or unset or not plan.written):
            contents, varied = dict(fill(plan)), np.random.default_rng(0).permutation(plan.n)
            for name, each in contents.items():
                if each.dtype.kind == "f" or (flat == [*contents] and name == flat[0]):
                    contents[name] = varied.astype(each.dtype)
            with suppress(Stopped):
                more = super().watch(plan, lambda _: contents).faults
                faults = [fault for fault in more if fault.kind in ("race", unset)]
        named = (replace(f, buffer=self.names.get(f.buffer or "", f.buffer)) for f in faults)
        return Watch(tuple(named), gap)

    @property
    def in_pieces(self) -> bool:
        """Whether the host launches it over and over, on a part of the input at a time."""
        return self.steps[0].repeats > 1 and 2 * self.seen <= self.plan.n
