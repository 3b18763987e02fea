"""What the user asked for. None means that it is left to inference."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from reducelab.data.datafile import DataFile

DEFAULT_N = 1 << 16
DEFAULT_BLOCK = 256
DEFAULT_BINS = 64
DEFAULT_DATA = "uniform"
BYTE_DATA = "sawtooth:100"  # since uniform integers do not fit 8 bits
DEFAULT_GRID = "ceil(n / block)"
DEFAULT_TIMEOUT = 10.0

MAX_N = 1 << 28
MAX_THREADS = 1 << 30
MAX_SOURCE_BYTES = 1 << 20

ROLES = ("x", "y", "index", "out", "scratch", "bins")
LAYOUTS = {
    "one": "one cell",
    "last": "the last cell",
    "block": "one partial a block",
    "thread": "one partial a thread",
    "heads": "the first cell of each block's stretch",
}


@dataclass(frozen=True)
class Options:
    file: Path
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
    quick: bool = False
    save: Path | None = None
