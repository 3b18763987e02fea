"""Kernels with known verdicts: the rows of cases/cases.tsv and of frozen.tsv. None needs a GPU.

In frozen.tsv, `old` is replaced by `new` in the source first, and `sound` is any verdict that
exits 0. The kernels of the five questions are there, as their askers wrote them and cured.
"""

import math

import pytest

from diagnose.verdicts import WATCHED, checked, edited, kinds, rows_of
from reducelab.diagnose.findings import FAULTS

# `make test-slow` takes the slowest of cases.tsv, and all of frozen.tsv.
SLOW = ("serial_loop.cl", "cas_float_compare.cl", "pair_energy.cl", "row_sums_transposed.cl")


def assert_verdict(report, row):
    assert report.verdict in row["verdict"].replace("sound", "correct|rounding|no-fault").split("|")
    assert kinds(report.ranked)[:1] == [row["finding"]] or not row["finding"]
    assert report.cure or report.verdict in ("correct", "no-fault", "rounding")
    if report.verdict != "bug":
        assert not set(kinds(report.findings)) & set(FAULTS)


def cases(table):
    for row in rows_of(table):
        name = f"{row['file']} {row['flags']}{' edited' * bool(row.get('old'))}"
        marks = [pytest.mark.slow] * row["file"].endswith(SLOW)
        yield pytest.param(row, id=name, marks=marks + [WATCHED] * row["file"].endswith(".cl"))


@pytest.mark.parametrize("row", list(cases("cases/cases.tsv")))
def test_a_case_gets_its_verdict_and_finding(row):
    patience = " --timeout 2" if row["finding"] == "hang" else ""
    report = checked(f"cases/{row['file']}", row["flags"] + patience)
    assert_verdict(report, row)
    if row["right_value"]:
        right = float(row["right_value"])
        assert report.exact == right or (math.isnan(report.exact) and math.isnan(right))


@pytest.mark.slow
@pytest.mark.parametrize("row", list(cases("frozen.tsv")))
def test_a_frozen_case_keeps_its_verdict(row, tmp_path):
    old, new = (row[key].replace("\\n", "\n") for key in ("old", "new"))
    file = edited(row["file"], old, new, tmp_path) if old else row["file"]
    assert_verdict(checked(file, row["flags"]), row)
