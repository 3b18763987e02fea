"""What any way of running a kernel is given, and what it reports."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType

from reducelab.diagnose.findings import Place
from reducelab.diagnose.plan import Plan
from reducelab.numerics.dtypes import Array

Contents = Mapping[str, Array]  # by buffer. Zeros follow each, and fill the other buffers.


@dataclass(frozen=True)
class Access:
    action: str  # read, write or atomic
    place: Place | None
    thread: tuple[int, ...] = ()
    block: tuple[int, ...] = ()


@dataclass(frozen=True)
class Fault:
    kind: str  # of FAULTS; or timeout, lockstep, misaligned or unread
    access: Access | None = None
    other: Access | None = None  # the other side of a race, or the read of an unset value
    space: str | None = None  # global, shared or private
    buffer: str | None = None
    detail: str = ""

    @property
    def between_blocks(self) -> bool:
        return bool(self.access and self.other and self.access.block != self.other.block)


@dataclass(frozen=True)
class Watch:
    faults: tuple[Fault, ...] = ()
    gap: str = ""  # what was not watched
    failure: str | None = None  # why nothing was
    shared_bytes: int = 0  # how much dynamic shared memory was used
    trusting: bool = False  # it saw races, and took atomics to put them in order


class Stopped(Exception):
    """A launch did not run to its end."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.detail or fault.kind)
        self.fault = fault


class Runner(ABC):
    name: str  # of the place where it runs a plan
    id: str | None = None  # of a real device
    watcher = ""  # the name of what watches it
    repeats = 20  # how many launches on the same data are worth comparing
    own: Contents = MappingProxyType({})  # the data that a program gave it

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds  # for one launch

    @abstractmethod
    def run(self, plan: Plan, contents: Contents, how: str = "") -> Contents:
        """The buffers that were written. `how` may be `backwards`, for another order of blocks,
        or on a real device a place to poison: `padding` or `local`. Raises Stopped."""

    def watch(self, plan: Plan, fill: Callable[[Plan], Contents]) -> Watch:
        """`fill` gives the inputs of this plan, or of a smaller one."""
        return Watch(failure="nothing here watches its accesses")


def slowdown() -> float:
    """Deadlines grow while the machine has more work than cores."""
    return min(max(1.0, os.getloadavg()[0] / (os.cpu_count() or 1)), 8.0)
