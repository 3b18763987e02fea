"""What the rules ask of the plan: the jobs' names, their specs and their resources."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from reducelab.hashing import digest
from reducelab.layout import PACKAGE, TEMPLATES
from reducelab.sweep import keys, resources, store
from reducelab.sweep.config import load_config
from reducelab.sweep.local_devices import LocalDevices
from reducelab.sweep.matrix import Matrix
from reducelab.sweep.plan import Plan
from reducelab.sweep.targets import Queue
from reducelab.tables.schemas import TABLES

SPEC = "results/jobs/{job}.yaml"
RECEIPT = "results/jobs/{job}.done"  # the store's files that a job made or found, one a line
LOG = "results/logs/{job}.log"
TABLE_FILES = {name: f"results/tables/{name}.parquet" for name in TABLES}
REPORT = "results/report.html"
SUMMARY = "results/summary.txt"

ADVICE_ON_FAILURE = (
    "What has finished is kept: run the same command again to do the rest. For a report of what "
    "there is, add `--config partial=true`."
)

Wildcards = Any  # Snakemake's own type


class Sweep:
    def __init__(self, given: Mapping[str, Any], here: bool) -> None:
        """`here` says that the jobs run on this machine, and not on a cluster's nodes.

        Raises UserError for any mistake in the config, before a job has started.
        """
        self.config, self.here = load_config(given), here
        self.partial: bool = self.config.pop("partial", False)
        # Jobs inherit this, and so find the package of a checkout that is not installed.
        folders = [str(PACKAGE.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
        os.environ["PYTHONPATH"] = os.pathsep.join(folders)
        local = LocalDevices(self.config) if here and not self.partial else None  # while we plan
        self.plan = Plan(self.config)
        self.matrix = Matrix.of(self.plan)
        self.tables_job = "partial-tables" if self.partial else "tables"
        self._specs = {job: self._spec(job) for job in (*self.feeders, "answers", self.tables_job)}
        # Only a node can tell whether its driver has changed, so there the tables are never up to
        # date. They ask for the jobs, which measure nothing that the store already has.
        self.devices = local.key() if local else str(time.time_ns())
        self.damage = [file for file in TABLE_FILES.values() if _is_cut_short(Path(file))]

    @cached_property
    def feeders(self) -> list[str]:
        """The jobs whose rows go into the tables."""
        return [*(["architectures"] if self.matrix.targets else []), *self.plan.jobs]

    def spec(self, wildcards: Wildcards) -> str:
        return self._specs[wildcards.job]

    def _spec(self, job: str) -> str:
        """The job's share of the work and the config. A hash changes when it must run again."""
        plan, own = self.plan, dict[str, Any]()
        if job in plan.jobs:
            own["experiments"] = by_backend = dict[str, dict[str, str]]()
            for step in plan.jobs[job].steps:
                key = keys.step_key(step, keys.input_stamp)
                by_backend.setdefault(step.backend, {})[step.experiment.name] = key
        elif job == "architectures":
            own["hash"] = self.matrix.key
        elif job == "answers":
            stamps = [keys.input_stamp(data) for data in plan.answered_inputs]
            own["hash"] = keys.answer_key(digest(stamps))
        else:
            prose = [variant.manifest for step in plan.steps for variant in step.variants.values()]
            code = ("sweep/jobs/tables.py", "architectures/*.py", "tables/*.py")
            own = {"partial": self.partial, "hash": digest(prose, keys.code_hash(PACKAGE, *code))}
        return _as_yaml({"job": job, **own, "config": self.config})

    def before_measuring(self, wildcards: Wildcards) -> list[str]:
        """The answers that a job needs, and on this machine the compiling that would disturb it."""
        steps = self.plan.jobs[wildcards.job].steps
        jobs = ["answers"] * any(step.experiment.needs_answers for step in steps)
        jobs += ["architectures"] * bool(self.here and self.matrix.targets)
        return [RECEIPT.format(job=job) for job in jobs]

    def receipts(self, _: Wildcards) -> list[str]:
        return [] if self.partial else [RECEIPT.format(job=job) for job in self.feeders]

    def forget_measurements(self) -> None:
        for step in self.plan.steps:
            store.forget(step)

    def resources(self, rule: str) -> dict[str, Callable[[Wildcards], object]]:
        """Snakemake wants a function for each resource."""
        queue = Queue(**self.config.get("cluster", {}))  # of the jobs that measure nothing

        def request(wildcards: Wildcards) -> resources.Resources:
            if rule == "measure":
                return resources.for_measuring(self.plan.jobs[wildcards.job])
            if rule == "answers":
                return resources.for_answers(queue, self.plan.answered_inputs)
            return resources.for_other_work(queue)

        def getter(name: str) -> Callable[[Wildcards], object]:
            return lambda wildcards: request(wildcards)[name]

        return {name: getter(name) for name in resources.NAMES}


def _as_yaml(content: object) -> str:
    return yaml.dump(content, Dumper=yaml.CSafeDumper, sort_keys=False, default_flow_style=None)


def _is_cut_short(table: Path) -> bool:
    with suppress(FileNotFoundError), table.open("rb") as file:
        file.seek(max(table.stat().st_size - 4, 0))
        return file.read() != b"PAR1"
    return False


def report_hash() -> str:
    return digest(keys.code_hash(PACKAGE, "report/**/*.py"), keys.code_hash(TEMPLATES, "**/*"))


def summary() -> str:
    if not Path(SUMMARY).exists():
        return ""
    return f"{Path(SUMMARY).read_text(encoding='utf-8')}The report is {Path(REPORT).resolve()}"
