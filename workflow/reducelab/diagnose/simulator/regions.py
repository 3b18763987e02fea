"""Laying out all the memory that a launch can reach, as the engine's table."""

from dataclasses import dataclass, replace

import numpy as np

from reducelab.diagnose.simulator.launch import MOST_SHARED, UNSET, Buffer, Launch, Use
from reducelab.diagnose.simulator.ptx import demangled
from reducelab.diagnose.simulator.steps import (
    DYNAMIC_SHARED,
    PARAMETERS,
    RESERVED_SHARED,
    WINDOWS,
    Code,
)
from reducelab.diagnose.simulator.variables import VARIABLES, variables
from reducelab.numerics.dtypes import Array

UNSTATED_ROOM = 2**28  # how far a buffer of unstated length can grow
SPACES = ("global", "shared", "local", "private")


@dataclass(frozen=True)
class Region:
    name: str
    address: int
    size: int
    space: str
    buffer: Buffer | None = None  # none for memory that each block has its own copy of


class Regions:
    def __init__(self, launch: Launch, code: Code, on_copies: bool) -> None:
        self._given = {each.address: each for each in launch.reachable()}
        wanted = (at for symbol, at in code.addresses.items() if symbol.space in VARIABLES)
        if not self._given.keys() >= set(wanted):
            self._given = {each.address: each for each in variables(launch.module)} | self._given
        found = [_global(each.copy() if on_copies else each) for each in self._given.values()]
        self.all = sorted(found + _own(launch, code), key=lambda region: region.address)
        self.table: Array = np.array([_row(region) for region in self.all], np.uint64)

    def collect(self) -> tuple[dict[str, Use], int]:
        """After the launch: the use of each buffer, and how far dynamic shared memory was used.

        A buffer of unstated length gets what was written to its longer copy.
        """
        uses, shared_bytes = {}, 0
        for region, row in zip(self.all, self.table.tolist(), strict=True):
            touched, atomic, *ends = row[-6:]
            read, written = (range(min(start, stop), stop) for start, stop in (ends[:2], ends[2:]))
            if region.address == WINDOWS["shared"] + DYNAMIC_SHARED:
                shared_bytes = max(read.stop, written.stop)
            if touched and region.space == "global":
                uses[region.name] = Use(read, written, bool(atomic))
            if written and (long := region.buffer) and not long.stated:
                own = self._given[region.address]
                end = max(own.data.size, written.stop)
                own.data, own.unset = long.data[:end].copy(), long.unset[:end].copy()
        return uses, shared_bytes


def _global(buffer: Buffer) -> Region:
    if not buffer.stated:  # pages of zeros cost nothing until they are touched
        data, unset = np.zeros((2, buffer.data.size + UNSTATED_ROOM), np.uint8)
        data[: buffer.data.size], unset[: buffer.data.size] = buffer.data, buffer.unset
        buffer = replace(buffer, data=data, unset=unset)
    return Region(buffer.name, buffer.address, buffer.data.size, "global", buffer)


def _own(launch: Launch, code: Code) -> list[Region]:
    params = (code.addresses[each] for each in launch.module.kernels[launch.kernel].params)
    private = dict(zip(params, launch.arguments(), strict=True))
    private[PARAMETERS] = bytes(8)  # where grid.sync() counts
    regions = [Region("reserved", WINDOWS["shared"] + RESERVED_SHARED, 1024, "shared")]
    for address, content in private.items():
        buffer = Buffer.of("an argument", np.frombuffer(content, np.uint8))
        regions.append(Region(buffer.name, address, len(content), "private", buffer))
    dynamic = MOST_SHARED if launch.shared_bytes is None else launch.shared_bytes
    for address, symbol in {address: symbol for symbol, address in code.addresses.items()}.items():
        if symbol.space == "shared":
            name = demangled(symbol.name).rpartition("::")[2]
            regions.append(Region(name, address, symbol.nbytes or dynamic, "shared"))
        elif address not in private and symbol.space not in VARIABLES:
            regions.append(Region("a local array", address, symbol.nbytes, "local"))
    return regions


def _row(region: Region) -> tuple[int, ...]:
    """As `Region` in state.h."""
    if buffer := region.buffer:
        if not all(x.flags.carray and x.nbytes == region.size for x in (buffer.data, buffer.unset)):
            raise ValueError(f"{buffer.name} is not an array of bytes that can be written")
        memory = (buffer.stated, buffer.data.ctypes.data, buffer.unset.ctypes.data)
    else:
        memory = (True, 0, 0 if region.address == WINDOWS["shared"] + RESERVED_SHARED else UNSET)
    unused = (False, False, 2**63, 0, 2**63, 0)
    return (region.address, region.size, SPACES.index(region.space), *memory, *unused)
