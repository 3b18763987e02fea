"""What any way of running a kernel is given, and what it reports."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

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
    kind: str  # of FAULTS; or timeout, lockstep or misaligned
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


class Stopped(Exception):
    """A launch did not run to its end."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.detail or fault.kind)
        self.fault = fault


class Runner(Protocol):
    seconds: float  # for one launch
    repeats: int  # how many launches on the same data are worth comparing

    def run(self, plan: Plan, contents: Contents, how: str = "") -> Contents:
        """The buffers that were written. `how` may be `backwards`, for another order of blocks,
        or a place to poison: `padding` or `local`. Raises Stopped."""


class Watcher(Protocol):
    name: str

    def watch(self, plan: Plan, fill: Callable[[Plan], Contents]) -> Watch:
        """`fill` gives the inputs of this plan, or of a smaller one."""


@dataclass(frozen=True)
class Subject:
    """What the probes experiment on: a plan, a program's launches, or a Python function."""

    run: Callable[[Contents, str], Contents]
    dtypes: Mapping[str, str]  # of every buffer
    inputs: tuple[str, ...]
    n: int
    values: Callable[[tuple[str, ...], int], Contents]  # the user's data, for these inputs
    keys: Callable[[str, int], Array]  # the same, for an input that picks bins
    bins: int
    grid: int = 1
    block: int = 1
    lanes: int = 1  # of the first input's vectors
    sizes: tuple[int, ...] = ()  # its integer arguments
    floats: Mapping[str, Place | None] = field(default_factory=dict)  # those that it mentions
    room: int = 0  # if n is a guess, how long an input may be
    takes_length: bool = True
    knows_bins: bool = False
    selective: bool = False  # its arguments may pick a part of the input on purpose
    staged: bool = False  # a later launch finishes the first one's work
    holders: tuple[str, ...] = ()  # where the answer is, if that is known
    roles: Mapping[str, str] = field(default_factory=dict)  # as the user gave them
    repeats: int = 2
    atomics: bool = False
