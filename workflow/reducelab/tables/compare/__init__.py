"""What changed between two sets of results. docs/compare.md explains each verdict."""

from collections.abc import Collection, Mapping

import pyarrow as pa

from reducelab.tables.compare import presence, speed, values
from reducelab.tables.compare.finding import Comparison
from reducelab.tables.compare.pairing import Run, describe_pairing, pair_cells
from reducelab.tables.schemas import MEASUREMENTS


def compare_tables(
    old_tables: Mapping[str, pa.Table],
    new_tables: Mapping[str, pa.Table],
    threshold: float = 0.05,
    only: Collection[str] = MEASUREMENTS,
) -> Comparison:
    """`threshold` is the smallest relative change of time that counts, in the tables `only`."""
    old, new = Run(old_tables), Run(new_tables)
    pairs = {table: pair_cells(table, old, new) if table in only else [] for table in MEASUREMENTS}
    comparable = {
        table: [pair for pair in each if pair.comparable] for table, each in pairs.items()
    }
    timed, drifts = speed.judge(comparable["timings"], threshold)
    every_pair = [pair for each in pairs.values() for pair in each]
    findings = [
        *timed,
        *values.judge(comparable["accuracy"], comparable["determinism"]),
        *presence.judge([pair for pair in every_pair if not pair.comparable], old, new),
    ]
    return Comparison(
        compared={table: len(each) for table, each in comparable.items()},
        notes=[*describe_pairing(every_pair, old, new), *drifts],
        findings=findings,
    )
