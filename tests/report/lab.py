"""Small made-up tables, whose right findings are known."""

import json
import math
from pathlib import Path

import numpy as np

from reducelab.hashing import digest
from reducelab.report.findings import Findings
from reducelab.report.words import plain
from reducelab.tables.schemas import TABLES
from reducelab.tables.store import from_rows, write_table

SEARCHED = "speed.search"
TIMING_ONLY = ("cache", "stable", "throttled")
CONFIG = "backends: [cuda]\nexperiments:\n- {name: mine, sizes: [2^20]}\n"


class Lab:
    """Rows go to the device that was added last. Any column can be given by name."""

    def __init__(self):
        self.rows = {name: [] for name in TABLES}
        self.described = {}
        self.device("gpu")

    def device(self, device, backend="cuda", **columns):
        self.here = {
            "device": device,
            "environment": "drivers",
            "device_name": columns.pop("device_name", device.upper()),
            "backend": backend,
            "target": "local",
            "arch": "sm_90",
        }
        about = {"hardware": device, "kind": "gpu", "status": "ok", "config": CONFIG}
        about |= {"command": "snakemake --cores 1", "measured_at": "2026-01-02T03:04:05+00:00"}
        self.rows["devices"].append(self.here | about | columns)

    def describe(self, variant, **claims):
        self.described[variant] = claims

    def add(self, table, variant, **columns):
        row = {"op": "sum", "dtype": "float32", "n": 2**20, "dataset": "normal", "status": "ok"}
        row |= {"job": f"job on {self.here['device']}", "variant": variant, "source_hash": "a" * 16}
        row |= self.here | columns
        row.setdefault("input_hash", digest(row["dataset"], row["n"]))
        row.setdefault("accumulator", row["dtype"])
        row.setdefault("result_dtype", row["dtype"])
        self.rows[table].append(row)

    def time(self, variant, us, spread=0.001, sound=True, **columns):
        quartiles = {"p25_us": us * (1 - spread), "p75_us": us * (1 + spread), "median_us": us}
        rate = 4 * columns.get("n", 2**20) / us / 1e3
        figures = {"cache": "cold", "gb_per_s": rate, "stable": True, "samples_us": [us] * 3}
        self.add("timings", variant, **quartiles | figures | columns)
        if sound:
            shared = {key: value for key, value in columns.items() if key not in TIMING_ONLY}
            self.probe(variant, **shared)

    def probe(self, variant, ulp=0.0, **columns):
        self.error(variant, ulp, **columns | {"probe": True, "dataset": "probe:edges"})

    def error(self, variant, ulp, **columns):
        figures = {"probe": False, "ulp_error": ulp, "result": repr(100.0 - ulp), "exact": "100.0"}
        figures |= {"true_value": 100.0, "result_hash": f"off by {ulp}"}
        self.add("accuracy", variant, **figures | columns)

    def repeat(self, variant, totals=(100.0,), true=100.0, **columns):
        """Twenty runs, which give each of `totals` equally often."""
        figures = {
            "shape": "default",
            "runs": 20,
            "distinct_results": len(totals),
            "result_hash": f"off by {true - totals[0]}",
            "varying_cells": int(len(totals) > 1),
            "result_min": min(totals),
            "result_max": max(totals),
            "true_value": true,
            "wrong_runs": 20 * sum(total != true for total in totals) // len(totals),
            "max_ulp_error": max(abs(total - true) for total in totals),
        }
        self.add("determinism", variant, **figures | columns)

    def compiled(self, arch, status, **columns):
        row = {"backend": "cuda", "toolkit": "NVRTC 12.9", "op": "atomic", "basis": "compiled"}
        row |= {"variant": "atomic_add", "dtype": "float64", "arch": arch, "status": status}
        self.rows["architectures"].append(row | columns)

    def tables(self):
        key = TABLES["variants"].key
        measured = (row for name in TABLES for row in self.rows[name] if "job" in row)
        variants = [
            dict(zip(key, source, strict=True))
            | {"role": "kernel", "family": "ours", "about": "It adds.", "repeats": "never"}
            | {"sources": {"kernel.cu": f"// {source[1]}\n", "types.cuh": "#define SHARED 1\n"}}
            | self.described.get(source[1], {})
            for source in dict.fromkeys(tuple(row[column] for column in key) for row in measured)
        ]
        rows = self.rows | {"variants": variants}
        return {name: from_rows(name, rows[name]) for name in TABLES}

    def findings(self):
        return Findings(self.tables())

    def write(self, folder: Path) -> Path:
        for name, table in self.tables().items():
            write_table(table, folder / "tables" / f"{name}.parquet")
        return folder / "tables"


