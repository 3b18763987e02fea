"""The timer and the sampler, on a made-up GPU."""

import itertools
from dataclasses import replace
from types import SimpleNamespace

import pytest

from reducelab.backends.operation import Operation
from reducelab.measure.cell import Cell
from reducelab.measure.timer import EASE_AFTER, HOLDS, Timer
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


def timed(device):
    request = SimpleNamespace(variant=SimpleNamespace(label="k"), problem=SimpleNamespace(nbytes=4))
    return Sampler(device).time([Cell(request, NOTHING, 10)], "warm", 10)[0]


@pytest.fixture
def holds(monkeypatch):
    launched = []
    monkeypatch.setattr(Timer, "_hold", lambda _, rounds: launched.append(rounds) or NOTHING)
    return launched


def test_one_stall_of_the_host_does_not_lengthen_the_hold_for_good(holds):
    timer = Timer(gpu([5.0], late={0, 1}))
    for _ in range(2 * EASE_AFTER + 1):
        timer.sample_us(NOTHING, "warm")
    levels = [HOLDS.index(rounds) for rounds in holds if rounds in HOLDS]
    assert levels == [0, 1, *[2] * EASE_AFTER, *[1] * EASE_AFTER, 0]


@pytest.mark.parametrize(("times", "samples"), [([6, 7], {6.5}), ([600, 601], {600, 601})])
def test_a_short_time_that_falls_on_two_steps_settles_between_them(holds, times, samples):
    row = timed(gpu(times))
    assert row["stable"] and set(row["samples_us"]) == samples


@pytest.mark.parametrize("start", range(4))
def test_a_time_does_not_depend_on_its_place_among_the_launches(holds, start):
    def times():  # of an operation that makes three launches after its hold
        for run in itertools.count():
            yield 6 + (start + len(holds) + 3 * run) % 4 // 2

    assert timed(gpu(times()))["median_us"] == 6.5
