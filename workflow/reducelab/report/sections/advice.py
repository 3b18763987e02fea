"""The first screen: for each operation, which kernel to use and what it costs."""

from collections.abc import Sequence
from dataclasses import dataclass

from reducelab.report import words
from reducelab.report.contests import Contest, cost
from reducelab.report.ranking import Standing
from reducelab.report.rows import OPS, Timing
from reducelab.report.sections.exactness import Price, price_range, typical_prices
from reducelab.report.study import Study

CALLS = {
    "sum": "reducelab.sum(x)",
    "dot": "reducelab.dot(x, y)",
    "scatter": "reducelab.scatter_add(values, index, bins)",
    "axis_sum": "reducelab.sum(x, axis)",
    "segment_sum": "reducelab.segment_sum(values, index, bins)",
}


@dataclass(frozen=True)
class Pick:
    need: str
    who: str
    detail: str
    call: str | None = None  # the same kernel from Python


@dataclass(frozen=True)
class Card:
    op: str
    setting: str
    picks: Sequence[Pick]


def advice(study: Study) -> list[Card]:
    cards = []
    for op in OPS:
        # Standings are in order of device and then of dtype, float32 first.
        held = (each for key, each in study.standings.items() if key[1] == op)
        if standing := next(held, None):
            cards.append(_card(study, standing))
    return cards


def _card(study: Study, standing: Standing) -> Card:
    contest = standing.contest
    subject = (contest.first.site, contest.first.op, contest.first.dtype)
    fastest, repeatable, accurate = picks(study, standing)
    price = typical_prices(study).get(subject)
    if price and _upheld(study, price.exact):
        chosen = [_exact_pick(study, price, contest), fastest]
    else:
        chosen = [fastest, accurate] if standing.accurate else [fastest]
    if standing.repeatable and standing.repeatable[0] is not standing.fastest[0]:
        chosen.append(repeatable)
    where = "" if contest.first.site is study.lead else f", on {contest.first.site.label}"
    return Card(contest.first.op, contest.describe() + where, chosen)


def _upheld(study: Study, row: Timing) -> bool:
    evidence = study.dossier.on(row)
    return bool(evidence.errors) and not any(evidence.errors.values()) and not evidence.varied


def _exact_pick(study: Study, price: Price, shown: Contest) -> Pick:
    row = price.exact
    costs = words.listing(cost(row, rival) for rival in price.rivals)
    elsewhere = "" if row.input == shown.first.input else f", for {words.task(row)}"
    detail = (
        f"{costs or 'No baseline was timed'}{elsewhere}; {study.dossier.on(row).error_text()}."
        + price_range(study, price)
    )
    call = CALLS[row.op] if row.variant.name == "exact" else None
    return Pick("The right answer", f"`{row.variant.label}`", detail, call)


def picks(study: Study, standing: Standing) -> tuple[Pick, Pick, Pick]:
    """The fastest, the fastest repeatable and the most accurate."""

    def pick(need: str, rows: Sequence[Timing], more: str, otherwise: str = "") -> Pick:
        if not rows:
            return Pick(need, "none", otherwise)
        first, others = rows[0], [row.variant.label for row in rows[1:]]
        tie = f", tied with {words.names(others, most=3)}" if others else ""
        detail = (
            f"{words.duration(first.median_us)}, {standing.contest.against_baseline(first)}; "
            f"{study.dossier.on(first).error_text()}.{more}"
        )
        return Pick(need, f"`{first.variant.label}`{tie}", detail)

    runs = study.dossier.on(standing.repeatable[0]).runs if standing.repeatable else 0
    return (
        pick("Fastest", standing.fastest, ""),
        pick(
            "Fastest repeatable",
            standing.repeatable,
            f" No difference in {runs:,} runs on this device.",
            "No sound variant both claims to repeat and was seen to.",
        ),
        pick("Most accurate", standing.accurate, "", "Error was not measured."),
    )
