"""What the measurements say of each unit: one variant, on one device, in one dtype."""

from collections.abc import Iterable

import pandas as pd

from reducelab.report import words
from reducelab.report.frames import group, rows
from reducelab.report.words import Row
from reducelab.tables.statuses import FAULTS, NOT_TRIED

REPEATS = {"runs": "run to run", "launches": "across launches", "devices": "across devices"}
_ABOUT = ["unit", "subject", "site", "device", "hardware", "backend", "op", "dtype", "accumulator"]
_ABOUT += ["label", "name", "role", "competes", "repeats", "exact", "task_order"]
_ABOUT += ["users", "built_for"]


def first_failure(cells: Iterable[Row]) -> Row:
    """The smallest that was really tried. An empty input is to blame only if no other is."""
    return min(cells, key=lambda cell: (cell.reason.startswith(NOT_TRIED), not cell.n, cell.n))


def bits_differ(results: pd.DataFrame, key: list[str]) -> "pd.Series[bool]":
    """For each row, whether those that share its key gave more than one bit pattern."""
    alike = results.groupby(key)
    return (alike.result_hash.transform("nunique") > 1) | (
        alike.distinct_results.transform("max") > 1
    )


def across_devices(results: pd.DataFrame) -> pd.DataFrame:
    """A row for each unit and input that another device was given too, with `differs`."""
    key = ["label", "input", "result_dtype"]
    native = results[results.built_for == ""]
    met = native[native.groupby(key).device.transform("nunique") > 1]
    met = met.assign(differs=bits_differ(met, key)).sort_values("differs", kind="stable")
    return met.drop_duplicates(["unit", "input"], keep="last")


def units_of(cells: pd.DataFrame, errors: pd.DataFrame, met: pd.DataFrame) -> dict[int, Row]:
    """Only soundness draws on the questions' experiments, which may use the asker's own launch."""
    ok = cells.status == "ok"
    probe = ok & cells.probe
    failed = probe & (cells.error > 0)
    repeated = ok & (cells.table == "determinism") & (cells.question == 0) & ~cells.on_probe
    placed = repeated & (cells.batch != "")
    repeated &= ~placed
    launches = cells[repeated]
    key = ["unit", "job", "input"]
    launches = launches.assign(differs=bits_differ(launches, key))
    launches = launches[launches.duplicated(key)].drop_duplicates(key)
    counts = pd.DataFrame(
        {
            "probes": probe,
            "faults": failed | cells.blamed,
            "runs": cells.runs * (repeated & (cells.runs > 1)),
            "varied": repeated & (cells.distinct_results > 1),
            "batch_rows": cells.runs * placed,
            "batch_changes": cells.varying_cells * placed,
        }
    )
    firsts = cells.loc[ok.sort_values(ascending=False, kind="stable").index, _ABOUT]
    about = firsts.drop_duplicates("unit").set_index("unit", drop=False)
    units = {u.unit: u for u in rows(about.join(counts.groupby(cells.unit).sum()).sort_index())}
    faults = group(rows(cells[failed | cells.blamed]), lambda row: row.unit)
    for unit in units.values():
        unit.sound = unit.probes > 0 and not unit.faults
        unit.soundness = _soundness(unit, faults.get(unit.unit, []))
        # Floats that are added in any order may repeat by luck.
        expected = unit.repeats != "never" or unit.dtype.startswith("int")
        unit.repeatable = expected and unit.runs > 0 and not unit.varied
        unit.errors, unit.launches, unit.devices = {}, (0, 0), (0, 0)
    varied = cells[repeated & (cells.distinct_results > 1)]
    varied = varied.sort_values(["distinct_results", "varying_cells"], kind="stable")
    for row in rows(varied.drop_duplicates("unit", keep="last")):
        units[row.unit].most_varied = row
    for k, given, hard, error in errors.itertuples(index=False):
        units[k].errors[given, hard] = error
    for name, compared in (("launches", launches), ("devices", met)):
        for k, *tally in compared.groupby("unit").differs.agg(["size", "sum"]).itertuples():
            setattr(units[k], name, tuple(tally))  # inputs, and on how many the bits differed
    return units


def _soundness(unit: Row, faults: list[Row]) -> str:
    if broken := [cell for cell in faults if cell.blamed]:
        cell = first_failure(broken)
        cause = f" ({words.gist(cell.reason)})" if cell.reason else ""
        return f"{FAULTS[cell.status]} at {words.sizes([cell])}{cause}"
    if faults:
        probes = words.count(unit.probes, "probe")
        return f"fails {len(faults)} of {probes}, at {words.sizes(faults)}"
    return "sound" if unit.probes else "not probed"


def error_text(errors: dict[tuple[int, bool], float]) -> str:
    """`errors` is by input, and whether that is a hard one."""
    if not errors:
        return "error not measured"
    if not any(errors.values()):
        return f"worst error {words.ulps(0)} on {words.count(len(errors), 'input')}"
    parts = [
        f"{words.ulps(max(own))} on {words.count(len(own), f'{kind} input')}"
        for kind in ("ordinary", "hard")
        if (own := [error for (_, hard), error in errors.items() if hard == (kind == "hard")])
    ]
    return f"worst error {words.listing(parts)}"
