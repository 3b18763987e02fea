"""Batch invariance, from the batches that are made to the report and to `compare`."""

import numpy as np
import pytest
import yaml

from reducelab.ops import OPS
from reducelab.ops.inputs import Input
from reducelab.report.findings import Findings
from reducelab.report.sections import explorer
from reducelab.report.words import plain
from reducelab.tables.compare import compare_tables
from reducelab.tables.store import from_rows, read_tables
from running import numpy_result, snakemake, table

KERNELS = {
    # One adds in an order that the batch cannot change; one starts each row where it stands.
    "axis_sum/steady": "def reduce(x, axis):\n    return x.cumsum(axis).take(-1, axis) "
    "if x.size else x.sum(axis)\n",
    "axis_sum/turning": """
import numpy as np

def reduce(x, axis):
    rows = np.moveaxis(x, axis, -1)
    totals = np.zeros(rows.shape[:-1], x.dtype)
    for k in range(len(rows) if x.size else 0):
        totals[k] = np.roll(rows[k], k, -1).cumsum(-1)[..., -1]
    return totals
""",
    "segment_sum/in_order": """
import numpy as np

def reduce(x, index, bins):
    totals = np.zeros((bins, x.shape[1]), x.dtype)
    np.add.at(totals, index, x)
    return totals
""",
    "segment_sum/in_tiles": """
import numpy as np

def reduce(x, index, bins):
    tiles = np.zeros((2, bins, x.shape[1]), x.dtype)
    np.add.at(tiles, (np.arange(len(x)) // 64 % 2, index), x)
    return tiles[0] + tiles[1]
""",
}


@pytest.mark.parametrize(
    "data",
    [
        *(Input("axis_sum", "normal", "int32", 210, extents=(5, 6, 7), axis=k) for k in range(3)),
        Input("segment_sum", "normal", "int32", 210, 5, "zipf", width=3),
    ],
)
def test_a_row_has_the_same_terms_in_another_batch(data):
    op, arrays, parts = OPS[data.op], data.arrays(), [range(3, 5), range(4), range(1)]
    before = op.result_rows(data.problem, numpy_result(data.problem, arrays))
    problem, placed = op.rebatched(data.problem, arrays, parts)
    op.check(problem)
    assert {role: a.nbytes for role, a in placed.items()} == problem.input_bytes()
    after = op.result_rows(problem, numpy_result(problem, placed))
    np.testing.assert_array_equal(after, before[[3, 4, 0, 1, 2, 3, 0]])


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("swept")
    for name, code in KERNELS.items():
        (own := folder / "mine" / name).mkdir(parents=True)
        (own / "kernel.py").write_text(code)
        (own / "kernel.yaml").write_text(yaml.safe_dump({"arrays": "numpy", "repeats": "runs"}))
    np.save(folder / "edges.npy", np.random.default_rng(0).integers(9, size=(2, 700)))
    shared = {"measure": ["time", "determinism"], "variants": ["numpy"], "backends": ["host"]}
    experiments = [
        {"name": "a", "op": "axis_sum", "shapes": ["40 x 300", "300 x 40"], **shared},
        {"name": "s", "op": "segment_sum", "indices": [{"path": "edges.npy", "row": 1}], **shared},
    ]
    config = {"kernels": ["mine"], "experiments": experiments, "architectures": []}
    done = snakemake(folder, config | {"cell_seconds": 0.001, "run_seconds": 60})
    assert done.returncode == 0, done.stdout
    assert "FAILED" not in done.stdout
    assert "\N{MULTIPLICATION SIGN} 300 float32 values (normal, along axis 1)" in done.stdout
    assert "a row's bits change with its batch in " in done.stdout
    return folder


@pytest.mark.slow
def test_a_sweep_tells_the_invariant_from_the_merely_repeatable(swept):
    rows = table(swept, "determinism")
    assert set(rows.status) == {"ok"}
    assert rows[rows.batch.isna()].distinct_results.max() == 1
    changed = rows[rows.batch.notna() & (rows.varying_cells > 0)]
    assert {(row.variant, row.batch) for row in changed.itertuples()} == {
        (variant, batch)
        for variant in ("turning", "in_tiles")
        for batch in ("alone", "larger", "moved")
    }
    steady = rows.query("variant == 'steady' and input_shape == '40,300'").set_index("batch").runs
    assert (steady["larger"], steady["moved"]) == (81, 40)
    assert 12 <= steady["alone"] <= 16


@pytest.mark.slow
def test_the_report_gives_the_fourth_answer_and_keeps_the_shapes_apart(swept):
    rows, segments = explorer.view(Findings(read_tables(swept / "results/tables")))["panels"]
    assert rows["determinism"].headers[-1] == "Across batches"
    answers = {
        plain(r[0]): r[-1].text for each in (rows, segments) for r in each["determinism"].rows
    }
    compared = table(swept, "determinism").query("variant == 'steady' and batch.notna()").runs.sum()
    assert answers["steady"] == f"= no difference in {compared:,.0f} rows"
    assert [name for name, text in answers.items() if "≠" in text] == ["turning", "in_tiles"]
    assert sorted(tied[0].input_shape.split(",")[0] for tied in rows["winners"]) == ["300", "40"]
    assert "edges.npy[1] int64 indices" in segments["setting"]


@pytest.mark.slow
def test_compare_names_a_loss_of_batch_invariance(swept):
    old = read_tables(swept / "results/tables")
    rows = old["determinism"].to_pylist()
    for row in rows:
        if (row["variant"], row["input_shape"], row["batch"]) == ("steady", "300,40", "moved"):
            row.update(distinct_results=2, varying_cells=7)
    new = old | {"determinism": from_rows("determinism", rows)}
    assert not compare_tables(old, old).regressions
    assert not compare_tables(new, old).regressions
    (found,) = compare_tables(old, new).regressions
    assert (found.verdict, found.cell["input_shape"]) == ("lost-batch-invariance", "300,40")
    assert "7 of 300 rows" in found.message
