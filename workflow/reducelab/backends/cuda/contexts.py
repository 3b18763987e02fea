"""Choosing the GPU that a thread works on, through the driver.

The runtime's `cudaSetDevice` creates a context on the device that it names, so switching back to
the previous device would take some hundred megabytes of a GPU that the program never used.
"""

import ctypes
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int, c_void_p
from functools import cache
from typing import Any

from reducelab import forks

NOT_INITIALIZED = 3  # what the driver answers in a child that was forked after it had started
RELAXED_CAPTURE = 2


@cache
def driver(name: str) -> Callable[..., None]:
    """A function of the CUDA driver, which raises where it fails."""
    library = ctypes.CDLL("libcuda.so.1")

    def check(status: int, *_: Any) -> None:
        if status == NOT_INITIALIZED:
            raise forks.refusal("CUDA")
        if status:
            text = c_char_p()
            library.cuGetErrorString(status, byref(text))
            raise RuntimeError(f"{name} failed: {(text.value or b'').decode()} ({status})")

    function = library[name]
    function.errcheck = check  # type: ignore[assignment]
    return function


@cache
def _primary(ordinal: int) -> c_void_p:
    """The context that the runtime, and so CuPy and torch, use on this GPU."""
    device, context = c_int(), c_void_p()
    driver("cuInit")(0)
    driver("cuDeviceGet")(byref(device), ordinal)
    driver("cuDevicePrimaryCtxRetain")(byref(context), device)
    return context


def use(ordinal: int) -> None:
    driver("cuCtxSetCurrent")(_primary(ordinal))


class Visit:
    """A `with` block on one GPU, which leaves the thread as it found it.

    Inside it, loading a kernel or asking after an event does not spoil a graph that is being
    captured, by this thread or another.
    """

    def __init__(self, ordinal: int) -> None:
        self._context, self._mode = _primary(ordinal), byref(c_int(RELAXED_CAPTURE))

    def __enter__(self) -> None:
        driver("cuCtxPushCurrent_v2")(self._context)
        driver("cuThreadExchangeStreamCaptureMode")(self._mode)

    def __exit__(self, *_: object) -> None:
        driver("cuThreadExchangeStreamCaptureMode")(self._mode)
        driver("cuCtxPopCurrent_v2")(None)
