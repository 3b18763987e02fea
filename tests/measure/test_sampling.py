"""The timer and the sampler, on a made-up GPU."""

import itertools
from dataclasses import replace
from types import SimpleNamespace

import pytest

from reducelab.backends.operation import Operation
from reducelab.measure.cell import Cell
from reducelab.measure.timer import EASE_AFTER, Timer
from reducelab.measure.timing import Sampler
from running import opened

NOTHING = Operation(lambda: None, lambda: None, "float32", "float32")


def gpu(times, late=()):
    """Its timed runs take `times` in turn, and the host is too late for those numbered `late`."""
    info, runs, times = opened("host", 0).info, itertools.count(), itertools.cycle(times)
    return SimpleNamespace(
        info=replace(info, limits=replace(info.limits, cpu=False)),
        mark=lambda: None,
        reached=lambda _: next(runs) in late,
        elapsed_us=lambda *_: next(times),
    )


@pytest.fixture
def holds(monkeypatch):
    levels = []
    monkeypatch.setattr(Timer, "_hold", lambda _, level: levels.append(level) or NOTHING)
    return levels


def test_one_stall_of_the_host_does_not_lengthen_the_hold_for_good(holds):
    timer = Timer(gpu([5.0], late={0, 1}))
    for _ in range(2 * EASE_AFTER + 1):
        timer.sample_us(NOTHING, "warm")
    assert holds == [0, 1, *[2] * EASE_AFTER, *[1] * EASE_AFTER, 0]


@pytest.mark.parametrize(("times", "samples"), [([6, 7], {6.5}), ([600, 601], {600, 601})])
def test_a_short_time_that_falls_on_two_steps_settles_between_them(holds, times, samples):
    request = SimpleNamespace(variant=SimpleNamespace(label="k"), problem=SimpleNamespace(nbytes=4))
    (row,) = Sampler(gpu(times)).time([Cell(request, NOTHING, 10)], "warm", 10)
    assert row["stable"] and set(row["samples_us"]) == samples
