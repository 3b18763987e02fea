"""Real Snakemake, on a copy of the checkout that is not installed."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest
import yaml

from reducelab.layout import ROOT
from reducelab.tables.schemas import TABLES
from running import environment, snakemake, snakemake_command, table

pytestmark = pytest.mark.slow

QUICK = {
    "architectures": [],
    "cell_seconds": 0.01,
    "run_seconds": 30,
    "backends": ["opencl", "host"],
}
CONFIG = QUICK | {
    "experiments": [
        {"name": "speed", "measure": ["time"], "variants": ["tuned"], "sizes": [1000]},
        {
            "name": "error",
            "measure": ["accuracy", "determinism"],
            "variants": ["two_pass", "serial"],
            "datasets": ["ramp", "mine.npy"],
            "sizes": [1000],
            "runs": 3,
        },
    ]
}


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    copy = tmp_path_factory.mktemp("a checkout") / "with spaces"
    litter = shutil.ignore_patterns(".*", "results", "published", "tests", "__pycache__")
    shutil.copytree(ROOT, copy, symlinks=True, ignore=litter)
    return copy


def new_folder(factory):
    folder = factory.mktemp("sweep")
    np.save(folder / "mine.npy", np.array([2.0**40, 1, -(2.0**40)], np.float32))
    return folder


@pytest.fixture(scope="module")
def swept(checkout, tmp_path_factory):
    folder = new_folder(tmp_path_factory)
    run = snakemake(folder, CONFIG, root=checkout)
    assert run.returncode == 0, run.stdout
    return folder, run.stdout


def pending(folder, checkout):
    """The steps that the store has no rows for, by the checkout's own code."""
    script = """
import yaml
from reducelab.sweep import config, plan, store
for step in plan.Plan(config.load_config(yaml.safe_load(open("mine.yaml")))).steps:
    if not store.newest(store.rows_file(step, "*")):
        print(step.experiment.name, step.backend)
"""
    env = environment(checkout / "workflow")
    said = subprocess.check_output([sys.executable, "-c", script], cwd=folder, env=env, text=True)
    return set(said.splitlines())


@pytest.fixture
def again(swept, checkout, tmp_path):
    """A copy of the finished sweep, and a function that runs in it and gives the steps measured."""
    folder = Path(shutil.copytree(swept[0], tmp_path / "copy"))

    def run(*words, config=CONFIG, **variables):
        before = stored(folder)
        done = snakemake(folder, config, *words, root=checkout, **variables)
        assert done.returncode == 0, done.stdout
        new = stored(folder).items() - before.items()
        return {f"{file.name.partition('.')[0]} {file.parent.name}" for file, _ in new}

    return folder, run


def stored(folder):
    return {file: file.read_bytes() for file in folder.glob("results/work/local/*/*.json")}


def test_a_sweep_leaves_its_tables_and_its_report(swept):
    folder, output = swept
    assert "Measuring opencl, host   100%" in output
    assert output.count("\n") < 30 and "rule measure" not in output
    assert "; repeatable " in output and f"The report is {folder}" in output
    assert "rule measure" in next(folder.glob(".snakemake/log/*")).read_text()
    spec = yaml.safe_load((folder / "results" / "jobs" / "local.cpu.yaml").read_text())
    assert list(spec["experiments"]["host"]) == ["probes-sum", "error"]
    assert "<html" in (folder / "results" / "report.html").read_text()
    for name in TABLES:
        metadata = pq.read_schema(folder / "results" / "tables" / f"{name}.parquet").metadata
        assert metadata[b"reducelab.format"] == b"2"
        assert (
            not table(folder, name).duplicated(metadata[b"reducelab.key"].decode().split(",")).any()
        )
    accuracy = table(folder, "accuracy")
    assert set(accuracy.query("dataset == 'ramp'").result) == {"500500.0"}
    serial = accuracy.query("dataset == 'mine.npy' and variant == 'serial'").iloc[0]
    assert (serial.result, serial.exact, serial.rel_error, serial.n) == ("0.0", "1.0", 1.0, 3)
    assert accuracy.query("probe and status == 'ok'").ulp_error.max() == 0
    assert {"tuned", "read_ceiling", "pyopencl"} <= set(table(folder, "timings").variant)
    kinds = set(table(folder, "devices").query("status == 'ok'").kind)
    assert ("these results are from a CPU" in output) == (kinds == {"cpu"})


