"""Joining sets of tables by their keys.

The result depends only on which rows went in, and not on their order or on how often they came.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reducelab.errors import UserError
from reducelab.tables.missing import is_made_good
from reducelab.tables.schemas import MEASUREMENTS, TABLES, identity
from reducelab.tables.store import Row, from_rows, read_table, write_table

# Of two descriptions of one device or one build, that which says more is kept.
STATUS_RANK = {"ok": 2, "missing": 0, "not-testable": 0}


def merge_tables(sources: Sequence[Path], output: Path) -> dict[str, int]:
    """Write the union of the tables in the folders `sources`, and count each table's rows.

    One table is in memory at a time, so `output` should be a scratch folder: a damaged source
    can come to light after some of it has been written.
    """
    counts: dict[str, int] = {}
    measured: set[tuple[str, ...]] = set()
    for name in sorted(TABLES, key=lambda name: name == "devices"):
        parts = [read_table(name, folder / f"{name}.parquet") for folder in sources]
        if name in MEASUREMENTS:
            table = _measurements(name, parts, sources)
            place = ["target", "backend", "device", "experiment"]
            places = table.group_by(place).aggregate([]).to_pylist()
            measured |= {tuple(row[column] for column in place) for row in places}
        else:
            by_source = [part.to_pylist() for part in parts]
            rows = [
                row
                for rows in by_source
                for row in rows
                if row.get("status") != "missing" or not is_made_good(row, by_source, measured)
            ]
            table = _descriptions(name, rows)
        write_table(table.combine_chunks(), output / f"{name}.parquet")
        counts[name] = table.num_rows
        del parts, table
        pa.default_memory_pool().release_unused()
    return counts


def mixed_sources(folder: Path) -> list[str]:
    """The variants that the tables hold in more than one version."""
    versions = defaultdict(set)
    for row in read_table("variants", folder / "variants.parquet").to_pylist():
        versions[f"{row['op']}/{row['variant']}", row["backend"]].add(row["source_hash"])
    return sorted({name for (name, _), hashes in versions.items() if len(hashes) > 1})


def _descriptions(name: str, rows: Sequence[Row]) -> pa.Table:
    """One row a key, of a small table whose rows two runs may both hold, worded differently."""

    def preference(row: Row) -> tuple[int, str, int, str]:
        rank = STATUS_RANK.get(row.get("status", ""), 1)
        known = sum(value is not None for value in row.values())
        return rank, row.get("measured_at") or "", known, repr(row)

    key = TABLES[name].key
    best = {tuple(row[column] for column in key): row for row in sorted(rows, key=preference)}
    return from_rows(name, best.values()).sort_by([(column, "ascending") for column in key])


def _measurements(name: str, parts: Sequence[pa.Table], sources: Sequence[Path]) -> pa.Table:
    """Every measurement once. A key holds its job's random id, so only a copy can repeat it."""
    table = pa.concat_tables(parts)
    key = identity(name)
    order = pc.sort_indices(table, [(column, "ascending") for column in key]).to_numpy()
    repeats = np.arange(1, len(order))
    for column in key:
        this, previous = table[column].take(order[repeats]), table[column].take(order[repeats - 1])
        both_null = pc.and_(this.is_null(), previous.is_null())
        repeats = repeats[pc.coalesce(pc.equal(this, previous), both_null).to_numpy()]
    for column in table.column_names:
        this, previous = table[column].take(order[repeats]), table[column].take(order[repeats - 1])
        if (at := _first_difference(this, previous)) is not None:
            pair = order[[repeats[at] - 1, repeats[at]]]
            ends = np.cumsum([part.num_rows for part in parts])
            first, second = (sources[k] for k in np.searchsorted(ends, pair, side="right"))
            row = table.slice(int(pair[0]), 1).to_pylist()[0]
            raise UserError(
                f"{first / name}.parquet and {second / name}.parquet disagree about {column} in "
                f"the same measurement (job {row['job']}, {row['variant']}, n = {row['n']}). "
                "One of them has been edited or damaged."
            )
    return table.take(np.delete(order, repeats))


def _first_difference(these: pa.ChunkedArray, those: pa.ChunkedArray) -> int | None:
    if these.equals(those):
        return None
    # As text, NaN equals NaN.
    pairs = enumerate(zip(these.to_pylist(), those.to_pylist(), strict=True))
    return next((at for at, (this, that) in pairs if repr(this) != repr(that)), None)
