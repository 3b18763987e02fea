"""A user's kernel with everything that is needed to launch it, and the same as a manifest."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from reducelab.catalogue.expressions import count
from reducelab.diagnose.reading.device_code import helper
from reducelab.diagnose.reading.terms import mentions
from reducelab.diagnose.reading.types import Type, spell
from reducelab.numerics.floats import FLOAT_FORMATS
from reducelab.ops.problem import Problem

# No source says how long a buffer is. A short one would make a fault that is ours.
SCRATCH = "2 * max(n, grid * block) + 4096"
SPARE_PARTIALS = 4096
MOST_ROOM = 1 << 24


@dataclass(frozen=True)
class Argument:
    name: str
    role: str  # x, y, index, out, scratch, local or scalar
    type: Type
    value: str | None = None  # an expression: a scalar, local bytes, or scratch cells


@dataclass(frozen=True)
class Stage:
    kernel: str
    arguments: tuple[Argument, ...]
    block: tuple[int, ...]
    grid: tuple[str, ...]
    cast: str = ""  # tells the kernel from a built-in function of the same name

    @property
    def takes_elements(self) -> bool:
        """Whether its length counts elements, and not vectors."""
        return any(a.role == "scalar" and a.value == "n" for a in self.arguments)

    @property
    def lengths(self) -> list[Argument]:
        return [a for a in self.arguments if a.role == "scalar" and mentions(str(a.value), "n")]

    @property
    def takes_length(self) -> bool:
        return bool(self.lengths)


@dataclass(frozen=True)
class Setup:
    backend: str
    code: str
    op: str
    stages: tuple[Stage, ...]
    n: int
    bins: int | None
    holder: str  # where the last stage leaves the answer: out, x, or a __device__ variable
    result: Type
    layout: str  # of the first stage's answer
    narrowest: str | None  # the float type with the fewest bits that the code mentions
    reset: str = ""  # statements that restore the __device__ variables
    flags: tuple[str, ...] = ()
    arch: str | None = None
    fixed_n: bool = False
    fixed_block: bool = False
    overwrites_input: bool = False
    uses_local: bool = False
    needs_clearing: bool = True
    room: str = "one"  # a larger layout that the output must fit, while the layout is in doubt

    @property
    def first(self) -> Stage:
        return self.stages[0]

    @property
    def inputs(self) -> dict[str, Argument]:
        return {a.role: a for a in self.first.arguments if a.role in ("x", "y", "index")}

    @property
    def dtype(self) -> str:
        return (self.inputs["x"].type if "x" in self.inputs else self.result).held_as

    @property
    def local(self) -> str:
        """What the kernel's language calls the memory that a block shares."""
        return "shared memory" if self.backend == "cuda" else "local memory"

    @property
    def problem(self) -> Problem:
        index = self.inputs.get("index")
        return Problem(
            self.op, self.dtype, self.n, self.bins, index.type.held_as if index else None
        )

    @property
    def probe_dtype(self) -> str:
        """Data that adds up exactly in this dtype does so in every type that the kernel has."""
        return self.narrowest if self.narrowest not in (None, "float64") else "int32"

    @property
    def exact_up_to(self) -> int:
        form = FLOAT_FORMATS.get(self.probe_dtype)
        return (1 << (form.precision if form else 31)) - 1

    @property
    def block(self) -> int:
        return math.prod(self.first.block)

    @property
    def grid_sizes(self) -> tuple[int, ...]:
        names = {"n": self.n, "block": self.block, "bins": self.bins or 1}
        return tuple(count(size, names) for size in self.first.grid)

    @property
    def grid(self) -> int:
        return math.prod(self.grid_sizes)

    @property
    def threads(self) -> int:
        return self.grid * self.block

    def launched(self, **changes: Any) -> Self:
        """With changes to the first stage."""
        return replace(self, stages=(replace(self.first, **changes), *self.stages[1:]))

    def first_alone(self) -> Self:
        """The first stage, with its partials as the answer."""
        if len(self.stages) == 1:
            return self
        partial = next(a.type for a in self.first.arguments if a.role == "out")
        result = replace(partial, lanes=1)
        return replace(self, stages=self.stages[:1], holder="out", result=result)

    def resized(self, n: int, block: int | None = None) -> Self:
        """The same kind of launch for another size. A constant grid is scaled to match."""
        other = replace(self, n=n).launched(block=(block,) if block else self.first.block)
        formula = " ".join(self.first.grid)
        if mentions(formula, "n") and (block is None or mentions(formula, "block")):
            return other
        scaled = -(-self.threads * n // (max(self.n, 1) * other.block))
        least = min(self.grid, 2) if self.first.takes_length else 1
        return other.launched(grid=(str(max(scaled, least)),))

    def with_local(self, factor: int) -> Self:
        def larger(argument: Argument) -> Argument:
            is_local = argument.role == "local"
            return (
                replace(argument, value=f"{factor} * ({argument.value})") if is_local else argument
            )

        stages = (replace(s, arguments=tuple(map(larger, s.arguments))) for s in self.stages)
        return replace(self, stages=tuple(stages))

    def describe(self) -> str:
        return f"n = {self.n:,} with block {self.block:,} and grid {self.grid:,}"

    @property
    def partials(self) -> str:
        """How many partials the first stage leaves, as an expression."""
        count = {"one": "1", "last": "1", "thread": "grid * block"}.get(self.layout, "grid")
        lanes = max((a.type.lanes for a in self.first.arguments if a.role == "out"), default=1)
        return count if lanes == 1 else f"{count} * {lanes}"

    @property
    def room_cells(self) -> int:
        copies = {"one": 1, "block": self.grid, "thread": self.threads}[self.room]
        return min(copies * (self.bins or 1), MOST_ROOM)

    @property
    def collected(self) -> bool:
        """Whether a stage of ours has to fetch the answer into the output."""
        return self.holder != "out" or (self.layout in ("heads", "last") and len(self.stages) == 1)

    def source(self) -> str:
        pieces = [self.code]
        if self.reset:
            pieces.append(helper("reset.cu", RL_RESET=self.reset))
        if self.collected and self.backend == "cuda":
            source = "from" if self.holder in ("out", "x") else f"&{self.holder}"
            cell = spell(self.result.dtype, "cuda")
            pieces.append(helper("collect.cu", RL_CELL=cell, RL_SOURCE=source))
        elif self.collected:
            cell = spell(f"int{8 * self.result.itemsize}", "opencl")
            pieces.append(helper("collect.cl", RL_CELL=cell))
        return "\n".join(pieces)

    def manifest(self, about: str = "A kernel under test.") -> dict[str, Any]:
        buffers: dict[str, Any] = {}
        stages = [{"kernel": "rl_reset", "args": [], "block": 1, "grid": 1}] if self.reset else []
        names = {"out": "answer" if self.collected else "out"}
        for position, stage in enumerate(self.stages):
            if len(self.stages) > 1:
                names |= {"x": "partials"} if position else {}
            own = names | {"out": "partials"} if position < len(self.stages) - 1 else names
            args = [self._entry(a, own, buffers, position) for a in stage.arguments]
            shape = {"block": _sizes(stage.block), "grid": _sizes(stage.grid)} if position else {}
            stages.append({"kernel": stage.cast + stage.kernel, "args": args, **shape})
        partials = self.partials if len(self.stages) == 1 else "1"
        if self.collected:
            stages.append(self._collector(names, partials))
        out = {"clear": "always" if self.needs_clearing and not self.collected else "once"}
        manifest = {
            "about": about,
            "op": self.op,
            "dtypes": [self.dtype],
            "accumulator": self.result.held_as,
            "flags": list(self.flags),
            "block": _sizes(self.first.block),
            "fixed_block": self.fixed_block or len(self.first.block) > 1,
            "grid": _sizes(self.first.grid),
            "overwrites_input": self.overwrites_input,
            "out": out if partials == "1" else out | {"partials": partials},
            "buffers": buffers,
            "stages": stages,
        }
        return {key: value for key, value in manifest.items() if value}

    def _entry(
        self, argument: Argument, names: Mapping[str, str], buffers: dict[str, Any], position: int
    ) -> str | dict[str, Any]:
        if argument.role == "local":
            return {"local": argument.value}
        if argument.role == "scalar":
            value = str(argument.value)
            if position:  # the second stage's length is the number of partials
                value = re.sub(r"\bn\b", f"({self.partials})", value)
            return {"scalar": value, "type": argument.type.dtype}
        name = names.get(argument.role, argument.role)
        name = f"scratch_{argument.name}" if name == "scratch" else name
        if name not in ("x", "y", "index", "out"):
            cells = argument.value or SCRATCH + (" + grid * bins" if self.bins else "")
            if name == "partials" and self.layout in ("block", "thread"):
                stated = argument.value if position else None
                cells = f"{self.partials} + {SPARE_PARTIALS}" + (f" + {stated}" if stated else "")
            clear = "always" if self.needs_clearing or argument.role == "scratch" else "once"
            cells = cells if argument.type.lanes == 1 else f"{argument.type.lanes} * ({cells})"
            buffers[name] = {"type": argument.type.dtype, "count": cells, "clear": clear}
        return name

    def _collector(self, names: Mapping[str, str], partials: str) -> dict[str, Any]:
        source = names.get(self.holder, "x" if self.holder == "x" else "out")
        stride = "block * ceil(n / max(1, grid * block))" if self.layout == "heads" else "1"
        cells = f"({partials}) * bins" if self.bins else partials
        last = self.layout == "last" and len(self.stages) == 1
        size = "n" if source == "x" or last else f"({cells}) * {stride}"
        start = "max(n - 1, 0)" if last else "0"
        scalars = [{"scalar": value, "type": "uint64"} for value in (start, stride, size)]
        return {
            "kernel": "rl_collect",
            "args": [source, "out", *scalars],
            "block": 1,
            "grid": cells,
        }


def _sizes(sizes: tuple[int, ...] | tuple[str, ...]) -> object:
    listed = [int(size) if str(size).isdigit() else size for size in sizes]
    return listed[0] if len(listed) == 1 else listed
