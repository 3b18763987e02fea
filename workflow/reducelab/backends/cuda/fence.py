"""Keeping the work of every stream between the two marks that time it.

The timer holds its own stream while the host queues a call. Work on another stream would run
during that hold, or go on after the last mark, and so seem to take no time.
"""

import sys
from collections.abc import Callable
from ctypes import byref, c_void_p
from typing import Any

import cupy

from reducelab.backends.arrays import is_a
from reducelab.backends.cuda.contexts import driver

DLPACK_CUDA = 2
DLPACK_DEFAULT_STREAM = 1


class Fence:
    """Orders the whole context against the default stream, on the device.

    A driver older than CUDA 12.5 cannot, so there the host waits, and the waiting is timed too.
    """

    def __init__(self) -> None:
        self._context = c_void_p()
        driver("cuCtxGetCurrent")(byref(self._context))
        self._before, self._after = (cupy.cuda.Event(disable_timing=True) for _ in range(2))
        self.on_device = True
        try:
            self._fork()
            self._join()
        except (AttributeError, RuntimeError):
            self.on_device = False

    def _fork(self) -> None:
        """What any stream is given from now on waits for all that ours has been given."""
        if self.on_device:
            self._before.record(cupy.cuda.Stream.null)
            driver("cuCtxWaitEvent")(self._context, c_void_p(self._before.ptr))
        else:
            driver("cuCtxSynchronize")()

    def _join(self) -> None:
        """Our stream waits for all that any stream has been given."""
        if self.on_device:
            driver("cuCtxRecordEvent")(self._context, c_void_p(self._after.ptr))
            cupy.cuda.Stream.null.wait_event(self._after)
        else:
            driver("cuCtxSynchronize")()

    def around(self, call: Callable[[], Any]) -> Any:
        self._fork()
        try:
            result = call()
        finally:
            _back_to_default_stream()
        if is_a(result, "jax", "Array"):
            if result.__dlpack_device__()[0] == DLPACK_CUDA:
                # Our stream waits for the result, whichever thread launches its work. To wait for
                # the context would also time the host callbacks with which JAX frees memory.
                result.__dlpack__(stream=DLPACK_DEFAULT_STREAM)
                return result
            result.block_until_ready()
        self._join()
        return result


def _back_to_default_stream() -> None:
    """A stream that one variant leaves current would take the next one's work out of its time."""
    cupy.cuda.Stream.null.use()
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.set_stream(torch.cuda.default_stream())