def texts(line):
    """A table's row, or a list of sentences, as it reads."""
    cells = (cell if isinstance(cell, str) else cell.text for cell in line)
    return [plain(cell).replace("\N{NO-BREAK SPACE}", " ") for cell in cells]


def with_libraries() -> Lab:
    lab = Lab()
    for name in ("cub", "cupy", "cublas", "numpy", "pyopencl", "torch", "torch_deterministic"):
        lab.describe(name, role="baseline", family="libraries", repeats="runs")
    lab.describe("cub_atomic", role="baseline", family="libraries")
    lab.describe("cub_reproducible", role="baseline", family="libraries", repeats="devices")
    lab.describe("read_ceiling", role="ceiling")
    lab.describe("tuned", repeats="runs")
    lab.describe("exact", repeats="devices", exact=True)
    lab.describe("racy", role="faulty", cure="atomic")
    return lab


def everything() -> Lab:
    """One card through two backends, with something for every section of the page."""
    lab = with_libraries()
    _measure_all(lab, ("cub", "cub_reproducible"))
    lab.device("gpu-cl", "opencl", device_name="GPU", hardware="gpu")
    _measure_all(lab, ("pyopencl",))
    lab.compiled("sm_50", "unsupported", reason="no instance of atomicAdd")
    lab.compiled("sm_60", "ok", global_atomic="native", shared_atomic="loop")
    return lab


def _measure_all(lab: Lab, libraries):
    costs = {"read_ceiling": 9, "tuned": 9.5, "exact": 11, "atomic": 900}
    costs |= {name: 10 * (k + 1) for k, name in enumerate(libraries)}
    errors = {name: {"exact": 0.0, "atomic": 60.0}.get(name, 2.0) for name in list(costs)[1:]}
    for name, us in costs.items():
        lab.time(name, us / 5, n=2**12)
        lab.time(name, us / 4, n=2**16)
        lab.time(name, us)
        lab.time(name, 2 * us, dtype="float64")
        lab.time(name, 2 * us, op="dot")
    for name, ulp in errors.items():
        lab.error(name, ulp)
        lab.repeat(name, (100 - ulp, 99.0) if name == "atomic" else (100 - ulp,))
        lab.error(name, math.inf if ulp else 0.0, dataset="values:2^127,2^127,-2^127", n=3)
    ones = {"question": 3, "job": "asked", "dataset": "ones"}
    for n, totals in {32: (32.0,), 1024: (256.0, 512.0)}.items():
        lab.repeat("racy", totals, true=n, n=n, **ones)
        lab.time("racy", 5, sound=False, n=n, **ones)
        lab.time("atomic", 10, n=n, **ones)
    lab.repeat("atomic", (96.0, 103.0), question=1, job="changing", dataset="ramp")
    for k in range(8, 20, 2):
        lab.error("atomic", 2 ** (k / 2), n=2**k, question=5, job="growth")
    noise = np.random.default_rng(0)
    for run in ("first", "second", "nudged"):
        path = noise.normal(size=200).tolist()
        lab.add("simulations", "atomic", question=5, system="chaotic", run=run, trajectory=path)


def _setting(block, experiment=SEARCHED):
    parameters = block and json.dumps({"BLOCK": block, "UNROLL": 4})
    return {"parameters": parameters, "experiment": experiment} | (
        {"job": "search"} if experiment == SEARCHED else {}
    )


def try_setting(lab, block, us, totals=(98.0,), probe=0.0, experiment=SEARCHED, **columns):
    columns |= _setting(block, experiment)
    lab.time("mine", us, sound=False, **columns)
    lab.probe("mine", probe, **columns)
    lab.error("mine", 100 - totals[0], **columns)
    lab.repeat("mine", totals, **columns)


def fail_setting(lab, block, status, reason, **columns):
    columns |= _setting(block) | {"status": status, "reason": reason, "input_hash": None}
    lab.add("timings", "mine", cache="cold", **columns)


def searched(lab, **columns):
    """A search with a setting of every fate, and its three winners measured again."""
    lab.describe("mine", repeats="runs", shipped=False)
    lab.time("cub", 10, experiment="speed", **columns)
    for block, us, totals in ((256, 8, (97.0, 98.0)), (128, 9, (98.0,)), (1024, 12, (99.0,))):
        try_setting(lab, block, us / 2, totals, **columns)
        try_setting(lab, block, us, totals, experiment="speed", **columns)
    try_setting(lab, 64, 7, **columns)
    try_setting(lab, 32, 1, probe=7.0, **columns)
    fail_setting(lab, 2048, "crash", "signal 11", **columns)
    fail_setting(lab, 512, "same-code", 'the same code as {"BLOCK": 256, "UNROLL": 4}', **columns)
    fail_setting(lab, None, "over-budget", "7 of 90 settings were tried", **columns)
    return lab
