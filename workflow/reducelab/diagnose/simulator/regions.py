"""Laying out all the memory that a launch can reach, as the engine's table."""

from dataclasses import dataclass, replace

import numpy as np

from reducelab.diagnose.simulator.engine import REGION
from reducelab.diagnose.simulator.launch import MOST_SHARED, UNSET, Buffer, Launch
from reducelab.diagnose.simulator.ptx import demangled
from reducelab.diagnose.simulator.steps import (
    DYNAMIC_SHARED,
    PARAMETERS,
    RESERVED_SHARED,
    WINDOWS,
    Code,
)
from reducelab.diagnose.simulator.variables import addresses, variables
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
        if not self._given.keys() >= set(addresses(launch.module).values()):
            self._given = {each.address: each for each in variables(launch.module)} | self._given
        found = [_global(each.copy() if on_copies else each) for each in self._given.values()]
        self.all = sorted(found + _own(launch, code), key=lambda region: region.address)
        self.table: Array = np.array([_row(region) for region in self.all], REGION)

    def spans(self, number: int) -> tuple[range, range]:
        """The bytes that were read, and those written."""
        *_, read_from, read_to, written_from, written_to = self.table[number].item()
        read = range(min(read_from, read_to), read_to)
        return read, range(min(written_from, written_to), written_to)

    def dynamic_shared_bytes(self) -> int:
        numbers = np.flatnonzero(self.table["address"] == WINDOWS["shared"] + DYNAMIC_SHARED)
        return max((span.stop for k in numbers.tolist() for span in self.spans(k)), default=0)

    def hand_back(self) -> None:
        """Let each buffer of unstated length have what was written to its longer copy."""
        for number, region in enumerate(self.all):
            if (long := region.buffer) and not long.stated and (written := self.spans(number)[1]):
                own = self._given[region.address]
                end = max(own.data.size, written.stop)
                own.data, own.unset = long.data[:end].copy(), long.unset[:end].copy()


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
        elif address not in private:
            regions.append(Region("a local array", address, symbol.nbytes, "local"))
    return regions


def _row(region: Region) -> tuple[int, ...]:
    if buffer := region.buffer:
        if not all(x.flags.carray and x.nbytes == region.size for x in (buffer.data, buffer.unset)):
            raise ValueError(f"{buffer.name} is not an array of bytes that can be written")
        memory = (buffer.stated, buffer.data.ctypes.data, buffer.unset.ctypes.data)
    else:
        memory = (True, 0, 0 if region.address == WINDOWS["shared"] + RESERVED_SHARED else UNSET)
    return (region.address, region.size, SPACES.index(region.space), *memory, 2**63, 0, 2**63, 0)
