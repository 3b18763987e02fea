"""What the correctly rounded answer costs against the libraries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from reducelab.report import blocks, words
from reducelab.report.blocks import Entry, Table
from reducelab.report.charts import Bar
from reducelab.report.contests import Contest, ratio, tied
from reducelab.report.ranking import Subject, subject_of
from reducelab.report.rows import FLOATS, Site, Timing, group
from reducelab.report.study import Study, subject_order

# The libraries' own ways to a result that repeats.
REPEATABLE = ("cub_reproducible", "torch_deterministic")
HEADLINE_DTYPES = FLOATS[:2]
MOST_HEADLINES = 6


@dataclass(frozen=True)
class Price:
    contest: Contest
    exact: Timing

    @property
    def repeatable(self) -> Timing | None:
        return next(filter(None, map(self.contest.named, REPEATABLE)), None)

    @property
    def rivals(self) -> list[Timing]:
        return list(dict.fromkeys(filter(None, (self.contest.baseline, self.repeatable))))


@dataclass(frozen=True)
class Headline:
    site: Site
    title: str
    setting: str
    bars: Sequence[Bar]


def prices(study: Study) -> Iterator[Price]:
    for contest in study.contests:
        if contest.first.question is None and contest.first.dtype in FLOATS:
            for row in contest.rows:
                if (
                    row.variant.exact
                    and row.variant.role != "baseline"
                    and study.dossier.ranked(row)
                ):
                    yield Price(contest, row)


def typical_prices(study: Study) -> dict[Subject, Price]:
    """For each device, operation and dtype, one large input, against as many rivals as can be."""
    held = group(prices(study), lambda price: subject_of(price.exact))
    return {
        subject: max(held[subject], key=lambda p: (len(p.rivals), p.contest.typical()))
        for subject in sorted(held, key=subject_order)
    }


def price_range(study: Study, typical: Price) -> str:
    """How far the cost strays on other sizes, data and bins: one input may flatter it."""
    row = typical.exact
    ratios = [
        (ratio(price.exact, baseline), price.exact.input)
        for price in prices(study)
        if (subject_of(price.exact), price.exact.variant) == (subject_of(row), row.variant)
        and price.exact.cache == row.cache
        and (baseline := price.contest.baseline)
    ]
    if (inputs := len({key for _, key in ratios})) < 2:
        return ""
    low, high = (words.factor(end(value for value, _ in ratios)) for end in (min, max))
    return f" Over all {inputs} inputs timed: {low} to {high} the baseline."


def headlines(study: Study) -> list[Headline]:
    """A chart for each device: `exact` against its rivals, or without it, the fastest kernel."""
    pairs = [(p.exact, rival) for p in typical_prices(study).values() for rival in p.rivals]
    title = "The time of the exact kernels against the libraries"
    if not pairs:
        title = "The time of the fastest kernel against the library"
        for standing in study.standings.values():
            ours = [row for row in standing.ranked if row.variant.role == "kernel"]
            if ours and (baseline := standing.contest.baseline):
                pairs.append((ours[0], baseline))
    found = []
    for site, own in group(pairs, lambda pair: pair[0].site).items():
        shown = [pair for pair in own if pair[0].dtype in HEADLINE_DTYPES] or own
        bins = words.listing(words.size(row.bins) for row, _ in shown if row.bins)
        datasets = words.listing(row.dataset for row, _ in shown)
        caches = words.listing(row.cache for row, _ in shown)
        setting = f"{datasets} data, {caches} cache" + (f", {bins} bins" if bins else "")
        found.append(Headline(site, title, setting, [_bar(*pair) for pair in shown]))
    return found


def _bar(row: Timing, rival: Timing) -> Bar:
    value = ratio(row, rival)
    who = "" if row.variant.label == "exact" else f"{row.variant.label} "
    task = f"{row.op}, {words.extent(row)} {row.dtype}{words.along(row)}"
    label = f"{task}, {who}vs {rival.variant.label}"
    return Bar(label, value, ("tie, " if tied(row, rival) else "") + words.factor(value))


def price_table(study: Study) -> Table:
    def against(price: Price, rival: Timing | None) -> Entry:
        entry = blocks.relative(price.exact, rival)
        return Entry(entry.text, entry.order, note=rival.variant.label) if rival else entry

    cold = [price for price in prices(study) if price.exact.cache == "cold"] or prices(study)
    ordered = sorted(cold, key=lambda p: (subject_order(subject_of(p.exact)), -p.exact.n))
    return Table(
        ("Device", "Op", "Dtype", "n", "Data", "Time", "Of baseline", "Of repeatable library"),
        [
            (
                price.exact.site.label,
                price.exact.op,
                price.exact.dtype,
                blocks.extent(price.exact),
                words.data(price.exact),
                blocks.duration(price.exact),
                against(price, price.contest.baseline),
                against(price, price.repeatable),
            )
            for price in ordered
        ],
    )
