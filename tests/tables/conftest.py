"""Made-up results, with seeded samples."""

from dataclasses import dataclass, field

import numpy as np
import pytest

from reducelab.tables.schemas import TABLES
from reducelab.tables.store import from_rows, write_table

# Role, and claim to repeat.
VARIANTS = {
    "tuned": ("kernel", "runs"),
    "two_pass": ("kernel", "runs"),
    "fixed_point": ("kernel", "devices"),
    "atomic": ("kernel", "never"),
    "racy_thread": ("faulty", "never"),
    "cub": ("baseline", "runs"),
    "read_ceiling": ("ceiling", "never"),
}
NEW_IN_2 = {"parameters", "input_shape", "axis", "width", "batch", "shipped", "ci_low_us"}
NEW_IN_2 |= {"ci_high_us", "sm_clock_mhz", "memory_clock_mhz", "throttled", "retaken"}
NEW_IN_2 |= {"other_processes"}


@dataclass
class Results:
    rows: dict = field(default_factory=lambda: {name: [] for name in TABLES})

    def find(self, table, **where):
        found = [row for row in self.rows[table] if where.items() <= row.items()]
        assert found, f"no row of {table} has {where}"
        return found

    def edit(self, table, where, **values):
        for row in self.find(table, **where):
            row.update(values)
        return self

    def drop(self, table, **where):
        doomed = self.find(table, **where)
        self.rows[table] = [row for row in self.rows[table] if row not in doomed]
        return self

    def scale(self, factor, **where):
        for row in self.find("timings", **where):
            row["samples_us"] = [factor * sample for sample in row["samples_us"]]
            row["median_us"] *= factor
        return self

    def tables(self):
        return {name: from_rows(name, rows) for name, rows in self.rows.items()}

    def write(self, folder, version=2):
        for name, table in self.tables().items():
            if version == 1:
                table = table.drop_columns(list(NEW_IN_2 & set(table.column_names)))
                table = table.replace_schema_metadata({"reducelab.format": "1"})
            write_table(table, folder / "tables" / f"{name}.parquet")
        return folder


def make_results(
    seed,
    card="a",
    model="NVIDIA H100",
    driver="550",
    target="local",
    experiment="speed",
    sizes=tuple(2**k for k in range(10, 30, 2)),
    jitter=0.01,
    run_noise=0.005,
):
    """One job. Samples scatter by `jitter`, and each cell's median moves by `run_noise` a run."""
    random, results = np.random.default_rng(seed), Results()
    device = {"device": f"cuda-{card}", "environment": driver, "target": target, "arch": "sm_90"}
    device |= {"device_name": model, "backend": "cuda", "status": "ok"}
    results.rows["devices"].append(
        device
        | {"sweep": "sweep", "hardware": card, "kind": "gpu", "units": 132, "features": []}
        | {"versions": {"driver": driver}, "measured_at": f"{2000 + seed}-01-01T00:00:00+00:00"}
        | {"memory_bytes": 2**36, "cache_bytes": 2**25, "command": "snakemake", "config": "{}"}
    )
    for name, (role, repeats) in VARIANTS.items():
        variant = {"op": "sum", "variant": name, "backend": "cuda", "source_hash": name}
        claims = {"role": role, "repeats": repeats, "exact": False, "finished_on_host": False}
        prose = {"family": "tree", "about": name, "sources": {"kernel.cu": name}}
        results.rows["variants"].append(variant | claims | prose)
        for n in sizes:
            cell = device | variant | {"job": f"job{seed}", "experiment": experiment, "n": n}
            cell |= dict.fromkeys(("dtype", "accumulator", "result_dtype"), "float32")
            cell |= {"dataset": "uniform", "input_hash": f"input{n}", "block": 256, "grid": 132}
            median = (4 + n / 7e5) * np.exp(random.normal(0, run_noise))
            samples = median * np.exp(random.normal(0, jitter, 20))
            p25, median, p75 = np.percentile(samples, [25, 50, 75])
            times = {"median_us": median, "p25_us": p25, "p75_us": p75, "samples_us": list(samples)}
            times |= {"cache": "cold", "gb_per_s": 4e-3 * n / median, "stable": True}
            results.rows["timings"].append(cell | times)
            if role == "ceiling":
                continue
            steady = repeats != "never"
            value = {"result_hash": name if steady else f"draw{seed}", "true_value": n / 2}
            error = 1.0 if steady else float(random.integers(0, n**0.5 / 2))
            errors = {"ulp_error": error, "rel_error": error * 2**-23, "non_finite": 0}
            errors |= {"mean_ulp_error": error, "wrong_cells": 1, "result": "1.0", "exact": "1.0"}
            results.rows["accuracy"].append(
                cell | value | errors | {"probe": False, "condition": 1}
            )
            counts = {"runs": 5, "distinct_results": 1 if steady else int(random.integers(1, 6))}
            counts |= {"max_ulp_error": error, "wrong_runs": 5, "varying_cells": 0}
            counts |= {"result_min": n / 2, "result_max": n / 2}
            results.rows["determinism"].append(cell | value | counts | {"shape": "default"})
    return results


@pytest.fixture
def results():
    return make_results
