"""The front page: what a reader must know first, what to use, and the figure that shows why."""

from collections.abc import Iterator
from typing import NamedTuple

from reducelab.report import figures, words
from reducelab.report.blocks import Content, Pick
from reducelab.report.evidence import error_text
from reducelab.report.findings import Findings
from reducelab.report.frames import OPS, UNDESCRIBED, group
from reducelab.report.ranking import Ranking
from reducelab.report.timings import cheapest_first, cost, factors, rivals_of, setting
from reducelab.report.words import Row

CALLS = {
    "sum": "reducelab.sum(x)",
    "dot": "reducelab.dot(x, y)",
    "scatter": "reducelab.scatter_add(values, index, bins)",
    "axis_sum": "reducelab.sum(x, axis)",
    "segment_sum": "reducelab.segment_sum(values, index, bins)",
}
RIVALS = {"baseline": "against the fastest library", "library": "against their reproducible modes"}
_LOST = {"unusable": "is present but could not be used", "missing": "is missing from these results"}


class Notice(NamedTuple):
    headline: str
    detail: str
    alarm: bool = True
    folded: bool = False  # the detail is a long list, which would push the advice off a phone


class Card(NamedTuple):
    op: str
    panel: str
    setting: str
    picks: list[Pick]


def view(found: Findings) -> Content:
    # Rankings are in order of device and then of dtype, float32 first.
    firsts = {each.first.op: each for each in reversed(found.rankings.values())}
    days = sorted({row["measured_at"][:10] for row in found.devices if row["measured_at"]})
    return {
        "notices": list(dict.fromkeys(_notices(found))),
        "lead": found.lead,
        "cards": [_card(found, firsts[op]) for op in OPS if op in firsts],
        "figure": headline(found)[0],
        "chips": [site.chip for site in found.sites.values() if site.measured],
        "days": list(dict.fromkeys(days[:1] + days[-1:])),
    }


def _notices(found: Findings) -> Iterator[Notice]:
    for row in found.devices:
        if lost := _LOST.get(row["status"]):
            site = found.sites[row["device"], row["environment"]].site
            what = f"{site} (target {row['target']}) {lost}."
            yield Notice(what, row["reason"] or "", folded=row["status"] == "missing")
    if unknown := [f"{each.op} {each.base}" for each in found.sources if each.role == UNDESCRIBED]:
        detail = f"So these are not ranked: {words.listing(unknown, most=5)}. Run the sweep again."
        yield Notice("The tables lack some sources that were measured.", detail)
    if found.measured.empty and not found.searches:
        yield Notice("Nothing was measured.", "The views under Evidence say why.")
    elif all(site.cpu for site in found.sites.values() if site.measured):
        detail = "No GPU was measured. Times, races and rankings on a GPU will differ."
        yield Notice("Every measurement here is from a CPU.", detail, alarm=False)


def _card(found: Findings, ranking: Ranking) -> Card:
    first, (fastest, repeatable, accurate) = ranking.first, ranking.picks()
    price = found.typical_prices.get(first.subject)
    unit: Row = price and found.units[price.unit]
    if unit and unit.errors and not any(unit.errors.values()) and not unit.varied:
        picks = [_exact(found, price, first), fastest]
    else:
        picks = [fastest, accurate] if ranking.accurate else [fastest]
        if ranking.repeatable and ranking.repeatable[0] is not ranking.fastest[0]:
            picks.append(repeatable)
    where = "" if first.site == found.lead else f", on {first.site}"
    return Card(first.op, words.panel(first), setting(first) + where, picks)


def _exact(found: Findings, row: Row, shown: Row) -> Pick:
    costs = words.listing(cost(row, rival) for rival in rivals_of(row)) or "No baseline was timed"
    elsewhere = "" if row.input == shown.input else f", for {words.task(row)}"
    detail = f"{costs}{elsewhere}; {error_text(found.units[row.unit].errors)}."
    # One input may flatter it.
    if len(pairs := cheapest_first(found.prices_like(row))) > 1:
        detail += f" Over {len(pairs)} {row.dtype} inputs: {factors(pairs)} the fastest library."
    if row.cpu and row.backend != "host":
        detail += f" On a NumPy array the call runs in C instead{_on_the_host(found, row)}."
    return Pick(
        "The right answer", row.name, detail, CALLS[row.op] if row.variant == "exact" else None
    )


def _on_the_host(found: Findings, like: Row) -> str:
    alike = (like.hardware, "host", like.op, like.dtype)
    for row in found.typical_prices.values():
        if (row.hardware, row.backend, row.op, row.dtype) == alike and row.baseline:
            pairs = cheapest_first(found.prices_like(row))
            if same := [pair for pair in pairs if pair[0].input == like.input]:
                return f": {cost(*same[0])}"
            return f": {cost(row, row.baseline)}, for {words.task(row)}"
    return ", which was not timed"


def headline(found: Findings) -> tuple[figures.Figure | None, str]:
    """`exact` against its rivals on the first device, or else the fastest kernel; and where."""
    typical = [row for row in found.typical_prices.values() if row.baseline]
    title = "The time of the exact kernels against the libraries, from best to worst"
    timed = [each for row in typical for each in found.prices_like(row)]
    if not typical:
        title = "The time of the fastest kernel against the library"
        for ranking in found.rankings.values():
            timed += [row for row in ranking.ranked if row.role == "kernel" and row.baseline][:1]
    timed = [row for row in timed if row.site == timed[0].site]
    by_kernel = group(timed, lambda row: row.op if typical else f"{row.op}, {row.label}")
    spans = [
        (facet, kernel, pairs)
        for role, facet in RIVALS.items()
        for kernel, own in by_kernel.items()
        if (pairs := cheapest_first(own, role))
    ]
    site, dtypes, cache = (
        words.listing(vars(row)[k] for row in timed) for k in ("site", "dtype", "cache")
    )
    where = f"{site}; {dtypes}; {cache} cache. A dot is the median"
    return figures.ranges(title, f"{where}.", spans), where
