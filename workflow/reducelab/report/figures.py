"""What a figure shows: a dataframe with a `facet` column, and its axes. Nothing here draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal, NamedTuple

import pandas as pd

from reducelab.report import words
from reducelab.report.frames import group, place
from reducelab.report.timings import factor, factors, ratio, tied
from reducelab.report.words import Row

MOST_LINES = 5  # in one facet
FEWEST_POINTS = 3  # along a line; fewer say little more than a table does
_FAMILIES = ("tuned", "exact", "libraries", "accurate", "finishing", "ladder", "atomics")
_TITLES = {"accurate": "accurate sums", "finishing": "block sums", "ladder": "trees"}


class Axis(NamedTuple):
    label: str
    scale: Literal["linear", "log", "size", "error"] = "linear"  # `error` is a log with a zero
    unit: str = ""


SIZE = Axis("elements", "size")
ERROR = Axis("error, ULP", "error")
RATIO = Axis("ratio of times", "log", words.TIMES)


@dataclass(frozen=True)
class Figure:
    """`data` has `facet`, and the columns of its kind.

    lines: `line`, `x`, `y`; perhaps a band from `low` to `high`, and the `mark` of a time in doubt
    spans: `line`, `low`, `high`, the `x` of a dot, and a `text`
    heat: `x`, `y`, `value`
    """

    kind: Literal["lines", "spans", "heat"]
    title: str
    reading: str
    data: pd.DataFrame
    x: Axis
    y: Axis = ERROR
    reference: tuple[str, Sequence[float], Sequence[float]] | None = None  # a line in every facet
    own_scales: bool = False


def points(frame: pd.DataFrame, x: str, y: str, line: str = "label") -> pd.DataFrame:
    """Where one `x` was measured twice, on another input or in another job, every line takes it
    from the same one: that with the most variants."""
    run = frame.groupby(["site", "job", "input"], sort=False)
    merit = run.unit.transform("size") * len(frame) - run.ngroup()
    frame = frame[merit == merit.groupby([frame.site, frame[x]]).transform("max")]
    return frame.assign(x=frame[x], y=frame[y], line=frame[line]).sort_values("x", kind="stable")


def faceted(data: pd.DataFrame, by: str | None = None) -> pd.DataFrame:
    """As few facets as hold the lines: for each value of `by`, or else with families together."""
    keys = list(zip(data[by or "family"].tolist(), data.line.tolist(), strict=True))
    lines = list(dict.fromkeys(keys))
    if not by:
        lines.sort(key=lambda key: (place(key[0], _FAMILIES), key))
    titles: dict[tuple[str, str], str] = {}
    for own in group(lines, lambda key: by and key[0]).values():
        parts = -(-len(own) // MOST_LINES)
        for k in range(parts):
            part = own[len(own) * k // parts : len(own) * (k + 1) // parts]
            title = ", ".join(dict.fromkeys(_TITLES.get(key[0], key[0]) for key in part))
            titles |= dict.fromkeys(part, title + f" ({k + 1})" * (title in titles.values()))
    order = {key: k for k, key in enumerate(titles)}
    data = data.assign(facet=[titles[key] for key in keys], order=[order[key] for key in keys])
    return data.sort_values(["order", "x"], kind="stable")


def ratios(title: str, reading: str, pairs: Sequence[tuple[str, Row, Row]]) -> Figure | None:
    """A bar from 1 to the ratio of each pair of times, in the facet that comes with it.

    A facet that is named for the operation has room for each input's bins instead.
    """
    bars, only_exact = [], all(row.label == "exact" for _, row, _ in pairs)
    for facet, row, rival in pairs:
        who = "" if only_exact else f"{row.label} "
        skew = f" {row.skew}" if row.skew not in ("", "uniform") else ""
        task = words.extent(row) + words.along(row).removeprefix(" along")
        bins = f" into {words.size(row.bins)}" if row.bins else ""
        task = (task + bins if facet == row.op else f"{row.op} {task}") + skew
        value, tie = ratio(row, rival), "tie, " if tied(row, rival) else ""
        line, text = f"{task}, {who}vs {rival.label}", tie + factor(row, rival)
        bars.append((facet, line, min(value, 1), max(value, 1), value, text))
    return _ratio_bars(title, reading, bars)


def ranges(
    title: str, reading: str, spans: Sequence[tuple[str, str, Sequence[tuple[Row, Row]]]]
) -> Figure | None:
    """A bar over the ratios of each list of pairs, which comes sorted, with its facet and name."""
    bars = []
    for facet, name, pairs in spans:
        values = [ratio(*pair) for pair in pairs]
        line = f"{name}, {words.count(len(pairs), 'input')}"
        bars.append((facet, line, values[0], values[-1], median(values), factors(pairs)))
    return _ratio_bars(title, reading, bars)


def _ratio_bars(title: str, reading: str, bars: Sequence[tuple[object, ...]]) -> Figure | None:
    data = pd.DataFrame(bars, columns=["facet", "line", "low", "high", "x", "text"])
    axis = RATIO._replace(label="ratio of times: left of 1 is faster")
    return Figure("spans", title, reading, data, axis) if bars else None
