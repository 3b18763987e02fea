"""The hardware, the versions, and the configs that run the measurements again."""

from typing import Any, NamedTuple

import yaml

from reducelab.report import words
from reducelab.report.blocks import BAD, BLANK, FAINT, Content, Entry, Line, Table
from reducelab.report.findings import Findings
from reducelab.report.frames import group


class Sweep(NamedTuple):
    sites: list[str]
    command: str
    config: str
    experiments: list[str]
    files: dict[str, list[str]]  # by key, those that the run measured and `config` leaves out
    kernels: list[str]  # the user's own, which it needs


def view(found: Findings) -> Content:
    def site(row: Any) -> Any:
        return found.sites[row["device"], row["environment"]]

    devices = sorted(found.devices, key=lambda row: site(row).site_order)
    # A run that found no GPU says nothing of the runs that did.
    real = {row["backend"] for row in devices if row["status"] == "ok"}
    devices = [row for row in devices if row["status"] != "absent" or row["backend"] not in real]
    runs = group((row for row in devices if row["command"]), lambda r: (r["command"], r["config"]))
    sweeps = [
        _sweep([site(row).site for row in own if row["status"] == "ok"], command, config or "")
        for (command, config), own in runs.items()
    ]
    lines = list(dict.fromkeys(_line(site(row).site, row) for row in devices))
    table = Table(("Device", "Status", "Chip", "Versions", "Date"), lines)
    return {"devices": table, "sweeps": sweeps} if devices else {}


def _line(label: str, row: Any) -> Line:
    tone = {"ok": None, "unusable": BAD, "missing": BAD}.get(row["status"], FAINT)
    chip = [
        row["arch"],
        row["units"] and words.count(row["units"], "unit"),
        row["memory_bytes"] and f"{row['memory_bytes'] / 2**30:,.0f} GiB",
        row["cache_bytes"] and f"{row['cache_bytes'] / 2**20:,.0f} MiB of cache",
    ]
    versions = "; ".join(f"{name} {version}" for name, version in row["versions"] or ())
    status, day = Entry(row["status"], tone=tone, note=row["reason"]), row["measured_at"] or ""
    return label, status, ", ".join(filter(None, chip)) or BLANK, versions, day[:10]


def _sweep(sites: list[str], command: str, text: str) -> Sweep:
    """A reader lacks the author's data files, so the config is given without their experiment."""
    try:
        config = dict(yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
        names = [each["name"] for each in config.get("experiments", ())]
    except (yaml.YAMLError, TypeError, ValueError, KeyError):  # not of reducelab's writing
        config, names = {}, []
    only = config.get("only", [])
    others = [name for name in only if name not in ("your-data", "your-indices")]
    files = {key: config[key] for key in ("data", "indices") if config.get(key)}
    if not names or (only and not others):  # nothing would be left
        files = {}
    if files:
        config |= {key: [] for key in files} | {"only": others}
        text = yaml.safe_dump(config, sort_keys=False, default_flow_style=None, width=100)
    return Sweep(sites, command, text, names, files, config.get("kernels", []))
