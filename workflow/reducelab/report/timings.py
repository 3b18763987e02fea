"""Times that may be compared: those of one job, device, input and state of the cache."""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from reducelab.report import words
from reducelab.report.frames import rows
from reducelab.report.words import Row

RESOLUTION = 0.01  # below this, two medians are a tie however narrow their samples' spread
REPEATABLE = ("cub_reproducible", "torch_deterministic")  # the libraries' own ways to repeat


def with_rivals(timings: pd.DataFrame, units: Mapping[int, Row]) -> pd.DataFrame:
    """Fastest first. `baseline`, `ceiling` and `library` hold a rival's row, or None."""
    timings = timings.sort_values(["subject", "median_us"], kind="stable")
    sound = timings.unit.isin([k for k, unit in units.items() if unit.sound])
    firsts = timings.assign(field=timings.groupby("comparison").unit.transform("size"))
    # Among equals, that with the most variants, and then the first to be measured.
    firsts = firsts.drop_duplicates("comparison").sort_values(
        ["field", "comparison"], ascending=[True, False]
    )
    order = sorted(rows(firsts), key=_typicality)
    timings = timings.assign(
        ranked=timings.competes & sound & (timings.question == 0),
        typical=timings.comparison.map({row.comparison: k for k, row in enumerate(order)}),
    )
    rivals = {}
    for role, mask in {
        "baseline": timings.role == "baseline",  # the fastest library, whatever it promises
        "ceiling": timings.role == "ceiling",
        "library": timings.variant.isin(REPEATABLE) & (timings.built_for == ""),
    }.items():
        best = {row.comparison: row for row in rows(timings[mask].drop_duplicates("comparison"))}
        found = [best.get(comparison) for comparison in timings.comparison.tolist()]
        rivals[role] = pd.Series(found, timings.index, object)
        their_us = timings.median_us.where(mask).groupby(timings.comparison).transform("min")
        rivals[f"of_{role}"] = timings.median_us / their_us
    return timings.assign(**rivals)


def _typicality(row: Row) -> tuple[object, ...]:
    """Largest for the input that best stands for everyday large ones."""
    usual = row.cache == "cold", row.dataset == "normal", row.skew in ("", "uniform")
    # Of two sizes that are alike, a round one compares better with others' figures.
    size = row.n.bit_length(), row.n.bit_count() == 1, row.n
    shape = row.axis, min(words.extents(row))  # rows before columns, and then the squarest
    return *usual, *size, *shape, -abs(row.bins.bit_length() - 11), row.index_dtype == "int32"


def ratio(row: Row, against: Row) -> float:
    if row.comparison != against.comparison:
        raise ValueError("a ratio may not span two jobs, devices, inputs or states of the cache")
    return float(row.median_us / against.median_us)


def tied(one: Row, other: Row) -> bool:
    """Whether the middle halves of their samples overlap, or their medians all but meet."""
    close = abs(ratio(one, other) - 1) < RESOLUTION
    return bool(close or (one.p25_us <= other.p75_us and other.p25_us <= one.p75_us))


def fastest(timed: Iterable[Row]) -> list[Row]:
    """The fastest row, and then those that tie with it."""
    ordered = sorted(timed, key=lambda row: row.median_us)
    return [row for row in ordered if tied(row, ordered[0])]


def factor(row: Row, against: Row) -> str:
    """A ratio is in doubt if either time is."""
    return words.factor(ratio(row, against)) + "".join(sorted({*row.mark, *against.mark}))


def cost(row: Row, against: Row) -> str:
    tie = " (a tie)" if tied(row, against) else ""
    return f"{factor(row, against)} the time of {against.name}{tie}"


def against_baseline(row: Row) -> str:
    if row.baseline is None:
        return "no baseline was timed"
    return "the baseline itself" if row.unit == row.baseline.unit else cost(row, row.baseline)


def cheapest_first(timed: Iterable[Row], role: str = "baseline") -> list[tuple[Row, Row]]:
    """A row for each input, with its rival in that role. One timed twice counts at its worst."""
    pairs = [(row, rival) for row in timed if (rival := getattr(row, role))]
    pairs.sort(key=lambda pair: ratio(*pair))
    worst = {row.input: row for row, _ in pairs}
    return [(row, rival) for row, rival in pairs if worst[row.input] is row]


def factors(pairs: Sequence[tuple[Row, Row]]) -> str:
    """From the first to the last."""
    return " to ".join(dict.fromkeys([factor(*pairs[0]), factor(*pairs[-1])]))


def rivals_of(row: Row) -> list[Row]:
    """The fastest library, and the one that repeats."""
    return list({each.unit: each for each in (row.baseline, row.library) if each}.values())


def setting(row: Row) -> str:
    return f"{words.task(row)}, {row.cache} cache"
