"""The parent's side of a check: it sends trials to a worker, and keeps the time."""

import time
from pathlib import Path

from reducelab.backends import BACKENDS
from reducelab.backends.protocol import DeviceInfo
from reducelab.catalogue.variants import DEFAULTS, Variant
from reducelab.diagnose.rig import Outcome, Trial, run_trial
from reducelab.diagnose.samples import Sample
from reducelab.diagnose.setup import Setup
from reducelab.hashing import digest
from reducelab.isolation.worker import Worker
from reducelab.ops.inputs import Input

MOST_SLOWDOWN = 8


def slowdown() -> float:
    """How much longer than on an idle machine a piece of work takes just now."""
    wall, own = time.perf_counter(), time.thread_time()
    while time.thread_time() - own < 0.03:
        pass
    return min(max((time.perf_counter() - wall) / 0.03, 1), MOST_SLOWDOWN)


class Allowance:
    """Time for experiments that add detail. A busy machine gets more."""

    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    def covers(self, seconds: float = 0) -> bool:
        return time.monotonic() + seconds < self._end


def variant_of(setup: Setup, folder: Path) -> Variant:
    source = setup.source()
    file = folder / digest(source) / f"kernel{BACKENDS[setup.backend].suffix}"
    if not file.exists():
        file.parent.mkdir()
        file.write_text(source, encoding="utf-8")
    return Variant(setup.op, "yours", setup.backend, DEFAULTS | setup.manifest(), file)


class Lab:
    def __init__(
        self, worker: Worker, device: DeviceInfo, data: Input | None, folder: Path, timeout: float
    ) -> None:
        self.worker, self.device, self.data, self.folder = worker, device, data, folder
        self.slowdown = slowdown()
        self.timeout = timeout
        self.run_seconds = 0.0  # of one launch as given

    def allow(self, seconds: float) -> Allowance:
        return Allowance(seconds * self.slowdown)

    def trial(
        self,
        setup: Setup,
        sample: Sample,
        *poison: str,
        seconds: float | None = None,
        repeats: int = 1,
        restore: bool = True,
        finish: str = "exact",
    ) -> Trial:
        deadline = max(
            (seconds or self.timeout) * self.slowdown, 0 if seconds else 4 * self.run_seconds
        )
        variant = variant_of(setup, self.folder)
        return Trial(
            self.device,
            setup,
            variant,
            self.data,
            sample,
            deadline,
            frozenset(poison),
            restore,
            finish,
            repeats,
        )

    def run(
        self,
        setup: Setup,
        sample: Sample,
        *poison: str,
        seconds: float | None = None,
        repeats: int = 1,
    ) -> Outcome:
        """Raises WorkerLost, or NotMeasured for a launch that the device cannot take."""
        return self.perform(self.trial(setup, sample, *poison, seconds=seconds, repeats=repeats))

    def perform(self, trial: Trial) -> Outcome:
        return self.worker.call(run_trial, trial)
