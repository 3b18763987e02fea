"""Experiments: which variants meet which inputs, and what is measured."""

import itertools
import re
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from reducelab.backends import BACKENDS
from reducelab.catalogue.expressions import count
from reducelab.catalogue.space import Space
from reducelab.catalogue.validation import unknown
from reducelab.catalogue.variants import Catalogue
from reducelab.data.datafile import DataFile
from reducelab.data.datasets import applies, check_dataset, is_file, own_length
from reducelab.errors import UserError
from reducelab.measure.settings import Settings
from reducelab.ops import OPS
from reducelab.ops.files import as_index, file_input, index_layout, index_length, with_defaults
from reducelab.ops.inputs import Input
from reducelab.ops.labels import told_apart
from reducelab.ops.op import Axis, Layout, Op

DEFAULTS: dict[str, Any] = {
    "op": "sum",
    "backends": tuple(BACKENDS),
    "variants": ["all"],
    "dtypes": ["float32"],
    "sizes": [2**20],
    "datasets": ["normal"],
    "indices": [],
}
GROUPS = {
    "all": ("kernel", "baseline"),
    "kernels": ("kernel",),
    "baselines": ("baseline",),
    "faulty": ("faulty", "control"),
}
PROBES = ("probe:0", "probe:1", "probe:2")
SHAPE_MARKS = r"\s*[,xX\N{MULTIPLICATION SIGN}]\s*"


@dataclass(frozen=True)
class Experiment:
    name: str
    op: str
    measures: Sequence[str]
    settings: Settings
    inputs: Sequence[Input]
    variants: Mapping[str, Mapping[str, Sequence[str]]]  # names, by backend and then by dtype
    spaces: Mapping[str, Mapping[str, Space]] = field(default_factory=dict)  # by backend and name

    @property
    def needs_answers(self) -> bool:
        return "accuracy" in self.measures or "determinism" in self.measures


def plan_experiments(config: Mapping[str, Any], catalogue: Catalogue) -> list[Experiment]:
    """The config's experiments, and before them the probes of every variant that they use."""
    entries = list(config["experiments"])
    every = {"measure": ["time", "accuracy", "determinism"]}
    if files := config["data"]:
        entries.append({"name": "your-data", **every, "datasets": files})
    if files := config["indices"]:
        entries.append({"name": "your-indices", "op": "segment_sum", **every, "indices": files})
    names = [entry["name"] for entry in entries]
    for name in names:
        if names.count(name) > 1 or name.startswith("probes-") or name == "architectures":
            raise UserError(f"In the config: the experiment name '{name}' is taken.")
    for name in config["only"]:
        if name not in (*names, "architectures"):
            raise UserError(f"In the config, at only: {unknown('experiment', name, names)}")
    for entry in entries:
        _check_keys(entry)
    entries = _with_files([{**config, **DEFAULTS, **entry} for entry in entries])
    chosen = []
    for entry in entries:
        if entry["name"] in (*(config["only"] or names), "your-data", "your-indices"):
            try:
                chosen.append(_experiment(entry, catalogue))
            except UserError as error:
                raise UserError(f"In experiment '{entry['name']}': {error}") from None
    by_op = {op: [each for each in chosen if each.op == op] for op in OPS}
    return [_probes(op, users, config) for op, users in by_op.items() if users] + chosen


def _settings(entry: Mapping[str, Any]) -> Settings:
    given = {each.name: entry[each.name] for each in fields(Settings) if each.name in entry}
    given["cpu_max_n"] = count(entry["cpu_max_n"], {})
    return Settings(**given)


def _experiment(entry: Mapping[str, Any], catalogue: Catalogue) -> Experiment:
    op, inputs = entry["op"], _inputs(entry)
    if not inputs:
        raise UserError("none of its datasets can be made in any of its dtypes.")
    if "simulation" in entry["measure"] and not OPS[op].drives_simulation:
        raise UserError("a simulation is driven by a sum.")
    names = _variant_names(entry, catalogue)
    dtypes = dict.fromkeys(data.dtype for data in inputs)
    variants = {}
    for backend in entry["backends"]:
        here = [name for name in names if backend in catalogue.get(op, name)]
        if here and "time" in entry["measure"]:
            here += [name for name in _references(op, backend, catalogue) if name not in here]
        if here:
            variants[backend] = dict.fromkeys(dtypes, tuple(here))
    spaces = {b: _spaces(entry, catalogue, b, names) for b in variants}
    known = {key for each in spaces.values() for space in each.values() for key in space.lists}
    for key in entry.get("parameters", {}).keys() - known:
        if not known:
            raise UserError("`parameters` needs `time` in `measure`, and a variant that has some.")
        raise UserError(unknown("parameter", key, known))
    # A search chooses by accuracy and repeatability too.
    measures = [*entry["measure"], *(["accuracy", "determinism"] if known else [])]
    measures = list(dict.fromkeys(measures))
    return Experiment(entry["name"], op, measures, _settings(entry), inputs, variants, spaces)


