"""Asking after this machine's devices, in a process of their own, before a local sweep starts."""

import subprocess
import tempfile
from collections.abc import Mapping
from typing import Any

import yaml

from reducelab.errors import UserError
from reducelab.isolation.worker import PATIENCE_SECONDS
from reducelab.sweep.jobs import COMMAND
from reducelab.sweep.targets import plan_targets


class LocalDevices:
    def __init__(self, config: Mapping[str, Any]) -> None:
        """Returns at once. Raises UserError if a target is not this machine."""
        for target in plan_targets(config).values():
            if target.needs_cluster:
                raise UserError(
                    f"Target '{target.name}' is on a cluster. Use `snakemake --profile "
                    "workflow/profiles/slurm` or `reducelab run --profile slurm`; or, for a report "
                    "of what has finished so far, add `--config partial=true`."
                )
        wanted = {key: config[key] for key in ("targets", "backends", "devices")}
        with tempfile.TemporaryFile("w+") as spec:
            yaml.safe_dump({"config": wanted}, spec)
            spec.seek(0)
            command = [*COMMAND, "devices", "--spec", "/dev/stdin"]
            self._child = subprocess.Popen(
                command, stdin=spec, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
            )

    def key(self) -> str:
        """Changes with the devices and their drivers. Raises UserError for an unknown device.

        A driver that hangs or crashes here is left for a job to meet and name.
        """
        try:
            said, complained = self._child.communicate(timeout=PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            self._child.kill()
            return "hung"
        if self._child.returncode == 2:
            raise UserError((said + complained).rpartition("reducelab: ")[2].strip())
        return said.strip()
