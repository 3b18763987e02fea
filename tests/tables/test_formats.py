"""Format 1 opens whole, alone and beside format 2. The H100's stored samples are in format 1."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from scipy import stats

from reducelab.cli import main
from reducelab.errors import UserError
from reducelab.numerics.intervals import median_interval
from reducelab.tables.merge import merge_tables
from reducelab.tables.schemas import TABLES
from reducelab.tables.store import read_table, read_tables

H100 = Path(__file__).with_name("h100") / "first.parquet"
FORMAT_1 = Path(__file__).with_name("format1")  # some rows of each table that 0.1.0 published


@pytest.mark.parametrize("n", [*range(6, 70), 100, 999, 2000])
def test_the_interval_is_the_narrowest_that_covers_95_percent(n):
    low, high = median_interval(np.random.default_rng(n).permutation(n).tolist())
    assert low + high == n - 1
    assert stats.binom.cdf(low, n, 0.5) <= 0.025 < stats.binom.cdf(low + 1, n, 0.5)


@pytest.mark.parametrize("n", range(6))
def test_fewer_than_six_samples_have_no_interval(n):
    assert median_interval([1.0] * n) is None


@pytest.mark.parametrize("name", TABLES)
def test_every_column_of_format_1_survives(name):
    stored = pq.read_table(FORMAT_1 / "tables" / f"{name}.parquet")
    assert stored.schema.metadata[b"reducelab.format"] == b"1"
    table = read_table(name, FORMAT_1 / "tables" / f"{name}.parquet")
    assert table.schema.equals(TABLES[name].schema(), check_metadata=True)
    pd.testing.assert_frame_equal(table.select(stored.column_names).to_pandas(), stored.to_pandas())
    assert len(table) == len(stored) > 0


def test_format_1_gives_a_report(tmp_path):
    assert main(["report", str(FORMAT_1), "-o", str(tmp_path / "report.html")]) == 0
    assert "H200 via CUDA" in (tmp_path / "report.html").read_text()


def test_the_interval_is_filled_from_the_stored_samples():
    assert pq.read_schema(H100).metadata[b"reducelab.format"] == b"1"
    rows = read_table("timings", H100).to_pylist()
    assert len(rows) == 90
    for row in rows:
        assert (row["ci_low_us"], row["ci_high_us"]) == median_interval(row["samples_us"])
        assert row["parameters"] is row["throttled"] is row["other_processes"] is None


@pytest.mark.parametrize("column", ["samples_us", "status"])
def test_a_format_1_table_without_one_of_its_columns_is_damaged(tmp_path, column):
    pq.write_table(pq.read_table(H100).drop_columns(column), tmp_path / "t.parquet")
    with pytest.raises(UserError, match="is damaged"):
        read_table("timings", tmp_path / "t.parquet")


def test_the_commands_take_both_formats_together(results, tmp_path):
    old = results(1, sizes=[1024])
    old.edit("timings", {"variant": "atomic"}, status="hang", samples_us=None)
    old.write(tmp_path / "old", version=1)
    results(2, sizes=[1024]).edit("variants", {}, shipped=False).write(tmp_path / "new")
    folders = [str(tmp_path / name) for name in ("old", "new")]
    assert main(["compare", *folders]) == 0
    assert main(["merge", *folders, "-o", str(tmp_path / "all")]) == 0
    merged = read_tables(tmp_path / "all" / "tables")
    assert len(merged["timings"]) == 14
    assert set(merged["variants"]["shipped"].to_pylist()) == {False}
    merge_tables([tmp_path / "old" / "tables", tmp_path / "all" / "tables"], tmp_path / "again")
    assert read_tables(tmp_path / "again") == merged


def test_settings_are_rows_of_their_own_that_pandas_can_pivot(results, tmp_path):
    made = results(1, sizes=[1024])
    made.rows["timings"] = [
        made.rows["timings"][0]
        | {"parameters": json.dumps({"BLOCK": block, "ITEMS": items}), "median_us": block / items}
        for block in (64, 128)
        for items in (1, 2)
    ]
    merge_tables([made.write(tmp_path) / "tables"], tmp_path / "merged")
    rows = pd.read_parquet(tmp_path / "merged" / "timings.parquet")
    rows = rows.join(rows.parameters.map(json.loads).apply(pd.Series))
    grid = rows.pivot(index="BLOCK", columns="ITEMS", values="median_us")
    assert grid.to_numpy().tolist() == [[64, 32], [128, 64]]
