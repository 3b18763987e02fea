"""The piece of an input that a generator is asked for."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from reducelab.numerics.dtypes import Array

CHUNK = 1 << 21  # Each chunk has its own random streams, so changing this changes the data.

Chunk = dict[str, Array]


@dataclass(frozen=True)
class Lines:
    """An array seen as [any number, length, stride]. A line runs along the middle axis."""

    length: int
    stride: int

    def of(self, positions: Array) -> Array:
        """The line that each flat position is on."""
        rows = positions // self.stride
        return np.asarray(positions - (rows - rows // self.length) * self.stride)

    def along(self, positions: Array) -> Array:
        """How far along its line each flat position is."""
        return np.asarray(positions // self.stride % self.length)


@dataclass(frozen=True)
class Span:
    """Elements start to stop - 1 of an input of n. Its values depend on nothing else."""

    start: int
    stop: int
    n: int
    dtype: str
    roles: tuple[str, ...]  # ("x",), or ("x", "y") for a dot product
    seed: int
    # Of an operation with rows: terms meet only on one line, and this gives each one's output.
    lines: Lines | None = None
    outputs: Callable[[], Array] | None = None

    @property
    def size(self) -> int:
        return self.stop - self.start

    def positions(self) -> Array:
        return np.arange(self.start, self.stop, dtype=np.int64)

    def random(self, stream: str) -> np.random.Generator:
        """A generator that is independent of every other stream's, span's and seed's."""
        key = (self.start // CHUNK, *stream.encode())
        entropy = np.random.SeedSequence(self.seed, spawn_key=key)
        return np.random.Generator(np.random.SFC64(entropy))
