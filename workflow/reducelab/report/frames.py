"""The four tables of measurements as one dataframe, with every device and source labelled."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from reducelab.errors import BEFORE_ANY_VARIANT
from reducelab.report import words
from reducelab.report.words import Row
from reducelab.tables.privacy import shareable
from reducelab.tables.schemas import MEASUREMENTS, TABLES
from reducelab.tables.settings import SEARCH, setting_text
from reducelab.tables.statuses import FAULTS
from reducelab.tables.store import read_tables

T = TypeVar("T")
K = TypeVar("K")
Tables = Mapping[str, pa.Table]

OPS = ("sum", "dot", "scatter", "axis_sum", "segment_sum")
FLOATS = ("float32", "float64", "float16", "bfloat16")
DTYPES = (*FLOATS, "int32", "int64")
BACKENDS = {"cuda": "CUDA", "opencl": "OpenCL", "opengl": "OpenGL", "host": "host C"}
UNDESCRIBED = "undescribed"  # the role of a measured source that the variants table lacks
SOURCE = list(TABLES["variants"].key)

_LAYOUT = ["input_shape", "axis", "width", "bins"]
_IDS = {
    "unit": ["subject", "label"],  # one variant on one device, operation and dtype
    "input": ["input_hash", "op", "dtype", "n", *_LAYOUT],  # the same bytes and the same task
    "series": ["op", "dtype", "dataset", *_LAYOUT, "skew", "index_dtype"],  # the same but for n
    # Times that may be divided. Every skew gives one input with one bin, but they were timed apart.
    "comparison": ["job", "subject", "input", "series", "cache"],
}
_RENAMED = {"exact": "answer", "shape": "launch", "ulp_error": "error", "max_ulp_error": "error"}
_UNUSED = re.compile(r"samples_us|flags|target|ci_.*|.*_mhz|retaken|other_processes|rel_error")
_BRANDING = re.compile(r"^NVIDIA |\((?:R|TM)\)| Processor$")
# The columns that a device and a variant add to each of their rows, with their types' blanks.
_SITE = {"site": "", "chip": "", "hardware": "", "cpu": False, "site_order": 0}
_MANIFEST = {"role": UNDESCRIBED, "family": "other", "repeats": "never", "exact": False, "cure": ""}
_KERNEL = _MANIFEST | {"label": "", "base": "", "name": "", "built_for": ""}
_KERNEL |= {"users": False, "competes": False}


def rows(frame: pd.DataFrame) -> list[Row]:
    """For sentences and tables. `itertuples` takes milliseconds to start on so many columns."""
    names, values = list(frame.columns), frame.to_numpy(object).tolist()
    return [SimpleNamespace(**dict(zip(names, row, strict=True))) for row in values]


def group(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def place(value: object, order: Iterable[object]) -> int:
    """A sort key: where `value` stands in `order`, or after it all."""
    known = list(order)
    return known.index(value) if value in known else len(known)


def shared_tables(folder: Path) -> dict[str, pa.Table]:
    return {name: shareable(table) for name, table in read_tables(folder).items()}


def cells_of(tables: Tables) -> tuple[pd.DataFrame, dict[tuple[str, str], Row], list[Row]]:
    """The measurements by device, operation and dtype; the devices; and the sources.

    `table` says where a row is from. Null text is empty, a null count 0 and a null axis -1.
    """
    cells = _joined(tables)
    sites = _sites(cells, tables["devices"].to_pylist())
    sources = _sources(cells, tables["variants"].to_pylist())
    added = _spread(cells, ["device", "environment"], _SITE, lambda *key: vars(sites[key]))
    added |= _spread(
        cells, ["parameters", "arch", *SOURCE], _KERNEL, lambda *k: _built(sources[k[2:]], *k[:2])
    )
    added |= _spread(
        cells,
        ["op", "dtype"],
        {"task_order": 0},
        lambda op, dtype: {"task_order": 100 * place(op, OPS) + place(dtype, DTYPES)},
    )
    added |= _spread(cells, ["stable", "throttled"], {"mark": ""}, _doubts)
    cells = pd.concat([cells, pd.DataFrame(added)], axis=1).copy()  # in as few blocks as can be
    cells["subject"] = cells.groupby(["site_order", "task_order", "op", "dtype"]).ngroup()
    for name, key in _IDS.items():
        cells[name] = cells.groupby(key, sort=name == "unit").ngroup()
    cells["blamed"] = cells.status.isin(FAULTS) & ~cells.early
    # The tables also describe the variants of backends that this machine lacks.
    compiled = tables["architectures"].select(["op", "variant"]).to_pylist()
    used: set[tuple[str, ...]] = {(row["op"], row["variant"]) for row in compiled}
    used |= {key[:2] for key, source in sources.items() if source.measured}
    listed = [source for key, source in sources.items() if key[:2] in used]
    return cells.sort_values("subject", kind="stable"), sites, listed


def _joined(tables: Tables) -> pd.DataFrame:
    whole = pa.concat_tables(
        (_renamed(name, tables[name]) for name in MEASUREMENTS), promote_options="default"
    )
    for flag, column, pattern in (
        ("on_probe", "dataset", "^probe:"),
        ("hard", "dataset", "^(values:|cancelling)"),  # made to defeat floating-point addition
        ("whole", "dataset", "^(ones$|ramp$|sawtooth:)"),
        ("searched", "experiment", f"{re.escape(SEARCH)}$"),
        ("early", "reason", f"^{BEFORE_ANY_VARIANT}"),  # the variant had not yet run
    ):
        whole = whole.append_column(flag, pc.match_substring_regex(whole[column], pattern))
    return pd.DataFrame({name: _series(name, whole[name]) for name in whole.column_names})


def _doubts(stable: bool, throttled: str) -> dict[str, str]:
    return {"mark": words.UNSETTLED * (not stable) + words.THROTTLED * bool(throttled)}


def _renamed(name: str, table: pa.Table) -> pa.Table:
    kept = [column for column in table.column_names if not _UNUSED.fullmatch(column)]
    table = table.select(kept).rename_columns([_RENAMED.get(column, column) for column in kept])
    return table.append_column("table", pa.repeat(name, len(table)))


def _series(name: str, column: pa.ChunkedArray) -> "pd.Series[Any]":
    if pa.types.is_string(column.type):
        # Equal texts are one object, and a selection of rows copies one block of pointers.
        coded = column.fill_null("").combine_chunks().dictionary_encode()
        texts = np.array(coded.dictionary.to_pylist(), object)
        return pd.Series(texts[coded.indices.to_numpy()], dtype=object)
    if pa.types.is_integer(column.type):
        column = column.fill_null(-1 if name == "axis" else 0)
    elif pa.types.is_boolean(column.type):
        column = column.fill_null(name == "stable")
    return pd.Series(column.to_numpy())


def _spread(
    cells: pd.DataFrame,
    key: list[str],
    blanks: Mapping[str, object],
    describe: Callable[..., Mapping[str, object]],
) -> dict[str, "pd.Series[Any]"]:
    """New columns, which are worked out once for each value of `key`."""
    at = cells.groupby(key, sort=False).ngroup().to_numpy(int)
    firsts = cells[key].take(np.unique(at, return_index=True)[1])
    found = [describe(*values) for values in firsts.to_numpy().tolist()]
    kinds = {name: object if isinstance(b, str) else type(b) for name, b in blanks.items()}
    return {
        name: pd.Series(np.array([each[name] for each in found], kind)[at], dtype=kind)
        for name, kind in kinds.items()
    }


def _sites(cells: pd.DataFrame, devices: Sequence[Any]) -> dict[tuple[str, str], Row]:
    """A site is one device, through one backend, with one set of drivers. Best first."""
    columns = ["device", "environment", "device_name", "backend"]
    measured = cells.groupby(columns).size().reset_index(name="count").to_dict("records")
    known = {(row["device"], row["environment"]): row for row in devices}
    for row in measured:
        key = row["device"], row["environment"]
        known[key] = known.get(key, {}) | row

    def order(key: tuple[str, str]) -> tuple[object, ...]:
        row = known[key]
        usual = row.get("kind") == "cpu", place(row["backend"], BACKENDS), row["device_name"] or ""
        return "count" not in row, row.get("status") == "absent", *usual, -row.get("count", 0)

    sites: dict[tuple[str, str], Row] = {}
    chips: dict[str, list[str]] = defaultdict(list)
    taken: Counter[str] = Counter()
    for key in sorted(known, key=order):
        row = known[key]
        cpu, hardware = row.get("kind") == "cpu", row.get("hardware") or key[0]
        chip = _BRANDING.sub("", row["device_name"] or "A device").strip()
        chip += " CPU" if cpu and "CPU" not in chip else ""
        # A chip has one number through all its backends.
        chips[chip] = list(dict.fromkeys([*chips[chip], hardware]))
        chip += f" #{number + 1}" if (number := chips[chip].index(hardware)) else ""
        label = f"{chip} via {BACKENDS.get(row['backend'], row['backend'])}"
        taken[label] += 1
        label += f" #{taken[label]}" if taken[label] > 1 else ""
        about = dict(zip(_SITE, (label, chip, hardware, cpu, len(sites)), strict=True))
        sites[key] = SimpleNamespace(**about, measured="count" in row)
    return sites


def _sources(cells: pd.DataFrame, variants: Sequence[Any]) -> dict[tuple[str, ...], Row]:
    measured = dict.fromkeys(map(tuple, cells[SOURCE].drop_duplicates().to_numpy().tolist()))
    versions = Counter(key[:3] for key in measured)
    described = {tuple(row[column] for column in SOURCE): row for row in variants}
    sources = {}
    for key in measured | described:
        row, (op, variant, _, source_hash) = described.get(key, {}), key
        alone = versions[key[:3]] == (key in measured)  # no other source of its name was measured
        label = variant if alone else f"{variant} [{source_hash[:6]}]"
        blanks = _MANIFEST | {"about": "", "finished_on_host": False, "sources": ()}
        sources[key] = SimpleNamespace(
            **dict(zip(SOURCE, key, strict=True)),
            **{name: row.get(name) or blank for name, blank in blanks.items()},
            base=label,
            measured=key in measured,
            anchor=words.slug("kernel", op, label),
            users=row.get("shipped") is False,
        )
    return sources


def _built(source: Row, parameters: str, arch: str) -> dict[str, object]:
    """A source with one setting, built natively or for an older virtual architecture."""
    older = arch if arch.startswith("compute_") else ""
    parts = source.base, older and f"({older})", parameters and setting_text(parameters)
    label = " ".join(filter(None, parts))
    competes = source.role in ("kernel", "baseline") and not (source.finished_on_host or older)
    name = words.link(f"`{label}`", source.anchor)
    return vars(source) | {"label": label, "name": name, "built_for": older, "competes": competes}