def _spaces(
    entry: Mapping[str, Any], catalogue: Catalogue, backend: str, names: Sequence[str]
) -> dict[str, Space]:
    """Unless `search` says otherwise: the user's own variants, and those whose lists are given."""
    op, given, spaces = entry["op"], entry.get("parameters", {}), {}
    for name in names if "time" in entry["measure"] and "question" not in entry else ():
        variant = catalogue.get(op, name).get(backend)
        lists = variant.manifest.get("parameters", {}) if variant else {}
        asked = bool(given.keys() & lists.keys())
        if lists and (asked or entry.get("search", name in catalogue.own_names(op))):
            try:
                spaces[name] = Space({key: given.get(key, lists[key]) for key in lists})
            except UserError as error:
                raise UserError(f"{name}: {error}") from None
    return spaces


def _variant_names(entry: Mapping[str, Any], catalogue: Catalogue) -> list[str]:
    op, names = entry["op"], []
    known = {name.lower(): name for name in catalogue.names(op)}
    for wanted in entry["variants"]:
        if wanted.lower() in GROUPS:
            names += [
                name
                for name in known.values()
                if any(v.role in GROUPS[wanted.lower()] for v in catalogue.get(op, name).values())
            ]
        elif wanted.lower() in known:
            names.append(known[wanted.lower()])
        elif others := [other for other in OPS if wanted in catalogue.names(other)]:
            raise UserError(f"unknown {op} variant '{wanted}'. It is for {', '.join(others)}.")
        else:
            raise UserError(unknown(f"{op} variant", wanted, [*known.values(), *GROUPS]))
    if "question" not in entry:
        names += catalogue.own_names(op)
    return list(dict.fromkeys(names))


def _references(op: str, backend: str, catalogue: Catalogue) -> list[str]:
    """The baselines and the ceiling, which every timing job also times."""
    variants = (catalogue.get(op, name).get(backend) for name in catalogue.names(op))
    return [v.name for v in variants if v and v.manifest.get("reference")]


def data_file(entry: str | Mapping[str, Any]) -> DataFile:
    given: dict[str, Any] = {"path": entry} if isinstance(entry, str) else dict(entry)
    given |= {role: data_file(given[role]) for role in ("y", "index") if role in given}
    given["path"] = str(Path(given["path"]).expanduser())
    if "columns" in given:
        given["columns"] = tuple(map(str, given["columns"]))
    if "shape" in given:
        given["shape"] = _extents(given["shape"], open_ended=True)
    return DataFile(**given)


def _extents(shape: Any, open_ended: bool = False) -> tuple[int, ...]:
    """[64, 4096], "64,4096" or 64 x 2^12. If it is `open_ended`, an extent may be -1."""
    parts = shape if isinstance(shape, list) else re.split(SHAPE_MARKS, str(shape).strip("()[], "))
    return tuple(-1 if open_ended and str(each) == "-1" else count(each, {}) for each in parts)


