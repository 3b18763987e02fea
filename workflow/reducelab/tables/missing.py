"""The `devices` rows that stand for jobs which did not finish, and when they give way.

Such a row names a target and a backend. Having no device to describe, it lists the unfinished
experiments under `features`.
"""

from collections.abc import Collection, Sequence

from reducelab.hashing import digest
from reducelab.tables.store import Row


def missing_row(target: str, backend: str, experiments: Sequence[str], reason: str) -> Row:
    return {
        "device": f"{backend}-missing-{target}",
        "environment": digest(sorted(experiments)),
        "target": target,
        "hardware": "none",
        "device_name": f"Target {target}",
        "backend": backend,
        "status": "missing",
        "reason": reason,
        "features": sorted(experiments),
        "versions": {},
    }


def is_made_good(
    missing: Row, sources: Sequence[Sequence[Row]], measured: Collection[tuple[str, str, str]]
) -> bool:
    """Whether the results that `missing` stands for have arrived.

    `sources` are the `devices` rows of each folder, and `measured` is every target, backend and
    experiment that has rows in any of them.
    """
    place = missing["target"], missing["backend"]
    statuses: set[str] = set()
    for devices in sources:
        here = [row for row in devices if (row["target"], row["backend"]) == place]
        same_sweep = {row["status"] for row in here if row["sweep"] == missing["sweep"]}
        if same_sweep and "missing" not in same_sweep:
            return True
        statuses |= {row["status"] for row in here} - {"missing"}
    if "ok" not in statuses:
        return bool(statuses)  # the target has answered, and has no such device
    return all((*place, experiment) in measured for experiment in missing["features"] or ())
