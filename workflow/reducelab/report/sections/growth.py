"""The claim that a sum's error grows only like log(n) ULP, against a fit for each strategy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from scipy import stats

from reducelab.report import blocks, words
from reducelab.report.blocks import BAD, BLANK, FAINT, GOOD, Entry, Table, code
from reducelab.report.charts import Chart, Figure, Line
from reducelab.report.rows import Accuracy, Variant, group
from reducelab.report.sections.panel_figures import ERROR, LANES, SIZE, error_lines
from reducelab.report.sections.questions import Account
from reducelab.report.study import Study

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
        line = stats.linregress(xs, ys)
        exponent, margin = line.slope, line.stderr * stats.t.ppf(0.975, len(xs) - 2)
    of_logarithm = stats.linregress(xs, [math.log2(x) for x in xs]).slope
    if all(error <= math.log2(n) for n, error in points if n > 1):
        verdict = WITHIN
    else:
        verdict = FASTER if exponent - margin > of_logarithm else UNCLEAR
    return Fit(float(exponent), float(margin), verdict)


@dataclass(frozen=True)
class Growth:
    accounts: Sequence[Account]
    figures: Sequence[Figure]
    table: Table


def growth(study: Study) -> Growth:
    asked = [
        row
        for row in study.results.accuracy
        if row.question == 5 and not (row.probe or row.hard) and row.variant.competes
    ]
    asked.sort(key=lambda row: (row.site.rank, row.variant.label))
    accounts, figures = [], []
    rows: list[list[Entry | str]] = []
    for same in group(asked, lambda row: (row.site, row.job, row.kind_of_input)).values():
        lines = error_lines(same, lambda row: row.n)
        fits = {variant: found for variant, line in lines.items() if (found := fit(line.points))}
        if fits:
            first = same[0]
            setting = f"{first.op} of {words.data(first)} {first.dtype}"
            rows += [_row(first, setting, lines[variant], found) for variant, found in fits.items()]
            accounts.append(Account(first.site, [f"{setting.capitalize()}: {_tell(fits, lines)}"]))
            figures.append((setting, first.site, {variant: lines[variant] for variant in fits}))
    merged = [
        Account(site, [sentence for each in own for sentence in each.sentences])
        for site, own in group(accounts, lambda each: each.site).items()
    ]
    drawn = [
        _figure(setting, [(site.label, lines) for _, site, lines in own], k)
        for k, (setting, own) in enumerate(group(figures, lambda each: each[0]).items())
    ]
    headers = ("Variant", "Device", "Input", "Sizes", "Exponent", "Worst ULP", "Verdict")
    return Growth(merged, drawn, Table(headers, rows))


def _tell(fits: dict[Variant, Fit], lines: dict[Variant, Line]) -> str:
    parts = []
    for variant, found in fits.items():
        if found.verdict != WITHIN:
            n, worst = max(lines[variant].points, key=lambda point: point[1])
            trend = (
                f"grew like n to the power {found.exponent:.2f} ± {found.margin:.2f}"
                if found.verdict == FASTER
                else "passed log₂ n, with too much scatter to fit a trend"
            )
            parts.append(
                f"{code(variant.label)} {trend}, and reached {words.ulps(worst)} at "
                f"n = {words.size(int(n))}."
            )
    if within := [variant.label for variant, found in fits.items() if found.verdict == WITHIN]:
        parts.append(f"{words.names(within)} stayed within log₂ n ULP at every size.")
    return " ".join(parts)


def _row(first: Accuracy, setting: str, line: Line, found: Fit) -> list[Entry | str]:
    tone = {WITHIN: GOOD, FASTER: BAD, UNCLEAR: FAINT}[found.verdict]
    worst = max(error for _, error in line.points)
    low, high = (words.size(int(line.points[k][0])) for k in (0, -1))
    return [
        code(line.label),
        first.site.label,
        setting,
        Entry(str(len(line.points)), len(line.points), note=f"{low} to {high}"),
        Entry(f"{found.exponent:z.2f} ± {found.margin:.2f}", found.exponent) if worst else BLANK,
        blocks.number(worst),
        Entry(found.verdict, tone=tone),
    ]


def _figure(setting: str, sites: Sequence[tuple[str, dict[Variant, Line]]], k: int) -> Figure:
    charts = []
    for label, lines in sites:
        sizes = sorted({n for line in lines.values() for n, _ in line.points if n > 1})
        claim = Line("log₂ n", [(n, math.log2(n)) for n in sizes], reference="dotted")
        ours = [line for variant, line in lines.items() if variant.role == "kernel"]
        charts += Chart.split(label, ours or list(lines.values()), [claim])
    return Figure(
        f"Error against size: {setting}",
        f"A line that climbs through the dotted one breaks the claim. {LANES}",
        SIZE,
        ERROR,
        charts,
        priority=(0 if k == 0 else 3,),
    )
