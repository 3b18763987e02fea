"""The child's side of a job: put one input on the device, and measure every variant on it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from reducelab.backends import open_device
from reducelab.backends.operation import Operation, Request, make_operation
from reducelab.backends.protocol import Buffer, DeviceInfo
from reducelab.errors import NotMeasured, OverBudget, StrayWrite, UserError
from reducelab.isolation.worker import PATIENCE_SECONDS, announce
from reducelab.measure import edges
from reducelab.measure.answers import stored_answer
from reducelab.measure.cell import Cell, Row, Rows
from reducelab.measure.costs import Costs, run_seconds
from reducelab.measure.determinism import determinism_rows
from reducelab.measure.group import Group, add_rows
from reducelab.measure.memory import GuardedMemory
from reducelab.measure.results import accuracy
from reducelab.measure.simulation import simulation_rows, sums_needed
from reducelab.measure.timing import Sampler


class Runner:
    """One open device, and what has been learnt about the cost of running on it."""

    def __init__(self, info: DeviceInfo) -> None:
        self.device = open_device(info)
        self.sampler = Sampler(self.device)
        self.costs = Costs()

    def measure(self, group: Group) -> Rows:
        """Raises StrayWrite if any variant wrote where it should not, which voids every row."""
        if "time" in group.measures:
            self.sampler.timer.prepare()
        memory = GuardedMemory(self.device)
        with memory.checked():
            return self._measure(group, memory)

    def _measure(self, group: Group, memory: GuardedMemory) -> Rows:
        settings, data = group.settings, group.data
        inputs, input_hash = memory.upload(data)
        rows: Rows = defaultdict(list)
        cells = []
        for variant in group.variants:
            request = Request(
                self.device, variant, data.problem, inputs, group.shape(variant), memory.allocate
            )
            try:
                cells.append(self._cell(group, request, input_hash))
            except NotMeasured as error:
                add_rows(rows, group.failure(variant, error.status, str(error)))
            except UserError as error:
                add_rows(rows, group.failure(variant, "unsupported", str(error)))
        adders = [cell for cell in cells if cell.request.variant.role != "ceiling"]
        if group.answer_file:
            announce()
            answer = stored_answer(data, group.answer_file)
            if answer.input_hash != input_hash:
                group.answer_file.unlink(missing_ok=True)
                raise UserError(
                    f"The input '{data.label}' is not the one that its exact answer was computed "
                    "for. If its file changed during the run, run again. Otherwise the nodes have "
                    "different NumPy versions."
                )
            for cell in adders:
                result = cell.run()  # its second run, which meets whatever the first left behind
                if "accuracy" in group.measures:
                    figures = accuracy(result, answer, data.dtype)
                    rows["accuracy"].append(cell.row(probe=group.is_probe, **figures))
                if "determinism" in group.measures:
                    with memory.checked():
                        rows["determinism"] += determinism_rows(cell, result, answer, group)
        if "time" in group.measures:
            for cache in settings.caches:
                rows["timings"] += self.sampler.time(cells, cache, settings.cell_seconds)
        memory.check_input(data, inputs, input_hash)  # what follows overwrites it
        if "time" in group.measures:
            rows["accuracy"] += self._probe_edges(group, inputs, adders)
        if "simulation" in group.measures:
            for cell in adders:
                rows["simulations"] += simulation_rows(cell, data.arrays()["x"], settings.steps)
        return rows

    def _cell(self, group: Group, request: Request, input_hash: str) -> Cell:
        settings, data, variant = group.settings, group.data, request.variant
        family = data.label.partition(":")[0]
        sizeless = replace(request.problem, n=0)
        series = (group.experiment, variant.label, request.shape, family, sizeless, data.skew)
        make = partial(prefix_operation, request, settings.timeout_seconds)
        operation = self.costs.admit(series, data.n, settings.run_seconds, make)
        if "simulation" in group.measures:
            seconds = run_seconds(operation, 3) * sums_needed(settings.steps)
            if seconds > settings.timeout_seconds:
                raise OverBudget(
                    f"the simulation would take about {seconds:.0f} s, "
                    f"and timeout_seconds is {settings.timeout_seconds:g}"
                )
        labels = group.labels(variant) | {"input_hash": input_hash}
        return Cell(request, operation, settings.timeout_seconds, labels)

    def _probe_edges(
        self, group: Group, inputs: Mapping[str, Buffer], cells: Sequence[Cell]
    ) -> list[Row]:
        before = {cell: cell.run().tobytes() for cell in cells if cell.request.variant.arrays}
        announce()
        answer, input_hash = edges.plant_edges(self.device, group.data.problem, inputs)
        probe = {"dataset": edges.DATASET, "input_hash": input_hash, "probe": True}
        rows = []
        for cell in cells:
            # A library on the host works on its own copy of the input, so it must take a new one.
            copies = cell.operation.on_host and cell not in before
            result = (cell.reshaped(cell.request.shape) if copies else cell).run()
            rows.append(cell.row(**probe, **accuracy(result, answer, group.data.dtype)))
            if rows[-1]["ulp_error"] and result.tobytes() == before.get(cell):
                raise StrayWrite("cached", "its result stays the same when its input changes")
        return rows


def prefix_operation(request: Request, timeout_seconds: float, n: int) -> Operation:
    """The variant, ready to run on the first n elements."""
    announce(request.variant.label)
    operation = make_operation(replace(request, problem=replace(request.problem, n=n)))
    # A library may compile at its first call.
    announce(request.variant.label, PATIENCE_SECONDS if request.variant.script else timeout_seconds)
    return operation


_runners: dict[str, Runner] = {}


def runner_for(device: DeviceInfo) -> Runner:
    """In a Worker, one device stays open from one call to the next."""
    if device.id not in _runners:
        _runners.clear()
        _runners[device.id] = Runner(device)
    return _runners[device.id]


def measure_group(group: Group) -> Rows:
    return runner_for(group.device).measure(group)
