"""What the user asked for. None means that it is left to inference."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from reducelab.data.datafile import DataFile
from reducelab.errors import UserError

DEFAULT_N = 1 << 16
DEFAULT_BLOCK = 256
DEFAULT_BINS = 64
DEFAULT_DATA = "uniform"
BYTE_DATA = "sawtooth:100"  # since uniform integers do not fit 8 bits
DEFAULT_TIMEOUT = 10.0

MAX_N = 1 << 28
MAX_THREADS = 1 << 30
MAX_SOURCE_BYTES = 1 << 20

OPERATIONS = ("sum", "dot", "scatter")
INPUTS = ("x", "y", "index")
ROLES = (*INPUTS, "out", "scratch")
LAYOUTS = {
    "one": "one cell",
    "last": "the last cell",
    "block": "one partial a block",
    "thread": "one partial a thread",
    "heads": "the first cell of each block's stretch",
}


@dataclass(frozen=True)
class Options:
    file: Path = Path()
    kernel: str | None = None
    then: str | None = None
    then_block: int | None = None
    op: str | None = None
    dtype: str | None = None
    arguments: Mapping[str, str] = field(default_factory=dict)
    answer: str | None = None
    n: int | None = None
    block: tuple[int, ...] | None = None
    grid: tuple[str, ...] | None = None
    shared: str | None = None
    bins: int | None = None
    skew: str | None = None
    data: str | DataFile | None = None
    seed: int = 0
    expect: int | float | None = None
    clear: bool = True
    restore: bool = True
    finish: str = "exact"
    defines: tuple[str, ...] = ()
    includes: tuple[Path, ...] = ()
    flags: tuple[str, ...] = ()
    arch: str | None = None
    device: str = "auto"
    timeout: float = DEFAULT_TIMEOUT
    shape: tuple[int, ...] | None = None
    axis: int | None = None
    run: bool | None = None  # the program itself; None is only if it can be confined
    program_arguments: tuple[str, ...] = ()
    quick: bool = False
    save: Path | None = None

    def __post_init__(self) -> None:
        rank = len(self.shape or ())
        if self.axis is not None and not rank:
            raise UserError("An axis needs a shape: give --shape too.")
        if self.axis is not None and not -rank <= self.axis < rank:
            raise UserError(f"There is no axis {self.axis} in the shape {self.shape}.")

    @property
    def insists(self) -> bool:
        """Whether the user said that the kernel is meant to be a plain reduction."""
        return bool(self.op or self.answer) or self.axis is not None

    @property
    def against_running(self) -> str:
        """Why a program is not to be run, if its kernels are wanted in a launch of our own."""
        launch = (self.block, self.grid, self.shared, self.bins, self.then_block, self.arguments)
        if self.run is False:
            return "--no-run was given"
        if self.n is not None or any(launch) or self.save or self.arch or self.dtype:
            return "the flags ask for a launch of their own"
        return "" if self.clear and self.restore else "the flags say what the host does"
