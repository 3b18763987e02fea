"""What a launch plan is made of: a device's limits, builds, launches and buffers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from reducelab.catalogue.flags import parse_flags
from reducelab.catalogue.languages import LANGUAGES
from reducelab.catalogue.sources import Source
from reducelab.catalogue.variants import Variant
from reducelab.errors import Unsupported
from reducelab.numerics.dtypes import DTYPES

HALVES = ("float16", "bfloat16")
WIDER = {"float16": "float32", "bfloat16": "float32", "float32": "float64", "int32": "int64"}


@dataclass(frozen=True)
class Limits:
    """What a launch may know about a device."""

    cpu: bool
    units: int  # multiprocessors, compute units or cores
    max_block: int
    local_bytes: int
    features: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Shape:
    """A departure from a variant's own launch."""

    block: int | None = None
    units: int | None = None  # size the grid as for a device with this many
    arch: str | None = None  # a virtual architecture, such as compute_75


@dataclass(frozen=True)
class Build:
    """One compilation."""

    source: Source
    kernels: tuple[str, ...]
    defines: tuple[tuple[str, str], ...] = ()
    flags: tuple[str, ...] = ()
    fma: bool = True
    arch: str | None = None
    needs: tuple[str, ...] = ()  # the device's features that it relies on

    def options(self) -> list[str]:
        """All but those that name headers, which are in `folders` and `whole_source`."""
        defines = (f"-D{name}={value}" for name, value in self.defines)
        return [*defines, *parse_flags(self.flags).plain]

    def folders(self) -> tuple[Path, ...]:
        return *self.source.folders, *parse_flags(self.flags).folders

    def whole_source(self, prelude: str = "") -> Source:
        text = prelude + parse_flags(self.flags).prelude + self.source.text
        return replace(self.source, text=text)


@dataclass(frozen=True)
class Local:
    """Local memory: an argument in OpenCL, dynamic shared memory in CUDA."""

    nbytes: int


@dataclass(frozen=True)
class Launch:
    build: Build
    kernel: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    args: tuple[str | np.generic | Local, ...]  # a string names an input or a buffer

    @property
    def local_bytes(self) -> int:
        return sum(arg.nbytes for arg in self.args if isinstance(arg, Local))


class KernelLimits(Protocol):
    """What only a device can say, once it has compiled a kernel."""

    def largest_block(self, build: Build, kernel: str) -> int: ...

    def resident(self, build: Build, kernel: str, block: int, local_bytes: int) -> int:
        """How many such blocks one unit of the device runs at once."""


@dataclass(frozen=True)
class Scratch:
    nbytes: int
    clear: str  # always: before every run; once: the kernel leaves it zero; never


@dataclass(frozen=True)
class LaunchPlan:
    launches: tuple[Launch, ...]
    buffers: Mapping[str, Scratch]  # the answer lands in "out"
    accumulator: str
    result_dtype: str
    out_cells: int
    block: int
    grid: int


def accumulator_dtype(variant: Variant, dtype: str) -> str:
    kind = variant.manifest["accumulator"]
    if kind == "wide":
        return WIDER.get(dtype, dtype)
    if kind in DTYPES:
        return str(kind)
    if dtype in HALVES and (kind == "single" or not LANGUAGES[variant.backend].adds_halves):
        return "float32"
    return dtype


def check_dtype(variant: Variant, dtype: str) -> None:
    if dtype not in (dtypes := variant.manifest["dtypes"]):
        raise Unsupported(f"takes only {', '.join(dtypes)}")