def _with_files(entries: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Each dataset as a name or a DataFile, with labels that hold whatever `only` chooses."""

    def uses(entry: Mapping[str, Any]) -> list[tuple[str, str | DataFile]]:
        return [
            (entry["op"], each if isinstance(each, str) and not is_file(each) else data_file(each))
            for each in entry["datasets"]
        ]

    def indices(entry: Mapping[str, Any]) -> list[tuple[str, DataFile]]:
        return [(entry["op"], data_file(each)) for each in entry["indices"]]

    files = told_apart(use for entry in entries for use in uses(entry))
    index_files = told_apart(use for entry in entries for use in indices(entry))
    return [
        {
            **entry,
            "datasets": [d if isinstance(d, str) else files[op, d] for op, d in uses(entry)],
            "indices": [index_files[use] for use in indices(entry)],
        }
        for entry in entries
    ]


def _check_keys(entry: Mapping[str, Any]) -> None:
    """A key that its operation ignored would pass for something that had been measured."""

    def keys(op: Op) -> set[str]:
        shared = ["sizes"] * op.takes_sizes + ["indices"] * bool(op.indices)
        return {*shared, *(axis.key for axis in op.axes)}

    op = OPS[entry.get("op", DEFAULTS["op"])]
    for key in sorted(entry.keys() - keys(op)):
        if owners := [name for name, other in OPS.items() if key in keys(other)]:
            raise UserError(
                f"In experiment '{entry['name']}': {op.name} takes {', '.join(sorted(keys(op)))}; "
                f"`{key}` is for {', '.join(owners)}."
            )


def _inputs(entry: Mapping[str, Any]) -> list[Input]:
    """Every combination of the axes, with each series in order of size."""
    sizes = sorted({count(size, {}) for size in entry["sizes"]})
    if entry["sizes"].count(0) > 1:
        raise UserError("in `sizes`, a comma ends a number. Write 1,000,000 as 1000000 or 10^6.")
    return list(
        dict.fromkeys(
            data
            for dataset in entry["datasets"]
            for layout in _layouts(entry)
            for data in _dataset_inputs(entry, dataset, layout, sizes)
        )
    )


def _layouts(entry: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Every combination of those of the operation's own axes that are given."""
    lists = [
        [{axis.field: _axis_value(axis, each)} for each in entry[axis.key]]
        for axis in OPS[entry["op"]].axes
        if axis.key in entry
    ]
    # An index is drawn from a skew or read from a file.
    sources: list[dict[str, Any]] = [{"index_file": file} for file in entry["indices"]]
    lists.append([{}] * ("skews" in entry or not sources) + sources)
    return (dict(ChainMap(*each)) for each in itertools.product(*lists))


def _axis_value(axis: Axis, given: Any) -> Any:
    if axis.kind == "shape":
        if len(extents := _extents(given)) < 2:
            raise UserError(
                f"a shape has two extents or more, and {given} has not. "
                f"Write `{axis.key}: [64 x 4096]`."
            )
        return extents
    return given if axis.choices or axis.kind == "position" else count(given, {})


def _dataset_inputs(
    entry: Mapping[str, Any], dataset: str | DataFile, layout: Layout, sizes: Sequence[int]
) -> Iterator[Input]:
    op, seed = entry["op"], entry["seed"]
    # A file has its own dtype and shape, and is never cast or cut to fit the axes.
    if isinstance(dataset, DataFile):
        yield file_input(op, dataset, seed=seed, **layout)
        return
    check_dataset(dataset)
    length, own = own_length(dataset), {}
    if "index_file" in layout:
        index = as_index(layout["index_file"])
        length, own = index_length(index), {"index_file": index, **index_layout(index, layout)}
    for dtype, size in itertools.product(entry["dtypes"], sizes if length is None else [length]):
        if applies(dataset, dtype):
            given = OPS[op].fields(size, with_defaults(op, layout) | own)
            yield Input(op, dataset, dtype, seed=seed, **given)


def _probes(op: str, users: Sequence[Experiment], config: Mapping[str, Any]) -> Experiment:
    variants: dict[str, dict[str, list[str]]] = {}
    for user in users:
        for backend, by_dtype in user.variants.items():
            for dtype, names in by_dtype.items():
                known = variants.setdefault(backend, {}).setdefault(dtype, [])
                # A search probes its own winners.
                unsearched = set(names) - user.spaces[backend].keys()
                known[:] = sorted({*known, *unsearched} - {"read_ceiling"})
    used = {(data.dtype, data.index_dtype) for user in users for data in user.inputs}
    inputs = [
        data for types in sorted(used, key=str) for data in probe_inputs(op, *types, config["seed"])
    ]
    return Experiment(f"probes-{op}", op, ["accuracy"], _settings(config), inputs, variants)


def probe_inputs(op: str, dtype: str, index_dtype: str | None, seed: int) -> list[Input]:
    return [
        Input(op, probe, dtype, index_dtype=index_dtype, seed=seed, **OPS[op].fields(size, layout))
        for layout in OPS[op].probe_layouts
        for size in OPS[op].probe_sizes
        for probe in PROBES
    ]
