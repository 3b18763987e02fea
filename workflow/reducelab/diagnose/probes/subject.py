"""What the probes experiment on: a plan, a way to run it, and the user's data for it."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from reducelab.data.datafile import DataFile
from reducelab.data.readers import describe
from reducelab.diagnose.execute.device import room
from reducelab.diagnose.execute.observation import Contents, Runner, Stopped
from reducelab.diagnose.options import BYTE_DATA, DEFAULT_DATA, Options
from reducelab.diagnose.plan import GIVEN, Plan, dtype_of, held_as
from reducelab.errors import UserError
from reducelab.numerics.dtypes import Array
from reducelab.ops.files import file_input
from reducelab.ops.inputs import Input

_arrays = lru_cache(maxsize=2)(Input.arrays)


@dataclass(frozen=True)
class Subject:
    plan: Plan
    runner: Runner
    options: Options
    reach: int = 0  # the length that it was found to have, if the plan's is a guess
    partial: bool = False  # it was found to take only some of its input, on purpose

    def at(self, plan: Plan) -> "Subject":
        return Subject(plan, self.runner, self.options)

    def run(self, contents: Contents, how: str = "") -> Contents:
        return self.runner.run(self.plan, contents, how)

    @property
    def n(self) -> int:
        return self.reach or self.plan.n

    @property
    def selective(self) -> bool:
        """Whether its arguments may pick a part of the input on purpose: some integer is neither a
        size of the launch nor a side of the input."""
        plan, integers = self.plan, [a for a in self.plan.first.arguments if a.is_integer]
        usual: set[float] = {0, 1, plan.block, plan.grid, plan.bins, 4 * plan.n, 8 * plan.n}
        usual |= {plan.n / k for k in (1, 2, 4, *(a.type.lanes for a in plan.buffers.values()))}
        sizes = [k for k, a in zip(plan.sizes, integers, strict=False) if "grid" not in a.value]
        odd = [size for size in sizes if size not in usual]
        picks = bool(odd) and plan.n not in (math.prod(odd), math.prod(plan.extents or [0]))
        return picks or self.partial or (bool(plan.extents) and not plan.stated("side"))

    def reaching(self, reach: float) -> Self:
        """With the length that it adds, if that is an ordinary one and n is only a guess."""
        plan = self.plan
        n = round(reach) if 1 <= reach < room(plan) and not plan.stated("n") else self.n
        counted = plan.first.takes_length or plan.extents
        whole = n % self.n == 0 if counted else n < self.n or n % plan.block == 0
        return replace(self, reach=n) if whole else self

    def overruns(self, length: int) -> bool:
        """Whether it goes outside its buffers when its inputs have so many elements."""
        plan = replace(self.plan, origins={**self.plan.origins, "n": GIVEN})
        contents = {name: np.resize(self.keys(name), length) for name in plan.inputs}
        with suppress(Stopped):
            seen = self.runner.watch(plan, lambda _: contents)
            return any(each.kind == "out-of-bounds" for each in seen.faults)
        return True

    def sees_the_end(self) -> bool:
        """Whether what it writes depends on the last eighth of its inputs."""

        def effects(x: Array) -> dict[str, bytes]:
            written = dict(self.run(contents := self.filled(x, x)))
            for name in written.keys() & contents.keys():  # in place, only what it changes
                cells = written[name][: self.n]
                written[name] = cells * (cells != contents[name])
            return {name: each.tobytes() for name, each in written.items()}

        ones, places = np.ones(self.n, np.int8), np.arange(self.n)
        with suppress(Stopped):
            return effects(ones) != effects(np.where(places < self.n * 7 // 8, 1, places % 2 * 3))
        return False

    def filled(self, x: Array | float, y: Array | float = 1, /, **named: Array) -> Contents:
        """Contents in which the first input that is not named is x, and any other is y."""
        others = [name for name in self.plan.inputs if name not in named]
        wanted = {**dict.fromkeys(others, y), **dict.fromkeys(others[:1], x), **named}
        whole = {k: np.broadcast_to(each, np.shape(each) or self.n) for k, each in wanted.items()}
        return {name: each.astype(dtype_of(self.plan.dtypes[name])) for name, each in whole.items()}

    def dataset(self, name: str) -> str | DataFile:
        narrow = dtype_of(self.plan.dtypes[name]).itemsize == 1
        return self.options.data or (BYTE_DATA if narrow else DEFAULT_DATA)

    def values(self, *names: str) -> Contents:
        """The user's data: x, and y if there are two inputs."""
        op, found = "dot" if len(names) > 1 else "sum", {}
        has_floats = any("float" in self.plan.dtypes[name] for name in self.plan.inputs)
        for role, name in zip("xy", names, strict=False):
            source, held = self.dataset(name), held_as(dtype := self.plan.dtypes[name])
            if name in self.runner.own and not self.options.data:
                array = self.runner.own[name]
            elif isinstance(source, str) and "int" in dtype and has_floats:  # it may be an index
                array = self.keys(name)
            elif isinstance(source, str):
                array = _arrays(Input(op, source, held, self.n, seed=self.options.seed))[role]
            elif (stored := describe(source)[0]) == held:
                array = _fitted(_arrays(file_input(op, source))[role], self.n)
            else:
                message = f"{source.label} holds {stored}, and the kernel takes {dtype}."
                raise UserError(f"{message} To convert the data, give --dtype {held}.")
            found[name] = array.astype(dtype_of(dtype), copy=False)
            if dtype != held and not np.array_equal(found[name], array):
                message = f"{name} is {dtype}, which cannot hold all of the data."
                raise UserError(f"{message} Give other data with --data, such as sawtooth:100.")
        return found

    def keys(self, name: str) -> Array:
        """The user's data for an input that may pick bins."""
        options, plan, n, dtype = self.options, self.plan, self.n, self.plan.dtypes[name]
        if name in self.runner.own and not options.skew:
            return self.runner.own[name]
        if "float" in dtype:
            return np.random.default_rng(options.seed).random(n).astype(dtype_of(dtype))
        if (options.bins or 0) > (most := 256 ** dtype_of(dtype).itemsize):
            raise UserError(f"An index of {dtype} can name only {most:,} bins: give --bins {most}.")
        bins = min(plan.bins, np.iinfo(dtype).max + 1)
        if isinstance(options.data, DataFile) and options.data.index:
            source = file_input("scatter", options.data, bins)
        elif plan.skew == "distinct":
            return np.arange(n).astype(dtype)
        else:
            source = Input("scatter", "ones", "int32", n, bins, plan.skew, seed=options.seed)
        return _fitted(_arrays(source)["index"], n).astype(dtype)


def _fitted(array: Array, n: int) -> Array:
    """Cut or repeated to length. A value that is not finite survives the cut."""
    fitted = array if n == array.size else np.resize(array, n)
    if 0 < n < array.size and not (finite := np.isfinite(array)).all():
        fitted[0] = array[finite.argmin()]
    return fitted
