"""The plan in Snakemake's terms: the files, and what each job is told. The rules ask here."""

import os
import pickle
import sys
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from reducelab.architectures.machine_code import disassemblers
from reducelab.architectures.subjects import subjects
from reducelab.backends import BACKENDS, machine
from reducelab.backends.selection import check_named
from reducelab.errors import UserError
from reducelab.files import replacing
from reducelab.hashing import digest
from reducelab.isolation.worker import Worker
from reducelab.layout import PACKAGE, TEMPLATES
from reducelab.measure.supervisor import find_devices
from reducelab.sweep import paths, resources, threads
from reducelab.sweep.architectures import Matrix
from reducelab.sweep.cluster import Cluster
from reducelab.sweep.collect import Collection
from reducelab.sweep.config import load_config, shareable
from reducelab.sweep.plan import Job, Plan, code_hash
from reducelab.sweep.targets import without_site
from reducelab.sweep.unfinished import take_stock
from reducelab.tables.schemas import TABLES
from reducelab.tables.store import read_table

TABLE_FILES = {name: f"results/tables/{name}.parquet" for name in TABLES}
REPORT = "results/report.html"

# Snakemake reruns a job when a param changes, unless it is a Path. This and the specs are Paths,
# because the hash in a job's output name already says all that matters.
PYTHON = Path(sys.executable)

# Snakemake's own types.
Wildcards = Any
Workflow = Any


@cache
def fingerprint(backend: str) -> str:
    seen = os.environ.get("CUDA_VISIBLE_DEVICES")
    return digest(BACKENDS[backend].software(), machine.cpu_hardware(), machine.cores(), seen)


def _spec(output: str, spec: object) -> Path:
    """Write out a job's own part of the plan, so that the job need not plan again."""
    path = Path(paths.WORK, "specs", f"{digest(output)}.pickle")
    with replacing(path) as draft:
        draft.write_bytes(pickle.dumps(spec))
    return path


