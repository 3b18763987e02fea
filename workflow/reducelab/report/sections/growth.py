"""The claim that a sum's error grows only like log(n) ULP, against a fit for each strategy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from reducelab.report import figures, words
from reducelab.report.blocks import Account, Content
from reducelab.report.findings import Findings
from reducelab.report.frames import group, rows

MOST_FACETS = 4
FEWEST_SIZES = 4
# A logarithm needs a positive error, and a correctly rounded result may be this far from the truth.
FLOOR_ULP = 0.5

WITHIN, FASTER, UNCLEAR = "within log n", "faster than log n", "too scattered to tell"


@dataclass(frozen=True)
class Fit:
    """error ≈ c · n^exponent, by least squares on the logarithms."""

    exponent: float
    margin: float  # of the exponent, at 95%
    verdict: str


def fit(points: Sequence[tuple[float, float]]) -> Fit | None:
    finite = [(n, error) for n, error in points if n > 1 and math.isfinite(error)]
    if len(finite) < FEWEST_SIZES:
        return None
    xs = [math.log2(n) for n, _ in finite]
    ys = [math.log2(max(error, FLOOR_ULP)) for _, error in finite]
    exponent = margin = 0.0
    if len(set(ys)) > 1:
        (exponent, _), covariance = np.polyfit(xs, ys, 1, cov=True)
        margin = math.sqrt(covariance[0, 0]) * special.stdtrit(len(xs) - 2, 0.975)
    of_logarithm = np.polyfit(xs, np.log2(xs), 1)[0]
    if all(error <= math.log2(n) for n, error in points if n > 1):
        verdict = WITHIN
    else:
        verdict = FASTER if exponent - margin > of_logarithm else UNCLEAR
    return Fit(float(exponent), float(margin), verdict)


def view(found: Findings) -> Content:
    a = found.answers
    asked = a[(a.table == "accuracy") & (a.question == 5) & a.competes & ~(a.probe | a.hard)]
    lines = []
    told: dict[str, Account] = {}
    drawn: list[pd.DataFrame] = []
    for _, frame in asked.groupby(["site_order", "job", "series"]):
        if frame.n.nunique() < FEWEST_SIZES:
            continue
        frame = figures.points(frame, "n", "error").sort_values(["label", "n"])
        series = group(rows(frame), lambda row: row.unit).values()
        if fits := [(own, f) for own in series if (f := fit([(r.n, r.error) for r in own]))]:
            first = fits[0][0][0]
            setting = f"{first.op} of {words.data(first)} {first.dtype}"
            lines += [(setting, *each) for each in fits]
            before = told.get(first.site, Account(first, [])).sentences
            told[first.site] = Account(first, [*before, (setting, fits)])
            if len(told) == 1:
                ours = frame[frame.role == "kernel"]
                drawn.append((frame if ours.empty else ours).assign(setting=setting))
    if not lines:
        return {}
    data = figures.faceted(pd.concat(drawn), by="setting")
    sizes = sorted(n for n in set(data.n) if n > 1)
    figure = figures.Figure(
        "lines",
        f"Error against size on {next(iter(told))}",
        "A line that climbs through the dashed one breaks the claim.",
        data[data.facet.isin(data.facet.unique()[:MOST_FACETS])],
        figures.SIZE,
        reference=("log₂ n", sizes, [math.log2(n) for n in sizes]),
    )
    return {"accounts": list(told.values()), "figure": figure, "fits": lines}
