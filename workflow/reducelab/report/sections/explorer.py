"""All that is known of one device, operation and dtype: what the picker chooses between."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from reducelab.report import blocks, words
from reducelab.report.blocks import BAD, BLANK, FAINT, GOOD, MIXED, Content, Entry, Line, Table
from reducelab.report.evidence import REPEATS
from reducelab.report.figures import FEWEST_POINTS, RATIO, SIZE, Axis, Figure, faceted, points
from reducelab.report.findings import Findings
from reducelab.report.frames import FLOATS, group, rows
from reducelab.report.ranking import Ranking
from reducelab.report.timings import fastest, setting
from reducelab.report.words import Row

MOST_DRAWN = 8  # devices with figures
OFF_SCALE = "A point at 0 is correctly rounded, and one on the top edge is off the scale."


def view(found: Findings) -> Content:
    measured = found.measured[(found.measured.question == 0) & ~found.measured.on_probe]
    present = group(rows(measured.drop_duplicates("unit").sort_values("unit")), _subject)
    experiments = measured.groupby("subject").experiment.unique()
    timings = found.timings[found.timings.question == 0]
    timed = group(rows(timings[timings.ranked]), _subject)
    faulted = [k for k, unit in found.units.items() if unit.faults]
    accuracy = measured[(measured.table == "accuracy") & measured.competes]
    answers = group(rows(accuracy[accuracy.dataset.str.startswith("values:")]), _subject)
    accuracy = accuracy[~accuracy.unit.isin(faulted)]
    panels, seen = [], set()
    for subject, cells in present.items():
        first, ranking = cells[0], found.rankings.get(subject)
        units = [found.units[cell.unit] for cell in cells]
        # An operation's first dtype has figures on each device, and float64 on the first device.
        usual = (first.site, first.op) not in seen
        seen.add((first.site, first.op))
        lead = first.site == (found.lead or first.site)
        drawn = first.site_order < MOST_DRAWN and (usual or (lead and first.dtype in FLOATS[:2]))
        speeds = (
            _speeds(timings[timings.subject == subject], ranking, lead and usual) if drawn else ()
        )
        errors = _errors(accuracy[accuracy.subject == subject]) if drawn else ()
        panels.append(
            {
                "first": first,
                "address": words.panel(first),
                "setting": setting(ranking.first) if ranking else "",
                "picks": ranking.picks() if ranking else (),
                "ranking": _ranking(ranking, units),
                "winners": _winners(timed.get(subject, [])),
                "figures": [*speeds, *errors] if drawn else None,
                "determinism": _determinism(units),
                "hard": _hard_inputs(answers.get(subject, [])),
                "experiments": list(experiments[subject]),
            }
        )
    return {"panels": panels} if panels else {}


def _subject(row: Row) -> int:
    return int(row.subject)


def _ranking(ranking: Ranking | None, units: Sequence[Row]) -> Table:
    ranked = ranking.ranked if ranking else ()
    shared = ranking.shared if ranking else (frozenset(), frozenset())
    places: list[int] = []
    while rest := ranked[len(places) :]:
        level = {row.unit for row in fastest(rest)}
        # A place is shared only by neighbours, so that the order stays that of the medians.
        sharing = next((k for k, row in enumerate(rest) if row.unit not in level), len(rest))
        places += [len(places) + 1] * sharing

    def errors(unit: Row) -> Iterator[Entry | str]:
        for inputs in filter(None, shared):
            own = [error for key, error in unit.errors.items() if key in inputs]
            worst = blocks.number(max(own, default=None))
            partly = BLANK._replace(note=f"{worst.text} on {len(own)} of them")
            yield partly if 0 < len(own) < len(inputs) else worst
        yield unit.accumulator or BLANK

    lines: list[Line] = [
        [
            row.name,
            Entry(f"{at}{'=' if places.count(at) > 1 else ''}", at),
            blocks.duration(row),
            blocks.number(row.gb_per_s),
            blocks.relative(row, row.baseline, named=False),
            blocks.number(1 / row.of_ceiling, words.percent(1 / row.of_ceiling)),
            *errors(row.evidence),
        ]
        for row, at in zip(ranked, places, strict=True)
    ]
    listed = {row.unit for row in ranked}
    for unit in units:
        if unit.competes and unit.unit not in listed:
            why = "not timed here" if unit.sound else unit.soundness
            verdict = Entry(why, tone=BAD if unit.faults else FAINT)
            lines.append([unit.name, verdict, *[BLANK] * 4, *errors(unit)])
    baseline = ranked[0].baseline.name if ranked and ranked[0].baseline else "baseline"
    kinds = zip(shared, ("ordinary input", "hard input"), strict=True)
    worst = [f"Worst ULP on {words.count(len(inputs), kind)}" for inputs, kind in kinds if inputs]
    headers = "Variant", "Place", "Time", "GB/s", f"Of {words.plain(baseline)}", "Share of ceiling"
    return Table((*headers, *worst, "Adds in"), lines)


def _winners(timed: Sequence[Row]) -> list[list[Row]]:
    ordered = sorted(timed, key=lambda row: (row.cache, row.dataset, row.n, row.bins))
    return list(map(fastest, group(ordered, lambda row: row.comparison).values()))


def _determinism(units: Sequence[Row]) -> Table:
    lines: list[Line] = []
    for unit in (unit for unit in units if unit.runs):
        runs = blocks.compared(unit.runs, 0, "run")
        if row := unit.varied and unit.most_varied:
            runs = Entry(f"≠ {row.distinct_results} results in {row.runs} runs", tone=MIXED)
        inputs = blocks.compared(*unit.launches), blocks.compared(*unit.devices)
        batches = blocks.compared(unit.batch_rows, unit.batch_changes, "row")
        lines.append([unit.name, REPEATS.get(unit.repeats, "nothing"), runs, *inputs, batches])
    headers = ("Run to run", "Across launch shapes", "Across devices", "Across batches")
    shown = 6 if any(line[-1] is not BLANK for line in lines) else 5
    return Table(("Variant", "Claims", *headers)[:shown], [line[:shown] for line in lines])


def _hard_inputs(answers: Sequence[Row]) -> Table:
    """Every variant's answer beside the true one, on the few values that defeat a plain sum."""

    def shortest(text: str, dtype: str) -> str:
        if dtype in ("float32", "float16", "bfloat16"):
            value = np.float32(text)
            text = str(int(value)) if value.is_integer() and 0 < abs(value) < 1e10 else str(value)
        return text.removesuffix(".0").replace("nan", "NaN")

    def entry(row: Row | None) -> Entry:
        if row is None:
            return BLANK
        sign, tone = ("✗", BAD) if row.error else ("✓", GOOD)
        note = None if row.result_dtype == row.dtype else f"as {row.result_dtype}"
        return Entry(f"{sign} {shortest(row.result, row.result_dtype)}", tone=tone, note=note)

    inputs = group(answers, lambda row: row.input).values()
    hardest = sorted(inputs, key=lambda same: -sum(row.error > 0 for row in same))
    columns = [min(same, key=lambda row: row.result_dtype != row.dtype) for same in hardest]
    lines = {}
    for own in group(answers, lambda row: row.unit).values():
        worse = {row.input: row for row in sorted(own, key=lambda row: row.error)}
        right = sum(row.error == 0 for row in worse.values())
        score, cells = f"{right} of {len(worse)}", [entry(worse.get(c.input)) for c in columns]
        lines[-right, not own[0].exact, own[0].label] = [own[0].name, Entry(score, right), *cells]
    return Table(
        [
            "Variant",
            "Right",
            *(c.dataset.removeprefix("values:").replace(",", ", ") for c in columns),
        ],
        [lines[key] for key in sorted(lines)],
        ["True answer", BLANK, *(shortest(row.answer, row.result_dtype) for row in columns)],
    )


