"""The `devices` rows that stand for jobs which did not finish, and when they give way.

Such a row names a target and a backend. Having no device to describe, it lists the unfinished
experiments under `features`. Every machine calls itself `local`, so for such a target the row
also names the chip that began the sweep, and no other chip's results stand in for it.
"""

from collections.abc import Collection, Sequence

from reducelab.hashing import digest
from reducelab.tables.store import Row


def missing_row(
    target: str, backend: str, experiments: Sequence[str], reason: str, begun_on: Row | None = None
) -> Row:
    return {
        "device": f"{begun_on['device']}-missing" if begun_on else f"{backend}-missing-{target}",
        "environment": digest(sorted(experiments)),
        "target": target,
        "hardware": begun_on["hardware"] if begun_on else "none",
        "device_name": f"Part of {begun_on['device_name']}" if begun_on else f"Target {target}",
        "backend": backend,
        "status": "missing",
        "reason": reason,
        "features": sorted(experiments),
        "versions": {},
    }


def is_made_good(
    missing: Row, sources: Sequence[Sequence[Row]], measured: Collection[tuple[str, ...]]
) -> bool:
    """Whether the results that `missing` stands for have arrived.

    `sources` are the `devices` rows of each folder, and `measured` is every target, backend,
    device and experiment that has rows in any of them.
    """
    place = missing["target"], missing["backend"]
    statuses: set[str] = set()
    candidates: set[str] = set()
    for devices in sources:
        here = [
            row
            for row in devices
            if (row["target"], row["backend"]) == place
            and missing["hardware"] in ("none", row["hardware"])
        ]
        candidates |= {row["device"] for row in here}
        same_sweep = {row["status"] for row in here if row["sweep"] == missing["sweep"]}
        if same_sweep and "missing" not in same_sweep:
            return True
        statuses |= {row["status"] for row in here} - {"missing"}
    if "ok" not in statuses:
        return bool(statuses)  # the target has answered, and has no such device
    return all(
        any((*place, device, experiment) in measured for device in candidates)
        for experiment in missing["features"] or ()
    )
