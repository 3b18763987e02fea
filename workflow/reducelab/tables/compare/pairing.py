"""Finding the same cell in two runs, whose jobs, drivers and even cards may differ."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from reducelab.tables.compare.finding import Finding
from reducelab.tables.schemas import AXES, CELL_KEY, TABLES
from reducelab.tables.settings import SEARCH, setting_text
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

    def rows(self, table: str, searched: bool = False) -> list[Row]:
        """A search's own rows are apart: only its winners were measured with care."""
        of_search = pc.fill_null(pc.ends_with(self._tables[table]["experiment"], SEARCH), False)
        rows: list[Row] = self._tables[table].filter(pc.equal(of_search, searched)).to_pylist()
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
    retuned: bool = False  # NEW measured the variant on this input, but with other settings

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
        if self.old and self.new and self.differs("parameters"):
            cell.pop("parameters", None)
            message += f"; {_settings(self.old)} -> {_settings(self.new)}"
        if self.old and self.new and self.differs("source_hash"):
            message += "; its source changed"
        if regression and self.faulty:
            regression, message = False, f"{message}; it is faulty on purpose"
        return Finding(verdict, regression, "cell", self.table, self.device, cell, message, ratio)


def _settings(rows: Rows) -> str:
    return " and ".join(sorted({setting_text(row["parameters"]) for row in rows}))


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


def _fastest(rows: Rows) -> list[Row]:
    """Of each job's settings, only the one that took the least time."""

    def time(row: Row) -> float:
        return row["median_us"] if row["status"] == "ok" else math.inf

    jobs = grouped(rows, lambda row: (row["job"], row["device"]))
    best = {job: min(own, key=time)["parameters"] for job, own in jobs.items()}
    return [row for row in rows if row["parameters"] == best[row["job"], row["device"]]]


def _search(row: Row) -> Hashable:
    """The rows that one choice of winners leaves. Probes serve the winners of every input."""
    columns = ("op", "variant", "dtype") if row.get("probe") else AXES
    return _model(row), row["experiment"], *(row[c] for c in columns if c != "parameters")


def _winners(rows: Rows) -> dict[Hashable, set[str | None]]:
    measured = grouped((row for row in rows if row["status"] == "ok"), _search)
    return {key: {row["parameters"] for row in own} for key, own in measured.items()}


def pair_cells(table: str, old_run: Run, new_run: Run) -> list[Pair]:
    """Two searches may pick different winners.

    So the fastest time meets the fastest, and a probe, which has one right answer, meets it under
    any setting. Other values meet only under equal settings.
    """
    columns = [axis for axis in axes(table) if axis != "parameters"]

    def cell(row: Row) -> Hashable:
        setting = None if table == "timings" or row.get("probe") else row["parameters"]
        return _model(row), setting, *(row[column] for column in columns)

    sides = old_run.rows(table), new_run.rows(table)
    olds, news = (grouped(rows, cell) for rows in sides)
    if table == "timings":
        olds, news = ({key: _fastest(own) for key, own in side.items()} for side in (olds, news))
    before, after = map(_winners, sides)
    changed = {key for key in before.keys() & after.keys() if before[key] != after[key]}
    pairs = []
    for key in olds | news:
        for on_old, on_new in _match(olds.get(key, []), news.get(key, []), "device"):
            device = (on_old or on_new)[0]["device"]
            for same_input in _match(_current(on_old), _current(on_new), "input_hash"):
                for old, new in _match(*same_input, "source_hash"):
                    several = any(len({r["source_hash"] for r in side}) > 1 for side in (old, new))
                    retuned = not new and _search(old[0]) in changed
                    pairs.append(Pair(table, old, new, device, several, retuned))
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
