"""A user's kernel beside `tuned` and `exact`: time and error, on the same data."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from reducelab.backends.operation import Operation, Request, make_operation
from reducelab.backends.protocol import Device, DeviceInfo
from reducelab.catalogue.variants import builtin
from reducelab.diagnose.execute.device import RUNNING, OnDevice, bind, device_for, upload
from reducelab.diagnose.execute.observation import Contents
from reducelab.diagnose.findings import Standing
from reducelab.diagnose.plan import Plan, dtype_of, held_as
from reducelab.diagnose.probes.formula import Formula
from reducelab.diagnose.probes.host_duties import needs_clearing
from reducelab.diagnose.probes.values import exact_answer
from reducelab.errors import NotMeasured, UserError
from reducelab.isolation.worker import WorkerLost, announce
from reducelab.measure import stopping
from reducelab.measure.results import finish_partials
from reducelab.measure.timer import Timer
from reducelab.numerics.answer import Answer
from reducelab.numerics.error import measure_error
from reducelab.ops.problem import Problem

SECONDS = 0.2


def compare(on: OnDevice, formula: Formula, error: float | None) -> list[Standing]:
    plan, contents = formula.subject.plan, formula.own()
    kept = [*contents, *[formula.holder] * (not needs_clearing(formula))]
    cleared = {k: each.nbytes for k, each in on.run(plan, contents).items() if k not in kept}
    calls: dict[str, Callable[..., Standing]] = {
        "yours": partial(_own, plan, contents, cleared, error)
    }
    if formula.plain:
        dtype = held_as(plan.dtypes[formula.factors[0]])
        arrays = {
            role: contents[name].astype(np.int32 if role == "index" else dtype_of(dtype))
            for name, role in formula.roles.items()
        }
        problem = Problem(
            formula.op, dtype, formula.subject.n, formula.bins if formula.index else None
        )
        reference = partial(_reference, problem, arrays, exact_answer(formula, contents))
        calls |= {"tuned": reference, "exact": reference}
    standings = []
    for name, call in calls.items():
        try:
            standings.append(on.worker.call(call, name, on.info))
        except (NotMeasured, UserError, WorkerLost) as refusal:
            standings.append(Standing(name, reason=str(refusal)))
    return standings


def _own(
    plan: Plan,
    contents: Contents,
    cleared: dict[str, int],
    error: float | None,
    name: str,
    info: DeviceInfo,
) -> Standing:
    device = device_for(info)
    buffers = upload(device, plan, contents, poison=False)
    launches = bind(device, plan, buffers)

    def enqueue() -> None:
        for key, nbytes in cleared.items():
            device.fill(buffers[key], nbytes)
        for launch in launches:
            launch()

    def restore() -> None:
        for key, values in contents.items():
            if not plan.buffers[key].const:
                device.write(buffers[key], values)

    fetch = partial(device.read, next(iter(buffers.values())), np.dtype(np.uint8), 1)
    operation = Operation(enqueue, fetch, "", "", restore=restore)
    return Standing(name, _median_us(device, operation), error)


def _reference(
    problem: Problem, arrays: Contents, answer: Answer, name: str, info: DeviceInfo
) -> Standing:
    device, variant = device_for(info), builtin(problem.op, name)[info.backend]
    buffers = {role: device.allocate(array.nbytes) for role, array in arrays.items()}
    for role, array in arrays.items():
        device.write(buffers[role], array)
    operation = make_operation(Request(device, variant, problem, buffers))
    result = operation.run()
    result = finish_partials(result, problem.bins) if variant.finished_on_host else result
    error = measure_error(result, answer, problem.dtype).ulp_error
    return Standing(name, _median_us(device, operation), error)


def _median_us(device: Device, operation: Operation) -> float:
    announce(RUNNING, 60)
    began = time.perf_counter()
    operation.run()
    timer, samples = Timer(device), list[float]()
    operation.run()
    if (slow := time.perf_counter() - began) > 10 * SECONDS:
        return slow * 1e6 / 2
    began = time.perf_counter()
    while not stopping.Budget().finished(samples, time.perf_counter() - began, SECONDS):
        samples.append(timer.sample_us(operation, "warm"))
    return statistics.median(samples)
