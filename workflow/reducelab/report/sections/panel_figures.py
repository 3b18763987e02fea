"""A panel's figures: bandwidth, error, and the one against the other."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from reducelab.report import words
from reducelab.report.charts import Axis, Figure, Line, by_family
from reducelab.report.contests import Contest, ratio
from reducelab.report.ranking import Standing, Subject, common_ground
from reducelab.report.rows import DTYPES, Accuracy, Cell, Timing, Variant, group, place
from reducelab.report.study import Study

C = TypeVar("C", bound=Cell)

SIZE = Axis("elements", "size")
BANDWIDTH = Axis("GB/s", "linear")
ERROR = Axis("error, ULP", "log")
LANES = "The lane marked 0 holds correctly rounded results; one marked ∞, non-finite ones."


def panel_figures(
    study: Study, subject: Subject, contests: Sequence[Contest], accuracy: Sequence[Accuracy]
) -> list[Figure]:
    site, _, dtype = subject
    accuracy = [
        row for row in accuracy if row.variant.competes and not study.dossier.on(row).faulted
    ]
    kinds = [
        _bandwidth(study, contests),
        _against_baseline(study, study.standings.get(subject), contests),
        _error_against_size(accuracy),
        _error_against_condition(accuracy),
        _speed_against_error(study, study.standings.get(subject)),
    ]
    figures = []
    for kind in kinds:
        for k, figure in enumerate(kind):
            # The first of each kind comes before any second, and float32 before other dtypes.
            rarity = min(place(dtype, DTYPES), 2) + (site is not study.lead)
            figure.priority = (rarity + 2 * min(k, 2) if rarity else min(k, 2), site.rank, k)
            figures.append(figure)
    return figures


def one_each(rows: Iterable[C], x: Callable[[C], float]) -> dict[Variant, list[C]]:
    """A series for each variant. Where one point was measured twice, on another input or in
    another job, every variant takes it from the same one: that with the most variants."""
    chosen = []
    for _, here in sorted(group(rows, x).items()):
        chosen += max(group(here, lambda row: (row.job, row.input)).values(), key=len)
    return group(chosen, lambda row: row.variant)


def _series(row: Cell) -> str:
    """What stays the same along a series of sizes."""
    return words.data(row) + (f", rows of {words.size(row.width)}" if row.width else "")


def _bandwidth(study: Study, contests: Sequence[Contest]) -> Iterator[Figure]:
    rows = [
        row
        for contest in sorted(contests, key=Contest.typical, reverse=True)
        for row in contest.rows
        if row.gb_per_s and (row is contest.ceiling or study.dossier.ranked(row))
    ]
    reading = (
        "Higher is faster. A band spans the middle half of the samples. The dashed line reads the "
        "same bytes and adds nothing: it is the measured ceiling."
    )
    by_bins = group(rows, lambda r: (r.dataset, r.extents, r.skew, r.index_dtype, r.cache))
    for same in by_bins.values():
        if len({row.bins for row in same}) > 1:
            row = same[0]
            title = f"Bandwidth against bins: {words.extent(row)} values, {words.data(row, False)}"
            yield _rates(title, reading, Axis("bins", "size"), same, lambda row: row.bins or 1)
    for same in group(rows, lambda row: (row.kind_of_input, row.cache)).values():
        if len({row.n for row in same}) > 1:
            title = f"Bandwidth against size: {_series(same[0])}"
            yield _rates(title, reading, SIZE, same, lambda row: row.n)


def _rates(
    title: str, reading: str, axis: Axis, rows: Sequence[Timing], x: Callable[[Timing], float]
) -> Figure:
    lines, references = {}, []
    for variant, series in one_each(rows, x).items():
        points = [(x(row), row.gb_per_s or 0) for row in series]
        if variant.role == "ceiling":
            references.append(Line("ceiling", points, reference="dashed"))
        else:
            band = [
                (rate * row.median_us / row.p75_us, rate * row.median_us / (row.p25_us or 1))
                for row, (_, rate) in zip(series, points, strict=True)
            ]
            lines[variant] = Line(variant.label, points, band)
    title = f"{title}, {rows[0].cache} cache"
    return Figure(title, reading, axis, BANDWIDTH, by_family(lines, references))


def _against_baseline(
    study: Study, standing: Standing | None, contests: Sequence[Contest]
) -> Iterator[Figure]:
    """Bandwidth hides the small sizes and the slow variants. This shows them."""
    if standing is None or (usual := standing.contest.baseline) is None:
        return
    baselines = {
        each: baseline
        for each in contests
        if (each.first.kind_of_input, each.first.cache) == (usual.kind_of_input, usual.cache)
        and (baseline := each.baseline)
    }
    # Where one library is the fastest at every size, the dotted line is its own.
    leaders = {baseline.variant for baseline in baselines.values()}
    name = usual.variant.label if len(leaders) == 1 else "the fastest library"
    ratios = {
        row: ratio(row, baseline)
        for each, baseline in baselines.items()
        for row in each.rows
        if {row.variant} != leaders and study.dossier.ranked(row)
    }
    if len(sizes := sorted({row.n for row in ratios})) > 1:
        lines = {
            variant: Line(variant.label, [(row.n, ratios[row]) for row in series])
            for variant, series in one_each(ratios, lambda row: row.n).items()
        }
        level = Line(name, [(sizes[0], 1), (sizes[-1], 1)], reference="dotted")
        yield Figure(
            f"Time against {name}: {_series(usual)}, {usual.cache} cache",
            "Below the dotted line is faster than the baseline. Each chart has its own scale.",
            SIZE,
            Axis("ratio of times", "log", words.TIMES),
            by_family(lines, [level]),
            own_scales=True,
        )


def error_lines(rows: Iterable[Accuracy], x: Callable[[Accuracy], float]) -> dict[Variant, Line]:
    return {
        variant: Line(variant.label, [(x(row), row.ulp_error) for row in series])
        for variant, series in one_each(rows, x).items()
    }


def _error_against_size(accuracy: Sequence[Accuracy]) -> Iterator[Figure]:
    kinds = group((row for row in accuracy if not row.hard), lambda row: row.kind_of_input)
    for same in sorted(kinds.values(), key=lambda rows: (-len(rows), rows[0].dataset != "uniform")):
        if len({row.n for row in same}) > 1:
            title = f"Error against size: {_series(same[0])}"
            charts = by_family(error_lines(same, lambda row: row.n))
            yield Figure(
                title, f"Lower is better. Each point is one input. {LANES}", SIZE, ERROR, charts
            )


def _error_against_condition(accuracy: Sequence[Accuracy]) -> Iterator[Figure]:
    rows = (row for row in accuracy if row.dataset.startswith("cancelling") and row.condition)
    reading = (
        "The condition number is the sum of the terms' magnitudes over the magnitude of their sum: "
        f"further right, more cancels. {LANES}"
    )
    kinds = group(rows, lambda row: (row.n, row.layout, row.skew, row.index_dtype))
    for same in sorted(kinds.values(), key=len, reverse=True):
        if len({row.condition for row in same}) > 1:
            values = f"{words.extent(same[0])} cancelling values{words.along(same[0])}"
            title = f"Error against condition number: {values}"
            charts = by_family(error_lines(same, lambda row: row.condition or 0))
            yield Figure(title, reading, Axis("condition number", "log"), ERROR, charts)


def _speed_against_error(study: Study, standing: Standing | None) -> Iterator[Figure]:
    if standing is None:
        return
    compared, shared = common_ground(standing.ranked, study.dossier)
    if len(compared) < 3:
        return
    hard = study.dossier.on(compared[0]).hard_inputs
    inputs = shared - hard or shared
    points = {
        row.variant: (row.median_us, max(study.dossier.on(row).errors[key] for key in inputs))
        for row in compared
    }
    lines = {variant: Line(variant.label, [point]) for variant, point in points.items()}
    others = [Line("the others", list(points.values()), reference="cloud")]
    kind = "hard input" if inputs <= hard else "ordinary input"
    apart = [row.variant.label for row in standing.ranked if row not in compared]
    left_out = f" Given too few of them to be shown: {words.listing(apart)}." if apart else ""
    yield Figure(
        "Speed against error",
        f"The best corner is the bottom left. Time is for {standing.contest.describe()}; error is "
        f"the worst on {words.count(len(inputs), kind)} that all these variants share."
        f"{left_out} {LANES}",
        Axis("time, µs", "log"),
        Axis("worst error, ULP", "log"),
        by_family(lines, others if len(by_family(lines)) > 1 else ()),
    )
