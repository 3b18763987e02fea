"""A user's kernel beside `tuned` and `exact`: time and error, on the same data."""

import statistics
import time

import numpy as np

from reducelab.backends.operation import Operation, Request, make_operation
from reducelab.backends.protocol import Device, DeviceInfo
from reducelab.catalogue.variants import builtin
from reducelab.diagnose.execute.device import RUNNING, OnDevice, bind, device_for, upload
from reducelab.diagnose.execute.observation import Contents
from reducelab.diagnose.findings import Standing
from reducelab.diagnose.plan import Plan, held_as
from reducelab.diagnose.probes.formula import Formula
from reducelab.diagnose.probes.values import exact_answer
from reducelab.errors import NotMeasured, UserError
from reducelab.isolation.worker import WorkerLost, announce
from reducelab.measure import stopping
from reducelab.measure.results import finish_partials
from reducelab.measure.timer import Timer
from reducelab.numerics.dtypes import DTYPES
from reducelab.numerics.error import measure_error
from reducelab.ops.problem import Problem

SECONDS = 0.2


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


def _own(info: DeviceInfo, plan: Plan, contents: Contents, cleared: dict[str, int]) -> float:
    device = device_for(info)
    buffers = upload(device, plan, contents, poison=False)
    launches = bind(device, plan, buffers)

    def enqueue() -> None:
        for name, nbytes in cleared.items():
            device.fill(buffers[name], nbytes)
        for launch in launches:
            launch()

    def restore() -> None:
        for name, values in contents.items():
            if not plan.buffers[name].const:
                device.write(buffers[name], values)

    def fetch() -> np.ndarray:
        return device.read(next(iter(buffers.values())), np.dtype(np.uint8), 1)

    return _median_us(device, Operation(enqueue, fetch, "", "", restore=restore))


def _reference(info: DeviceInfo, name: str, formula: Formula, contents: Contents) -> Standing:
    device, variant = device_for(info), builtin(formula.op, name)[info.backend]
    dtype = held_as(contents[formula.factors[0]].dtype.name)
    arrays = {
        role: contents[key].astype(DTYPES[dtype])
        for role, key in zip("xy", formula.factors, strict=False)
    }
    answer = exact_answer(list(arrays.values()), formula.targets(contents, 0), formula.cells)
    bins = formula.bins if formula.index else None
    arrays |= {"index": contents[formula.index].astype(np.int32)} if formula.index else {}
    buffers = {role: device.allocate(array.nbytes) for role, array in arrays.items()}
    for role, array in arrays.items():
        device.write(buffers[role], array)
    operation = make_operation(
        Request(device, variant, Problem(formula.op, dtype, arrays["x"].size, bins), buffers)
    )
    result = finish_partials(operation.run(), bins) if variant.finished_on_host else operation.run()
    return Standing(
        name, _median_us(device, operation), measure_error(result, answer, dtype).ulp_error
    )


def compare(
    on: OnDevice,
    plan: Plan,
    formula: Formula,
    contents: Contents,
    clears: bool,
    error: float | None,
) -> list[Standing]:
    written = on.run(plan, contents)
    cleared = {
        k: each.nbytes
        for k, each in written.items()
        if k not in contents and (clears or k != formula.holder)
    }
    standings = []
    for name in ("yours", *(("tuned", "exact") if formula.plain else ())):
        try:
            if name == "yours":
                standings.append(
                    Standing(name, on.worker.call(_own, on.info, plan, contents, cleared), error)
                )
            else:
                standings.append(on.worker.call(_reference, on.info, name, formula, contents))
        except (NotMeasured, UserError, WorkerLost) as refusal:
            standings.append(Standing(name, reason=str(refusal)))
    return standings
