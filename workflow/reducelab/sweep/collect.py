"""The job that gathers every other job's rows into the tables."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from reducelab.backends import BACKENDS
from reducelab.catalogue.variants import Catalogue, Variant
from reducelab.hashing import digest
from reducelab.tables.privacy import without_folders
from reducelab.tables.schemas import TABLES
from reducelab.tables.store import Row, from_rows, write_table

LONGEST_REASON = 2000


@dataclass(frozen=True)
class Collection:
    command: str
    config: str
    kernels: Sequence[str]
    variants: Sequence[tuple[str, str, str]]  # op, name, backend
    finished: Sequence[Path] = ()  # of a partial sweep, the files of rows that exist
    missing: Sequence[Row] = ()  # and the `devices` rows for those that do not


def run(collection: Collection, output: Path, inputs: Sequence[Path]) -> None:
    """Write the tables into the folder `output`."""
    rows: dict[str, list[Row]] = {name: [] for name in TABLES}
    rows["devices"] += collection.missing
    for path in (*inputs, *collection.finished):
        for name, more in json.loads(path.read_bytes()).items():
            rows[name] += more
    catalogue = Catalogue(collection.kernels)
    rows["variants"] = [
        _variant_row(catalogue.get(op, name)[backend]) for op, name, backend in collection.variants
    ]
    provenance = {"command": collection.command, "config": collection.config}
    for row in rows["devices"]:
        row.update(provenance, sweep=digest(provenance))
    for row in {row["device"]: row for row in rows["devices"]}.values():
        if row["status"] == "ok":
            rows["architectures"] += BACKENDS[row["backend"]].architecture_rows(row)
    for name, table in TABLES.items():
        # Every job lists its devices, and datasets of one size share their probe of the edges.
        unique: dict[tuple[object, ...], Row] = {}
        for row in rows[name]:
            # The other columns that could hold a path are made without its folders.
            if row.get("flags"):
                row["flags"] = without_folders(row["flags"])
            if row.get("reason"):
                row["reason"] = without_folders(row["reason"])[:LONGEST_REASON]
            key = tuple(row.get(column) for column in table.key)
            if key not in unique or row.get("ulp_error"):
                unique[key] = row
        write_table(from_rows(name, unique.values()), output / f"{name}.parquet")


def _variant_row(variant: Variant) -> Row:
    manifest = variant.manifest
    return {
        "op": variant.op,
        "variant": variant.name,
        "backend": variant.backend,
        "source_hash": variant.source_hash,
        **{
            key: manifest.get(key)
            for key in ("role", "family", "about", "repeats", "exact", "cure")
        },
        "finished_on_host": variant.finished_on_host,
        "sources": variant.files,
    }
