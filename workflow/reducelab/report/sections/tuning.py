"""Each search's best settings, its space as a heat map, and every setting that it tried."""

import json
import math

import pandas as pd

from reducelab.report import blocks, words
from reducelab.report.blocks import BAD, BLANK, FAINT, Content, Entry, Line, Table
from reducelab.report.figures import Axis, Figure
from reducelab.report.findings import Findings
from reducelab.report.searches import FAILED, SOUND, WRONG, Search, Trial

MOST_ROWS, FEWEST_ROWS_EACH = 10_000, 20  # of the tables of settings, to keep the page small
MOST_MAPS, MOST_COLUMNS, MOST_MAP_ROWS = 12, 7, 12


def view(found: Findings) -> Content:
    most = max(FEWEST_ROWS_EACH, MOST_ROWS // max(sum(map(len, found.searches)), 1))
    kernels = [
        [
            {
                "search": search,
                "address": words.slug("tuning", search.first.base, words.panel(search.first))
                + f"-{k + 1}" * bool(k),
                "settings": _settings(search, most),
                "left_out": len(search.trials[most:]),
                "figure": _heat_map(search) if k * len(found.searches) + j < MOST_MAPS else None,
            }
            for k, search in enumerate(searches)
        ]
        for j, searches in enumerate(found.searches)
    ]
    return {"kernels": kernels} if kernels else {}


def _heat_map(search: Search) -> Figure | None:
    """By the two parameters with the most values, and of a long list its fastest values."""
    sound = [trial.timing for trial in search.having(SOUND) if trial.timing]
    if len(sound) < 2:
        return None
    space = pd.DataFrame([json.loads(row.parameters) for row in sound])
    times = pd.Series([row.median_us for row in sound])
    y, x, *others = [*space.nunique().sort_values(ascending=False, kind="stable").index, ""]
    data = pd.DataFrame({"facet": "time in the search, µs", "value": times})
    for side, name, most in (("x", x, MOST_COLUMNS), ("y", y, MOST_MAP_ROWS)):
        values = space[name] if name else pd.Series("", space.index)
        kept = set(times.groupby(values).min().nsmallest(most).index)
        order = sorted(kept, key=lambda value: (isinstance(value, str), value))
        data[side] = pd.Categorical(values.where(values.isin(kept)), order)
    rest = words.listing(filter(None, others))
    reading = (
        "Darker is faster. An empty cell was not tried or did not pass"
        + (f", and each other shows its best over {rest}." if rest else ".")
        + " Of a long list, only the fastest values are shown." * bool(data.isna().any(axis=None))
    )
    return Figure("heat", "The space of settings", reading, data.dropna(), Axis(x), Axis(y))


def _settings(search: Search, most: int) -> Table:
    def order(trial: Trial) -> tuple[bool, float]:
        return trial.outcome != SOUND, trial.timing.median_us if trial.timing else math.inf

    def entry(value: object) -> Entry:
        number = value if isinstance(value, int | float) else None
        return BLANK if value is None else Entry(str(value), number)

    shown = sorted(search.trials, key=order)[:most]
    settings = [json.loads(trial.first.parameters) for trial in shown]
    names = list(dict.fromkeys(name for setting in settings for name in setting))
    lines: list[Line] = []
    for trial, setting in zip(shown, settings, strict=True):
        tone = {SOUND: None, FAILED: BAD, WRONG: BAD}.get(trial.outcome, FAINT)
        bits = "varies" if trial.varied else trial.values and f"`{trial.values[0].result_hash[:8]}`"
        lines.append(
            [
                *(entry(setting.get(name)) for name in names),
                *(blocks.duration(trial.timing), blocks.number(trial.error), bits or BLANK),
                Entry(trial.cause or trial.outcome, tone=tone),
            ]
        )
    headers = "Time in the search", "Error, ULP", "Bits", "Outcome"
    return Table((*(f"`{name}`" for name in names), *headers), lines)
