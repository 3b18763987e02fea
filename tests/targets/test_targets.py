"""What a cluster is asked for, and what its batches keep. None of this needs a Slurm."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from reducelab.backends import list_devices
from reducelab.errors import UserError
from reducelab.sweep import batch
from reducelab.sweep.cluster import Cluster
from reducelab.sweep.config import load_config, shareable
from reducelab.sweep.plan import Plan
from reducelab.sweep.targets import without_site
from running import snakemake, table

SPEED = {"name": "speed", "measure": ["time"], "variants": ["two_pass", "serial"], "sizes": [4096]}


def config(target, experiment=None, **more):
    experiments = [SPEED | (experiment or {})]
    return {"targets": [{"name": "t", **target}], "experiments": experiments, **more}


def cluster(*args, **more):
    return Cluster(Plan(load_config(config(*args, **more))))


def test_cuda_and_opencl_share_a_gpu_and_the_host_asks_for_none():
    planned = cluster({"partition": "p", "gpu_model": "h100"})
    backends = {part: {s.job.backend for s in b.steps} for (_, part), b in planned.batches.items()}
    assert backends == {"gpu": {"cuda", "opencl"}, "cpu": {"host"}}
    gpu, cpu = (planned.batch_request("t", part) for part in ("gpu", "cpu"))
    assert (gpu["gpu"], gpu["gpu_model"], cpu["gpu"], cpu["gpu_model"]) == (1, "h100", None, None)


@pytest.mark.parametrize(
    ("target", "parts"),
    [
        ({"backends": ["opencl", "host"]}, {"cpu"}),
        ({"backends": "opencl", "gpus": 2}, {"gpu"}),
        ({"backends": "opencl", "gpu_model": 4090}, {"gpu"}),
        ({"gpus": 0}, {"cpu"}),
    ],
)
def test_a_target_asks_for_a_gpu_when_it_names_one_or_uses_cuda(target, parts):
    assert {part for _, part in cluster(target).batches} == parts


def test_the_account_is_shared_and_flags_reach_sbatch_whole():
    target = {"gpu_model": "a100-80gb", "sbatch": ["--wckey=a b"]}
    planned = cluster(target, cluster={"account": "lab", "partition": "short"})
    asked = planned.batch_request("t", "gpu")
    assert asked["slurm_extra"] == "'--wckey=a b' --gpus-per-node=a100-80gb:1"
    assert (asked["slurm_account"], asked["slurm_partition"]) == ("lab", None)
    assert planned.answers_request()["slurm_partition"] == "short"


def test_time_and_memory_follow_the_experiment_unless_they_are_given():
    large = {"sizes": ["2^30"], "cpu_max_n": "2^30", "cell_seconds": 60}
    small, big = (cluster({}, each).batch_request("t", "cpu") for each in ({}, large))
    assert small["mem_mb"] < 4096 and big["mem_mb"] > 2 * 4096
    assert big["runtime"] > small["runtime"] + 3
    given = cluster({"minutes": 5, "memory_mb": 999}, large).batch_request("t", "cpu")
    assert (given["runtime"], given["mem_mb"]) == (5, 999)


def test_other_hardware_renames_the_jobs_and_a_longer_time_does_not():
    names = cluster({"gpu_model": "h100"}).batch_files()
    assert cluster({"gpu_model": "h100", "minutes": 9, "account": "a"}).batch_files() == names
    assert set(cluster({"gpu_model": "h200"}).batch_files()).isdisjoint(names)


def test_the_tables_get_no_account_and_no_flags():
    target = {"partition": "p", "account": "ada", "sbatch": ["--mail-user=ada"]}
    text = shareable(without_site(load_config(config(target, cluster={"account": "ada"}))))
    assert "partition: p" in text and "ada" not in text


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({"partiton": "p"}, "Did you mean 'partition'"),
        ({"gpu_model": "h100", "gpus": 0}, "has a gpu_model, but gpus is 0"),
        ({"gpu_model": "h100:2"}, r"targets\[0\].gpu_model"),
    ],
)
def test_a_mistake_in_a_target_is_named(target, message):
    with pytest.raises(UserError, match=message):
        cluster(target)


@pytest.fixture
def run_batch(tmp_path, monkeypatch):
    """Runs a batch whose node has the given device, and lists the experiments that it measured."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.environ", {})

    def run(device, **target):
        measured = []

        def measure(job, file, _):
            measured.append(job.experiment.name)
            file.write_text(json.dumps({"devices": [{"device": device.id}]}))

        monkeypatch.setattr(batch, "find_devices", lambda *_: [device])
        monkeypatch.setattr(batch.measure, "run", measure)
        batch.run(cluster({"backends": "host", **target}).batches["t", "cpu"], Path("out"), [])
        return measured

    return run


def test_a_batch_measures_again_for_a_new_driver_but_not_for_another_card(run_batch):
    [device] = list_devices("host")
    assert run_batch(replace(device, status="unusable")) == ["probes-sum", "speed"]
    assert run_batch(device) == ["probes-sum", "speed"]
    assert run_batch(replace(device, name="another model", hardware="another node")) == []
    assert run_batch(replace(device, versions={"driver": "new"})) == ["probes-sum", "speed"]


def test_an_unknown_device_is_refused_on_the_node(run_batch):
    with pytest.raises(UserError, match="On target 't': unknown device 'h1000'"):
        run_batch(list_devices("host")[0], devices="h1000")


def test_a_clusters_target_is_not_measured_on_the_login_node(tmp_path):
    done = snakemake(tmp_path, config({"partition": "p"}))
    assert done.returncode != 0 and "Target 't' is on a cluster" in done.stdout
    assert not (tmp_path / "results" / "tables").exists()


def test_a_partial_report_of_a_local_sweep_says_what_is_left(tmp_path):
    first = config({"backends": "host"}, architectures=[])
    assert snakemake(tmp_path, first).returncode == 0
    more = [*first["experiments"], SPEED | {"name": "later"}]
    done = snakemake(tmp_path, first | {"experiments": more, "partial": True})
    assert done.returncode == 0, done.stdout
    assert "1 of 3 experiments did not finish on target 't' (later)" in done.stdout
    assert set(table(tmp_path, "timings").experiment) == {"speed"}
