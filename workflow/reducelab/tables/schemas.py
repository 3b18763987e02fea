"""The columns and row key of every table.

Users store these files, so a change here needs a new FORMAT_VERSION and a migration.
"""

from dataclasses import dataclass

import pyarrow as pa

FORMAT_VERSION = 2

TEXT, INT, REAL, FLAG = pa.string(), pa.int64(), pa.float64(), pa.bool_()


@dataclass(frozen=True)
class Table:
    columns: dict[str, pa.DataType]
    key: tuple[str, ...]

    def schema(self) -> pa.Schema:
        metadata = {"reducelab.format": str(FORMAT_VERSION), "reducelab.key": ",".join(self.key)}
        return pa.schema(self.columns, metadata=metadata)


# What every measured cell says about itself.
CELL = {
    "job": TEXT,  # one run of one experiment on one target and backend; ratios stay inside it
    "experiment": TEXT,
    "question": INT,  # which of the report's five questions the experiment serves, if any
    "target": TEXT,
    "device": TEXT,
    "environment": TEXT,  # with `device`, finds the driver and versions in `devices`
    "device_name": TEXT,
    "backend": TEXT,
    "arch": TEXT,  # what the code was built for: sm_90, compute_75, x86_64
    "op": TEXT,
    "variant": TEXT,
    "parameters": TEXT,  # the variant's setting, as a JSON object with sorted keys
    "source_hash": TEXT,  # with op, variant and backend, finds the source in `variants`
    "flags": TEXT,
    "dtype": TEXT,
    "accumulator": TEXT,
    "result_dtype": TEXT,
    "n": INT,
    "input_shape": TEXT,  # "4096,128"; null for a flat input
    "axis": INT,
    "width": INT,  # of the rows that are added into bins
    "batch": TEXT,  # how a row was placed, to test batch invariance; null for the input as it is
    "bins": INT,
    "skew": TEXT,
    "index_dtype": TEXT,
    "dataset": TEXT,
    "input_hash": TEXT,
    "block": INT,  # the first stage's launch; null for a library
    "grid": INT,
    "status": TEXT,
    "reason": TEXT,
}
AXES = (
    *("op", "variant", "parameters", "dtype", "n", "input_shape", "axis", "width", "batch"),
    *("bins", "skew", "index_dtype", "dataset"),
)
CELL_KEY = ("job", "device", "arch", *AXES)

TABLES = {
    "devices": Table(
        {
            "device": TEXT,
            "environment": TEXT,  # a hash of `versions`
            "sweep": TEXT,  # a hash of `command` and `config`
            "target": TEXT,
            "hardware": TEXT,  # the same for one chip seen through several backends
            "device_name": TEXT,
            "backend": TEXT,
            "kind": TEXT,  # gpu, cpu
            "arch": TEXT,
            "status": TEXT,  # ok, absent, unusable, missing (its jobs did not finish)
            "reason": TEXT,
            "units": INT,
            "memory_bytes": INT,
            "cache_bytes": INT,
            "features": pa.list_(TEXT),
            "versions": pa.map_(TEXT, TEXT),
            "measured_at": TEXT,  # ISO 8601, UTC
            "command": TEXT,
            "config": TEXT,  # YAML
        },
        key=("device", "environment", "sweep", "target"),
    ),
    "variants": Table(
        {
            "op": TEXT,
            "variant": TEXT,
            "backend": TEXT,
            "source_hash": TEXT,
            "role": TEXT,  # kernel, baseline, ceiling, control, faulty
            "shipped": FLAG,  # one of reducelab's own, and not a user's
            "family": TEXT,
            "about": TEXT,
            "repeats": TEXT,  # the claim: never, runs, launches, devices; each implies those before
            "exact": FLAG,  # the claim to be correctly rounded
            "cure": TEXT,  # the variant that mends a faulty one
            "finished_on_host": FLAG,  # leaves partials, whose sum is not in its time
            "sources": pa.map_(TEXT, TEXT),  # file name to text, the kernel's own file first
        },
        key=("op", "variant", "backend", "source_hash"),
    ),
    "timings": Table(
        {
            **CELL,
            "cache": TEXT,
            "median_us": REAL,
            "p25_us": REAL,
            "p75_us": REAL,
            "ci_low_us": REAL,  # the median's 95% confidence interval; null under 6 samples
            "ci_high_us": REAL,
            "gb_per_s": REAL,
            "stable": FLAG,  # false when the budget ended before the median settled
            "sm_clock_mhz": INT,
            "memory_clock_mhz": INT,
            "throttled": TEXT,  # the reasons under which kept samples were taken, else null
            "retaken": INT,  # samples thrown away for throttling
            "other_processes": INT,  # other users of the card; null where unknown
            "samples_us": pa.list_(REAL),
        },
        key=(*CELL_KEY, "cache"),
    ),
    "accuracy": Table(
        {
            **CELL,
            "probe": FLAG,  # every order of addition is exact, so any error is a fault
            "condition": REAL,
            "ulp_error": REAL,  # for scatter, of the worst bin
            "mean_ulp_error": REAL,
            "rel_error": REAL,
            "wrong_cells": INT,
            "non_finite": INT,
            "result": TEXT,  # decimal text, so that int64 keeps every digit; the worst bin's
            "exact": TEXT,  # the exact value rounded to result_dtype
            "true_value": REAL,  # the exact value rounded to float64
            "result_hash": TEXT,
        },
        key=CELL_KEY,
    ),
    "determinism": Table(
        {
            **CELL,
            "shape": TEXT,  # `default`, or how the launch was changed
            "runs": INT,
            "distinct_results": INT,
            "result_hash": TEXT,  # of the most frequent result
            "varying_cells": INT,
            "result_min": REAL,  # for scatter, of the bin that varied most
            "result_max": REAL,
            "true_value": REAL,
            "wrong_runs": INT,  # runs that were not correctly rounded
            "max_ulp_error": REAL,
        },
        key=(*CELL_KEY, "shape"),
    ),
    "simulations": Table(
        {
            **CELL,
            "system": TEXT,  # chaotic, contracting
            "run": TEXT,  # first, second, nudged (a start one ULP away)
            "trajectory": pa.list_(REAL),  # the mean field at each step
        },
        key=(*CELL_KEY, "system", "run"),
    ),
    "architectures": Table(
        {
            "backend": TEXT,
            "toolkit": TEXT,  # NVRTC 12.9, or an OpenCL platform
            "op": TEXT,  # `atomic` for a bare atomic instruction
            "variant": TEXT,
            "dtype": TEXT,
            "arch": TEXT,  # sm_75, or an OpenCL device's name
            "source_hash": TEXT,
            "basis": TEXT,  # compiled, extensions, documentation
            "status": TEXT,  # ok, unsupported, not-testable
            "reason": TEXT,
            "registers": INT,
            "global_atomic": TEXT,  # native, loop, unknown; null where there is none
            "shared_atomic": TEXT,
        },
        key=("backend", "toolkit", "op", "variant", "dtype", "arch", "source_hash"),
    ),
}
MEASUREMENTS = ("timings", "accuracy", "determinism", "simulations")


def identity(name: str) -> tuple[str, ...]:
    """The columns in which two rows agree only if one is a copy of the other."""
    hashes = ("source_hash", "input_hash") if name in MEASUREMENTS else ()
    return (*TABLES[name].key, *hashes)
