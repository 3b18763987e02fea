"""Targets: the places where jobs run, and what each asks of a cluster's scheduler."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from reducelab.backends import BACKENDS
from reducelab.errors import UserError

INHERITED = ("account", "qos")  # by every target, from the config's `cluster`
# These say how to get a node and not which, so they change no result and stay out of the tables.
SITE_KEYS = (*INHERITED, "sbatch", "minutes", "memory_mb")


@dataclass(frozen=True)
class Queue:
    """A request to Slurm. What is None is left to the site's default, or worked out."""

    partition: str | None = None
    constraint: str | None = None
    gpu_model: str | None = None
    gpus: int | None = None
    cpus: int | None = None
    account: str | None = None
    qos: str | None = None
    sbatch: Sequence[str] = ()
    minutes: int | None = None
    memory_mb: int | None = None

    @property
    def hardware(self) -> dict[str, Any]:
        """The part that decides what a job runs on."""
        return {key: value for key, value in vars(self).items() if key not in SITE_KEYS}


@dataclass(frozen=True)
class Target:
    """A place where jobs run: this machine, or some nodes of a cluster."""

    name: str
    backends: Sequence[str]
    devices: Sequence[str]
    queue: Queue = Queue()

    @property
    def needs_cluster(self) -> bool:
        return any(value is not None for value in self.queue.hardware.values())

    @property
    def gpus(self) -> int:
        """How many GPUs it asks for on a cluster."""
        if self.queue.gpus is not None:
            return self.queue.gpus
        wanted = self.queue.gpu_model or any(BACKENDS[name].asks_for_gpu for name in self.backends)
        return 1 if wanted else 0


def plan_targets(config: Mapping[str, Any]) -> dict[str, Target]:
    inherited = {k: v for k, v in config.get("cluster", {}).items() if k in INHERITED}
    targets = {}
    for given in config["targets"]:
        entry = {"backends": config["backends"], "devices": config["devices"], **inherited, **given}
        if "gpu_model" in entry:  # YAML reads a name such as 4090 as a number
            entry["gpu_model"] = str(entry["gpu_model"])
        queue = Queue(**{f.name: entry[f.name] for f in fields(Queue) if f.name in entry})
        name = entry["name"]
        if name in targets:
            raise UserError(f"In the config, at targets: two targets are named '{name}'.")
        if queue.gpu_model and queue.gpus == 0:
            raise UserError(f"In the config, at targets: '{name}' has a gpu_model, but gpus is 0.")
        targets[name] = Target(name, entry["backends"], entry["devices"], queue)
    return targets


def without_site(config: Mapping[str, Any]) -> dict[str, Any]:
    """The config less what concerns only this site or this run, and may name the user."""
    targets = [{k: v for k, v in each.items() if k not in SITE_KEYS} for each in config["targets"]]
    kept = {key: value for key, value in config.items() if key not in ("cluster", "partial")}
    return kept | {"targets": targets}
