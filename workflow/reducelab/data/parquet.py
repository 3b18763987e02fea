"""A Parquet file's column, several columns as a matrix, or a column of lists as its rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from reducelab.data.datafile import DataFile, choose
from reducelab.data.numerals import MARGIN, TOTAL, is_a
from reducelab.errors import UserError
from reducelab.numerics.dtypes import FLOATS, Array

LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def open_table(file: DataFile) -> tuple[np.dtype[Any], tuple[int, ...], Callable[[], Array]]:
    """The dtype, the shape, and the call that reads the values."""
    with pq.ParquetFile(file.path) as table:
        schema, rows = table.schema_arrow, table.metadata.num_rows
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        index = [name for name in index if name in schema.names]
        names = _chosen(file, schema.names, index)
        shape: tuple[int, ...] = (rows, len(names)) if names[1:] else (rows,)
        if listed := not names[1:] and isinstance(schema.field(names[0]).type, LISTS):
            first = next(table.iter_batches(1, columns=names), None)
            shape = (rows, len(first[0][0].as_py() or ()) if first else 0)
    gappy = {c.path_in_schema for c in chunks if c.statistics and c.statistics.null_count}
    types = {name: schema.field(name).type for name in names}
    kinds = {
        name: _kind(file, name, stored.value_type if listed else stored, name in gappy)
        for name, stored in types.items()
    }

    def load() -> Array:
        with pq.ParquetFile(file.path) as table:
            values, labels = table.read(names), table.read(index[:1])
        for label in (last for each in labels.columns for last in each[-1:].to_pylist()):
            if label == MARGIN or (label != "sum" and is_a(TOTAL, str(label))):
                raise UserError(f"its last row, {label!r}, is a totals row; delete or rename it")
        columns = [
            _flat(values[name], name, shape[1]) if listed else values[name] for name in names
        ]
        arrays = [_numbers(file, n, c, kinds[n]) for n, c in zip(names, columns, strict=True)]
        return np.column_stack(arrays) if names[1:] else arrays[0]

    return np.result_type(*(kind.to_pandas_dtype() for kind in kinds.values())), shape, load


def _chosen(file: DataFile, names: list[str], index: list[str]) -> list[str]:
    """The index that pandas adds is read only by name."""
    if wanted := file.columns or ([file.column] if file.column else []):
        return [choose("column", name, names) for name in wanted]
    others = [name for name in names if name not in (*index, file.besides)]
    return others if others and file.columns is not None else [choose("column", None, others)]


def _kind(file: DataFile, name: str, stored: pa.DataType, has_nulls: bool) -> pa.DataType:
    kind = stored
    if pa.types.is_decimal(stored):
        kind = pa.float64() if stored.scale or file.dtype in FLOATS else pa.int64()
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)):
        advice = "; name the `column` or `columns` to read" * (file.columns == ())
        raise UserError(f"column {name!r} holds {kind}, not numbers{advice}")
    return pa.float64() if has_nulls and not pa.types.is_floating(kind) else kind  # it has a NaN


def _flat(column: pa.ChunkedArray, name: str, width: int) -> pa.ChunkedArray:
    lengths = np.asarray(pc.list_value_length(column).fill_null(0))
    if (odd := lengths != width).any():
        at = int(odd.argmax())
        raise UserError(f"in column {name!r}, row {at} has {lengths[at]} values and row 0 {width}")
    return pc.list_flatten(column)


def _numbers(file: DataFile, name: str, column: pa.ChunkedArray, kind: pa.DataType) -> Array:
    whole = pa.types.is_integer(column.type)
    if pa.types.is_decimal(column.type):  # Arrow rounds correctly from text, not from a decimal.
        column = column.cast(pa.string())
    if column.null_count:
        problem = f"column {name!r} lacks {column.null_count:,} of its values"
        if not pa.types.is_floating(kind) or (
            whole and np.abs(column.drop_null()).max(initial=0) > 2**53
        ):
            raise UserError(f"{problem}; fill or remove them")
        file.warn(f"{problem}, which are read as NaN")
    return np.asarray(column.cast(kind).to_numpy())
