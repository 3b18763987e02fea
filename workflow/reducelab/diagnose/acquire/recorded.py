"""A program's recorded launches, as subjects that can be run again on other data."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reducelab.diagnose.acquire import signature
from reducelab.diagnose.acquire.syntax import Item, Unit, parameters_of, text
from reducelab.diagnose.acquire.types import resolve
from reducelab.diagnose.execute.observation import Contents, Subject, Watch
from reducelab.diagnose.execute.simulated import run_all, typed
from reducelab.diagnose.options import Options
from reducelab.diagnose.plan import Type, dtype_of
from reducelab.diagnose.probes import data
from reducelab.diagnose.recording import Recorded
from reducelab.diagnose.simulator import Buffer, Launch
from reducelab.numerics.dtypes import Array


def title_of(step: Recorded) -> tuple[str, list[str]]:
    """The kernel's name with its template arguments, and its parameters' types."""
    title = step.launch.module.kernels[step.launch.kernel].title.replace(
        "(anonymous namespace)::", ""
    )
    found = re.fullmatch(r"(?:void )?(.*?(?:<.*>)?)\((.*)\)", title)
    name, listed = found.groups() if found else (title, "")
    return name, [each.strip() for each in re.findall(r"(?:[^,<>]|<[^<>]*>)+", listed)]


def buffers_of(launch: Launch) -> dict[str, Buffer]:
    return {b.name: b for b in (*launch.args, *launch.buffers) if isinstance(b, Buffer)}


def parameters(unit: Unit, step: Recorded) -> Iterator[tuple[str, Type | None, Buffer | bytes]]:
    """Each one's name and type, and the buffer that it points into or else its bytes."""
    name, spellings = title_of(step)
    items = [i for i in unit.kernels if i.names[0] == signature.bare(name)]
    written = next(
        (p for i in items if len(p := parameters_of(i.node)) == len(step.launch.args)), []
    )
    for k, arg in enumerate(step.launch.args):
        spelling = (
            spellings[k]
            if len(spellings) == len(step.launch.args)
            else text(written[k].type)
            if written
            else ""
        )
        value = arg.tobytes() if isinstance(arg, np.generic) else arg
        if isinstance(value, bytes) and len(value) == 8:
            at = int.from_bytes(value, "little")
            value = next(
                (b for b in buffers_of(step.launch).values() if 0 <= at - b.address < b.data.size),
                value,
            )
        yield (
            (written and written[k].name) or f"argument{k}",
            resolve(unit, spelling.replace("__restrict", ""), {}),
            value,
        )


def chains(steps: list[Recorded]) -> list[list[Recorded]]:
    """Launches that go on with the work of those before them, with no help from the host."""
    found: list[list[Recorded]] = []
    for step in steps:
        chain = found[-1] if found else []
        left = {name: after for each in chain for name, after in each.after.items()}
        before, uses = buffers_of(step.launch), step.observation.uses
        taken = [
            k
            for k in left
            if k in uses
            and (uses[k].read or any("atom" in op or "red" in op for op, _ in uses[k].instructions))
        ]
        has_input = chain and any(use.read for use in chain[0].observation.uses.values())
        gathers = has_input and _gathers(chain[0])
        if gathers and taken and all(np.array_equal(left[k].data, before[k].data) for k in taken):
            chain.append(step)
        else:
            found.append([step])
    return found


def _gathers(step: Recorded) -> bool:
    """Not a launch that only prepares the data, and writes as much as it reads."""
    uses = step.observation.uses.values()
    most = max(len(use.read) for use in uses)
    return any(use.read and use.written for use in uses) or any(
        0 < len(use.written) < most for use in uses
    )


