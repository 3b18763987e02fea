"""Kernels with all that their launch needs. Sizes are expressions, so a plan can be resized."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from reducelab.catalogue.expressions import count, evaluate
from reducelab.catalogue.launch import Build
from reducelab.diagnose.findings import Place
from reducelab.errors import UserError
from reducelab.numerics.dtypes import DTYPES

INPUTS = ("x", "y", "index")


def dtype_of(name: str) -> np.dtype[Any]:
    return DTYPES.get(name) or np.dtype(name)


def held_as(dtype: str) -> str:
    """Which of the six dtypes holds such values. Signed or not, integers add the same bits."""
    return dtype if "float" in dtype else "int64" if "64" in dtype else "int32"


@dataclass(frozen=True)
class Type:
    dtype: str
    lanes: int = 1  # 4 for a float4
    pointers: int = 0

    @property
    def nbytes(self) -> int:
        return dtype_of(self.dtype).itemsize * self.lanes

    def __str__(self) -> str:
        return self.dtype + (f" x {self.lanes}" if self.lanes > 1 else "")


@dataclass(frozen=True)
class Argument:
    """A parameter, or one field of a parameter that is a struct."""

    name: str
    kind: str  # buffer, scalar or local
    type: Type
    slot: int  # which parameter
    offset: int = 0  # inside it, in bytes
    value: str = ""  # the buffer's name, or an expression: the scalar, or the local bytes
    const: bool = False


@dataclass(frozen=True)
class Traits:
    """What the source suggests about a kernel. None of it is a finding."""

    asks_thread: bool = True
    asks_lane: bool = True  # its place within its block
    asks_block: bool = True
    names_block: bool = True  # and not only through a global id
    rank: int = 1  # how many dimensions it asks about
    has_barrier: bool = True
    has_atomics: bool = False
    cooperative: bool = False
    floats: Mapping[str, Place] = field(default_factory=dict)  # each type's first mention
    # For Oclgrind, which does not know what atomics order:
    retries: frozenset[Place] = frozenset()  # atomics inside loops
    tickets: frozenset[Place] = frozenset()  # atomics whose result is used
    spins: bool = False  # on a lock
    fenced: bool = False


@dataclass(frozen=True)
class Stage:
    kernel: str
    arguments: tuple[Argument, ...]
    block: tuple[int, ...]
    grid: tuple[str, ...]
    shared: str | None = None  # CUDA's dynamic bytes, if anyone stated them
    cast: str = ""  # tells the kernel from others of the same name
    length: str = "n"  # what `n` means to it, in terms of the first stage's sizes

    @property
    def takes_length(self) -> bool:
        return any(a.kind == "scalar" and re.search(r"\bn\b", a.value) for a in self.arguments)


@dataclass(frozen=True)
class Plan:
    backend: str
    build: Build
    stages: tuple[Stage, ...]
    n: int
    bins: int
    extents: tuple[int, ...] = ()  # `d0`, `d1` and so on, for a kernel that takes several sizes
    skew: str = "uniform"
    roles: Mapping[str, str] = field(default_factory=dict)  # those that are known, by buffer
    variables: Mapping[str, str] = field(default_factory=dict)  # each __device__ variable's dtype
    origins: Mapping[str, str] = field(default_factory=dict)  # given, guessed, the file, ...
    traits: Traits = field(default_factory=Traits)
    slack: int = 0  # elements that the inputs have past n

    @property
    def first(self) -> Stage:
        return self.stages[0]

    @property
    def block(self) -> int:
        return math.prod(self.first.block)

    @property
    def grid(self) -> int:
        return math.prod(self.grid_of(self.first))

    @property
    def buffers(self) -> dict[str, Argument]:
        every = (a for stage in reversed(self.stages) for a in stage.arguments)
        found = {a.value: a for a in every if a.kind == "buffer"}
        return {a.value: a for a in self.first.arguments if a.kind == "buffer"} | found

    def stated(self, what: str) -> bool:
        return self.origins.get(what) == "given"

    def _sizes(self, stage: Stage) -> dict[str, int]:
        n = self.n if stage is self.first else count(stage.length, self.names(self.first))
        extents = {f"d{k}": size for k, size in enumerate(self.extents)}
        return {"n": n, "block": math.prod(stage.block), "bins": self.bins, **extents}

    def grid_of(self, stage: Stage) -> tuple[int, ...]:
        return tuple(count(size, self._sizes(stage)) for size in stage.grid)

    def names(self, stage: Stage) -> dict[str, int]:
        return self._sizes(stage) | {"grid": math.prod(self.grid_of(stage))}

    def scalar(self, stage: Stage, argument: Argument) -> np.generic:
        value = evaluate(argument.value, self.names(stage))
        try:
            scalar: np.generic = dtype_of(argument.type.dtype).type(value)
        except OverflowError:
            raise UserError(f"{argument.name} is {argument.type}, and cannot be {value}.") from None
        return scalar

    def packed(self, stage: Stage, slot: int, addresses: Mapping[str, int]) -> bytes:
        """One parameter, as the kernel receives it."""
        packed, alignment = b"", 1
        for each in (a for a in stage.arguments if a.slot == slot):
            if each.kind == "buffer":
                piece = np.uint64(addresses[each.value]).tobytes()
            else:
                piece = self.scalar(stage, each).tobytes() * each.type.lanes
            packed, alignment = packed.ljust(each.offset, b"\0") + piece, max(alignment, len(piece))
        return packed.ljust(-(-len(packed) // alignment) * alignment, b"\0")

    def lengths(self, inputs: list[str]) -> dict[str, int]:
        """The buffers whose length is known, so that to pass it is a fault."""
        known = dict.fromkeys(inputs, self.n + self.slack) if self.stated("n") else {}
        for stage in self.stages[1:]:
            if stage.takes_length and stage.length == "grid":
                known |= {a.value: self.grid for a in stage.arguments if a.value == PARTIALS}
        return known

    def resized(self, n: int, block: int | None = None) -> Self:
        """The same kind of launch for another size. A constant grid is scaled to match."""
        first = replace(self.first, block=(block,) if block else self.first.block)
        if not re.search(r"\bn\b", " ".join(first.grid)):
            scaled = -(-self.grid * self.block * n // (max(self.n, 1) * math.prod(first.block)))
            least = min(self.grid, 2) if first.takes_length else 1
            first = replace(first, grid=(str(max(scaled, least)),))
        return replace(self, n=n, stages=(first, *self.stages[1:]))

    def describe(self) -> str:
        return f"n = {self.n:,} with block {self.block:,} and grid {self.grid:,}"


PARTIALS = "partials"  # the buffer between two stages