def test_a_rerun_with_nothing_changed_does_nothing(swept, checkout):
    for path in checkout.rglob("*.cl"):
        path.touch()
    said = snakemake(swept[0], CONFIG, root=checkout).stdout
    assert "Nothing to be done" in said and "The report is" in said


OPENCL_JOBS = {"speed opencl", "error opencl", "probes-sum opencl"}
HOST_JOBS = {"error host", "probes-sum host"}


@pytest.mark.parametrize(
    ("file", "touched"),
    [
        ("kernels/sum/tuned/kernel.cl", {"speed opencl", "probes-sum opencl"}),
        ("kernels/sum/tuned/kernel.cu", set()),
        ("kernels/include/types.h", HOST_JOBS),
        ("kernels/include/block_sum.clh", OPENCL_JOBS),
        ("workflow/reducelab/backends/opencl/device.py", OPENCL_JOBS),
        ("workflow/reducelab/measure/stopping.py", OPENCL_JOBS | HOST_JOBS),
        ("workflow/reducelab/report/page.py", set()),
        ("workflow/reducelab/data/delimited.py", set()),
        ("workflow/reducelab/data/formats.py", set()),
    ],
)
def test_an_edit_reruns_the_jobs_that_it_touches_and_no_others(swept, checkout, file, touched):
    original = (checkout / file).read_text()
    (checkout / file).write_text(original + "\n\n")
    try:
        assert pending(swept[0], checkout) == touched
    finally:
        (checkout / file).write_text(original)


def test_an_edit_is_noticed_by_snakemake(again, checkout):
    file = checkout / "kernels/include/types.h"
    original = file.read_text()
    again[1]()
    file.write_text(original + "\n")
    try:
        assert again[1]() == HOST_JOBS
    finally:
        file.write_text(original)


def test_a_new_driver_reruns_its_backend(again, tmp_path):
    (tmp_path / "pocl_binary_distribution-99.0.dist-info").mkdir()
    assert again[1](**environment(tmp_path)) == OPENCL_JOBS


def test_a_data_file_is_known_by_its_values(again):
    folder, run = again
    assert run() == set()  # the copy is another file, with the same values
    path = folder / "mine.npy"
    stat = path.stat()
    np.save(path, np.array([1, 2, 3], np.float32))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert path.stat().st_size == stat.st_size
    assert run() == {"error opencl", "error host"}
    assert set(table(folder, "accuracy").query("dataset == 'mine.npy'").result) == {"6.0"}


def test_forcing_measures_again_and_keeps_the_earlier_tables(again):
    folder, run = again
    old = set(table(folder, "timings").job)
    assert run("--forcerun", "measure") == OPENCL_JOBS | HOST_JOBS
    assert old.isdisjoint(table(folder, "timings").job)
    (kept,) = folder.glob("results/earlier/*/tables")
    assert set(pq.read_table(kept / "timings.parquet")["job"].to_pylist()) == old


@pytest.mark.parametrize("change", [{"only": ["error"]}, {"partial": True}], ids=str)
def test_nothing_measured_earlier_is_lost_even_with_no_store(again, change):
    folder, run = again
    before = (folder / "results/tables/timings.parquet").read_bytes()
    shutil.rmtree(folder / "results/work")
    run(config=CONFIG | change)
    assert table(folder, "timings").empty
    (kept,) = folder.glob("results/earlier/*/tables")
    assert (kept / "timings.parquet").read_bytes() == before


def test_a_truncated_file_in_the_store_is_made_again(again):
    folder, run = again
    rows = table(folder, "accuracy").query("experiment == 'error'")
    for file in [
        *folder.glob("results/work/answers/*"),
        *folder.glob("results/work/*/host/error*"),
    ]:
        file.write_bytes(file.read_bytes()[:200])
    (folder / "results/tables/timings.parquet").write_bytes(b"PAR1 and no more")
    assert run() == {"error host"}
    assert len(table(folder, "timings"))
    after = table(folder, "accuracy").query("experiment == 'error'")
    assert after.result.tolist() == rows.result.tolist()
    assert set(after.status) == {"ok"}


