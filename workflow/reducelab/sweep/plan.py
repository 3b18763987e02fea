"""The plan of a sweep: which experiments each job measures. It never depends on this machine."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from reducelab.backends import BACKENDS
from reducelab.catalogue.names import check_names
from reducelab.catalogue.variants import Catalogue, Variant
from reducelab.ops.inputs import Input
from reducelab.sweep.experiments import Experiment, plan_experiments
from reducelab.sweep.targets import Target, plan_targets


@dataclass(frozen=True, eq=False)
class Step:
    """One experiment through one backend on one target: the unit of finished work."""

    target: Target
    backend: str
    experiment: Experiment
    variants: Mapping[str, Variant]


@dataclass(frozen=True)
class Job:
    """All that a target measures on its GPUs, or on its CPU, for one wait in a queue."""

    target: Target
    gpus: int
    steps: Sequence[Step]


class Plan:
    def __init__(self, config: Mapping[str, Any]) -> None:
        """Raises UserError for any mistake in the config."""
        self.config = config
        self.catalogue = Catalogue(config["kernels"])
        self.targets = plan_targets(config)
        experiments = plan_experiments(config, self.catalogue)
        self.steps = [
            Step(target, backend, experiment, self._variants(experiment, backend))
            for target in self.targets.values()
            for backend in BACKENDS
            for experiment in experiments
            if backend in target.backends and backend in experiment.variants
        ]
        for step in self.steps:
            for name in step.variants.keys() & set(self.catalogue.own_names(step.experiment.op)):
                check_names(step.variants[name], step.experiment.inputs[0].problem)
        # The backends that can use a GPU share a job, and so meet on one card.
        parts = defaultdict(list)
        for step in self.steps:
            on_gpu = step.target.gpus and not BACKENDS[step.backend].on_host
            parts[step.target.name, "gpu" if on_gpu else "cpu"].append(step)
        self.jobs = {
            f"{name}.{part}": Job(
                self.targets[name], self.targets[name].gpus * (part == "gpu"), steps
            )
            for (name, part), steps in parts.items()
        }

    def _variants(self, experiment: Experiment, backend: str) -> dict[str, Variant]:
        names = (name for each in experiment.variants[backend].values() for name in each)
        return {name: self.catalogue.get(experiment.op, name)[backend] for name in names}

    @property
    def answered_inputs(self) -> list[Input]:
        """The inputs whose exact answer is needed."""
        experiments = (step.experiment for step in self.steps if step.experiment.needs_answers)
        return list(dict.fromkeys(data for each in experiments for data in each.inputs))
