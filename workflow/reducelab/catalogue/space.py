"""The settings of a variant's parameters."""

import itertools
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from reducelab.catalogue.names import GIVEN
from reducelab.catalogue.variants import Setting
from reducelab.errors import UserError

MOST_SETTINGS = 10**9

Point = tuple[int, ...]  # a position in each parameter's list


@dataclass(frozen=True)
class Space:
    lists: Mapping[str, Sequence[Any]]

    def __post_init__(self) -> None:
        if self.size > MOST_SETTINGS:
            raise UserError(f"its parameters make {self.size:,} settings; the limit is 10^9.")
        for name, values in self.lists.items():
            if name in ("n", "bins", *GIVEN):
                raise UserError(f"a parameter cannot be named {name}, which expressions use.")
            if len(set(values)) < len(values):
                raise UserError(f"the list of {name} has a value twice.")

    @property
    def size(self) -> int:
        return math.prod(map(len, self.lists.values()))

    def setting(self, point: Point) -> Setting:
        return {
            name: values[k] for (name, values), k in zip(self.lists.items(), point, strict=True)
        }

    def points(self, most: int, seed: int) -> Iterator[Point]:
        """All of them in order, if there are at most so many; or else that many at random."""
        ranges = [range(len(values)) for values in self.lists.values()]
        if self.size <= most:
            return itertools.product(*ranges)
        rng = random.Random(seed)
        return iter(dict.fromkeys(tuple(map(rng.choice, ranges)) for _ in range(most)))

    def around(self, point: Point) -> list[Point]:
        """The point, and those that differ from it in one parameter."""
        lines = (
            (*point[:axis], k, *point[axis + 1 :])
            for axis, values in enumerate(self.lists.values())
            for k in range(len(values))
        )
        return list(dict.fromkeys((point, *lines)))
