"""What the measurements say of one variant, on one device, in one dtype."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from reducelab.errors import BEFORE_ANY_VARIANT
from reducelab.report import words
from reducelab.report.rows import Accuracy, Cell, Placing, Repetition, Results, Site, Variant, group
from reducelab.tables.statuses import FAULTS, NOT_TRIED

Input = tuple[object, ...]


@dataclass(slots=True)
class Evidence:
    probes: int = 0
    failed_probes: list[Accuracy] = field(default_factory=list)
    breakdown: Cell | None = None  # a status that is the kernel's fault
    # The rest leaves out the questions' experiments, which may use the asker's own launch.
    errors: dict[Input, float] = field(default_factory=dict)
    hard_inputs: set[Input] = field(default_factory=set)
    repetitions: list[Repetition] = field(default_factory=list)
    placings: list[Placing] = field(default_factory=list)

    @property
    def faulted(self) -> bool:
        return bool(self.failed_probes or self.breakdown)

    @property
    def sound(self) -> bool:
        return self.probes > 0 and not self.faulted

    def soundness(self) -> str:
        if cell := self.breakdown:
            cause = f" ({words.gist(cell.reason)})" if cell.reason else ""
            return f"{FAULTS[cell.status]} at {words.sizes([cell])}{cause}"
        if failed := self.failed_probes:
            probes = words.count(self.probes, "probe")
            return f"fails {len(failed)} of {probes}, at {words.sizes(failed)}"
        return "sound" if self.probes else "not probed"

    def worst(self, hard: bool) -> float | None:
        chosen = (e for key, e in self.errors.items() if (key in self.hard_inputs) == hard)
        return max(chosen, default=None)

    def error_text(self) -> str:
        if not self.errors:
            return "error not measured"
        if not any(self.errors.values()):
            return f"worst error {words.ulps(0)} on {words.count(len(self.errors), 'input')}"
        hard = len(self.hard_inputs)
        parts = [
            f"{words.ulps(worst)} on {words.count(inputs, f'{kind} input')}"
            for kind, inputs in (("ordinary", len(self.errors) - hard), ("hard", hard))
            if (worst := self.worst(kind == "hard")) is not None
        ]
        return f"worst error {words.listing(parts)}"

    @property
    def runs(self) -> int:
        return sum(row.runs for row in self.repetitions if row.runs > 1)

    @property
    def varied(self) -> bool:
        return any(row.distinct_results > 1 for row in self.repetitions)

    def launches(self) -> tuple[int, int]:
        """How many inputs ran under several launch shapes, and on how many the bits differed."""
        inputs = group(self.repetitions, lambda row: (row.job, row.input)).values()
        compared = [rows for rows in inputs if len(rows) > 1]
        return len(compared), sum(not same_bits(rows) for rows in compared)

    def batches(self) -> tuple[int, int]:
        """How many rows were compared in another batch, and how many of them had other bits."""
        rows = self.placings
        return sum(row.runs for row in rows), sum(row.varying_cells for row in rows)

    def add_error(self, row: Cell, error: float) -> None:
        key = row.input
        self.errors[key] = max(error, self.errors.get(key, 0))
        if row.hard:
            self.hard_inputs.add(key)


def same_bits(rows: Iterable[Accuracy | Repetition]) -> bool:
    hashes = set()
    for row in rows:
        if isinstance(row, Repetition) and row.distinct_results > 1:
            return False
        hashes.add(row.result_hash)
    return len(hashes) == 1


def blamed(cell: Cell) -> bool:
    """A process that died while making the input had not yet run the variant."""
    return cell.status in FAULTS and not (cell.reason or "").startswith(BEFORE_ANY_VARIANT)


def first_failure(cells: Iterable[Cell]) -> Cell:
    """The smallest that was really tried."""
    return min(cells, key=lambda cell: ((cell.reason or "").startswith(NOT_TRIED), cell.n))


class Dossier:
    """The evidence on every variant."""

    def __init__(self, results: Results) -> None:
        self.entries: dict[tuple[Site, Variant, str], Evidence] = defaultdict(Evidence)
        for row in results.accuracy:
            if row.probe:
                evidence = self.on(row)
                evidence.probes += 1
                if row.ulp_error > 0:
                    evidence.failed_probes.append(row)
            elif row.question is None:
                self.on(row).add_error(row, row.ulp_error)
        for repeated in results.repetitions:
            if repeated.question is None and not repeated.on_probe:
                evidence = self.on(repeated)
                evidence.repetitions.append(repeated)
                if repeated.shape == "default":
                    evidence.add_error(repeated, repeated.max_ulp_error)
        for placed in results.placings:
            if placed.question is None and not placed.on_probe:
                self.on(placed).placings.append(placed)
        for cell in filter(blamed, results.failures):
            evidence = self.on(cell)
            evidence.breakdown = first_failure([evidence.breakdown or cell, cell])

    def on(self, cell: Cell) -> Evidence:
        return self.entries[cell.site, cell.variant, cell.dtype]

    def ranked(self, cell: Cell) -> bool:
        return cell.variant.competes and self.on(cell).sound

    def repeatable(self, cell: Cell) -> bool:
        """Seen to repeat, and for a reason: floats added in any order may repeat by luck."""
        evidence = self.on(cell)
        expected = cell.variant.repeats != "never" or cell.dtype.startswith("int")
        return expected and evidence.runs > 0 and not evidence.varied
