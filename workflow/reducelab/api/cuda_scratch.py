"""What a CUDA call borrows: scratch memory, and a flag for a bad index. The GPU must be current.

To allocate and clear scratch takes longer than a small call's kernel. So a stream keeps a workspace
from call to call, whose first part holds the buffers that kernels leave zero.
"""

from collections import defaultdict
from collections.abc import Callable
from ctypes import byref, c_size_t, c_uint32, c_uint64, c_void_p
from itertools import count
from typing import ClassVar

from reducelab.api.prepared_launches import Arena
from reducelab.backends.cuda import lifetimes
from reducelab.backends.cuda.contexts import Visit, driver

ZERO_BYTES, OTHER_BYTES = 2**16, 2**22  # the two parts of a workspace
MOST_WORKSPACES = 32  # besides the default stream's; nothing tells when a stream has ended
PORTABLE_AND_MAPPED, NO_TIMING, EACH_THREADS_STREAM = 3, 2, 2  # the driver's own constants

_workspaces: dict[tuple[int, int | None], list[int]] = {}  # idle ones, by GPU and stream
_made = count()


def clear(stream: int, address: int, nbytes: int) -> None:
    if nbytes:
        driver("cuMemsetD8Async")(c_void_p(address), 0, c_size_t(nbytes), c_void_p(stream))


def _identity(stream: int) -> int | None:
    """A stream's pointer may be reused for a new one. Its id is not."""
    if stream in lifetimes.LEGACY_STREAMS:
        return None
    identity = c_uint64()
    driver("cuStreamGetId")(c_void_p(stream), byref(identity))
    return identity.value


class Scratch:
    """Memory for one call on one stream."""

    __slots__ = ("_allocated", "_home", "_make_room", "_ordinal", "_stream", "_workspace")

    def __init__(self, ordinal: int, stream: int, make_room: Callable[[], object]) -> None:
        self._ordinal, self._stream, self._make_room = ordinal, stream, make_room
        self._allocated: list[int] = []
        self._workspace = 0

    def allocate(self, nbytes: int) -> int:
        with Visit(self._ordinal):
            address = lifetimes.allocate(self._ordinal, self._stream, nbytes, self._make_room)
        self._allocated.append(address)
        return address

    def place(self, arena: Arena) -> int:
        """The address of the arena, with its zeros."""
        _, nbytes, zeros, left_zero = arena
        if left_zero <= ZERO_BYTES and nbytes - left_zero <= OTHER_BYTES and self._borrow():
            clear(self._stream, self._workspace + ZERO_BYTES, zeros - left_zero)
            return self._workspace + ZERO_BYTES - left_zero
        address = self.allocate(nbytes)
        clear(self._stream, address, zeros)
        return address

    def _borrow(self) -> bool:
        # Threads come and go, and a graph may be launched on any stream.
        if self._stream == EACH_THREADS_STREAM or lifetimes.capturing(self._stream):
            return False
        key = self._ordinal, _identity(self._stream)
        try:
            self._home = _workspaces[key]
            self._workspace = self._home.pop()
        except LookupError:
            if key[1] is not None and next(_made) >= MOST_WORKSPACES:
                return False
            self._home = _workspaces.setdefault(key, [])
            self.allocate(ZERO_BYTES + OTHER_BYTES)
            self._workspace = self._allocated.pop()
            clear(self._stream, self._workspace, ZERO_BYTES)
        return True

    def release(self) -> None:
        """For whatever is queued on the stream next."""
        if self._workspace:
            self._home.append(self._workspace)
        for address in self._allocated:
            with Visit(self._ordinal):
                lifetimes.release(self._ordinal, self._stream, address)


class IndexCheck:
    """A flag in the host's memory that a kernel can set, and an event to tell when it has run."""

    _idle: ClassVar[dict[int, list["IndexCheck"]]] = defaultdict(list)

    def __init__(self, ordinal: int) -> None:
        self._ordinal, self._event, memory = ordinal, c_void_p(), c_void_p()
        with Visit(ordinal):
            driver("cuMemHostAlloc")(byref(memory), c_size_t(4), PORTABLE_AND_MAPPED)
            driver("cuEventCreate")(byref(self._event), NO_TIMING)
        self.address = memory.value or 0
        self._flag = c_uint32.from_address(self.address)

    @classmethod
    def take(cls, ordinal: int) -> "IndexCheck":
        try:
            check = cls._idle[ordinal].pop()
        except IndexError:
            check = cls(ordinal)
        check._flag.value = 0
        return check

    def mark(self, stream: int) -> None:
        driver("cuEventRecord")(self._event, c_void_p(stream))

    def failed(self) -> bool:
        """Wait for the mark, and give the check back."""
        with Visit(self._ordinal):
            driver("cuEventSynchronize")(self._event)
        failed = bool(self._flag.value)
        self._idle[self._ordinal].append(self)
        return failed
