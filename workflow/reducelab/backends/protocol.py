"""What a backend provides."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from reducelab.catalogue.launch import Build, KernelLimits, Launch, Limits, Local
from reducelab.hashing import digest
from reducelab.numerics.dtypes import Array

Buffer = Any  # the backend's own handle on device memory
Mark = Any  # a point in the device's queue


@dataclass(frozen=True)
class DeviceInfo:
    backend: str
    name: str
    kind: str  # gpu or cpu
    status: str = "ok"  # or absent, unusable
    reason: str | None = None
    ordinal: int = 0
    hardware: str = "none"  # the same for one chip under every backend
    platform: str = ""  # tells two OpenCL drivers for one chip apart
    arch: str | None = None
    limits: Limits = field(default_factory=lambda: Limits(False, 0, 0, 0))
    memory_bytes: int = 0
    cache_bytes: int = 0
    argument_bytes: int | None = None  # the most of one buffer that a kernel can address
    versions: Mapping[str, str] = field(default_factory=dict)

    @property
    def id(self) -> str:
        """A name that is the same in every run, and differs between machines."""
        model = re.sub(
            r"\(r\)|\(tm\)|nvidia|geforce|processor|pthread|cpu\b", "", self.name.lower()
        )
        words = re.findall(r"[a-z0-9]+", model)[:2]
        return "-".join([self.backend, *words, digest(self.hardware, self.platform)[:6]])


class Device(KernelLimits, Protocol):
    """One device and one queue, which runs its work in order."""

    info: DeviceInfo

    def allocate(self, nbytes: int) -> Buffer:
        """Uninitialised memory, freed with its last reference. Raises OutOfMemory."""

    def part(self, buffer: Buffer, offset: int, nbytes: int) -> Buffer:
        """Some of a buffer, which it keeps alive. The offset is a multiple of 4,096."""

    def write(self, buffer: Buffer, array: Array, offset: int = 0) -> None: ...

    def read(self, buffer: Buffer, dtype: np.dtype[Any], count: int, offset: int = 0) -> Array:
        """Wait for the queue, and fetch `count` elements from `offset` bytes in."""

    def fill(self, buffer: Buffer, nbytes: int, byte: int = 0) -> None: ...

    def copy(self, target: Buffer, source: Buffer, nbytes: int) -> None: ...

    def bind(
        self, launch: Launch, args: Sequence[Buffer | np.generic | Local]
    ) -> Callable[[], object]:
        """Compile if need be, and return a call that queues the launch. Raises CompileError."""

    def flags(self, launch: Launch) -> list[str]:
        """The compiler flags of a launch, without paths."""

    def code_hash(self, build: Build) -> str:
        """The same for two builds only if they run the same code."""

    def finish(self) -> None: ...

    def mark(self) -> Mark: ...

    def reached(self, mark: Mark) -> bool: ...

    def elapsed_us(self, start: Mark, stop: Mark) -> float:
        """Wait for `stop`, and give the device's own time between the marks."""


class Discovery(Protocol):
    """A backend's discovery.py."""

    def list_devices(self) -> list[DeviceInfo]: ...

    def open_device(self, info: DeviceInfo) -> Device: ...
