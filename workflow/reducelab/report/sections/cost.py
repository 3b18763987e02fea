"""What the correctly rounded answer costs against the libraries, at its best and at its worst."""

from reducelab.report import blocks, figures, words
from reducelab.report.blocks import Content, Entry, Line, Table
from reducelab.report.findings import Findings
from reducelab.report.frames import group, rows
from reducelab.report.words import Row

MOST_FACETS = 6


def view(found: Findings) -> Content:
    if found.prices.empty:
        return {}
    cold = found.prices[found.prices.cache == "cold"]
    prices = (found.prices if cold.empty else cold).sort_values(["subject", "n"], kind="stable")
    priced, typical = rows(prices), found.typical_prices
    usual = {(row.subject, row.series, row.label) for row in typical.values()}
    series = prices[[(row.subject, row.series, row.label) in usual for row in priced]]
    series = series[(series["dtype"] == prices["dtype"].iloc[0]) & series.of_baseline.notna()]
    series = series[series.groupby("subject").n.transform("nunique") >= figures.FEWEST_POINTS]
    figure = None
    if not series.empty:
        data = series.groupby("op", sort=False)[list(series)].apply(
            figures.points, "n", "of_baseline", "site"
        )
        data = figures.faceted(data.reset_index(drop=True).sort_values("subject"), by="op")
        figure = figures.Figure(
            "lines",
            f"The exact kernel's time over the fastest library's, in {series['dtype'].iloc[0]}",
            "Below the dashed line, the exact kernel is the faster.",
            data[data.facet.isin(data.facet.unique()[:MOST_FACETS])],
            figures.SIZE,
            figures.RATIO,
            ("the library", [data.x.min(), data.x.max()], [1, 1]),
            own_scales=True,
        )

    def extremes(own: list[Row]) -> Line:
        ends = min(own, key=lambda r: r.of_baseline), max(own, key=lambda r: r.of_baseline)
        usual = typical[own[0].subject]
        return [
            Entry(words.link(usual.site, words.panel(usual)), note=f"{usual.op}, {usual.dtype}"),
            *(
                blocks.relative(row, row.baseline)._replace(
                    note=row.baseline and f"of {row.baseline.name}, {words.sizes([row])}"
                )
                for row in (usual, *ends)
            ),
            blocks.number(len({row.input for row in own})),
        ]

    by_subject = group((row for row in priced if row.baseline), lambda row: row.subject)
    return {
        "figure": figure,
        "extremes": Table(
            ("Device", "On a large input", "At best", "At worst", "Inputs"),
            [extremes(own) for own in by_subject.values()],
        ),
        "prices": priced,
    }