def _speeds(timings: pd.DataFrame, ranking: Ranking | None, lead: bool) -> Iterator[Figure]:
    """Along the sizes, and along the bins, that pass through the ranking's input."""
    if ranking is None:
        return
    first = ranking.first
    t = timings[(timings.cache == first.cache) & (timings.ranked | (timings.role == "ceiling"))]
    t = t.assign(low=t.gb_per_s * t.median_us / t.p75_us, high=t.gb_per_s * t.median_us / t.p25_us)
    sizes = t[t.series == first.series]
    alike = (t.n == first.n) & (t.dataset == first.dataset) & (t["skew"] == first.skew)
    bins = t[alike & (t.width == first.width) & (t.index_dtype == first.index_dtype)]
    for series, x, axis, what in (
        (sizes, "n", SIZE, f"size: {words.data(first)}"),
        (bins, "bins", Axis("bins", "size"), f"bins: {words.extent(first)} values"),
    ):
        if series[x].nunique() >= FEWEST_POINTS:
            data = points(series, x, "gb_per_s")
            top = data[data.role == "ceiling"]
            yield Figure(
                "lines",
                f"Bandwidth against {what}, {first.cache} cache",
                "Higher is faster. A band spans the middle half of the samples, and a hollow point "
                "is unsettled or throttled. The ceiling reads the same bytes and adds nothing.",
                faceted(data[data.ranked]),
                axis,
                Axis("GB/s"),
                None if top.empty else ("ceiling", top.x.tolist(), top.y.tolist()),
            )
    sizes = sizes[sizes.ranked & sizes.of_baseline.notna()].drop(columns=["low", "high"])
    if lead and sizes.n.nunique() >= FEWEST_POINTS:
        yield Figure(
            "lines",
            f"Time against the fastest library at each size: {words.data(first)}",
            "Below the dashed line is faster than the baseline. Each chart has its own scale.",
            faceted(points(sizes, "n", "of_baseline")),
            SIZE,
            RATIO,
            ("baseline", [sizes.n.min(), sizes.n.max()], [1, 1]),
            own_scales=True,
        )


def _errors(accuracy: pd.DataFrame) -> Iterator[Figure]:
    """Against size and against condition number, each on the series with the most rows."""
    cancelling = accuracy[accuracy.dataset.str.startswith("cancelling") & (accuracy.condition > 0)]
    layout = ["n", "input_shape", "axis", "width", "bins", "skew", "index_dtype"]
    for own, key, x in (
        (accuracy[~accuracy.hard], ["series"], "n"),
        (cancelling, layout, "condition"),
    ):
        if own[x].nunique() < FEWEST_POINTS:
            continue
        alike = own.groupby(key)
        merit = (alike[x].transform("nunique") >= FEWEST_POINTS) * alike.unit.transform("size")
        if merit.max():
            data = own[alike.ngroup() == alike.ngroup().iloc[int(merit.argmax())]]
            (first,) = rows(data[:1])
            title, reading, axis = f"size: {words.data(first)}", "Each point is one input.", SIZE
            if x == "condition":
                title = f"condition number: {words.extent(first)} values{words.along(first)}"
                reading, axis = "Further right, more cancels.", Axis("condition number", "log")
            data = faceted(points(data, x, "error"))
            yield Figure("lines", f"Error against {title}", f"{reading} {OFF_SCALE}", data, axis)
