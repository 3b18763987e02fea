"""Bringing a table of an earlier format up to the present one, in memory."""

import pyarrow as pa

from reducelab.numerics.intervals import median_interval
from reducelab.tables.schemas import MEASUREMENTS, REAL, TABLES

_CELL = ("parameters", "input_shape", "axis", "width", "batch")
_CONDITIONS = ("sm_clock_mhz", "memory_clock_mhz", "throttled", "retaken", "other_processes")
_UNKNOWN_IN_1 = dict.fromkeys(MEASUREMENTS, _CELL) | {
    "timings": (*_CELL, *_CONDITIONS),
    "variants": ("shipped",),
}


def migrate(name: str, table: pa.Table, version: int) -> pa.Table:
    """Raises KeyError if the table lacks a column that its format had."""
    return _from_1(name, table) if version == 1 else table


def _from_1(name: str, table: pa.Table) -> pa.Table:
    columns = TABLES[name].columns
    for column in _UNKNOWN_IN_1.get(name, ()):
        table = table.append_column(column, pa.nulls(len(table), columns[column]))
    if name == "timings":
        samples = table["samples_us"].cast(columns["samples_us"]).fill_null([]).to_numpy()
        intervals = [median_interval(each) or (None, None) for each in samples]
        for end, column in enumerate(("ci_low_us", "ci_high_us")):
            table = table.append_column(column, pa.array([each[end] for each in intervals], REAL))
    return table.select(list(columns))
