"""The piece of an input that a generator is asked for."""

from dataclasses import dataclass

import numpy as np

from reducelab.numerics.dtypes import Array

CHUNK = 1 << 21  # Each chunk has its own random streams, so changing this changes the data.

Chunk = dict[str, Array]


@dataclass(frozen=True)
class Span:
    """Elements start to stop - 1 of an input of n. Its values depend on nothing else."""

    start: int
    stop: int
    n: int
    dtype: str
    roles: tuple[str, ...]  # ("x",), or ("x", "y") for a dot product
    seed: int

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
