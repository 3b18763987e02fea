"""One variant on one input on one device."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from reducelab.backends.operation import Operation, Request, make_operation
from reducelab.catalogue.launch import Shape
from reducelab.isolation.worker import announce
from reducelab.measure.results import finish_partials
from reducelab.numerics.dtypes import Array

Row = dict[str, Any]
Rows = dict[str, list[Row]]  # by table
Run = tuple[Array, float]  # a result, and the seconds that it took


@dataclass(frozen=True, eq=False)
class Cell:
    """Tells the parent process before each run, so that a crash or a hang is blamed on it."""

    request: Request
    operation: Operation
    timeout_seconds: float
    labels: Mapping[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.request.variant.label

    def announce(self) -> None:
        announce(self.name, self.timeout_seconds)

    def run(self) -> Array:
        self.announce()
        self.operation.restore()
        self.operation.enqueue()
        return self.result()

    def result(self) -> Array:
        """Of the latest run."""
        result = self.operation.fetch()
        announce(self.name)
        if self.request.variant.finished_on_host:
            return finish_partials(result, self.request.problem.cells)
        return result

    def reshaped(self, shape: Shape) -> Self:
        announce(self.name)
        request = replace(self.request, shape=shape)
        return replace(self, request=request, operation=make_operation(request))

    def row(self, **figures: Any) -> Row:
        described = ("flags", "accumulator", "result_dtype", "block", "grid")
        setup = {name: getattr(self.operation, name) for name in described}
        return {**self.labels, **setup, "status": "ok", **figures}
