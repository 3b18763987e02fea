"""The comparison on stored samples from three runs of one config on an H100.

In `slowed` the kernel `mine` was edited, and takes about 10% longer at the largest size.
"""

import itertools
from pathlib import Path

import pytest

from reducelab.tables.compare import compare_tables
from reducelab.tables.schemas import TABLES
from reducelab.tables.store import from_rows, read_table

RUNS = ("first", "second", "slowed")


def run(name, keep=lambda row: True, slower=lambda row: False):
    rows = read_table("timings", Path(__file__).with_name("h100") / f"{name}.parquet").to_pylist()
    for row in filter(slower, rows):
        row["samples_us"] = [1.1 * sample for sample in row["samples_us"]]
    tables = {table: from_rows(table, []) for table in TABLES}
    return tables | {"timings": from_rows("timings", filter(keep, rows))}


@pytest.mark.parametrize(("old", "new"), list(itertools.permutations(RUNS, 2)))
@pytest.mark.parametrize("caches", [("cold", "warm"), ("cold",)])
@pytest.mark.parametrize("largest", [2**16, 2**20, 2**26])
def test_unchanged_kernels_pass(old, new, caches, largest):
    def keep(row):
        return row["variant"] != "mine" and row["cache"] in caches and row["n"] <= largest

    comparison = compare_tables(run(old, keep), run(new, keep))
    assert comparison.compared["timings"] >= 16
    assert comparison.regressions == comparison.undecided == []


@pytest.mark.parametrize("old", RUNS[:2])
def test_the_kernel_that_was_really_slowed_fails_alone(old):
    found = compare_tables(run(old), run("slowed")).regressions
    assert {(f.verdict, f.cell["variant"]) for f in found} == {("slower", "mine")}


@pytest.mark.parametrize("variant", ["tuned", "two_pass", "cub", "read_ceiling"])
def test_ten_percent_added_to_one_variant_fails(variant):
    slowed = run("second", slower=lambda row: row["variant"] == variant)
    assert {f.cell["variant"] for f in compare_tables(run("first"), slowed).regressions} == {
        variant
    }


def test_ten_percent_added_to_everything_fails():
    found = compare_tables(run("first"), run("second", slower=lambda row: True)).regressions
    assert {"device", "cell"} <= {finding.scope for finding in found}