class Sweep:
    def __init__(self, given: Mapping[str, Any], workflow: Workflow) -> None:
        """Raises UserError for any mistake in the config, before a job has started."""
        self.config = load_config(given)
        self.plan = Plan(self.config)
        self.cluster = Cluster(self.plan)
        self.partial: bool = self.config.get("partial", False)
        self._workflow = workflow
        wanted = not self.config["only"] or "architectures" in self.config["only"]
        self.matrix = Matrix(
            subjects(self.plan.catalogue, self.config["architecture_variants"]),
            self.config["architectures"] if wanted else [],
        )
        # Jobs inherit this, and so find the package of a checkout that is not installed.
        folders = [str(PACKAGE.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
        os.environ["PYTHONPATH"] = os.pathsep.join(folders)
        # Snakemake chooses its executor after reading the rules, but a cluster's needs --jobs.
        if workflow.is_main_process and not workflow.resource_settings.nodes and not self.partial:
            self._check_devices()

    @property
    def on_cluster(self) -> bool:
        """Known only once the rules have been read."""
        workflow = self._workflow
        rehearsal = workflow.dryrun and workflow.resource_settings.nodes is not None
        return bool(workflow.remote_exec or workflow.non_local_exec or rehearsal)

    def _check_devices(self) -> None:
        for target in self.plan.targets.values():
            if target.needs_cluster:
                raise UserError(
                    f"Target '{target.name}' is on a cluster. Use `snakemake --profile "
                    "workflow/profiles/slurm` or `reducelab run --profile slurm`; or, for a report "
                    "of what has finished so far, add `--config partial=true`."
                )
            if any(word.lower() not in ("auto", "all") for word in target.devices):
                with Worker() as worker:
                    found = [
                        d for backend in target.backends for d in find_devices(worker, backend)
                    ]
                check_named(found, target.devices)

    def _job(self, wildcards: Wildcards) -> Job:
        return self.plan.jobs[wildcards.target, wildcards.backend, wildcards.experiment]

    def answers_spec(self, wildcards: Wildcards) -> Path:
        inputs = self.plan.experiments[wildcards.experiment].inputs
        return _spec(paths.ANSWERS.format(**wildcards), inputs)

    def measure_inputs(self, wildcards: Wildcards) -> list[str]:
        job, inputs = self._job(wildcards), []
        if job.experiment.needs_answers:
            inputs.append(paths.answers(job, self.plan.inputs_hash(job.experiment)))
        return inputs

    def measure_spec(self, wildcards: Wildcards) -> Path:
        return _spec(paths.ROWS.format(**wildcards), self._job(wildcards))

    def measure_threads(self, wildcards: Wildcards) -> int:
        cores = self._workflow.resource_settings.cores or 1
        return threads.for_measuring(self._job(wildcards), cores)

    def matrix_threads(self, _: Wildcards) -> int:
        return 1 if self.on_cluster else max(len(self.matrix.targets), 1)

    def matrix_spec(self, wildcards: Wildcards) -> Path:
        return _spec(paths.MATRIX.format(**wildcards), self.matrix)

    def all_answers_spec(self, wildcards: Wildcards) -> Path:
        return _spec(paths.ALL_ANSWERS.format(**wildcards), self.cluster.answers)

    def batch_inputs(self, wildcards: Wildcards) -> list[str]:
        steps = self.cluster.batches[wildcards.target, wildcards.part].steps
        return [self.cluster.answers_file()] if any(step.answers for step in steps) else []

    def batch_spec(self, wildcards: Wildcards) -> Path:
        batch = self.cluster.batches[wildcards.target, wildcards.part]
        return _spec(paths.BATCH.format(**wildcards), batch)

    def batch_resources(self) -> dict[str, Callable[[Wildcards], object]]:
        return _by_name(lambda w: self.cluster.batch_request(w.target, w.part))

    def answers_resources(self) -> dict[str, Callable[[Wildcards], object]]:
        return _by_name(lambda _: self.cluster.answers_request())

    def other_resources(self) -> dict[str, Callable[[Wildcards], object]]:
        return _by_name(lambda _: resources.for_other_work(self.cluster.queue))

    def _matrix_files(self, on_cluster: bool) -> list[str]:
        sources = [(s.op, s.variant, s.dtype, s.source_hash) for s in self.matrix.subjects]
        code = code_hash(PACKAGE, "architectures/*.py", "backends/cuda/nvrtc.py")
        tools = (
            BACKENDS["cuda"].software()["packages"]
            if on_cluster
            else [fingerprint("cuda"), disassemblers()]
        )
        name = paths.MATRIX.format(hash=digest(sources, self.matrix.targets, code, tools))
        return [name] if self.matrix.targets else []

    def _local_file(self, job: Job) -> str:
        return paths.rows(job, self.plan.job_hash(job, fingerprint(job.backend)))

    @cached_property
    def _local_files(self) -> list[str]:
        jobs = self.plan.jobs.values()
        return self._matrix_files(on_cluster=False) + [self._local_file(job) for job in jobs]

    def row_files(self, _: Wildcards = None) -> list[str]:
        """What the tables wait for."""
        if self.partial:
            return []
        if self.on_cluster:
            return self._matrix_files(on_cluster=True) + self.cluster.batch_files()
        return self._local_files

    def _finished_file(self, job: Job) -> Path | None:
        local = None if job.target.needs_cluster else Path(self._local_file(job))
        return local if local and local.exists() else self.cluster.step(job).finished_file()

    def _collection(self) -> Collection:
        variants = {
            (job.experiment.op, name, job.backend)
            for job in self.plan.jobs.values()
            for name in job.variant_names
        }
        submitted = any(target.needs_cluster for target in self.plan.targets.values())
        how = "--profile workflow/profiles/slurm" if submitted else "--cores 1"
        collection = Collection(
            f"snakemake {how} --configfile sweep.yaml",
            shareable(without_site(self.config)),
            self.config["kernels"],
            sorted(variants),
        )
        if not self.partial:
            return collection
        finished, missing = take_stock(self.plan.jobs.values(), self._finished_file)
        names = self._matrix_files(on_cluster=True) + self._matrix_files(on_cluster=False)
        matrix = [file for file in map(Path, names) if file.exists()][:1]
        return replace(collection, finished=matrix + finished, missing=missing)

    def collect_spec(self, _: Wildcards) -> Path:
        return _spec(self.tables_hash(), self._collection())

    def tables_hash(self, _: Wildcards = None) -> str:
        # Only a node can tell whether its driver has changed, so on a cluster the tables are never
        # up to date. They ask for the batches, which then measure nothing that they already have.
        if self.on_cluster and not self.partial:
            return uuid.uuid4().hex
        collection = self._collection()
        prose = [
            self.plan.catalogue.get(op, name)[b].manifest for op, name, b in collection.variants
        ]
        code = code_hash(PACKAGE, "sweep/collect.py", "architectures/rows.py", "tables/[ps]*.py")
        files = [*self.row_files(), *map(str, collection.finished)]
        return digest(files, collection.missing, collection.config, prose, code)

    def failure_lines(self) -> Sequence[str]:
        advice = (
            "What has finished is kept: run the same command again to do the rest. For a report "
            "of what there is, add `--config partial=true`."
        )
        return [advice] if self.on_cluster and not self.partial else []


def _by_name(
    request: Callable[[Wildcards], resources.Resources],
) -> dict[str, Callable[[Wildcards], object]]:
    """Snakemake wants a function for each resource."""

    def getter(name: str) -> Callable[[Wildcards], object]:
        return lambda wildcards: request(wildcards)[name]

    return {name: getter(name) for name in resources.NAMES}


def report_hash() -> str:
    return digest(code_hash(PACKAGE, "report/**/*.py"), code_hash(TEMPLATES, "**/*"))


def closing_lines() -> Sequence[str]:
    """What the user must not miss at the end of a run."""
    if not Path(TABLE_FILES["devices"]).exists():
        return []
    devices = read_table("devices", Path(TABLE_FILES["devices"])).to_pylist()
    lines = [
        f"WARNING: {d['device_name']} was not measured through {d['backend']}. {d['reason']} "
        "Then run again; if that finds nothing to do, add `--forcerun measure`."
        for d in devices
        if d["status"] == "unusable"
    ]
    lines += [
        f"WARNING: {d['backend']} results are missing. {d['reason']}"
        for d in devices
        if d["status"] == "missing"
    ]
    measured = [d for d in devices if d["status"] == "ok"]
    if measured and all(d["kind"] == "cpu" for d in measured):
        lines.append("No GPU was measured: these results are from a CPU.")
    if Path(REPORT).exists():
        lines.append(f"The report is {Path(REPORT).resolve()}")
    return list(dict.fromkeys(lines))
