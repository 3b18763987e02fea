"""The workflow on a real Slurm. .ci/slurm starts one and runs these, in order, in one folder.

Its GPUs are stand-ins, so the jobs that hold them measure PoCL's CPU device.
"""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
import yaml

from reducelab.layout import ROOT
from running import environment, reducelab, table

pytestmark = pytest.mark.skipif(
    "REDUCELAB_TEST_SLURM" not in os.environ, reason="needs the Slurm that .ci/slurm starts"
)

EXPERIMENT = {"variants": ["two_pass", "serial"], "sizes": [4096]}
CONFIG = {
    "cluster": {"partition": "cpu", "sbatch": ["--nice=1"]},
    "targets": [
        {"name": "one", "partition": "first", "gpu_model": "plain", "constraint": "fast"},
        {"name": "two", "partition": "second", "gpu_model": "with-hyphen", "backends": "opencl"},
    ],
    "architectures": ["sm_80"],
    "experiments": [
        {"name": "error", "measure": ["accuracy"], **EXPERIMENT},
        {"name": "speed", "measure": ["time"], "cell_seconds": 0.5, **EXPERIMENT},
    ],
}
PATIENCE_SECONDS = 300


def slurm(*words):
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def jobs(after=0):
    """What Slurm knows of each job, with `for`: its rule, or what it measures."""
    found = []
    for line in slurm("scontrol", "--oneliner", "show", "job").splitlines():
        job = dict(word.split("=", 1) for word in line.split() if "=" in word)
        if int(job.get("JobId", 0)) > after:
            rule, _, wildcards = job["Comment"].removeprefix("rule_").partition("_wildcards_")
            job["for"] = wildcards.replace(".", " ") if rule == "measure" else rule
            found.append(job)
    return found


def in_state(state, after):
    return {job["for"]: job for job in jobs(after) if job["JobState"] == state}


class Run:
    """Snakemake with the profile, in the background."""

    def __init__(self, folder, command, **variables):
        self.log = folder / "snakemake.log"
        self.after = max((int(job["JobId"]) for job in jobs()), default=0)
        words = [*command, "--configfile", "mine.yaml"]
        words += ["--slurm-init-seconds-before-status-checks", "2"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                words, cwd=folder, env=environment(**variables), stdout=log, stderr=log
            )

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert self.process.poll() is None and time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.2)

    def finish(self):
        return self.process.wait(PATIENCE_SECONDS), self.log.read_text()


