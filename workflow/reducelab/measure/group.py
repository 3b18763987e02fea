"""One input on one device, and what to measure on it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from reducelab.backends.operation import Request
from reducelab.backends.protocol import Buffer, DeviceInfo
from reducelab.catalogue.launch import Shape
from reducelab.catalogue.variants import Variant
from reducelab.measure.cell import Row, Rows
from reducelab.measure.memory import GuardedMemory
from reducelab.measure.settings import Settings
from reducelab.ops.inputs import Input


@dataclass(frozen=True)
class Group:
    device: DeviceInfo
    data: Input
    variants: Sequence[Variant]
    measures: Sequence[str]
    settings: Settings
    arch: str | None = None
    answer_file: Path | None = None  # where the exact answer is kept, if one is needed
    experiment: str = ""
    other_shapes: bool = True  # whether `determinism` also changes the launch

    @property
    def is_probe(self) -> bool:
        return self.data.label.startswith("probe:") and isinstance(self.data.dataset, str)

    @property
    def too_long_for_cpu(self) -> bool:
        return self.device.limits.cpu and self.data.n > self.settings.cpu_max_n

    def request(
        self, memory: GuardedMemory, variant: Variant, inputs: Mapping[str, Buffer]
    ) -> Request:
        problem, shape = self.data.problem, self.shape(variant)
        return Request(memory.device, variant, problem, inputs, shape, memory.allocate)

    def shape(self, variant: Variant) -> Shape:
        """The references keep their own launch, or they would be no yardstick."""
        own = variant.role in ("baseline", "ceiling")
        return Shape() if own else Shape(block=self.settings.block, arch=self.arch)

    def series(self, variant: Variant) -> Hashable:
        """The same for cells that differ only in size, so that one's cost foretells the next."""
        data = self.data
        like = data.label.partition(":")[0], data.problem.resized(0), data.axes()["skew"]
        return self.experiment, variant.label, self.shape(variant), *like

    def labels(self, variant: Variant) -> Row:
        return {
            "arch": self.arch or self.device.arch,
            "variant": variant.name,
            "parameters": variant.parameters,
            "source_hash": variant.source_hash,
            "dataset": self.data.label,
            **self.data.axes(),
        }

    def failure(self, variant: Variant, status: str, reason: str) -> Rows:
        """The rows that stand in for the measurements of a variant that could not be measured."""
        row = {**self.labels(variant), "status": status, "reason": reason}
        stand_ins: dict[str, tuple[str, list[Row]]] = {
            "time": ("timings", [{"cache": cache} for cache in self.settings.caches]),
            "accuracy": ("accuracy", [{"probe": self.is_probe}]),
            "determinism": ("determinism", [{"shape": "default"}]),
            "simulation": ("simulations", [{}]),
        }
        return {
            table: [row | extra for extra in extras]
            for measure, (table, extras) in stand_ins.items()
            if measure in self.measures and (measure == "time" or variant.role != "ceiling")
        }


def add_rows(rows: Rows, more: Rows) -> None:
    for table, table_rows in more.items():
        rows.setdefault(table, []).extend(table_rows)
