"""Kernels with all that their launch needs. Sizes are expressions, so a plan can be resized."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from reducelab.catalogue.expressions import count, evaluate
from reducelab.catalogue.launch import Build
from reducelab.diagnose.findings import Place
from reducelab.errors import UserError
from reducelab.numerics.dtypes import DTYPES

# Where a part of a launch comes from. Only the first two are certain.
GIVEN, PROGRAM, FILE, KERNEL, GUESSED = "given", "the program", "the file", "the kernel", "guessed"
PARTIALS = "the partials"  # the buffer between two stages, by a name that no parameter has


def dtype_of(name: str) -> np.dtype[Any]:
    return DTYPES.get(name) or np.dtype(name)


def held_as(dtype: str) -> str:
    """Which of the six dtypes holds such values. Signed or not, integers add the same bits."""
    return dtype if "float" in dtype else "int64" if "64" in dtype else "int32"


def trimmed(sizes: Iterable[int]) -> tuple[int, ...]:
    """A block or a grid, without the dimensions of 1 at its end."""
    *before, last = sizes
    return trimmed(before) if before and last == 1 else (*before, last)


@dataclass(frozen=True)
class Type:
    dtype: str = "uint8"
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
    kind: str  # buffer, scalar or local; or opaque, if its type is not known
    type: Type = field(default_factory=Type)
    value: str = ""  # the buffer's name, or an expression: the scalar, or the local bytes
    slot: int = 0  # which parameter
    offset: int = 0  # inside it, in bytes
    const: bool = False

    @property
    def is_integer(self) -> bool:
        return self.kind == "scalar" and "int" in self.type.dtype


@dataclass(frozen=True)
class Traits:
    """What the source suggests about a kernel. None of it is a finding."""

    asks_thread: bool = True
    asks_lane: bool = True  # its place within its block
    asks_block: bool = True
    names_block: bool = True  # and not only through a global id
    planar: bool = False  # it asks about a second dimension
    has_barrier: bool = True
    has_atomics: bool = False
    synchronises: bool = False  # it swaps, or acts on what an atomic returns, so timing may matter
    cooperative: bool = False
    arrays: Sequence[int] = ()  # the lengths of its shared arrays
    numbers: Sequence[int] = ()  # the whole ones in it
    floats: Mapping[str, Place] = field(default_factory=dict)  # each type's first mention
    variables: Mapping[str, str] = field(default_factory=dict)  # each __device__ variable's dtype
    # For Oclgrind, which does not know what atomics order:
    retries: Collection[Place] = ()  # swaps inside loops
    tickets: Collection[Place] = ()  # atomics whose result may tell a thread that it is its turn
    locks: Collection[Place] = ()  # those that a loop waits on
    peeks: Collection[Place] = ()  # conditions under which it tries an atomic minimum or maximum
    fenced: Collection[str] = ()  # the spaces that it has a fence for


@dataclass(frozen=True)
class Stage:
    kernel: str
    arguments: tuple[Argument, ...]
    block: tuple[int, ...] = ()
    grid: tuple[str, ...] = ()
    shared: str | None = None  # CUDA's dynamic bytes, if anyone stated them
    cast: str = ""  # tells the kernel from others of the same name
    length: str = "n"  # what `n` means to it, in terms of the first stage's sizes

    @property
    def buffers(self) -> dict[str, Argument]:
        return {each.value: each for each in self.arguments if each.kind == "buffer"}

    @property
    def takes_length(self) -> bool:
        return any(a.kind == "scalar" and re.search(r"\bn\b", a.value) for a in self.arguments)


@dataclass(frozen=True)
class Plan:
    """A guessed launch, a program's recorded ones, or a call of a Python function."""

    backend: str
    build: Build
    stages: tuple[Stage, ...]
    n: int
    bins: int
    extents: tuple[int, ...] = ()  # `d0`, `d1` and so on, for a kernel that takes several sizes
    skew: str = "uniform"
    traits: Traits = field(default_factory=Traits)
    origins: Mapping[str, str] = field(default_factory=dict)  # of each part; by default, given
    picks: Mapping[str, Any] = field(default_factory=dict)  # where it departs from the first guess
    inputs: tuple[str, ...] = ()  # the buffers that were found to be read, x first
    written: tuple[str, ...] = ()

    @property
    def first(self) -> Stage:
        return self.stages[0]

    @property
    def block(self) -> int:
        return math.prod(self.first.block)

    @cached_property
    def grid(self) -> int:
        return math.prod(self.grid_of(self.first))

    @cached_property
    def buffers(self) -> dict[str, Argument]:
        later = {name: each for stage in self.stages for name, each in stage.buffers.items()}
        return later | self.first.buffers

    @cached_property
    def dtypes(self) -> dict[str, str]:
        return {**self.traits.variables, **{k: a.type.dtype for k, a in self.buffers.items()}}

    @property
    def lanes(self) -> int:
        """Of the first input's vectors."""
        return next((self.buffers[k].type.lanes for k in self.inputs if k in self.buffers), 1)

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """Its integer arguments, or else the shape of its input."""
        integers = [each for each in self.first.arguments if each.is_integer]
        return tuple(int(self.scalar(self.first, each)) for each in integers) or self.extents

    def stated(self, part: str) -> bool:
        return self.origins.get(part, GIVEN) in (GIVEN, PROGRAM)

    def _sizes(self, stage: Stage) -> dict[str, int]:
        n = self.n if stage is self.first else count(stage.length, self.names(self.first))
        extents = {f"d{k}": size for k, size in enumerate(self.extents)}
        return {"n": n, "block": math.prod(stage.block), "bins": self.bins, **extents}

    def grid_of(self, stage: Stage) -> tuple[int, ...]:
        return tuple(count(size, self._sizes(stage)) for size in stage.grid)

    def names(self, stage: Stage) -> dict[str, int]:
        return self._sizes(stage) | {"grid": math.prod(self.grid_of(stage))}

    def scalar(self, stage: Stage, argument: Argument) -> np.generic:
        value = evaluate(argument.value or 0, self.names(stage))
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

    def lengths(self, contents: Mapping[str, np.ndarray]) -> dict[str, int]:
        """The buffers whose length is known, so that to pass it is a fault."""
        known = {name: each.size for name, each in contents.items() if self.stated("n")}
        counted = self.stages[-1].length == "grid" and self.stages[-1].takes_length
        return known | ({PARTIALS: self.grid} if counted else {})

    def resized(self, n: int, block: int | None = None) -> Self:
        """The same kind of launch for another size. A constant grid is scaled to match."""
        first = replace(self.first, block=(block,) if block else self.first.block)
        if not re.search(r"\bn\b", " ".join(first.grid)):
            scaled = -(-self.grid * self.block * n // (max(self.n, 1) * math.prod(first.block)))
            least = min(self.grid, 2) if first.takes_length else 1
            first = replace(first, grid=(str(max(scaled, least)),))
        return replace(self, n=n, stages=(first, *self.stages[1:]))

    def unoptimised(self) -> Self:
        """An OpenCL optimiser may load what the source does not, or give an unset variable a value.
        PoCL 3.1's also drops some guards where the block is no power of two."""
        flags = ("-cl-opt-disable",) * (self.backend == "opencl")
        return replace(self, build=replace(self.build, flags=self.build.flags + flags))

    def describe(self) -> str:
        launch = f" with block {self.block:,} and grid {self.grid:,}" * bool(self.first.block)
        return f"n = {self.n:,}{launch}"
