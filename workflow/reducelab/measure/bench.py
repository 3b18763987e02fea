"""The child's side of a job: put one input on the device, and measure every variant on it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from reducelab.backends import open_device
from reducelab.backends.operation import Operation, Request, make_operation
from reducelab.backends.protocol import Buffer, Device, DeviceInfo
from reducelab.catalogue.launch import Problem, Shape
from reducelab.catalogue.variants import Variant
from reducelab.data.inputs import Input, InputHash
from reducelab.errors import NotMeasured, OutOfMemory, OverBudget, UserError
from reducelab.isolation.worker import announce
from reducelab.measure import edges
from reducelab.measure.cell import Cell, Row, Rows
from reducelab.measure.costs import Costs
from reducelab.measure.determinism import determinism_rows
from reducelab.measure.results import accuracy
from reducelab.measure.settings import Settings
from reducelab.measure.simulation import simulation_rows, sums_needed
from reducelab.measure.timer import Timer
from reducelab.measure.timing import time_cells
from reducelab.numerics.answer import Answer


@dataclass(frozen=True)
class Group:
    """One input on one device, and what to measure on it."""

    device: DeviceInfo
    data: Input
    variants: Sequence[Variant]
    measures: Sequence[str]
    settings: Settings
    arch: str | None = None
    answer: tuple[Path, str] | None = None  # the oracle's file, and the hash of the input it saw

    def labels(self, variant: Variant) -> Row:
        data = self.data
        return {
            "arch": self.arch or self.device.arch,
            "variant": variant.name,
            "source_hash": variant.source_hash,
            "dataset": data.label,
            **{
                axis: getattr(data, axis)
                for axis in ("op", "dtype", "n", "bins", "skew", "index_dtype")
            },
        }

    def failure(self, variant: Variant, status: str, reason: str) -> Rows:
        """The rows that stand in for the measurements of a variant that could not be measured."""
        row = {**self.labels(variant), "status": status, "reason": reason}
        stand_ins: dict[str, tuple[str, list[Row]]] = {
            "time": ("timings", [{"cache": cache} for cache in self.settings.caches]),
            "accuracy": ("accuracy", [{"probe": is_probe(self.data)}]),
            "determinism": ("determinism", [{"shape": "default"}]),
            "simulation": ("simulations", [{}]),
        }
        return {
            table: [row | extra for extra in extras]
            for measure, (table, extras) in stand_ins.items()
            if measure in self.measures and (measure == "time" or variant.role != "ceiling")
        }


def is_probe(data: Input) -> bool:
    return isinstance(data.dataset, str) and data.dataset.startswith("probe:")


def add_rows(rows: Rows, more: Rows) -> None:
    for table, table_rows in more.items():
        rows.setdefault(table, []).extend(table_rows)


def problem_of(data: Input) -> Problem:
    return Problem(data.op, data.dtype, data.n, data.bins, data.index_dtype)


def upload(device: Device, data: Input) -> tuple[dict[str, Buffer], str]:
    """The input's buffers by role, and its hash. The host holds only a few chunks at a time."""
    if data.nbytes > (memory := device.info.memory_bytes):
        raise OutOfMemory(f"the input is {data.nbytes:,} bytes; the device has {memory:,}")
    dtypes = problem_of(data).input_dtypes()
    buffers = {role: device.allocate(data.n * dtype.itemsize) for role, dtype in dtypes.items()}
    fingerprint, done = InputHash(), 0
    for chunk in data.chunks():
        announce()
        fingerprint.update(chunk)
        for role, array in chunk.items():
            device.write(buffers[role], array, done * array.itemsize)
        done += chunk["x"].size
    return buffers, fingerprint.hexdigest()


