"""A user's kernel beside `tuned` and `exact`: time and error, on the same data."""

import statistics
import time

from reducelab.backends.operation import Operation, Request, make_operation
from reducelab.backends.protocol import Device
from reducelab.catalogue.variants import builtin
from reducelab.diagnose.findings import Standing
from reducelab.diagnose.lab import Lab
from reducelab.diagnose.rig import RUNNING, Trial, rig_for
from reducelab.diagnose.samples import OWN, make_arrays
from reducelab.diagnose.setup import Setup
from reducelab.errors import NotMeasured, UserError
from reducelab.isolation.worker import WorkerLost, announce
from reducelab.measure import stopping
from reducelab.measure.memory import GuardedMemory
from reducelab.measure.results import finish_partials
from reducelab.measure.timer import Timer
from reducelab.numerics.answer import Answer
from reducelab.numerics.dtypes import Array
from reducelab.numerics.error import measure_error

REFERENCES = ("tuned", "exact")
SECONDS = 0.2
SLOW_SECONDS = 0.25  # past this, the launch that gave the result is timing enough

_timers: dict[str, Timer] = {}


def _median_us(device: Device, operation: Operation, trial: Trial, key: str) -> float:
    timer = _timers.setdefault(device.info.id, Timer(device))
    samples, began = list[float](), time.perf_counter()
    while not stopping.Budget().finished(samples, time.perf_counter() - began, SECONDS):
        announce(RUNNING, 4 * trial.seconds)
        samples.append(timer.sample_us(operation, "warm", key))
    return statistics.median(samples)


def time_own(trial: Trial) -> float:
    rig = rig_for(trial)
    rig.load(make_arrays(trial.setup, trial.data, OWN))
    rig.clear()
    announce(RUNNING, trial.seconds)
    rig.operation.run()
    return _median_us(rig.device, rig.operation, trial, "yours")


def time_reference(trial: Trial, name: str) -> tuple[float, Array]:
    assert trial.data is not None
    device, setup = rig_for(trial).device, trial.setup
    variant = builtin(setup.op, name)[setup.backend]
    inputs, _ = GuardedMemory(device).upload(trial.data)
    operation = make_operation(Request(device, variant, setup.problem, inputs))
    result = operation.run()
    if variant.finished_on_host:
        result = finish_partials(result, setup.bins)
    return _median_us(device, operation, trial, name), result


def compare(
    lab: Lab, setup: Setup, answer: Answer | None, ulp_error: float | None
) -> list[Standing]:
    trial, standings = lab.trial(setup, OWN), []
    for name in ("yours", *(REFERENCES if answer else ())):
        try:
            if answer is None or name == "yours":
                slow = lab.run_seconds > SLOW_SECONDS
                median = lab.run_seconds * 1e6 if slow else lab.worker.call(time_own, trial)
                standings.append(Standing(name, median, ulp_error))
            else:
                median, result = lab.worker.call(time_reference, trial, name)
                error = measure_error(result, answer, setup.dtype).ulp_error
                standings.append(Standing(name, median, error))
        except (NotMeasured, UserError, WorkerLost) as error:
            standings.append(Standing(name, reason=str(error)))
    return standings
