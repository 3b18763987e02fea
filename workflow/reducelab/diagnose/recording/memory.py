"""A recorded program's device memory, which it and the simulator both have mapped."""

import fcntl
import mmap
import os
from typing import NamedTuple

import numpy as np

from reducelab.diagnose.simulator import Buffer, Module, variables
from reducelab.diagnose.simulator.launch import UNSET
from reducelab.diagnose.simulator.variables import FIRST_ADDRESS, following
from reducelab.errors import Unsupported

ADDRESSES = 2**40
MOST_BYTES = 832 * 2**20  # of each kind; room for two arrays of 10^8 floats
# The host's writes to managed memory are not seen, so it starts as this, a float of about 1e-39.
UNTOUCHED = 0x000BADC5
# glibc is told to fill what malloc gives with this byte, and pinned memory starts so too.
HEAP_BYTE = 0xFE
MARK_THE_HEAP = {
    "GLIBC_TUNABLES": f"glibc.malloc.perturb={255 - HEAP_BYTE}:glibc.malloc.tcache_count=0"
}


class Part(NamedTuple):
    buffer: Buffer
    span: slice


class Memory:
    def __init__(self, module: Module) -> None:
        self.file = os.memfd_create("device", os.MFD_ALLOW_SEALING)
        os.ftruncate(self.file, ADDRESSES)
        fcntl.fcntl(self.file, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
        self._mapping = mmap.mmap(self.file, ADDRESSES)
        self.live: dict[Buffer, str] = {}  # the kind of each: variable, device, managed or pinned
        self._next, self._count = FIRST_ADDRESS, 0
        for variable in variables(module):
            self._add(variable.name, variable.data.size, "variable").data[:] = variable.data

    def _add(self, name: str, nbytes: int, kind: str) -> Buffer:
        address, self._next = self._next, following(self._next, nbytes)
        if self._next > FIRST_ADDRESS + ADDRESSES:
            raise Unsupported("makes too many allocations for the simulator")
        data = np.frombuffer(self._mapping, np.uint8, nbytes, address - FIRST_ADDRESS)
        buffer = Buffer(name, data, np.zeros(nbytes, np.uint8), True, address)
        self.live[buffer] = kind
        return buffer

    def allocate(self, nbytes: int, kind: str) -> int:
        total = nbytes + sum(each.data.size for each, k in self.live.items() if k == kind)
        if total > MOST_BYTES:
            raise Unsupported(f"allocates {total:,} bytes; the simulator has {MOST_BYTES:,}")
        self._count += 1
        buffer = self._add(f"allocation {self._count}", nbytes, kind)
        if kind == "device":
            buffer.unset[:] = UNSET
        elif kind == "pinned":
            buffer.data[:] = HEAP_BYTE
        elif kind == "managed":
            _words(buffer.data)[:] = UNTOUCHED
        return buffer.address

    def free(self, buffer: Buffer) -> None:
        del self.live[buffer]
        self._mapping.madvise(mmap.MADV_REMOVE, buffer.address - FIRST_ADDRESS, buffer.data.size)

    def find(self, address: int, nbytes: int = 0) -> Part | None:
        """The bytes at an address, if they all lie in one buffer."""
        for buffer in self.live:
            if 0 <= (offset := address - buffer.address) <= buffer.data.size - nbytes:
                return Part(buffer, slice(offset, offset + nbytes))
        return None

    def mark(self, part: Part, source: Part | None = None) -> None:
        """Note a write from the host, or a copy within the device."""
        buffer, span = part
        if source and self.live[buffer] == self.live[source.buffer] == "device":
            buffer.unset[span] = source.buffer.unset[source.span]
        elif span.stop - span.start == buffer.unset.size:
            buffer.unset = np.zeros(buffer.unset.size, np.uint8)  # which takes no memory
        else:
            buffer.unset[span] = 0

    def mark_what_the_host_never_set(self, part: Part) -> None:
        """After a copy: the words of four HEAP_BYTEs, unless other bytes come in fours too."""
        words = _words(part.buffer.data[part.span])
        if (marked := words == HEAP_BYTE * 0x01010101).any():
            fours = words[(words == (words & 255) * 0x01010101) & ~marked] & 255
            if np.isin(fours, (0, 255)).all():
                _words(part.buffer.unset[part.span])[marked] = 2**32 - 1

    def settle(self) -> None:
        """Before a launch: mark the words of managed memory that nothing has written."""
        for buffer in (each for each, kind in self.live.items() if kind == "managed"):
            buffer.unset = np.zeros(buffer.data.size, np.uint8)
            _words(buffer.unset)[_words(buffer.data) == UNTOUCHED] = 2**32 - 1


def _words(octets: np.ndarray) -> np.ndarray:
    """A view of the whole 32-bit words."""
    return octets[: octets.size // 4 * 4].view(np.uint32)
