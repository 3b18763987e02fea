"""Clocks and throttling, on a mock of NVML, with real kernels being timed."""

import uuid
from dataclasses import replace
from itertools import chain, repeat
from types import SimpleNamespace

import numpy as np
import pynvml
import pytest

from reducelab.backends.conditions import Monitor
from reducelab.backends.cuda.discovery import nvidia_hardware
from reducelab.backends.operation import Request, make_operation
from reducelab.catalogue.variants import builtin
from reducelab.measure.cell import Cell
from reducelab.measure.timing import Sampler
from reducelab.ops.problem import Problem
from running import opened

CARDS = [uuid.UUID(int=k * (2**128 // 3 - 1)) for k in (1, 2)]


@pytest.fixture
def time_on_a_card(monkeypatch):
    def time(clocks, reasons):
        sm_clocks = chain(clocks, repeat(clocks[-1]))
        mocks = {
            "nvmlInit": lambda: None,
            "nvmlDeviceGetCount": lambda: 2,
            "nvmlDeviceGetHandleByIndex": lambda index: index,
            "nvmlDeviceGetUUID": lambda card: f"GPU-{CARDS[card]}",
            "nvmlDeviceGetClockInfo": lambda card, clock: (
                next(sm_clocks) if clock == pynvml.NVML_CLOCK_SM else 3000 + card
            ),
            "nvmlDeviceGetMaxClockInfo": lambda card, clock: 2000,
            "nvmlDeviceGetCurrentClocksThrottleReasons": lambda card: reasons,
            "nvmlDeviceGetComputeRunningProcesses": lambda card: [SimpleNamespace(pid=7)] * 2,
            "nvmlDeviceGetGraphicsRunningProcesses": lambda card: [SimpleNamespace(pid=7)],
        }
        for name, mock in mocks.items():
            monkeypatch.setattr(pynvml, name, mock)
        device = opened("host", 0)
        sampler = Sampler(device)
        hardware = nvidia_hardware(CARDS[1].bytes)
        sampler.monitor = Monitor(replace(device.info, kind="gpu", hardware=hardware))
        inputs = {"x": np.ones(64, "f4").view("u1")}
        request = Request(
            device, builtin("sum", "serial")["host"], Problem("sum", "float32", 64), inputs
        )
        (row,) = sampler.time([Cell(request, make_operation(request), 10)], "warm", 0.01)
        return row

    return time


def test_throttled_samples_are_taken_again(time_on_a_card):
    row = time_on_a_card([900, 900, 2000], reasons=0x04)
    assert row["retaken"] >= 2 and row["throttled"] is None
    assert (row["sm_clock_mhz"], row["memory_clock_mhz"], row["other_processes"]) == (2000, 3001, 1)


def test_a_card_that_stays_throttled_is_timed_and_says_so(time_on_a_card):
    row = time_on_a_card([900], reasons=0x24)
    assert (row["throttled"], row["sm_clock_mhz"]) == ("power cap, thermal", 900)


def test_a_clock_that_is_merely_set_low_is_no_throttling(time_on_a_card):
    row = time_on_a_card([1200], reasons=0x02)
    assert (row["throttled"], row["retaken"], row["sm_clock_mhz"]) == (None, 0, 1200)


def test_a_cpu_has_no_readings():
    assert Monitor(opened("host", 0).info).read() is None
