"""Measuring one step, an experiment through a backend, into the rows that the store keeps."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from importlib.metadata import distributions
from itertools import islice
from pathlib import Path

from reducelab.backends import BACKENDS
from reducelab.backends.protocol import DeviceInfo
from reducelab.backends.selection import select
from reducelab.catalogue.variants import Variant
from reducelab.hashing import digest
from reducelab.isolation.pool import Pool
from reducelab.measure.cell import Row, Rows
from reducelab.measure.group import Group, add_rows
from reducelab.measure.precompiling import compilers
from reducelab.measure.search import Search
from reducelab.measure.supervisor import Session
from reducelab.sweep import store
from reducelab.sweep.experiments import probe_inputs
from reducelab.sweep.plan import Step
from reducelab.tables.settings import SEARCH


class StepRun:
    def __init__(self, step: Step, found: Sequence[DeviceInfo], file: Path) -> None:
        """`found` are the backend's devices, and `file` is where the store keeps the rows."""
        self.step, self.file = step, file
        self.spaces = step.experiment.spaces.get(step.backend, {})
        chosen = select(found, step.target.devices)
        self.by_device = [list(self._groups(device)) for device in chosen]
        self.rows: Rows = {"devices": [self._device_row(d, d in chosen) for d in found]}
        name = step.experiment.name
        self._labels, self._search_labels = (self._job(each) for each in (name, name + SEARCH))

    @property
    def groups(self) -> list[Group]:
        """Less the variants that are searched, whose settings are not yet known."""
        return [
            replace(group, variants=[v for v in group.variants if v.name not in self.spaces])
            for groups in self.by_device
            for group in groups
        ]

    def _groups(self, device: DeviceInfo) -> Iterator[Group]:
        step, experiment = self.step, self.step.experiment
        measures, settings = experiment.measures, experiment.settings
        for arch in (None, *(settings.build_for if BACKENDS[step.backend].older_targets else ())):
            for data in experiment.inputs:
                names = experiment.variants[step.backend].get(data.dtype, ())
                variants = [
                    variant
                    for variant in (step.variants[name] for name in names)
                    if (device.limits.cpu or not variant.manifest.get("cpu_only"))
                    and not (arch and variant.role in ("baseline", "ceiling"))
                ]
                if variants:
                    answer = store.answer_file(data) if experiment.needs_answers else None
                    name = experiment.name
                    yield Group(device, data, variants, measures, settings, arch, answer, name)

    def measure(self, session: Session, advance: Callable[[], object]) -> None:
        for groups in filter(None, self.by_device):
            device = groups[0].device
            tuned = (self._with_winners(session, group) for group in groups)
            for rows in session.measure(device, tuned):
                self._add(rows, device, self._labels)
                advance()
        store.write(self.file, self.rows)

    def search_ahead(self, session: Session, device: DeviceInfo, pool: Pool) -> None:
        """Try the settings on one device. `measure` then finds them in the store."""
        for group in (g for groups in self.by_device for g in groups if g.device is device):
            for variant in filter(partial(self._searched, group), group.variants):
                session.take(device)
                self._explore(session, replace(group, variants=[variant]), pool)

    def _searched(self, group: Group, variant: Variant) -> bool:
        return variant.name in self.spaces and not group.too_long_for_cpu

    def _with_winners(self, session: Session, group: Group) -> Group:
        variants: list[Variant] = []
        for variant in group.variants:
            alone = replace(group, variants=[variant])
            variants += (
                self._search(session, alone) if self._searched(group, variant) else [variant]
            )
        return replace(group, variants=variants)

    def _explore(self, session: Session, group: Group, pool: Pool) -> Search:
        name = group.variants[0].name
        key = digest(store.input_key(group.data), group.device.id, group.arch, name)
        notes = store.read(file := store.search_file(self.file, key)) or {}
        search = Search(
            session.worker, group, self.spaces[name], notes, partial(store.write, file, notes)
        )
        search.explore(pool)
        return search

    def _search(self, session: Session, group: Group) -> list[Variant]:
        data, device = group.data, group.device
        with compilers([device]) as pool:
            search = self._explore(session, group, pool)
        probes = [
            replace(group, data=each, measures=["accuracy"], answer_file=store.answer_file(each))
            for each in probe_inputs(data.op, data.dtype, data.index_dtype, data.seed)
        ]
        winners = search.winners(probes)
        self._add(search.rows(), device, self._search_labels)
        for winner in winners:
            self._add({"accuracy": search.probe_rows(winner)}, device, self._labels)
        return winners

    def _job(self, experiment: str) -> Row:
        return {
            "job": uuid.uuid4().hex[:16],
            "experiment": experiment,
            "question": self.step.experiment.settings.question,
            "target": self.step.target.name,
        }

    def _add(self, rows: Rows, device: DeviceInfo, labels: Row) -> None:
        stamp = labels | _identity(device)
        add_rows(self.rows, {name: [row | stamp for row in each] for name, each in rows.items()})

    def _device_row(self, device: DeviceInfo, chosen: bool) -> Row:
        target, status, reason = self.step.target, device.status, device.reason
        if status == "ok" and not chosen:
            status, reason = "skipped", f"The config's `devices` is {', '.join(target.devices)}."
        return _identity(device) | {
            "target": target.name,
            "hardware": device.hardware,
            "kind": device.kind,
            "arch": device.arch,
            "status": status,
            "reason": reason,
            "units": device.limits.units,
            "memory_bytes": device.memory_bytes,
            "cache_bytes": device.cache_bytes,
            "features": sorted(device.limits.features),
            "versions": _versions(device),
            "measured_at": datetime.now(UTC).isoformat(timespec="seconds"),
        }


def _versions(device: DeviceInfo) -> dict[str, str]:
    return {**device.versions, **_libraries(device.backend)}


@cache
def _libraries(backend: str) -> dict[str, str]:
    """Of those that the baselines may call, the ones that are installed."""
    names = ("numpy", *BACKENDS[backend].packages)
    return {name: each.version for name in names for each in islice(distributions(name=name), 1)}


def _identity(device: DeviceInfo) -> Row:
    return {
        "device": device.id,
        "environment": digest(_versions(device), device.limits.units),
        "device_name": device.name,
        "backend": device.backend,
    }
