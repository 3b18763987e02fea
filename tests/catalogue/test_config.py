"""From a config to a plan, and the one message that each mistake gets."""

import numpy as np
import pytest

from reducelab.catalogue.validation import read_yaml
from reducelab.errors import UserError
from reducelab.layout import CONFIGS
from reducelab.ops import OPS
from reducelab.sweep.config import load_config, shareable
from reducelab.sweep.plan import Plan


def plan(**config):
    """The experiments, by name."""
    return {step.experiment.name: step.experiment for step in Plan(load_config(config)).steps}


def one(**experiment):
    return {"experiments": [{"name": "e", "measure": ["time"], "variants": ["tuned"]} | experiment]}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"experimnts": []}, "unknown key 'experimnts'. Did you mean 'experiments'"),
        (one(size=[4]), r"experiments\[0\]: unknown key 'size'. Did you mean 'sizes'"),
        ({"experiments": [{"name": "e", "mesure": ["time"]}]}, "unknown key 'mesure'"),
        (
            one(variants=["tunned"]),
            "experiment 'e': unknown sum variant 'tunned'. Did you mean 'tuned'",
        ),
        (one(op="dot", variants=["cub"]), "unknown dot variant 'cub'. It is for sum"),
        (one(sizes=[1, 0, 0]), "a comma ends a number"),
        (one(sizes=["1M"]), "write arithmetic"),
        (one(dtypes=["float23"]), "unknown value 'float23'"),
        (one(datasets=["normall"]), "normall"),
        (one(datasets=["gone.npy"]), "gone.npy"),
        (one(sizes=["2^"]), r"Cannot work out '2\^'"),
        (one(sizes=[-1]), "whole number"),
        (one(sizes=["2^60"]), "n must be from 0 to"),
        (one(sizes=["9^9^9"]), "Cannot work out"),
        (one(dtypes=["int32"], datasets=["cancelling"]), "none of its datasets"),
        (one(name="probes-sum"), "is taken"),
        ({"only": ["sum-sped"]}, "unknown experiment 'sum-sped'. Did you mean 'sum-speed'"),
        ({"kernels": ["nowhere"]}, "no kernel.yaml in or under nowhere"),
        ({"experiments": ["racy-dots"]}, "unknown default experiment 'racy-dots'"),
        ({"seed": "many"}, "at seed"),
    ],
)
def test_a_mistake_is_named(config, message):
    with pytest.raises(UserError, match=message):
        plan(**config)


def test_a_config_as_people_type_it_means_the_same_as_a_clean_one():
    clean = one(dtypes=["float64"], sizes=[1000, 2**20, 10**6 + 1], runs=5, block=64)
    typed = one(
        dtypes="Float64", sizes=["2^20", "1e3", "10**6 + 1", 1e3], runs="5", block="64",
        variants="Tuned", measure="Time",
    )  # fmt: skip
    assert plan(**typed) == plan(**clean)


def test_a_bare_name_keeps_a_default_experiment():
    kept = plan(experiments=["racy-dot"])
    assert list(kept) == ["probes-dot", "racy-dot"]
    assert kept["racy-dot"] == plan()["racy-dot"]


def test_every_timing_job_also_times_the_references_and_the_ceiling():
    variants = plan(**one())["e"].variants
    assert set(variants["cuda"]["float32"]) == {
        "tuned",
        "cub",
        "cub_atomic",
        "cupy",
        "read_ceiling",
    }
    assert set(variants["opencl"]["float32"]) == {"tuned", "pyopencl", "numpy", "read_ceiling"}
    assert "host" not in variants


def test_every_variant_is_probed_in_the_dtypes_that_it_is_measured_in():
    config = one(measure=["accuracy"])
    config["experiments"] += one(
        name="f", measure=["accuracy"], variants=["wide"], dtypes=["int32"]
    )["experiments"]
    probes = plan(**config)["probes-sum"]
    assert probes.variants["opencl"] == {"float32": ["tuned"], "int32": ["wide"]}
    assert {0, 1} < {data.n for data in probes.inputs}


def test_all_leaves_out_the_faulty_variants():
    names = plan(**one(variants=["all"]))["e"].variants["cuda"]["float32"]
    assert {"atomic", "tuned", "exact", "torch"} < set(names)
    assert not {"racy_thread", "elementwise"} & set(names)


def test_a_file_keeps_its_own_dtype_and_length(tmp_path):
    np.save(tmp_path / "mine.npy", np.ones((3, 5), np.float16))
    np.save(tmp_path / "tokens.npy", np.array([3, 0, 3]))
    both = plan(data=[str(tmp_path / "mine.npy")], indices=str(tmp_path / "tokens.npy"))
    (rows,) = both["your-indices"].inputs
    assert (rows.op, rows.n, rows.bins) == ("segment_sum", 3 * 32, 4)
    assert not any(each.index_file for each in both["segment-sum"].inputs)
    (data,) = plan(experiments=[], data=[str(tmp_path / "mine.npy")])["your-data"].inputs
    assert plan(only=["architectures"], data=[str(tmp_path / "mine.npy")])["your-data"].inputs
    assert (data.dtype, data.n, data.label) == ("float16", 15, "mine.npy")


@pytest.mark.parametrize(
    ("op", "partner", "message"),
    [
        ("scatter", {"index": [0, 1, 16]}, "16"),
        ("scatter", {"index": [0, -1, 2]}, "-1"),
        ("scatter", {"index": [0, 1]}, "lengths differ"),
        ("dot", {"y": [1.0, 2.0]}, "lengths differ"),
    ],
)
def test_bad_arrays_are_refused_while_planning(tmp_path, op, partner, message):
    path = str(tmp_path / "arrays.npz")
    np.savez(path, x=np.ones(3), **partner)
    dataset = {"path": path, "key": "x", **{role: {"path": path, "key": role} for role in partner}}
    with pytest.raises(UserError, match=message):
        plan(**one(op=op, datasets=[dataset], **({"bins": [16]} if op == "scatter" else {})))


def test_the_stored_config_names_no_folder():
    config = one(datasets=["/home/someone/a.npy", {"path": "/home/someone/b.npz", "key": "k"}])
    text = shareable(load_config(config | {"kernels": ["/home/someone/fast/"]}))
    assert "someone" not in text
    assert all(name in text for name in ("a.npy", "b.npz", "fast"))


def test_the_full_sweep_measures_every_shipped_variant():
    full = Plan(load_config(read_yaml(CONFIGS / "full.yaml")))
    measured = {(step.experiment.op, name) for step in full.steps for name in step.variants}
    assert measured == {(op, name) for op in OPS for name in full.catalogue.names(op)}