@dataclass
class Replay:
    unit: Unit
    steps: list[Recorded]
    options: Options

    def __post_init__(self) -> None:
        self.first = first = self.steps[0]
        self.before = {k: b for s in self.steps[::-1] for k, b in buffers_of(s.launch).items()}
        self.types = {
            k: Type(dtype)
            for k in self.before
            if (dtype := signature.variables_of(self.unit).get(k))
        }
        self.names = {key: key for key in self.types}  # as the kernels call them
        for step in self.steps:
            for name, type_, value in parameters(self.unit, step):
                if isinstance(value, Buffer) and value.name not in self.names and type_:
                    taken = name in self.names.values()
                    self.names[value.name], self.types[value.name] = (
                        f"{name} ({value.name})" if taken else name,
                        type_,
                    )
        uses = first.observation.uses
        self.written = {
            k for s in self.steps for k, use in s.observation.uses.items() if use.written
        }
        read = [key for key in self.names if key in uses and uses[key].read]
        most = max((len(uses[key].read) for key in read), default=0)
        self.inputs = [
            key for key in read if not uses[key].written and 16 * len(uses[key].read) > most
        ]
        if not self.inputs and self.options.expect is None:
            self.inputs = [key for key in read if len(uses[key].read) == most][:1]
        self.sizes = tuple(
            int.from_bytes(value, "little", signed=True)
            for _, type_, value in parameters(self.unit, first)
            if isinstance(value, bytes) and type_ and "int" in type_.dtype and not type_.pointers
        )

    @property
    def items(self) -> list[Item]:
        names = {signature.bare(title_of(step)[0]) for step in self.steps}
        return [item for item in self.unit.kernels if item.names[0] in names]

    @property
    def unfilled(self) -> list[str]:
        return [
            key for key in self.inputs if self.first.replayable and self.before[key].unset.all()
        ]

    @cached_property
    def span(self) -> tuple[int, int, int]:
        """Where the data starts, how long it is, and how many elements lie in what was read."""
        if not self.inputs:
            return 0, 0, 0
        key = self.inputs[0]
        type_, size = self.types[key], dtype_of(self.types[key].dtype).itemsize
        reads = [use.read for s in self.steps if (use := s.observation.uses.get(key)) and use.read]
        low, high = min(r.start for r in reads) // size, -(-max(r.stop for r in reads) // size)
        held = self.before[key].data.size // size
        filled = int(np.count_nonzero(self.before[key].unset == 0)) // size or held
        high, seen = min(high, held), min(high, held) - low
        products = [a * b for a, b in itertools.combinations(self.sizes, 2)]
        lengths = [k * lanes for k in (*self.sizes, *products) for lanes in {1, type_.lanes}]
        n = min((k for k in lengths if seen <= k <= filled), default=seen)
        if not any(seen < 2 * k for k in lengths) and 0 < filled - high < high / np.prod(
            self.first.launch.grid
        ):
            n = filled  # it takes no length, and its grid was rounded down
        return low if n == seen else 0, n, seen

    def _own(self, key: str) -> Array:
        start, n, _ = self.span
        own = typed(self.before[key], self.types[key].dtype)[start : start + n]
        return np.pad(own, (0, n - own.size))

    def execute(self, contents: Contents, how: str) -> tuple[Contents, Watch]:
        state = {
            key: replace(each.copy(), unset=np.zeros_like(each.unset))
            for key, each in self.before.items()
        }
        for key, name in self.names.items():
            if name in contents or key in self.written:
                state[key].data[:] = 0
            if name in contents:
                place = state[key].data[self.span[0] * contents[name].itemsize :]
                place[: contents[name].nbytes] = contents[name].view(np.uint8)[: place.size]
        launches = [
            replace(
                s.launch,
                args=tuple(state[a.name] if isinstance(a, Buffer) else a for a in s.launch.args),
                buffers=tuple(state.values()),
            )
            for s in self.steps
        ]
        written, watch = run_all(launches, self.options.timeout, how)
        return {
            name: typed(state[key], self.types[key].dtype)
            for key, name in self.names.items()
            if key in written
        }, watch

    def subject(self) -> Subject:
        options, keys = self.options, {name: key for key, name in self.names.items()}
        dtypes = {name: self.types[key].dtype for name, key in keys.items()}
        outputs = [key for key in self.names if key in self.written and key not in self.inputs]
        cells = [
            self.before[key].data.size // dtype_of(self.types[key].dtype).itemsize
            for key in outputs
        ]
        blocks, last = int(np.prod(self.first.launch.grid)), self.steps[-1].launch
        bins = max(min(cells, default=1), 1)
        bins = bins // blocks if bins in (k * blocks for k in (*self.sizes, 256) if k > 1) else bins

        def values(names: tuple[str, ...], n: int) -> Contents:
            if options.data or self.unfilled:
                return data.values(options, {name: dtypes[name] for name in names}, n)
            return {name: self._own(keys[name]) for name in names}

        def picks(name: str, n: int) -> Array:
            if options.skew or keys[name] in self.unfilled:
                return data.keys(
                    options,
                    dtypes[name],
                    n,
                    min(bins, 256 ** dtype_of(dtypes[name]).itemsize),
                    options.skew or "uniform",
                )
            return self._own(keys[name])

        traits = signature.traits_of(self.unit, self.items)
        return Subject(
            lambda contents, how: self.execute(contents, how)[0],
            dtypes,
            tuple(self.names[key] for key in self.inputs),
            self.span[1],
            values,
            picks,
            bins,
            grid=int(np.prod(last.grid)),
            block=int(np.prod(last.block)),
            sizes=self.sizes,
            floats=traits.floats,
            lanes=self.types[self.inputs[0]].lanes if self.inputs else 1,
            knows_bins=True,
            staged=len(self.steps) > 1,
            atomics=traits.has_atomics,
        )