@contextmanager
def sweep(folder, through_reducelab=False, **variables):
    command = [sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile"]
    command += ["--profile", ROOT / "workflow" / "profiles" / "slurm"]
    if through_reducelab:
        command = [sys.executable, "-m", "reducelab", "run", "--profile", "slurm"]
    run = Run(folder, command, **variables)
    try:
        yield run
    finally:
        run.process.kill()
        run.process.wait()


@contextmanager
def down(partition):
    slurm("scontrol", "update", f"PartitionName={partition}", "State=DOWN")
    try:
        yield
    finally:
        slurm("scontrol", "update", f"PartitionName={partition}", "State=UP")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    (folder / "mine.yaml").write_text(yaml.safe_dump(CONFIG))
    return folder


def row_files(folder, target="*", backend="*"):
    files = (folder / "results" / "work").glob(f"{target}/{backend}/*.json")
    return {file: file.read_bytes() for file in files}


def partial_report(folder):
    done = reducelab("run", "--configfile", "mine.yaml", "--config", "partial=true", cwd=folder)
    assert done.returncode == 0, done.stderr
    assert (folder / "results" / "report.html").exists()
    return " ".join(done.stderr.split()), table(folder, "devices").query("status == 'missing'")


def test_a_target_that_is_down_is_reported_missing_beside_the_others(folder):
    with down("second"), sweep(folder) as run:
        run.until(lambda: {"one gpu", "one cpu"} <= in_state("COMPLETED", run.after).keys())
        waiting = in_state("PENDING", run.after)["two gpu"]
        said, missing = partial_report(folder)
        slurm("scancel", waiting["JobId"])
        status, log = run.finish()
    assert status != 0 and "--config partial=true" in log
    assert missing[["target", "backend"]].values.tolist() == [["two", "opencl"]]
    assert "3 of 3 experiments did not finish on target 'two'" in said
    measured = table(folder, "timings").query("status == 'ok'")
    assert set(measured.target + " " + measured.backend) == {"one opencl", "one host"}


def test_a_cancelled_job_keeps_the_experiments_that_it_finished(folder):
    with sweep(folder) as run:
        run.until(lambda: row_files(folder, "two"))
        slurm("scancel", in_state("RUNNING", run.after)["two gpu"]["JobId"])
        status, _ = run.finish()
    assert status != 0
    assert [job["for"] for job in jobs(run.after)] == ["two gpu"]
    [unfinished] = partial_report(folder)[1].features
    assert "speed" in unfinished and "probes-sum" not in unfinished
    assert "two" in set(table(folder, "accuracy").target)


def test_a_rerun_finishes_the_sweep_and_measures_nothing_twice(folder):
    before = row_files(folder)
    with sweep(folder, through_reducelab=True) as run:
        status, log = run.finish()
    assert status == 0, log
    assert before.items() < row_files(folder).items()
    assert len(row_files(folder, "two")) == 3
    devices, timings = table(folder, "devices"), table(folder, "timings")
    assert "missing" not in set(devices.status)
    assert set(timings.query("status == 'ok'").target) == {"one", "two"}
    assert set(timings.device) <= set(devices.query("status == 'ok'").device)
    assert "sm_80" in set(table(folder, "architectures").arch)


def test_each_job_asked_for_its_own_partition_and_only_measuring_for_a_gpu():
    asked = {job["for"]: job for job in jobs()}
    gpus = {name: job.get("TresPerJob") or job.get("TresPerNode") for name, job in asked.items()}
    assert {name: gpu.partition("gpu:")[2] for name, gpu in gpus.items() if gpu} == {
        "one gpu": "plain:1",
        "two gpu": "with-hyphen:1",
    }
    assert {name: job["Partition"] for name, job in asked.items()} == {
        **dict.fromkeys(["answers", "architectures", "tables", "report"], "cpu"),
        **{"one gpu": "first", "one cpu": "first", "two gpu": "second"},
    }
    assert (asked["one gpu"]["Features"], asked["report"]["Nice"]) == ("fast", "1")
    for job in asked.values():
        memory = job["MinMemoryNode"]
        assert 2048 < int(memory[:-1]) * {"M": 1, "G": 1024}[memory[-1]] <= 4096
        assert "00:10:00" <= job["TimeLimit"] <= "00:30:00"


def test_a_change_on_the_nodes_reruns_what_it_touches_side_by_side_on_two_gpus(folder, tmp_path):
    # Slurm runs a task prolog on the node alone, so the login node sees none of this.
    prolog = tmp_path / "prolog"
    prolog.write_text(
        '#!/bin/sh\necho "export POCL_AFFINITY=0"\n'
        f'echo "$SLURM_JOB_ID/$SLURM_STEP_ID=$CUDA_VISIBLE_DEVICES" >> {tmp_path}/cards\n'
    )
    prolog.chmod(0o755)
    before = {backend: row_files(folder, backend=backend) for backend in ("opencl", "host", "cuda")}
    old_jobs = set(table(folder, "timings").query("backend == 'opencl'").job)
    with sweep(folder, TEST_TASK_PROLOG=str(prolog)) as run:
        run.until(lambda: {"one gpu", "two gpu"} <= in_state("RUNNING", run.after).keys())
        status, log = run.finish()
    assert status == 0, log
    cards = dict(line.split("=") for line in (tmp_path / "cards").read_text().split())
    given = {job["for"]: cards[f"{job['JobId']}/0"] for job in jobs(run.after)}
    assert {name: card for name, card in given.items() if card} == {"one gpu": "0", "two gpu": "1"}
    assert len(row_files(folder, backend="opencl")) == 2 * len(before["opencl"])
    assert all(row_files(folder, backend=name) == before[name] for name in ("host", "cuda"))
    new_jobs = set(table(folder, "timings").query("backend == 'opencl'").job)
    assert len(new_jobs - old_jobs) == 2
