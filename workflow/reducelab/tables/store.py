"""Writing and reading the Parquet tables."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from reducelab.errors import UserError
from reducelab.files import replacing
from reducelab.tables.migrations import migrate
from reducelab.tables.schemas import FORMAT_VERSION, TABLES

Row = dict[str, Any]


def from_rows(name: str, rows: Iterable[Mapping[str, Any]]) -> pa.Table:
    """A table from rows that may leave columns out, but may not invent any."""
    rows = list(rows)
    unknown = {column for row in rows for column in row} - TABLES[name].columns.keys()
    if unknown:
        raise KeyError(f"{name} has no column {sorted(unknown)}")
    return pa.Table.from_pylist(rows, schema=TABLES[name].schema())


def write_table(table: pa.Table, path: Path) -> None:
    with replacing(path) as draft:
        pq.write_table(table, draft, compression="zstd", write_page_checksum=True)


def read_table(name: str, path: Path) -> pa.Table:
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            table = file.read()
    except FileNotFoundError:
        raise UserError(f"{path} is missing.") from None
    except (OSError, ValueError, pa.ArrowException) as error:
        raise UserError(f"{path} is damaged: {error}") from None
    version = (table.schema.metadata or {}).get(b"reducelab.format", b"")
    if not version.isdigit():
        raise UserError(f"{path} is not a reducelab table: it states no format version.")
    if int(version) > FORMAT_VERSION:
        raise UserError(
            f"{path} is in format {int(version)}, and this reducelab reads up to format "
            f"{FORMAT_VERSION}. Upgrade reducelab."
        )
    schema = TABLES[name].schema()
    try:
        return migrate(name, table, int(version)).cast(schema)
    except (KeyError, ValueError, pa.ArrowException):
        raise UserError(
            f"{path} is damaged: its columns are not those of the {name} table."
        ) from None


def read_tables(folder: Path) -> dict[str, pa.Table]:
    return {name: read_table(name, folder / f"{name}.parquet") for name in TABLES}
