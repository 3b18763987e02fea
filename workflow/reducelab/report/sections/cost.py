"""What the correctly rounded answer costs against the libraries, at its best and at its worst."""

from reducelab.report import blocks, figures, words
from reducelab.report.blocks import Content, Entry, Line, Table
from reducelab.report.findings import Findings
from reducelab.report.frames import rows
from reducelab.report.timings import cheapest_first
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

    def extremes(usual: Row, pairs: list[tuple[Row, Row]]) -> Line:
        what = f"{usual.op}, {usual.dtype}" + f", {usual.label}" * (usual.label != "exact")
        return [
            Entry(words.link(usual.site, words.panel(usual)), note=what),
            *(
                blocks.relative(row, rival)._replace(
                    note=rival and f"of {rival.name}: {words.extent(row)} ({words.data(row)})"
                )
                for row, rival in ((usual, usual.baseline), pairs[0], pairs[-1])
            ),
            blocks.number(len(pairs)),
        ]

    ranges = [(row, cheapest_first(found.prices_like(row))) for row in typical.values()]
    return {
        "figure": figure,
        "extremes": Table(
            ("Device", "On a large input", "At best", "At worst", "Inputs"),
            [extremes(row, pairs) for row, pairs in ranges if pairs],
        ),
        "prices": priced,
    }