class Bench:
    def __init__(self, info: DeviceInfo) -> None:
        self.device = open_device(info)
        self.timer = Timer(self.device)
        self.costs = Costs()

    def measure(self, group: Group) -> Rows:
        settings, data = group.settings, group.data
        if "time" in group.measures:
            self.timer.prepare()
        inputs, input_hash = upload(self.device, data)
        rows: Rows = defaultdict(list)
        cells = []
        for variant in group.variants:
            try:
                cells.append(self._cell(group, variant, inputs, input_hash))
            except NotMeasured as error:
                add_rows(rows, group.failure(variant, error.status, str(error)))
            except UserError as error:
                add_rows(rows, group.failure(variant, "unsupported", str(error)))
        adders = [cell for cell in cells if cell.request.variant.role != "ceiling"]
        if group.answer:
            answer = _load_answer(*group.answer, data, input_hash)
            for cell in adders:
                if "accuracy" in group.measures:
                    figures = accuracy(cell.run(), answer, data.dtype)
                    rows["accuracy"].append(cell.row(probe=is_probe(data), **figures))
                if "determinism" in group.measures:
                    rows["determinism"] += determinism_rows(cell, answer, settings)
        if "time" in group.measures:
            for cache in settings.caches:
                rows["timings"] += time_cells(self.timer, cells, cache, settings.cell_seconds)
            rows["accuracy"] += self._probe_edges(data, inputs, adders)
        if "simulation" in group.measures:
            for cell in adders:
                rows["simulations"] += simulation_rows(cell, data.arrays()["x"], settings.steps)
        return rows

    def _cell(
        self, group: Group, variant: Variant, inputs: Mapping[str, Buffer], input_hash: str
    ) -> Cell:
        settings, data = group.settings, group.data
        # The references keep their own launch, or they would be no yardstick.
        own = variant.role in ("baseline", "ceiling")
        shape = Shape() if own else Shape(block=settings.block, arch=group.arch)
        request = Request(self.device, variant, problem_of(data), inputs, shape)
        series = (
            variant.name,
            shape,
            data.label.partition(":")[0],
            replace(request.problem, n=0),
            data.skew,
        )
        make = partial(_prefix_operation, request, settings.timeout_seconds)
        operation = self.costs.admit(series, data.n, settings.run_seconds, make)
        if "simulation" in group.measures:
            seconds = self.costs.seconds(series, data.n) * sums_needed(settings.steps)
            if seconds > settings.timeout_seconds:
                raise OverBudget(
                    f"the simulation would take about {seconds:.0f} s, "
                    f"and timeout_seconds is {settings.timeout_seconds:g}"
                )
        labels = group.labels(variant) | {"input_hash": input_hash}
        return Cell(request, operation, settings.timeout_seconds, labels)

    def _probe_edges(
        self, data: Input, inputs: Mapping[str, Buffer], cells: Sequence[Cell]
    ) -> list[Row]:
        announce()
        answer, input_hash = edges.plant_edges(self.device, problem_of(data), inputs)
        probe = {"dataset": edges.DATASET, "input_hash": input_hash, "probe": True}
        # A library on the host works on its own copy of the input, so it must take a new one.
        fresh = (c.reshaped(c.request.shape) if c.operation.on_host else c for c in cells)
        return [cell.row(**probe, **accuracy(cell.run(), answer, data.dtype)) for cell in fresh]


def _prefix_operation(request: Request, timeout_seconds: float, n: int) -> Operation:
    announce(request.variant.name)
    operation = make_operation(replace(request, problem=replace(request.problem, n=n)))
    # A library may compile at its first call.
    if not request.variant.script:
        announce(request.variant.name, timeout_seconds)
    return operation


def _load_answer(path: Path, expected_hash: str, data: Input, input_hash: str) -> Answer:
    if input_hash != expected_hash:
        raise UserError(
            f"The input '{data.label}' is not the one that its exact answer was computed for. "
            "Either its file changed during the run, or the nodes have different NumPy versions."
        )
    return Answer.load(path)


_benches: dict[str, Bench] = {}


def measure_group(group: Group) -> Rows:
    """What a Worker is asked to call. One device stays open from one group to the next."""
    if group.device.id not in _benches:
        _benches.clear()
        _benches[group.device.id] = Bench(group.device)
    return _benches[group.device.id].measure(group)
