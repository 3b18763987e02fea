"""What a cluster is asked for, and what its jobs keep. None of this needs a Slurm."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import pytest

from reducelab.backends import list_devices
from reducelab.errors import UserError
from reducelab.sweep import keys, resources, store
from reducelab.sweep.config import load_config, shareable
from reducelab.sweep.jobs import measure
from reducelab.sweep.plan import Plan
from reducelab.sweep.rules import Sweep
from reducelab.sweep.targets import without_site
from running import snakemake, table

SPEED = {"name": "speed", "measure": ["time"], "variants": ["two_pass", "serial"], "sizes": [4096]}


def config(target, experiment=None, **more):
    experiments = [SPEED | (experiment or {})]
    return {"targets": [{"name": "t", **target}], "experiments": experiments, **more}


def cluster(*args, **more):
    return Plan(load_config(config(*args, **more)))


def request(plan, part):
    return resources.for_measuring(plan.jobs[f"t.{part}"])


def test_cuda_and_opencl_share_a_gpu_and_the_host_asks_for_none():
    planned = cluster({"partition": "p", "gpu_model": "h100"})
    backends = {name: {step.backend for step in job.steps} for name, job in planned.jobs.items()}
    assert backends == {"t.gpu": {"cuda", "opencl"}, "t.cpu": {"host"}}
    gpu, cpu = (request(planned, part) for part in ("gpu", "cpu"))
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
    assert {name.removeprefix("t.") for name in cluster(target).jobs} == parts


def test_the_account_is_shared_and_flags_reach_sbatch_whole():
    target = {"gpu_model": "a100-80gb", "sbatch": ["--wckey=a b"]}
    sweep = Sweep(config(target, cluster={"account": "lab", "partition": "short"}), here=False)
    asked = request(sweep.plan, "gpu")
    assert asked["slurm_extra"] == "'--wckey=a b' --gpus-per-node=a100-80gb:1"
    assert (asked["slurm_account"], asked["slurm_partition"]) == ("lab", None)
    assert sweep.resources("answers")["slurm_partition"](None) == "short"


def test_time_and_memory_follow_the_experiment_unless_they_are_given():
    large = {"sizes": ["2^30"], "cpu_max_n": "2^30", "cell_seconds": 60}
    small, big = (request(cluster({}, each), "cpu") for each in ({}, large))
    assert small["mem_mb"] < 4096 and big["mem_mb"] > 2 * 4096
    assert big["runtime"] > small["runtime"] + 3
    given = request(cluster({"minutes": 5, "memory_mb": 999}, large), "cpu")
    assert (given["runtime"], given["mem_mb"]) == (5, 999)


def test_other_hardware_renames_the_jobs_and_a_longer_time_does_not():
    def names(**target):
        return {keys.step_key(step, keys.input_stamp) for step in cluster(target).steps}

    assert names(gpu_model="h100", minutes=9, account="a") == names(gpu_model="h100")
    assert names(gpu_model="h200").isdisjoint(names(gpu_model="h100"))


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
def run_job(tmp_path, monkeypatch):
    """Runs a job whose node has the given device, and lists the experiments that it measured."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.environ", {})

    def run(device, on_node=True, **target):
        measured = []

        def measure_step(run, *_):
            measured.append(run.step.experiment.name)
            store.write(run.file, {})

        monkeypatch.setattr(measure, "find_devices", lambda *_: [device])
        monkeypatch.setattr(measure, "precompile", lambda *_: None)
        monkeypatch.setattr(measure.StepRun, "measure", measure_step)
        spec = {"job": "t.cpu", "config": load_config(config({"backends": "host", **target}))}
        measure.run(spec, Namespace(on_node=on_node, outputs=[Path("receipt")]))
        return measured

    return run


def test_a_job_measures_again_for_a_new_driver_but_not_for_another_card(run_job):
    [device] = list_devices("host")
    assert run_job(replace(device, status="unusable")) == ["probes-sum", "speed"]
    assert run_job(device) == ["probes-sum", "speed"]
    assert run_job(replace(device, name="another model", hardware="another node")) == []
    assert run_job(replace(device, versions={"driver": "new"})) == ["probes-sum", "speed"]


def test_off_a_cluster_another_card_is_measured_again(run_job):
    [device] = list_devices("host")
    assert run_job(device, on_node=False) == ["probes-sum", "speed"]
    assert run_job(device, on_node=False) == []
    assert run_job(replace(device, hardware="another"), on_node=False) == ["probes-sum", "speed"]


def test_an_unknown_device_is_refused_on_the_node(run_job):
    with pytest.raises(UserError, match="On target 't': unknown device 'h1000'"):
        run_job(list_devices("host")[0], devices="h1000")


def test_a_clusters_target_is_not_measured_on_the_login_node(tmp_path):
    done = snakemake(tmp_path, config({"partition": "p"}))
    assert done.returncode != 0 and "Target 't' is on a cluster" in done.stdout
    assert not (tmp_path / "results" / "tables").exists()


@pytest.mark.slow
def test_a_partial_report_of_a_local_sweep_says_what_is_left(tmp_path):
    first = config({"backends": "host"}, architectures=[])
    assert snakemake(tmp_path, first).returncode == 0
    more = [*first["experiments"], SPEED | {"name": "later"}]
    done = snakemake(tmp_path, first | {"experiments": more, "partial": True})
    assert done.returncode == 0, done.stdout
    unwrapped = " ".join(done.stdout.split())
    assert "1 of 3 experiments did not finish on target 't' (later)" in unwrapped
    assert set(table(tmp_path, "timings").experiment) == {"speed"}
