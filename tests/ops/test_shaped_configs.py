"""Shapes, axes, widths and indices in a config, and users' matrices as they are really saved."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from safetensors.numpy import save_file

from reducelab.catalogue.variants import Catalogue
from reducelab.errors import UserError
from reducelab.sweep import keys
from reducelab.sweep.config import load_config, shareable
from reducelab.sweep.experiments import plan_experiments

X = np.random.default_rng(0).normal(size=(6, 3))
INDEX = np.array([4, 0, 4, 1, 2000, 0])
NAMED = pd.DataFrame(X, columns=["a", "b", "c"])


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)
    np.save("index.npy", INDEX)


def config(op, **experiment):
    return load_config({"experiments": [{"name": "e", "measure": "time", "op": op, **experiment}]})


def inputs(op, **experiment):
    return plan_experiments(config(op, **experiment), Catalogue())[-1].inputs


@pytest.mark.parametrize("shape", [[64, "2^10"], "64 x 2^10", "64x1024", "64,1024", "(64, 1024)"])
def test_a_shape_is_read_as_it_is_typed(shape):
    found = inputs("axis_sum", shapes=[shape], axes=[0, "-1", 1, -2])
    assert [(d.n, d.axes()["input_shape"], d.axis) for d in found] == [
        (2**16, "64,1024", 0),
        (2**16, "64,1024", 1),
    ]


def test_a_size_counts_rows():
    found = inputs("segment_sum", sizes=[10], widths=[3, "2^4"], skews=["zipf"])
    assert [(d.n, d.width, d.bins, d.skew) for d in found] == [
        (30, 3, 1024, "zipf"),
        (160, 16, 1024, "zipf"),
    ]


@pytest.mark.parametrize(
    ("op", "experiment", "message"),
    [
        ("axis_sum", {"shapes": [64, 4096]}, r"Write `shapes: \[64 x 4096\]`"),
        ("axis_sum", {"shapes": ["4 x -1"]}, "whole number"),
        ("axis_sum", {"axes": [-3]}, "no axis -3"),
        ("axis_sum", {"sizes": [4]}, "axis_sum takes axes, shapes"),
        ("sum", {"shapes": ["4 x 4"]}, "`shapes` is for axis_sum"),
        ("axis_sum", {"datasets": ["index.npy"]}, "give its `shape`"),
        ("axis_sum", {"datasets": [{"path": "x.npy", "shape": [4, -1]}]}, "do not make the shape"),
        ("segment_sum", {"indices": ["index.npy"], "bins": [9]}, "holds 2000"),
        ("segment_sum", {"indices": ["x.npy"]}, "must hold integers"),
        ("segment_sum", {"indices": [{"path": "index.npy", "row": 0}]}, "no row 0"),
    ],
)
def test_a_mistake_is_named(op, experiment, message):
    with pytest.raises(UserError, match=message):
        inputs(op, **experiment)


WRITERS = {
    "c.npy": lambda path: np.save(path, X),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(X)),
    "x.npz": lambda path: np.savez_compressed(path, X),
    "x.safetensors": lambda path: save_file({"w": X}, path),
    "savetxt.txt": lambda path: np.savetxt(path, X),
    "header.csv": lambda path: np.savetxt(path, X, delimiter=",", header="a,b,c"),
    "frame.csv": lambda path: pd.DataFrame(X).to_csv(path),
    "no_index.csv": lambda path: pd.DataFrame(X).to_csv(path, index=False),
    "named.csv": lambda path: NAMED.to_csv(path, index=False),
    "labels.csv": lambda path: NAMED.set_axis(list("uvwxyz")).to_csv(path),
    "german.csv": lambda path: NAMED.to_csv(path, sep=";", decimal=",", encoding="utf-8-sig"),
    "columns.parquet": lambda path: NAMED.set_axis(INDEX).to_parquet(path),
    "lists.parquet": lambda path: pd.DataFrame({"embedding": list(X)}).to_parquet(path),
    "fixed.parquet": lambda path: pq.write_table(
        pa.table({"e": pa.FixedSizeListArray.from_arrays(X.reshape(-1), 3)}), path
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_matrix_is_read_as_it_was_saved(name):
    WRITERS[name](name)
    (data,) = inputs("axis_sum", datasets=[name], axes=[0])
    assert (data.extents, data.axis, data.dtype) == ((6, 3), 0, "float64")
    np.testing.assert_array_equal(data.arrays()["x"], X.reshape(-1))


def test_a_raw_file_is_given_its_shape():
    X.tofile("x.bin")
    (data,) = inputs("axis_sum", datasets=[{"path": "x.bin", "dtype": "float64", "shape": "-1x3"}])
    assert (data.extents, data.axis) == ((6, 3), 1)


@pytest.mark.parametrize("name", ["table.csv", "table.parquet"])
def test_one_table_holds_the_rows_and_their_index(name):
    def save(frame):
        (frame.to_csv if name.endswith("csv") else frame.to_parquet)(name, index=False)

    dataset = {"path": name, "index": {"path": name, "column": "shop"}}
    save(NAMED.assign(shop=INDEX))
    (data,) = inputs("segment_sum", datasets=[dataset])
    assert (data.width, data.bins, data.skew) == (3, 2001, None)
    np.testing.assert_array_equal(data.arrays()["x"], X.reshape(-1))
    np.testing.assert_array_equal(data.arrays()["index"], INDEX)

    save(NAMED.assign(shop=INDEX, town=list("uvwxyz")))
    with pytest.raises(UserError, match="`columns`"):
        inputs("segment_sum", datasets=[dataset])
    (data,) = inputs("segment_sum", datasets=[dataset | {"columns": ["c", "a"]}])
    np.testing.assert_array_equal(data.arrays()["x"], X[:, [2, 0]].reshape(-1))


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("x.csv", lambda p: NAMED.assign(Total=X.sum(1)).to_csv(p), "'Total' would be added in"),
        (
            "x.csv",
            lambda p: pd.concat([NAMED, NAMED.sum().to_frame("Total").T]).to_csv(p),
            "line 8",
        ),
        ("x.parquet", lambda p: pd.DataFrame({"e": [[1.0], [1.0, 2.0]]}).to_parquet(p), "row 1"),
    ],
)
def test_a_table_that_is_no_matrix_is_refused(name, write, message):
    write(name)
    with pytest.raises(UserError, match=message):
        inputs("axis_sum", datasets=[name])


@pytest.mark.parametrize(
    ("name", "write", "more"),
    [
        ("column.npy", lambda path: np.save(path, INDEX[:, None]), {}),
        ("short.npy", lambda path: np.save(path, INDEX.astype(np.uint16)), {}),
        ("savetxt.txt", lambda path: np.savetxt(path, INDEX), {}),
        ("edges.npy", lambda path: np.save(path, [INDEX[::-1], INDEX]), {"row": 1}),
        ("pairs.npy", lambda path: np.save(path, np.c_[INDEX[::-1], INDEX]), {"column": "#2"}),
    ],
)
def test_an_index_serves_the_users_values_or_generated_ones(name, write, more):
    write(name)
    index = {"path": name, **more}
    found = [
        *inputs("segment_sum", datasets=[{"path": "x.npy", "index": index}]),
        *inputs("segment_sum", datasets=["x.npy", "normal"], widths=[3], indices=[index]),
    ]
    assert [(data.n, data.width, data.bins) for data in found] == [(18, 3, 2001)] * 3
    label = name + "[1]" * ("row" in more) + ":#2" * ("column" in more)
    assert [data.axes()["skew"] for data in found] == [None, label, label]
    for data in found:
        np.testing.assert_array_equal(data.arrays()["index"], INDEX)


def test_an_index_of_tokens_spans_the_leading_axes():
    np.save("x.npy", X.reshape(2, 3, 3))
    np.save("index.npy", INDEX.reshape(2, 3))
    (data,) = inputs("segment_sum", datasets=[{"path": "x.npy", "index": "index.npy"}])
    assert data.problem.array_shape("x") == (6, 3)


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (INDEX[:5], "not one for each row"),
        ([INDEX, INDEX], "`row`"),
        (np.ones((6, 3), int), "scatter"),
    ],
)
def test_an_index_of_another_shape_is_refused(index, message):
    np.save("index.npy", index)
    with pytest.raises(UserError, match=message):
        inputs("segment_sum", datasets=[{"path": "x.npy", "index": "index.npy"}])


def test_both_ends_of_a_graphs_edges_are_not_taken_for_one_index():
    np.save("edges.npy", [INDEX, INDEX])
    with pytest.raises(UserError, match="Choose a `row`"):
        inputs("segment_sum", indices=["edges.npy"])
    assert inputs("scatter", indices=[{"path": "edges.npy", "shape": [-1]}])[0].n == 12


def test_index_files_are_told_apart_are_watched_and_show_no_folder(tmp_path):
    (tmp_path / "secret").mkdir()
    np.save("secret/index.npy", INDEX[::-1])
    given = {"indices": ["index.npy", "secret/index.npy"], "skews": ["zipf"], "sizes": [6]}
    found = inputs("segment_sum", **given)
    assert [data.axes()["skew"] for data in found] == ["zipf", "index.npy (1)", "index.npy (2)"]
    assert "secret" not in shareable(config("segment_sum", **given))
    before = keys.input_stamp(found[1])
    np.save("index.npy", INDEX.astype(np.int32))
    assert keys.input_stamp(found[1]) != before
