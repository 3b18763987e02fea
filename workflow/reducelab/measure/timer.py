"""One sample of an operation's time on the device."""

import random
import time
from collections.abc import Callable
from functools import cached_property

from reducelab.backends.operation import Operation, Request, kernel_operation
from reducelab.backends.protocol import Device
from reducelab.catalogue.variants import builtin
from reducelab.ops.problem import Problem

# Rounds of the holding kernel: from tens of microseconds to a millisecond or two.
HOLDS = (2**13, 2**15, 2**17, 2**19)
EASE_AFTER = 32  # samples that a hold was long enough for, before a shorter one is tried
# On an H100 or H200, a launch that follows another is a microsecond slower in two places of every
# four. Left alone, an operation can keep to one place, so empty launches move it to any of them.
PLACES = 4
# Past this, the cost of launching is lost in the noise, and a second try would be waste.
LONG_US = 10_000
# NVIDIA's OpenCL reports the L1 cache where the L2 is meant, so a GPU's figure is not trusted.
LEAST_GPU_SWEEP_BYTES = 256 * 2**20
LEAST_CPU_SWEEP_BYTES = 32 * 2**20


class Timer:
    """Times work that is queued behind a spinning kernel, so that Python's cost stays out.

    Without the spin the device would wait for the host between the two marks.
    """

    def __init__(self, device: Device) -> None:
        self.device = device
        self._holds: dict[int, Operation] = {}
        self._needs: dict[object, int] = {}  # a level of hold, times EASE_AFTER
        self._random = random.Random(0)

    @cached_property
    def _sweep(self) -> Operation:
        """Empties the cache by reading. Writing would leave dirty lines for the next kernel."""
        info = self.device.info
        if info.limits.cpu:
            nbytes = max(LEAST_CPU_SWEEP_BYTES, info.cache_bytes * 5 // 4)
        else:
            nbytes = max(LEAST_GPU_SWEEP_BYTES, 4 * info.cache_bytes)
        nbytes = min(nbytes, info.argument_bytes or nbytes)
        buffer = self.device.allocate(nbytes)
        self.device.fill(buffer, nbytes, 1)  # untouched pages would all map to one page of zeros
        variant = builtin("sum", "read_ceiling")[info.backend]
        problem = Problem("sum", "float32", nbytes // 4)
        return self._warmed(Request(self.device, variant, problem, {"x": buffer}))

    def _hold(self, rounds: int) -> Operation:
        if rounds not in self._holds:
            variant = builtin("harness", "hold")[self.device.info.backend]
            request = Request(self.device, variant, Problem("sum", "float32", rounds), {})
            self._holds[rounds] = self._warmed(request)
        return self._holds[rounds]

    @staticmethod
    def _warmed(request: Request) -> Operation:
        operation = kernel_operation(request)
        operation.run()
        return operation

    def prepare(self) -> None:
        """Allocate and compile now, before an input has taken the memory."""
        _ = self._sweep
        if not self.device.info.limits.cpu:
            self._hold(1)

    def sample_us(self, operation: Operation, cache: str, key: object = None) -> float:
        """`operation` must have run once. The hold that it needs is remembered under `key`.

        `cache` is cold, warm, or else left as it is.
        """
        set_cache = self._cache_setter(operation, cache)
        if operation.on_host:
            operation.restore()
            set_cache()
            self.device.finish()
            began = time.perf_counter_ns()
            operation.enqueue()
            return (time.perf_counter_ns() - began) / 1e3
        while True:
            need = self._needs.get(key, 0)
            level = need // EASE_AFTER
            hold = self._hold(HOLDS[level])
            operation.restore()
            for _ in range(0 if self.device.info.limits.cpu else self._random.randrange(PLACES)):
                self._hold(1).enqueue()
            hold.enqueue()
            set_cache()
            start = self.device.mark()
            operation.enqueue()
            stop = self.device.mark()
            held = not self.device.reached(start)
            elapsed = self.device.elapsed_us(start, stop)
            # A library that synchronises is never held, and is timed with its waiting.
            if held or elapsed > LONG_US or level == len(HOLDS) - 1:
                self._needs[key] = max(0, need - held)
                return elapsed
            self._needs[key] = (level + 2) * EASE_AFTER - 1

    def _cache_setter(self, operation: Operation, cache: str) -> Callable[[], object]:
        def rehearse() -> None:
            if cache == "warm":
                operation.enqueue()
                operation.restore()

        return self._sweep.enqueue if cache == "cold" else rehearse
