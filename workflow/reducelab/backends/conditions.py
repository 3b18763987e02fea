"""An NVIDIA card's clocks, throttling and other users, through NVML. Nothing is ever set."""

import math
import time
import uuid
from contextlib import suppress
from typing import Any, NamedTuple

import pynvml

from reducelab.backends.cuda.discovery import nvidia_hardware
from reducelab.backends.protocol import DeviceInfo

REASONS = {
    0x04: "power cap",
    0x08: "hardware slowdown",
    0x20: "thermal",
    0x40: "hardware thermal",
    0x80: "power brake",
}
SLOWED = 0.95  # of the highest clock. A card may touch a limit and lose nothing to speak of.
PATIENCE, MOST_AGE_SECONDS = 20, 0.25  # so that a twentieth of the time goes to readings
CENSUS_SECONDS = 2.0  # listing the processes is slow


class Reading(NamedTuple):
    sm_clock_mhz: int
    memory_clock_mhz: int
    throttled: tuple[str, ...]
    other_processes: int | None


class Monitor:
    """For the process that has the device open. It reads None where NVML cannot tell."""

    def __init__(self, device: DeviceInfo) -> None:
        self._card: Any = None
        self._others: int | None = None
        self._last: Reading | None = None
        self._counted_at = self._due = -math.inf
        if device.kind == "gpu":
            with suppress(pynvml.NVMLError):
                self._card = _find(device.hardware)

    def read(self) -> Reading | None:
        """On some cards a reading takes milliseconds. Then a recent one may stand in."""
        began = time.monotonic()
        if self._card is not None and (began >= self._due or (self._last and self._last.throttled)):
            self._last = self._ask()
            ended = time.monotonic()
            self._due = ended + min(PATIENCE * (ended - began), MOST_AGE_SECONDS)
        return self._last

    def _ask(self) -> Reading | None:
        try:
            sm, memory = (
                pynvml.nvmlDeviceGetClockInfo(self._card, clock)
                for clock in (pynvml.NVML_CLOCK_SM, pynvml.NVML_CLOCK_MEM)
            )
            slowed = sm < SLOWED * pynvml.nvmlDeviceGetMaxClockInfo(
                self._card, pynvml.NVML_CLOCK_SM
            )
            bits = pynvml.nvmlDeviceGetCurrentClocksThrottleReasons(self._card) if slowed else 0
        except pynvml.NVMLError:
            return None
        reasons = tuple(name for bit, name in REASONS.items() if bits & bit)
        return Reading(sm, memory, reasons, self._other_processes())

    def _other_processes(self) -> int | None:
        if time.monotonic() > self._counted_at + CENSUS_SECONDS:
            self._counted_at = time.monotonic()
            with suppress(pynvml.NVMLError):
                computing = pynvml.nvmlDeviceGetComputeRunningProcesses(self._card)
                drawing = pynvml.nvmlDeviceGetGraphicsRunningProcesses(self._card)
                # Counted, since a container's process ids are not the driver's. An empty list
                # lacks even this process, and so says nothing.
                users = len(computing) + len({p.pid for p in drawing} - {p.pid for p in computing})
                self._others = users - 1 if users else None
        return self._others


def _find(hardware: str) -> Any:
    pynvml.nvmlInit()
    for index in range(pynvml.nvmlDeviceGetCount()):
        with suppress(pynvml.NVMLError):  # a card that this job may not see
            card = pynvml.nvmlDeviceGetHandleByIndex(index)
            name = uuid.UUID(pynvml.nvmlDeviceGetUUID(card).removeprefix("GPU-"))
            if nvidia_hardware(name.bytes) == hardware:
                return card
    return None
