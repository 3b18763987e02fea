"""From Arrow tables to rows, giving every device and every source a label of its own."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from reducelab.report.rows import (
    BACKENDS,
    UNDESCRIBED,
    Accuracy,
    Cell,
    Placing,
    Repetition,
    Results,
    Simulation,
    Site,
    Timing,
    Variant,
    place,
)
from reducelab.tables.privacy import shareable
from reducelab.tables.schemas import MEASUREMENTS, TABLES
from reducelab.tables.settings import SEARCH, setting_text
from reducelab.tables.store import read_tables

C = TypeVar("C", bound=Cell)
Row = Mapping[str, Any]

_SOURCE = TABLES["variants"].key
_BRANDING = re.compile(r"^NVIDIA |\((?:R|TM)\)| Processor$")


def shared_tables(folder: Path) -> dict[str, pa.Table]:
    return {name: shareable(table) for name, table in read_tables(folder).items()}


def load(tables: Mapping[str, pa.Table]) -> Results:
    devices = tables["devices"].to_pylist()
    measurements = [tables[name] for name in MEASUREMENTS]
    sites = _sites(measurements, devices)
    variants = _variants(measurements, tables["variants"].to_pylist())

    @cache
    def built(parameters: str | None, arch: str | None, *source: str) -> Variant:
        if parameters:
            variant = built(None, arch, *source)
            label = f"{variant.label} {setting_text(parameters)}"
            return replace(variant, label=label, parameters=parameters, setting_of=variant)
        variant = variants[source]
        if arch and arch.startswith("compute_"):
            return replace(variant, label=f"{variant.label} ({arch})", built_for=arch)
        return variant

    def cells(kind: type[C], table: pa.Table, ok: bool) -> list[C]:
        wanted = [field.name for field in fields(kind)][2:]
        keys = ("device", "environment", "parameters", "arch", *_SOURCE)
        measured = pc.fill_null(pc.equal(table["status"], "ok"), False)
        table = table.select(list({*wanted, *keys})).filter(measured if ok else pc.invert(measured))
        columns = {name: _values(table[name]) for name in table.column_names}
        where = (sites[key] for key in zip(columns["device"], columns["environment"], strict=True))
        what = map(built, *(columns[name] for name in keys[2:]))
        return list(map(kind, where, what, *(columns[name] for name in wanted)))

    searched: list[Cell] = []

    def final(rows: list[C]) -> list[C]:
        """Set the rows of searches aside."""
        kept: list[C] = []
        for row in rows:
            (searched if (row.experiment or "").endswith(SEARCH) else kept).append(row)
        return kept

    timings = [row for row in cells(Timing, tables["timings"], True) if row.median_us > 0]
    repeats, placed = tables["determinism"], pc.field("batch").is_valid()
    return Results(
        sites=sites,
        variants=list(variants.values()),
        timings=final(timings),
        accuracy=final(cells(Accuracy, tables["accuracy"], True)),
        repetitions=final(cells(Repetition, repeats.filter(~placed), True)),
        placings=final(cells(Placing, repeats.filter(placed), True)),
        simulations=cells(Simulation, tables["simulations"], True),
        failures=final([cell for table in measurements for cell in cells(Cell, table, False)]),
        searched=searched,
        devices=devices,
        architectures=tables["architectures"].to_pylist(),
    )


def _values(column: pa.ChunkedArray) -> list[Any]:
    """A column as a list in which equal values are one object, so that a million rows fit."""
    if pa.types.is_list(column.type):
        return list(column.to_pylist())
    coded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    values = coded.dictionary.to_pylist()
    return [values[index] for index in coded.indices.to_numpy().tolist()]


def _tally(tables: Sequence[pa.Table], columns: Sequence[str]) -> Counter[tuple[Any, ...]]:
    rows: Counter[tuple[Any, ...]] = Counter()
    for table in tables:
        counted = table.group_by(list(columns), use_threads=False).aggregate([([], "count_all")])
        for row in counted.to_pylist():
            rows[tuple(row[column] for column in columns)] += row["count_all"]
    return rows


def _sites(tables: Sequence[pa.Table], devices: Sequence[Row]) -> dict[tuple[str, str], Site]:
    described = {(row["device"], row["environment"]): row for row in devices}
    found = []
    tally = _tally(tables, ("device", "environment", "device_name", "backend"))
    for (device, environment, name, backend), rows in tally.items():
        about = described.get((device, environment), {})
        order = (about.get("kind") == "cpu", place(backend, BACKENDS), name, -rows, device)
        found.append((order, environment, backend, about.get("hardware") or device))
    sites: dict[tuple[str, str], Site] = {}
    taken: Counter[str] = Counter()
    for (cpu, _, name, _, device), environment, backend, hardware in sorted(found):
        name = _BRANDING.sub("", name).strip()
        if cpu and "CPU" not in name:
            name += " CPU"
        label = f"{name} via {BACKENDS.get(backend, backend)}"
        taken[label] += 1
        if taken[label] > 1:
            label += f" #{taken[label]}"
        sites[device, environment] = Site(device, label, name, backend, cpu, hardware, len(sites))
    return sites


def _variants(tables: Sequence[pa.Table], rows: Sequence[Row]) -> dict[tuple[str, ...], Variant]:
    described: dict[tuple[str, ...], Row] = {key: {} for key in _tally(tables, _SOURCE)}
    measured = set(described)
    versions = Counter(key[:3] for key in measured)
    described |= {tuple(row[column] for column in _SOURCE): row for row in rows}
    variants = {}
    for key, row in described.items():
        op, name, backend, source_hash = key
        alone = versions[key[:3]] == (key in measured)  # no other source of its name was measured
        variants[key] = Variant(
            op=op,
            name=name,
            label=name if alone else f"{name} [{source_hash[:6]}]",
            backend=backend,
            source_hash=source_hash,
            role=row.get("role") or UNDESCRIBED,
            users=row.get("shipped") is False,
            family=row.get("family") or "other",
            about=row.get("about") or "",
            repeats=row.get("repeats") or "never",
            exact=bool(row.get("exact")),
            cure=row.get("cure"),
            finished_on_host=bool(row.get("finished_on_host")),
            sources=dict(row.get("sources") or ()),
        )
    return variants
