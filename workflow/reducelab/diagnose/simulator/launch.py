"""What the simulator is given, and what it reports."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from reducelab.diagnose.simulator.ptx import Line, Module
from reducelab.numerics.dtypes import Array

UNSET = 255  # in `Buffer.unset`: nothing has written this byte
MOST_SHARED = 227 * 1024

# 64 GiB apart, so that no 32-bit index leads from one buffer into another.
_addresses = (2**48 + (k % 2**19 << 36) for k in itertools.count())


@dataclass(eq=False)
class Buffer:
    """Global memory, which a launch changes in place."""

    name: str
    data: Array  # bytes
    unset: Array  # not zero for each byte of `data` that holds no value yet
    stated: bool = True  # if not, zeros follow `data`, and it grows to hold what is written
    address: int = field(default_factory=lambda: next(_addresses))

    @classmethod
    def of(cls, name: str, values: Array, stated: bool = True) -> Self:
        data = np.array(values, order="C").reshape(-1).view(np.uint8)
        return cls(name, data, np.zeros(data.size, np.uint8), stated)

    @classmethod
    def empty(cls, name: str, nbytes: int) -> Self:
        """As cudaMalloc leaves it."""
        return cls(name, np.zeros(nbytes, np.uint8), np.full(nbytes, UNSET, np.uint8))

    def copy(self) -> Self:
        """At the same address, so that pointers to it stay good."""
        return replace(self, data=self.data.copy(), unset=self.unset.copy())


@dataclass(frozen=True)
class Launch:
    module: Module
    kernel: str  # a key of `module.kernels`
    grid: tuple[int, ...]
    block: tuple[int, ...]
    args: tuple[Buffer | np.generic | bytes, ...]  # bytes may hold any buffer's address
    shared_bytes: int | None = 0  # dynamic; None if nobody stated it, so that none is overrun
    buffers: tuple[Buffer, ...] = ()  # others that it may reach; missing variables start afresh
    cooperative: bool = True  # if not, grid.sync() traps

    def reachable(self) -> list[Buffer]:
        return [*self.buffers, *(arg for arg in self.args if isinstance(arg, Buffer))]

    def arguments(self) -> list[bytes]:
        plain = (np.uint64(arg.address) if isinstance(arg, Buffer) else arg for arg in self.args)
        return [arg.tobytes() if isinstance(arg, np.generic) else arg for arg in plain]

    def refusal(self) -> str | None:
        """Why no GPU would start it."""
        kernel, grid, block = self.module.kernels[self.kernel], self.grid, self.block
        most = min(kernel.max_threads, 1024)
        if min(block) < 1 or math.prod(block) > most or three(block)[2] > 64:
            return f"a block of {' x '.join(map(str, block))} threads, where the most is {most}"
        if min(grid) < 1 or grid[0] >= 2**31 or max(three(grid)[1:]) >= 2**16:
            return f"a grid of {' x '.join(map(str, grid))} blocks, which no GPU takes"
        if not 0 <= (self.shared_bytes or 0) <= MOST_SHARED:
            return f"{self.shared_bytes:,} shared bytes, where the most is {MOST_SHARED:,}"
        given, wanted = list(map(len, self.arguments())), [each.nbytes for each in kernel.params]
        if given != wanted:
            return f"arguments of {given} bytes for {kernel.title}, which takes {wanted}"
        return None


def three(sizes: tuple[int, ...]) -> tuple[int, ...]:
    return (*map(int, sizes), 1, 1)[:3]


@dataclass(frozen=True)
class Site:
    """One thread at one instruction."""

    line: Line
    action: str  # read, write or atomic; for other instructions, the opcode
    block: tuple[int, int, int]
    thread: tuple[int, int, int]


@dataclass(frozen=True)
class Fault:
    """The first of its kind at these instructions. docs/simulator.md lists the kinds."""

    kind: str
    site: Site
    other: Site | None  # the earlier access of a race, the source of an unset value, a barrier
    space: str | None  # global, shared or local
    buffer: str | None
    offset: int  # in bytes


@dataclass(frozen=True)
class Use:
    """How a launch used one buffer. Atomics count as writes alone."""

    read: range  # of bytes, from the lowest to the highest
    written: range
    atomic: bool  # some of the writes were atomics


@dataclass(frozen=True)
class Observation:
    faults: tuple[Fault, ...]
    uses: Mapping[str, Use]  # by name, for each buffer that was touched
    work: int  # about how many instructions were run, by all threads together
    shared_bytes: int  # how far dynamic shared memory was used
    finished: bool  # every thread ran to its end, so the buffers hold one possible result
    sampled: bool  # some accesses were not watched for races
