"""The plan in Snakemake's terms: the files, and what each job is told. The rules ask here."""

import os
import pickle
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from reducelab.architectures.machine_code import disassemblers
from reducelab.architectures.subjects import subjects
from reducelab.backends.fingerprint import fingerprint
from reducelab.backends.selection import check_named
from reducelab.catalogue.config import load_config, shareable
from reducelab.catalogue.plan import Job, Plan, code_hash
from reducelab.files import replacing
from reducelab.hashing import digest
from reducelab.jobs.architectures import Matrix
from reducelab.jobs.collect import Collection
from reducelab.layout import KERNELS, PACKAGE, TEMPLATES
from reducelab.measure.supervisor import find_devices
from reducelab.measure.worker import Worker
from reducelab.tables.schemas import TABLES
from reducelab.tables.store import read_table

WORK, LOGS = "results/work", "results/logs"
ANSWERS = f"{WORK}/answers/{{experiment}}.{{hash}}"
SHIM = f"{WORK}/{{target}}/cub.{{hash}}"
ROWS = f"{WORK}/{{target}}/{{backend}}/{{experiment}}.{{hash}}.json"
MATRIX = f"{WORK}/architectures.{{hash}}.json"
TABLE_FILES = {name: f"results/tables/{name}.parquet" for name in TABLES}
REPORT = "results/report.html"

# Snakemake reruns a job when a param changes, unless it is a Path. This and the specs are Paths,
# because the hash in a job's output name already says all that matters.
PYTHON = Path(sys.executable)

Wildcards = Any


def _spec(output: str, spec: object) -> Path:
    """Write out a job's own part of the plan, so that the job need not plan again."""
    path = Path(WORK, "specs", f"{digest(output)}.pickle")
    with replacing(path) as draft:
        draft.write_bytes(pickle.dumps(spec))
    return path


class Sweep:
    def __init__(self, given: Mapping[str, Any], local: bool) -> None:
        """Raises UserError for any mistake in the config, before a job has started."""
        self.config = load_config(given)
        self.plan = Plan(self.config)
        wanted = not self.config["only"] or "architectures" in self.config["only"]
        self.matrix = Matrix(
            subjects(self.plan.catalogue, self.config["architecture_variants"]),
            self.config["architectures"] if wanted else [],
        )
        # Jobs inherit this, and so find the package of a checkout that is not installed.
        paths = [str(PACKAGE.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
        os.environ["PYTHONPATH"] = os.pathsep.join(paths)
        if local:
            self._check_devices()

    def _check_devices(self) -> None:
        for target in self.plan.targets.values():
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
        return _spec(ANSWERS.format(**wildcards), inputs)

    def measure_inputs(self, wildcards: Wildcards) -> list[str]:
        job, inputs = self._job(wildcards), []
        if job.experiment.needs_answers:
            inputs_hash = self.plan.inputs_hash(job.experiment)
            inputs.append(ANSWERS.format(experiment=job.experiment.name, hash=inputs_hash))
        if self.plan.uses_shim(job):
            code = [code_hash(KERNELS, "sum/cub/*.cu"), code_hash(PACKAGE, "backends/cuda/shim.py")]
            inputs.append(
                SHIM.format(target=job.target.name, hash=digest(code, fingerprint("cuda")))
            )
        return inputs

    def measure_spec(self, wildcards: Wildcards) -> Path:
        return _spec(ROWS.format(**wildcards), self._job(wildcards))

    def matrix_spec(self, wildcards: Wildcards) -> Path:
        return _spec(MATRIX.format(**wildcards), self.matrix)

    def _matrix_files(self) -> list[str]:
        sources = [(s.op, s.variant, s.dtype, s.source_hash) for s in self.matrix.subjects]
        code = code_hash(PACKAGE, "architectures/*.py", "backends/cuda/nvrtc.py")
        tools = [fingerprint("cuda"), disassemblers()]
        name = MATRIX.format(hash=digest(sources, self.matrix.targets, code, tools))
        return [name] if self.matrix.targets else []

    def row_files(self) -> list[str]:
        return self._matrix_files() + [
            ROWS.format(
                target=target,
                backend=backend,
                experiment=experiment,
                hash=self.plan.job_hash(job, fingerprint(backend)),
            )
            for (target, backend, experiment), job in self.plan.jobs.items()
        ]

    def _collection(self) -> Collection:
        variants = {
            (job.experiment.op, name, job.backend)
            for job in self.plan.jobs.values()
            for name in job.variant_names
        }
        reproduce = "snakemake --cores 1 --configfile sweep.yaml"
        return Collection(
            reproduce, shareable(self.config), self.config["kernels"], sorted(variants)
        )

    def collect_spec(self, _: Wildcards) -> Path:
        return _spec(self.tables_hash(), self._collection())

    def tables_hash(self) -> str:
        collection = self._collection()
        prose = [
            self.plan.catalogue.get(op, name)[b].manifest for op, name, b in collection.variants
        ]
        code = code_hash(PACKAGE, "jobs/collect.py", "architectures/rows.py", "tables/s*.py")
        return digest(self.row_files(), collection.config, prose, code)


def report_hash() -> str:
    return digest(code_hash(PACKAGE, "report/**/*.py"), code_hash(TEMPLATES, "**/*"))


def closing_lines() -> Sequence[str]:
    """What the user must not miss at the end of a run."""
    if not Path(TABLE_FILES["devices"]).exists():
        return []
    devices = read_table("devices", Path(TABLE_FILES["devices"])).to_pylist()
    lines = [
        f"WARNING: {d['device_name']} was not measured through {d['backend']}. {d['reason']}"
        for d in devices
        if d["status"] in ("unusable", "missing")
    ]
    measured = [d for d in devices if d["status"] == "ok"]
    if measured and all(d["kind"] == "cpu" for d in measured):
        lines.append("No GPU was measured: these results are from a CPU.")
    return [*dict.fromkeys(lines), f"The report is {Path(REPORT).resolve()}"]
