"""The jobs of a sweep. Each is named by a hash of all that its result depends on.

A job whose result file exists is therefore up to date, whatever happened to timestamps, and an
edit renames exactly the jobs that it touches.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import xxhash

from reducelab.backends import BACKENDS
from reducelab.catalogue.variants import Catalogue
from reducelab.data.datafile import DataFile
from reducelab.hashing import digest
from reducelab.layout import KERNELS, PACKAGE
from reducelab.sweep.experiments import Experiment, plan_experiments
from reducelab.sweep.targets import Target, plan_targets

ANSWER_CODE = ("data/*.py", "numerics/*.py", "sweep/answers.py")
HARNESS_CODE = (
    *ANSWER_CODE,
    "backends/*.py",
    "catalogue/expressions.py",
    "catalogue/launch.py",
    "catalogue/sources.py",
    "sweep/measure.py",
    "measure/*.py",
)


@dataclass(frozen=True)
class Job:
    target: Target
    backend: str
    experiment: Experiment
    kernels: Sequence[str]  # the user's own kernel folders

    @property
    def variant_names(self) -> list[str]:
        by_dtype = self.experiment.variants[self.backend]
        return list(dict.fromkeys(name for names in by_dtype.values() for name in names))


@cache
def code_hash(root: Path, *patterns: str) -> str:
    files = sorted(file for pattern in patterns for file in root.glob(pattern) if file.is_file())
    return digest([(file.name, xxhash.xxh3_64_hexdigest(file.read_bytes())) for file in files])


def _file_stamps(file: DataFile | str | None) -> list[tuple[int, int]]:
    if not isinstance(file, DataFile):
        return []
    stat = Path(file.path).stat()
    return [(stat.st_size, stat.st_mtime_ns), *_file_stamps(file.y), *_file_stamps(file.index)]


class Plan:
    def __init__(self, config: Mapping[str, Any]) -> None:
        self.config = config
        self.catalogue = Catalogue(config["kernels"])
        self.experiments = {each.name: each for each in plan_experiments(config, self.catalogue)}
        self.targets = plan_targets(config)
        self.jobs = {
            (target.name, backend, experiment.name): Job(
                target, backend, experiment, config["kernels"]
            )
            for target in self.targets.values()
            for backend in BACKENDS
            for experiment in self.experiments.values()
            if backend in target.backends and backend in experiment.variants
        }

    def inputs_hash(self, experiment: Experiment) -> str:
        inputs = [(repr(data), _file_stamps(data.dataset)) for data in experiment.inputs]
        return digest(inputs, code_hash(PACKAGE, *ANSWER_CODE), version("numpy"))

    def job_hash(self, job: Job, drivers: str) -> str:
        """`drivers` stands for the devices, drivers and libraries of the job's target."""
        experiment, backend = job.experiment, job.backend
        variants = [self.catalogue.get(experiment.op, name)[backend] for name in job.variant_names]
        suffix = BACKENDS[backend].suffix
        timer = ("harness/hold/*.yaml", f"harness/hold/*{suffix}", f"sum/read_ceiling/*{suffix}")
        return digest(
            asdict(replace(experiment, inputs=(), variants={})),
            experiment.variants[backend],
            self.inputs_hash(experiment),
            [variant.source_hash for variant in variants],
            code_hash(PACKAGE, *HARNESS_CODE, f"backends/{backend}/*.py"),
            code_hash(KERNELS, f"harness/fill/*{suffix}"),
            code_hash(KERNELS, *timer) if "time" in experiment.measures else None,
            job.target.devices,
            drivers,
        )
