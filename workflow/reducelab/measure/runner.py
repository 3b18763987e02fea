"""The child's side of a job: put one input on the device, and measure every variant on it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from reducelab.backends import open_device
from reducelab.backends.operation import Operation, Request, load_libraries, make_operation
from reducelab.backends.protocol import Buffer, DeviceInfo
from reducelab.errors import NotMeasured, OverBudget, StrayWrite, UserError
from reducelab.isolation.worker import PATIENCE_SECONDS, announce, not_counting_libraries
from reducelab.measure.answers import stored_answer
from reducelab.measure.batches import batch_rows
from reducelab.measure.caching import check_new_values_cost_no_more
from reducelab.measure.cell import Cell, Row, Rows, Run
from reducelab.measure.costs import Costs, run_seconds
from reducelab.measure.determinism import determinism_rows
from reducelab.measure.edges import plant_edges
from reducelab.measure.group import Group, add_rows
from reducelab.measure.memory import GuardedMemory
from reducelab.measure.results import accuracy, result_hash
from reducelab.measure.simulation import simulation_rows, sums_needed
from reducelab.measure.timing import Sampler
from reducelab.ops import OPS


class Runner:
    """One open device, and what has been learnt about the cost of running on it."""

    def __init__(self, info: DeviceInfo) -> None:
        self.device = open_device(info)
        self.sampler = Sampler(self.device)
        self.costs = Costs(self.device.finish)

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
            try:
                cells.append(self._cell(group, group.request(memory, variant, inputs), input_hash))
            except NotMeasured as error:
                add_rows(rows, group.failure(variant, error.status, str(error)))
            except UserError as error:
                add_rows(rows, group.failure(variant, "unsupported", str(error)))
        adders = [cell for cell in cells if cell.request.variant.role != "ceiling"]
        timed: dict[Cell, list[Run]] = {cell: [] for cell in adders if group.answer_file}
        for cache in settings.caches if "time" in group.measures else ():
            timings = self.sampler.time(cells, cache, settings.cell_seconds, timed)
            rows["timings"] += timings
            for cell, row in zip(cells, timings, strict=True):
                self.costs.revise(group.series(cell.request.variant), data.n, row["median_us"])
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
            judged: dict[object, Row] = {}  # on a probe, most variants agree
            for cell, runs in timed.items():
                # Never its first run, so it meets whatever an earlier one left behind.
                result = runs.pop(0)[0] if runs else cell.run()
                if "accuracy" in group.measures:
                    if (bits := (result.dtype, result_hash(result))) not in judged:
                        judged[bits] = accuracy(result, answer, data.dtype)
                    rows["accuracy"].append(cell.row(probe=group.is_probe, **judged[bits]))
                if "determinism" in group.measures:
                    with memory.checked():
                        rows["determinism"] += determinism_rows(cell, result, answer, group, runs)
            if "determinism" in group.measures:
                rows["determinism"] += batch_rows(adders, answer, group, memory)
        memory.check_input(data, inputs, input_hash)  # what follows overwrites it
        if "time" in group.measures:
            rows["accuracy"] += self._probe_edges(group, inputs, adders)
        if "simulation" in group.measures:
            for cell in adders:
                rows["simulations"] += simulation_rows(cell, data.arrays()["x"], settings.steps)
        return rows

    def _cell(self, group: Group, request: Request, input_hash: str) -> Cell:
        settings, data, variant = group.settings, group.data, request.variant
        make = partial(prefix_operation, request, settings.timeout_seconds)
        if variant.manifest.get("each_size"):  # a prefix would cost a compilation of its own
            (operation := make(data.n)).run()
        else:
            operation = self.costs.admit(group.series(variant), data.n, settings.run_seconds, make)
        if "simulation" in group.measures:
            seconds = run_seconds(operation, self.device.finish, 3) * sums_needed(settings.steps)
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
        """Python can keep what it made of an input, so its values change, then only the one in
        its middle, and then its index."""
        problem = group.data.problem
        functions = [cell for cell in cells if cell.request.variant.arrays]
        for cell in functions:
            check_new_values_cost_no_more(cell, inputs, self.sampler.timer)
        before, rows = {cell: result_hash(cell.run()) for cell in functions}, []
        changes = ["middle", *["index"] * bool(OPS[problem.op].indices)] if functions else []
        for changed, probed in ({"input": cells} | dict.fromkeys(changes, functions)).items():
            announce()
            edges = plant_edges(self.device, problem, inputs, changed)
            for cell in probed:
                # A library on the host works on its own copy of the input, so it takes a new one.
                copies = cell.operation.on_host and cell.request.variant.script
                fresh = cell.reshaped(cell.request.shape) if copies and cell not in before else cell
                row = cell.row(**edges.judge(fresh.run()))
                if row["ulp_error"] and row["result_hash"] == before.get(cell):
                    raise StrayWrite(
                        "cached", f"its result stays the same when its {changed} changes"
                    )
                if row["ulp_error"] or changed == "input":
                    rows.append(row)
                if cell in before:
                    before[cell] = "" if row["ulp_error"] else row["result_hash"]
        return rows


def prefix_operation(request: Request, timeout_seconds: float, n: int) -> Operation:
    """The variant, ready to run on the first n elements."""
    variant, request = request.variant, replace(request, problem=request.problem.resized(n))
    announce(variant.label)
    if variant.arrays and variant.script:
        load_libraries([variant])
        with not_counting_libraries(variant.label, timeout_seconds, variant.script.parent):
            return make_operation(request)  # which calls its `reduce`
    operation = make_operation(request)
    # A library may compile at its first call.
    announce(variant.label, PATIENCE_SECONDS if variant.script else timeout_seconds)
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
