"""Memory that lasts as long as the work that was queued on it.

CuPy's and torch's pools take a block back when its last reference goes, and hand it to the next
request on a stream with the same pointer. That is too early where the pointer has been reused for
a new stream, where it stands for each thread's own stream, and in a graph, which runs later.
Everything here needs the GPU to be the current one.
"""

import ctypes
import threading
import weakref
from collections import deque
from collections.abc import Callable
from ctypes import byref, c_int, c_void_p
from functools import cache
from typing import Any

import cupy
from cupy.cuda import runtime

from reducelab.backends.cuda.contexts import Visit, driver
from reducelab.errors import OutOfMemory

POOL_KEEPS_BYTES = 2**30  # what is free beyond this goes back to the system
LEGACY_STREAMS = (0, runtime.streamLegacy)  # one for the whole process, and never destroyed
OUT_OF_MEMORY = 2  # cudaErrorMemoryAllocation
SEMAPHORE_BYTES = 32

_libc = ctypes.CDLL(None)
_libc.malloc.restype = c_void_p
_lock, _thread = threading.Lock(), threading.local()
_queued: deque[tuple[Any, object]] = deque()
_captured: dict[int, object] = {}


@cache
def _pool(ordinal: int) -> int | None:
    if not runtime.deviceGetAttribute(runtime.cudaDevAttrMemoryPoolsSupported, ordinal):
        return None
    kind, place = runtime.cudaMemAllocationTypePinned, runtime.cudaMemLocationTypeDevice
    pool: int = runtime.memPoolCreate(runtime.MemPoolProps(kind, 0, place, ordinal))
    runtime.memPoolSetAttribute(pool, runtime.cudaMemPoolAttrReleaseThreshold, POOL_KEEPS_BYTES)
    return pool


def allocate(ordinal: int, stream: int, nbytes: int, make_room: Callable[[], object]) -> int:
    """Memory that the driver itself orders on the stream, and that a graph owns if captured.

    `make_room` empties the caller's own pool, which may be holding all that is free.
    """
    pool = _pool(ordinal)
    for last_try in (False, True):
        try:
            if pool is None:
                return int(runtime.malloc(nbytes))
            return int(runtime.mallocFromPoolAsync(nbytes, pool, stream))
        except runtime.CUDARuntimeError as error:
            if error.status != OUT_OF_MEMORY:
                raise
            if not last_try:
                make_room()
    raise OutOfMemory(f"needs {nbytes:,} bytes; the device has {runtime.memGetInfo()[0]:,} free")


def release(ordinal: int, stream: int, address: int) -> None:
    """Free it once all that is now on the stream has run."""
    if _pool(ordinal) is None:
        runtime.streamSynchronize(stream)
        runtime.free(address)
    else:
        runtime.freeAsync(address, stream)


def capturing(stream: int) -> bool:
    return stream not in LEGACY_STREAMS and bool(runtime.streamIsCapturing(stream))


def keep_until_done(stream: int, things: object) -> None:
    """Hold a reference until all that is now on the stream has run. Later calls drop it."""
    if stream in LEGACY_STREAMS:
        return
    if stream == runtime.streamPerThread:
        _wait_when_thread_ends(runtime.getDevice())
    event = cupy.cuda.Event(disable_timing=True)
    runtime.eventRecord(event.ptr, stream)
    with _lock:
        while _queued and _queued[0][0].done:
            _queued.popleft()
        _queued.append((event, things))


def _wait_when_thread_ends(ordinal: int) -> None:
    """Driver 580 can deadlock if a thread ends with work left on its own stream."""

    def wait(owner: int) -> None:
        if threading.get_ident() == owner:  # a fork drops the other threads' variables too
            with Visit(ordinal):
                runtime.streamSynchronize(runtime.streamPerThread)

    if ordinal not in (tokens := vars(_thread).setdefault("tokens", {})):
        tokens[ordinal] = token = threading.Event()  # anything that a weak reference can follow
        weakref.finalize(token, wait, threading.get_ident()).atexit = False


def keep_with_graph(stream: int, things: object) -> None:
    """Hold a reference until the graph being captured, and each copy of it, is destroyed."""
    # The driver says so from a thread of its own, perhaps after Python has ended. So what it
    # calls is C's sem_post, on C's memory.
    signal, graph, token = c_void_p(_libc.malloc(SEMAPHORE_BYTES)), c_void_p(), c_void_p()
    _libc.sem_init(signal, 0, 0)
    ask = driver("cuStreamGetCaptureInfo_v2")
    ask(c_void_p(stream), byref(c_int()), None, byref(graph), None, None)
    driver("cuUserObjectCreate")(byref(token), signal, _libc.sem_post, 1, 1)
    driver("cuGraphRetainUserObject")(graph, token, 1, 1)  # the graph takes our one reference
    with _lock:
        for ended in [each for each in _captured if _libc.sem_trywait(c_void_p(each)) == 0]:
            del _captured[ended]
            _libc.free(c_void_p(ended))
        _captured[signal.value or 0] = things
