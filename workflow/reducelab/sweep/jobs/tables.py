"""The job that gathers the store's rows into the tables."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from reducelab.backends import BACKENDS
from reducelab.catalogue.variants import Variant
from reducelab.errors import MachineError, UserError
from reducelab.hashing import digest
from reducelab.ops import OPS
from reducelab.sweep import store
from reducelab.sweep.config import shareable as shareable_config
from reducelab.sweep.jobs import Spec
from reducelab.sweep.matrix import Matrix
from reducelab.sweep.plan import Plan
from reducelab.sweep.targets import without_site
from reducelab.tables.earlier import replace_tables
from reducelab.tables.missing import missing_row
from reducelab.tables.privacy import shareable
from reducelab.tables.schemas import MEASUREMENTS, TABLES
from reducelab.tables.store import Row, from_rows

LONGEST_REASON = 2000


def run(spec: Spec, args: Namespace) -> None:
    plan = Plan(spec["config"])
    files = [Path(line) for receipt in args.inputs for line in receipt.read_text().splitlines()]
    rows: dict[str, list[Row]] = {name: [] for name in TABLES}
    if spec["partial"]:
        files, rows["devices"] = _take_stock(plan)
    for file in files:
        if (more := store.read(file)) is None:
            for receipt in args.inputs:
                receipt.unlink()  # so that their jobs run again
            raise MachineError(f"{file} is missing or damaged. Run again, and it will be measured.")
        for name, each in more.items():
            rows[name] += each
    own = {(op, name) for op in OPS for name in plan.catalogue.own_names(op)}
    variants = {v: None for step in plan.steps for v in step.variants.values()}
    rows["variants"] = [_variant_row(v, shipped=(v.op, v.name) not in own) for v in variants]
    _check_unchanged(rows)
    _describe_devices(rows, plan)
    tables = {name: shareable(from_rows(name, _distinct(name, rows[name]))) for name in TABLES}
    if kept := replace_tables(tables, args.outputs[0].parent):
        print(f"The tables from before this run are kept in {kept.parent}")


def _check_unchanged(rows: Mapping[str, list[Row]]) -> None:
    """Rows of a source that is gone could be neither described nor ranked."""
    known = {row["source_hash"] for row in rows["variants"]}
    for row in (row for name in MEASUREMENTS for row in rows[name]):
        if row["source_hash"] not in known:
            raise UserError(
                f"A file of {row['op']}/{row['variant']} changed during the sweep. If you edited "
                "it, run again. If its kernel.py writes it, end that file's name with .log or .out."
            )


def _take_stock(plan: Plan) -> tuple[list[Path], list[Row]]:
    """The files of rows that exist, and a `devices` row for each target and backend with a gap."""
    files: dict[tuple[str, str], dict[str, Path | None]] = defaultdict(dict)
    for step in plan.steps:
        file = store.newest(store.rows_file(step, "*"))
        files[step.target.name, step.backend][step.experiment.name] = file
    missing = []
    for (target, backend), by_experiment in files.items():
        if gaps := [name for name, file in by_experiment.items() if file is None]:
            reason = (
                f"{len(gaps)} of {len(by_experiment)} experiments did not finish on target "
                f"'{target}' ({', '.join(gaps)}): their job has not run, or was stopped. "
                "Run the sweep again to finish them."
            )
            one_machine = not plan.targets[target].needs_cluster
            begun_on = _first_device(by_experiment.values()) if one_machine else None
            missing.append(missing_row(target, backend, gaps, reason, begun_on))
    matrix = store.newest(store.architectures_file(Matrix.of(plan).key, "*"))
    return [
        *filter(None, (matrix, *(f for each in files.values() for f in each.values())))
    ], missing


def _first_device(files: Iterable[Path | None]) -> Row | None:
    listed = (row for file in files if file for row in store.read(file)["devices"])
    return next((row for row in listed if row["status"] == "ok"), None)


def _describe_devices(rows: Mapping[str, list[Row]], plan: Plan) -> None:
    submitted = any(target.needs_cluster for target in plan.targets.values())
    how = "--profile workflow/profiles/slurm" if submitted else "--cores 1"
    provenance = {
        "command": f"snakemake {how} --configfile sweep.yaml",
        "config": shareable_config(without_site(plan.config)),
    }
    for row in rows["devices"]:
        row.update(provenance, sweep=digest(provenance))
    for row in {row["device"]: row for row in rows["devices"]}.values():
        if row["status"] == "ok":
            rows["architectures"].extend(BACKENDS[row["backend"]].architecture_rows(row))


def _distinct(name: str, rows: Iterable[Row]) -> Iterable[Row]:
    """Every step lists its devices, and datasets of one size share their probe of the edges."""
    distinct: dict[tuple[object, ...], Row] = {}
    for row in rows:
        if row.get("reason"):
            row["reason"] = row["reason"][:LONGEST_REASON]
        key = tuple(row.get(column) for column in TABLES[name].key)
        if key not in distinct or row.get("ulp_error"):
            distinct[key] = row
    return distinct.values()


def _variant_row(variant: Variant, shipped: bool) -> Row:
    stated = ("role", "family", "about", "repeats", "exact", "cure")
    return {
        "op": variant.op,
        "variant": variant.name,
        "backend": variant.backend,
        "source_hash": variant.source_hash,
        **{key: variant.manifest.get(key) for key in stated},
        "shipped": shipped,
        "finished_on_host": variant.finished_on_host,
        "sources": variant.files,
    }
