"""The tables' rows as objects, each pointing at its device and its variant."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeVar

T = TypeVar("T")
K = TypeVar("K")

OPS = ("sum", "dot", "scatter", "axis_sum", "segment_sum")
FLOATS = ("float32", "float64", "float16", "bfloat16")
DTYPES = (*FLOATS, "int32", "int64")
UNDESCRIBED = "undescribed"  # the role of a measured source that the variants table lacks
BACKENDS = {"cuda": "CUDA", "opencl": "OpenCL", "opengl": "OpenGL", "host": "host C"}


def group(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def place(value: object, order: Iterable[object]) -> int:
    """A sort key: where `value` stands in `order`, or after it all."""
    known = list(order)
    return known.index(value) if value in known else len(known)


@dataclass(frozen=True, eq=False)
class Site:
    """One device, through one backend, with one set of drivers."""

    device: str
    label: str
    name: str
    backend: str
    cpu: bool
    hardware: str
    rank: int


@dataclass(frozen=True, eq=False)
class Variant:
    """One source, built one way. `label` tells it from others of the same name."""

    op: str
    name: str
    label: str
    backend: str
    source_hash: str
    role: str
    users: bool  # known to be the user's own
    family: str
    about: str
    repeats: str
    exact: bool
    cure: str | None
    finished_on_host: bool
    sources: Mapping[str, str]
    built_for: str | None = None  # an older virtual architecture
    parameters: str | None = None  # the setting, as the tables hold it
    setting_of: "Variant | None" = None

    @property
    def untuned(self) -> "Variant":
        """What all its settings have in common."""
        return self.setting_of or self

    @property
    def competes(self) -> bool:
        return self.role in ("kernel", "baseline") and not (self.finished_on_host or self.built_for)


@dataclass(slots=True, eq=False)
class Cell:
    site: Site
    variant: Variant
    job: str
    experiment: str | None
    question: int | None
    op: str
    dtype: str
    accumulator: str | None
    result_dtype: str | None
    n: int
    input_shape: str | None
    axis: int | None
    width: int | None
    bins: int | None
    skew: str | None
    index_dtype: str | None
    dataset: str
    input_hash: str
    block: int | None
    grid: int | None
    status: str
    reason: str | None

    @property
    def layout(self) -> tuple[object, ...]:
        """How its values make outputs. The same bytes in another shape are another task."""
        return self.input_shape, self.axis, self.width, self.bins

    @property
    def extents(self) -> tuple[int, ...]:
        if self.input_shape:
            return tuple(map(int, self.input_shape.split(",")))
        return (self.n // self.width, self.width) if self.width else (self.n,)

    @property
    def many_outputs(self) -> bool:
        return self.bins is not None or self.axis is not None

    @property
    def input(self) -> tuple[object, ...]:
        """Equal for two cells only when they were given the same bytes and the same task."""
        return self.input_hash, self.op, self.dtype, self.n, self.layout

    @property
    def kind_of_input(self) -> tuple[object, ...]:
        """What stays the same along a series of sizes."""
        return self.op, self.dtype, self.dataset, self.layout, self.skew, self.index_dtype

    @property
    def on_probe(self) -> bool:
        return self.dataset.startswith("probe:")

    @property
    def hard(self) -> bool:
        """Whether the input was made to defeat floating-point addition."""
        return self.dataset.startswith(("values:", "cancelling"))


@dataclass(slots=True, eq=False)
class Timing(Cell):
    cache: str
    median_us: float
    p25_us: float
    p75_us: float
    gb_per_s: float | None
    stable: bool


@dataclass(slots=True, eq=False)
class Accuracy(Cell):
    probe: bool
    condition: float | None
    ulp_error: float
    rel_error: float | None
    result: str
    exact: str
    true_value: float
    result_hash: str


@dataclass(slots=True, eq=False)
class Repetition(Cell):
    shape: str
    runs: int
    distinct_results: int
    result_hash: str
    varying_cells: int
    result_min: float
    result_max: float
    true_value: float
    wrong_runs: int
    max_ulp_error: float


@dataclass(slots=True, eq=False)
class Placing(Cell):
    """The input's rows in another batch."""

    batch: str
    runs: int  # how many rows were compared
    varying_cells: int  # how many of them had other bits


@dataclass(slots=True, eq=False)
class Simulation(Cell):
    system: str
    run: str
    trajectory: Sequence[float]


@dataclass(frozen=True)
class Results:
    """The five lists of measurements hold what was measured, and `failures` holds the rest.

    The rows of a search, measured or not, are in `searched` alone.
    """

    sites: Mapping[tuple[str, str], Site]  # by device and environment, in rank order
    variants: Sequence[Variant]
    timings: Sequence[Timing]
    accuracy: Sequence[Accuracy]
    repetitions: Sequence[Repetition]
    placings: Sequence[Placing]
    simulations: Sequence[Simulation]
    failures: Sequence[Cell]
    searched: Sequence[Cell]
    devices: Sequence[Mapping[str, Any]]
    architectures: Sequence[Mapping[str, Any]]

    def measured(self) -> Iterator[Cell]:
        return chain(self.timings, self.accuracy, self.repetitions, self.simulations)