def test_a_full_disk_fails_the_job_and_blames_no_kernel(again, checkout, tmp_path):
    folder, run = again
    more = CONFIG | {"experiments": [CONFIG["experiments"][0] | {"dtypes": ["int64"]}]}
    before = (folder / "results/tables/timings.parquet").read_bytes()
    command = snakemake_command(folder, more, root=checkout)
    full = subprocess.run(
        ["bash", "-c", 'ulimit -f 400; exec "$@"', "-", *command],
        cwd=folder,
        env={**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache")},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert full.returncode != 0 and "Traceback" not in full.stdout
    assert re.search(r"Cannot write .*File too large", full.stdout), full.stdout
    assert (folder / "results/tables/timings.parquet").read_bytes() == before
    run(config=more)
    assert set(table(folder, "timings").status) == {"ok"}


def test_a_killed_run_leaves_nothing_half_written_and_resumes(checkout, tmp_path_factory):
    folder = new_folder(tmp_path_factory)
    command = snakemake_command(folder, CONFIG, root=checkout)
    run = subprocess.Popen(command, cwd=folder, start_new_session=True, stderr=subprocess.DEVNULL)
    while len(list(folder.glob("results/work/local/*/*.json"))) < 2:
        assert run.poll() is None
        time.sleep(0.05)
    os.killpg(run.pid, signal.SIGKILL)
    run.wait()
    assert not list(folder.glob("results/tables/*"))
    first = min(folder.glob("results/work/local/*/*.json"), key=lambda path: path.stat().st_mtime)
    kept = first.read_text()
    again = snakemake(folder, CONFIG, root=checkout)
    assert again.returncode == 0, again.stdout
    assert first.read_text() == kept
    assert set(table(folder, "accuracy").experiment) == {"speed", "error", "probes-sum"}


def test_with_many_cores_no_job_runs_beside_a_measuring_one(checkout, tmp_path_factory):
    folder, seen = new_folder(tmp_path_factory), set()
    config = CONFIG | {"backends": ["cuda", "host"], "architectures": ["sm_90"]}
    command = snakemake_command(folder, config, root=checkout, cores=8)
    run = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while run.poll() is None:
        lines = (p.info for p in psutil.process_iter(["cmdline", "cwd"]))
        mine = [p["cmdline"] for p in lines if p["cwd"] == str(folder) and p["cmdline"]]
        seen.add(frozenset(Path(w[w.index("--spec") + 1]).stem for w in mine if "--spec" in w))
        time.sleep(0.05)
    assert run.returncode == 0
    measuring = {jobs for jobs in seen if any(job.startswith("local.") for job in jobs)}
    assert measuring == {frozenset(["local.gpu"]), frozenset(["local.cpu"])}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"experimnts": []}, "unknown key 'experimnts'"),
        ({"devices": ["tpu"]}, "unknown device 'tpu'"),
        ({"data": ["damaged.npy"]}, "damaged.npy"),
    ],
)
def test_a_mistake_gets_one_message_before_any_job(checkout, tmp_path, config, message):
    (tmp_path / "damaged.npy").write_bytes(b"\x93NUMPY\x01\x00 not a header")
    run = snakemake(tmp_path, config, root=checkout)
    assert run.returncode != 0
    assert run.stdout.count(message) == 1
    assert "Traceback" not in run.stdout
    assert not list(tmp_path.glob("results/logs"))


def test_an_installed_wheel_runs_a_sweep_in_an_empty_folder(checkout, tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", tmp_path / "site", checkout], check=True)
    (tmp_path / "mine.yaml").write_text(
        "architectures: [sm_90]\n"
        "experiments: [{name: e, measure: accuracy, variants: serial, sizes: 9}]"
    )
    run = subprocess.run(
        [sys.executable, "-m", "reducelab", "run", "--configfile", "mine.yaml"],
        cwd=tmp_path,
        env=environment(tmp_path / "site"),
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    log = next(tmp_path.glob(".snakemake/log/*")).read_text()
    assert str(tmp_path / "site" / "reducelab" / "project") in log
    assert set(table(tmp_path, "accuracy").status) == {"ok"}
    assert set(table(tmp_path, "architectures").arch) == {"sm_20", "sm_90"}
    assert (tmp_path / "results" / "report.html").exists()


def test_a_key_that_stands_twice_in_a_config_is_refused(tmp_path):
    command = snakemake_command(tmp_path, {}, "--dry-run")
    (tmp_path / "mine.yaml").write_text("only: [dot]\nseed: 1\nonly: [scatter]\n")
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode and "`only` is there again on line 3" in run.stdout + run.stderr
