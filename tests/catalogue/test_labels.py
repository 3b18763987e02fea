"""Files of one name are told apart in the tables."""

import numpy as np
import pytest

from reducelab.catalogue.variants import Catalogue
from reducelab.sweep.config import load_config
from reducelab.sweep.experiments import plan_experiments


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
        np.save(f"{folder}/x.npy", np.ones(4, "float32"))
        np.save(f"{folder}/y.npy", np.ones(4, "float32"))
        np.save(f"{folder}/i.npy", np.zeros(4, "int32"))


def labels(*experiments, **config):
    entries = [
        {"name": f"e{k}", "measure": "time", "op": op, "datasets": datasets}
        for k, (op, *datasets) in enumerate(experiments)
    ]
    planned = plan_experiments(load_config({"experiments": entries, **config}), Catalogue())
    return [data.label for e in planned if not e.name.startswith("probes") for data in e.inputs]


def x(**partner):
    return {"path": "a/x.npy", **partner}


@pytest.mark.parametrize(
    "experiments",
    [
        [("sum", "a/x.npy", "b/x.npy")],
        [("sum", "a/x.npy"), ("dot", "b/x.npy")],
        [("dot", x(y="a/y.npy"), x(y="b/y.npy"))],
        [("dot", x(), x(y="b/y.npy"))],
        [("scatter", x(index="a/i.npy"), x(index="b/i.npy"))],
    ],
)
def test_different_data_gets_different_labels(experiments):
    assert labels(*experiments) == ["x.npy (1)", "x.npy (2)"]


def test_other_labels_stay_as_they_are():
    assert labels(
        ("sum", "a/x.npy", "normal", "a/y.npy", "b/y.npy"),
        ("sum", "./b/../a/x.npy"),
        ("dot", x(y="a/y.npy")),
        ("scatter", x(), x(index="a/i.npy")),
    ) == ["x.npy", "normal", "y.npy (1)", "y.npy (2)", *["x.npy"] * 4]


def test_a_label_does_not_depend_on_which_experiments_run():
    assert labels(("sum", "a/x.npy"), ("sum", "b/x.npy"), only="e1") == ["x.npy (2)"]


def test_a_file_that_is_named_like_a_dataset_is_told_from_it():
    np.ones(4, "float32").tofile("a/ones")
    assert labels(("sum", "ones", {"path": "a/ones", "dtype": "float32"})) == ["ones", "ones (1)"]
