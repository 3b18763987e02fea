"""Finding the same cell in two runs, whose jobs, drivers and even cards may differ."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from reducelab.tables.compare.finding import Finding
from reducelab.tables.schemas import CELL_KEY, TABLES
from reducelab.tables.store import Row

Rows = Sequence[Row]


def grouped(rows: Iterable[Row], key: Callable[[Row], Hashable]) -> dict[Any, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return dict(groups)


class Run:
    """One side of a comparison. Its rows gain `setup` and `claims`, from the other tables."""

    def __init__(self, tables: Mapping[str, pa.Table]) -> None:
        self._tables = tables
        self.devices = sorted(tables["devices"].to_pylist(), key=lambda d: d["measured_at"] or "")
        self._setups = {(d["device"], d["environment"]): d for d in self.devices}
        variants = tables["variants"].drop_columns("sources").to_pylist()
        self._claims = {self._variant_key(row): row for row in variants}

    @staticmethod
    def _variant_key(row: Row) -> tuple[str, ...]:
        return tuple(row[column] for column in TABLES["variants"].key)

    def rows(self, table: str) -> list[Row]:
        rows: list[Row] = self._tables[table].to_pylist()
        for row in rows:
            row["setup"] = self._setups.get((row["device"], row["environment"]), {})
            row["claims"] = self._claims.get(self._variant_key(row), {})
        return rows


@dataclass(frozen=True)
class Pair:
    """One cell's rows on each side. A merged folder may hold several runs of it."""

    table: str
    old: Rows
    new: Rows
    device: str
    ambiguous: bool = False  # one side holds several sources, none of them the other side's

    @property
    def row(self) -> Row:
        return (self.old or self.new)[0]

    @property
    def comparable(self) -> bool:
        rows = [*self.old, *self.new]
        return (
            bool(self.old and self.new)
            and not self.ambiguous
            and all(row["status"] == "ok" for row in rows)
            and len({row["input_hash"] for row in rows}) == 1
        )

    @property
    def faulty(self) -> bool:
        return bool(self.row["claims"].get("role") == "faulty")

    def differs(self, column: str) -> bool:
        return {row[column] for row in self.old} != {row[column] for row in self.new}

    def finding(
        self, verdict: str, regression: bool, message: str, ratio: float | None = None
    ) -> Finding:
        """Nothing that a variant which is faulty on purpose does is a regression."""
        cell = {axis: self.row[axis] for axis in axes(self.table) if self.row[axis] is not None}
        if self.old and self.new and self.differs("source_hash"):
            message += "; its source changed"
        if regression and self.faulty:
            regression, message = False, f"{message}; it is faulty on purpose"
        return Finding(verdict, regression, "cell", self.table, self.device, cell, message, ratio)


def axes(table: str) -> list[str]:
    """What names a cell on one device. Experiments differ in settings, such as the block."""
    return ["experiment", *(column for column in TABLES[table].key if column not in CELL_KEY[:2])]


def _model(row: Row) -> tuple[str, str, str]:
    """One CPU under two OpenCL platforms is two devices with one name."""
    platform = dict(row["setup"].get("versions") or ()).get("platform", "")
    return row["backend"], row["device_name"], platform.partition(",")[0]


def _match(old: Rows, new: Rows, column: str) -> Iterator[tuple[Rows, Rows]]:
    """Like with like by `column`, and then all that is left with all that is left."""
    common = {row[column] for row in old} & {row[column] for row in new}
    for value in sorted(common, key=str):
        yield [r for r in old if r[column] == value], [r for r in new if r[column] == value]
    rest = [r for r in old if r[column] not in common], [r for r in new if r[column] not in common]
    if any(rest):
        yield rest


def _current(rows: Rows) -> Rows:
    """Of several runs of a cell, those under the latest driver; of those, any that measured it."""
    if len(rows) < 2:
        return rows
    latest = max(rows, key=lambda row: row["setup"].get("measured_at") or "")["environment"]
    rows = [row for row in rows if row["environment"] == latest]
    return [row for row in rows if row["status"] == "ok"] or rows


def pair_cells(table: str, old_run: Run, new_run: Run) -> list[Pair]:
    columns = axes(table)

    def cell(row: Row) -> Hashable:
        return _model(row), *(row[column] for column in columns)

    olds, news = grouped(old_run.rows(table), cell), grouped(new_run.rows(table), cell)
    pairs = []
    for key in olds | news:
        for on_old, on_new in _match(olds.get(key, []), news.get(key, []), "device"):
            device = (on_old or on_new)[0]["device"]
            for same_input in _match(_current(on_old), _current(on_new), "input_hash"):
                for old, new in _match(*same_input, "source_hash"):
                    several = any(len({r["source_hash"] for r in side}) > 1 for side in (old, new))
                    pairs.append(Pair(table, old, new, device, several))
    return pairs


def describe_pairing(pairs: Iterable[Pair], old_run: Run, new_run: Run) -> list[str]:
    """Which devices stood in for which, and what changed about them."""
    met = {
        (old["device"], old["environment"], new["device"], new["environment"]): (old, new)
        for pair in pairs
        for old in pair.old
        for new in pair.new
    }
    notes = []
    for old, new in met.values():
        if old["device"] != new["device"]:
            notes.append(
                f"{old['device']} is compared with {new['device']}, matched by model and backend "
                f"({old['device_name']}, {old['backend']}). Two such devices can differ in speed."
            )
        before, after = (
            {**dict(row["setup"].get("versions") or ()), "units": row["setup"].get("units")}
            for row in (old, new)
        )
        changes = [
            f"{name} {before.get(name)} -> {after.get(name)}"
            for name in before | after
            if before.get(name) != after.get(name)
        ]
        if changes:
            notes.append(f"{old['device']}: {'; '.join(changes)}.")
    for side, run in (("OLD", old_run), ("NEW", new_run)):
        notes += [
            f"In {side}, {d['device_name']} is {d['status']} through {d['backend']}. {d['reason']}"
            for d in run.devices
            if d["status"] in ("unusable", "missing")
        ]
        environments = {(d["device"], d["environment"]) for d in run.devices if d["status"] == "ok"}
        if len(environments) > len({device for device, _ in environments}):
            notes.append(f"{side} holds a device under several drivers. Each cell uses its latest.")
    return list(dict.fromkeys(notes))
