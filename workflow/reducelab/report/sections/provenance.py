"""The hardware, the versions, and the commands that reproduce the measurements."""

from collections.abc import Sequence
from dataclasses import dataclass

from reducelab.report import words
from reducelab.report.blocks import BAD, BLANK, FAINT, Entry, Table
from reducelab.report.rows import BACKENDS, Results, group


@dataclass(frozen=True)
class Sweep:
    devices: str
    command: str
    config: str


@dataclass(frozen=True)
class Provenance:
    dates: str
    devices: Table
    sweeps: Sequence[Sweep]


def provenance(results: Results) -> Provenance:
    rows: dict[tuple[Entry | str, ...], None] = {}
    labels = []
    for row in results.devices:
        site = results.sites.get((row["device"], row["environment"]))
        backend = BACKENDS.get(row["backend"], row["backend"])
        label = site.label if site else f"{row['device_name'] or 'A device'} via {backend}"
        labels.append(label)
        tone = {"ok": None, "unusable": BAD, "missing": BAD}.get(row["status"], FAINT)
        chip = [
            row["arch"],
            row["units"] and words.count(row["units"], "unit"),
            row["memory_bytes"] and f"{row['memory_bytes'] / 2**30:,.0f} GiB",
            row["cache_bytes"] and f"{row['cache_bytes'] / 2**20:,.0f} MiB of cache",
        ]
        versions = "; ".join(f"{name} {version}" for name, version in row["versions"] or ())
        status = Entry(row["status"], tone=tone, note=row["reason"])
        day = (row["measured_at"] or "")[:10]
        rows[label, status, ", ".join(filter(None, chip)) or BLANK, versions, day] = None
    runs = group(
        zip(labels, results.devices, strict=True), lambda p: (p[1]["command"], p[1]["config"])
    )
    days = sorted({row["measured_at"][:10] for row in results.devices if row["measured_at"]})
    return Provenance(
        dates=" to ".join(dict.fromkeys(days[:1] + days[-1:])),
        devices=Table(("Device", "Status", "Chip", "Versions", "Date"), list(rows)),
        sweeps=[
            Sweep(
                words.listing(label for label, row in own if row["status"] == "ok"),
                command,
                config or "",
            )
            for (command, config), own in runs.items()
            if command
        ],
    )
