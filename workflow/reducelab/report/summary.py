"""The end of a sweep on the console: the ranking, the best settings, failures and warnings."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from reducelab.report import words
from reducelab.report.contests import ratio, tied
from reducelab.report.evidence import blamed, first_failure
from reducelab.report.loading import load, shared_tables
from reducelab.report.rows import Accuracy, Cell, Results, Site, Timing, Variant, group
from reducelab.report.searches import FAILED, WRONG
from reducelab.report.sections import tuning
from reducelab.report.sections.exactness import Price, typical_prices
from reducelab.report.study import Study
from reducelab.tables.folders import find_tables
from reducelab.tables.statuses import FAULTS
from reducelab.tables.terminal import printable

MOST_OF_OURS = 4  # lines of failures
LONGEST_CAUSE = 240


def summary_lines(folder: Path) -> list[str]:
    """`folder` holds the tables. This loads no plotting library."""
    return summarise(Study(load(shared_tables(find_tables(folder)))))


def summarise(study: Study) -> list[str]:
    lines = [*_ranking(study), *_tuning(study), *_failures(study)]
    lines += dict.fromkeys(_warnings(study.results))
    return [printable(line) for line in lines]


def _ranking(study: Study) -> list[str]:
    """As on the page's first screen, an operation is shown in its first dtype."""
    prices = typical_prices(study)
    rows: dict[Site, dict[str, list[str]]] = {}
    for (site, op, dtype), standing in study.standings.items():
        first = standing.contest.first
        lines = [
            f"  {op}, {words.task(first)}",
            f"    fastest {_winner(standing.fastest)}; repeatable {_winner(standing.repeatable)}",
            *_price(prices.get((site, op, dtype)), first),
        ]
        rows.setdefault(site, {}).setdefault(op, lines)
    if not rows:
        return ["Nothing is ranked: no kernel was both timed and found sound."]
    return [line for site, by_op in rows.items() for line in chain([site.label], *by_op.values())]


def _winner(rows: Sequence[Timing]) -> str:
    if not rows:
        return "-"
    tie = " (a tie)" if len(rows) > 1 else ""
    return f"{rows[0].variant.label} {words.duration(rows[0].median_us)}{tie}"


def _price(price: Price | None, shown: Timing) -> list[str]:
    if price is None or (library := price.contest.baseline) is None:
        return []
    row = price.exact
    tie = " (a tie)" if tied(row, library) else ""
    elsewhere = "" if row.input == shown.input else f", for {words.task(row)}"
    factor = words.factor(ratio(row, library))
    against = f"the time of the fastest library, {library.variant.label}"
    return [f"    {row.variant.label} takes {factor} {against}{tie}{elsewhere}"]


def _tuning(study: Study) -> Iterator[str]:
    """Each kernel and device on its largest input. One with no winner is among the failures."""
    for searches in tuning.by_kernel(study):
        if not (passed := [each for each in searches if not each.beaten]):
            continue
        search = max(passed, key=lambda each: each.first.n)
        others = words.count(len(searches) - 1, "more input")
        more = f"; the report has {others}" if searches[1:] else ""
        yield f"Best settings of {tuning.kernel(search)}, {tuning.task(search)}{more}"
        picks = tuning.picks(search)
        width = max((len(pick.who) for pick in picks), default=0)
        for pick in picks:
            who = pick.who.strip("`")
            yield f"  {pick.need:<21}{who:<{width}} {pick.detail.replace('`', '')}".rstrip()
        yield from (f"  {line}" for line in tuning.sentences(search))


def _failures(study: Study) -> list[str]:
    """A line for each kernel and cause, with the devices that it happened on."""
    found: dict[tuple[bool, str, str], list[str]] = {}
    for site, variant, cause in _causes(study):
        name = f"{variant.op}/{variant.label}"
        found.setdefault((variant.users, name, cause), []).append(site.label)
    yours: list[str] = []
    ours: list[str] = []
    for (users, name, cause), sites in sorted(found.items()):
        whose = "your kernel " if users else ""
        line = f"FAILED: {whose}{name} on {words.listing(sites, most=2)}: {cause}"
        (yours if users else ours).append(line)
    if len(ours) > MOST_OF_OURS + 1:
        ours[MOST_OF_OURS:] = [f"FAILED: {len(ours) - MOST_OF_OURS} more, which the report lists"]
    return [*yours, *ours]


def _causes(study: Study) -> Iterator[tuple[Site, Variant, str]]:
    results = study.results

    def kernel(cell: Cell) -> tuple[Site, Variant]:
        return cell.site, cell.variant

    def expected(variant: Variant) -> bool:
        # A build for an older architecture is there to show what that one cannot do.
        return bool(variant.built_for) or (variant.role == "faulty" and not variant.users)

    measured = set(map(kernel, results.measured()))
    ran = {(variant.op, variant.name) for _, variant in measured}
    for (site, variant), cells in group(results.failures, kernel).items():
        for status, alike in group(cells, lambda cell: cell.status).items():
            broken = [c for c in alike if blamed(c) or status == "compile-error"]
            # A skipped cell is no failure, unless the user's kernel ran nowhere at all.
            nowhere = (variant.op, variant.name) not in ran
            if variant.users and (nowhere or status == "out-of-memory"):
                broken = alike
            if broken and not expected(variant):
                yield site, variant, _broken(broken)
    probes = (row for row in results.accuracy if row.probe)
    for (site, variant), rows in group(probes, kernel).items():
        if not expected(variant) and (failed := [row for row in rows if row.ulp_error > 0]):
            yield site, variant, _wrong(failed, len(rows))
    for searches in tuning.by_kernel(study):
        site, variant = searches[0].first.site, searches[0].variant
        nowhere = variant.users and (variant.op, variant.name) not in ran
        beaten = [
            each
            for each in searches
            if each.beaten and (nowhere or each.having(FAILED) or each.having(WRONG))
        ]
        if beaten and not expected(variant):
            inputs = [each.first for each in beaten]
            where = f"in {_dtypes(inputs)} at {words.sizes(inputs)}"
            cause = textwrap.shorten(beaten[0].commonest_cause(), LONGEST_CAUSE)
            yield site, variant, f"no setting passed {where}; {cause}"


def _broken(cells: Sequence[Cell]) -> str:
    first = first_failure(cells)
    where = f" at {words.sizes([first])}" if first.status in FAULTS else ""
    cause = textwrap.shorten(words.gist(first.reason or "no reason given"), LONGEST_CAUSE)
    return f"{first.status}{where} in {_dtypes(cells)}: {cause}"


def _wrong(failed: Sequence[Accuracy], probes: int) -> str:
    first = min(failed, key=lambda row: row.n)
    return (
        f"wrong on {len(failed)} of {words.count(probes, 'probe')} in {_dtypes(failed)}, at "
        f"{words.sizes(failed)}. The first gave {first.result} for {first.exact}."
    )


def _dtypes(cells: Sequence[Cell]) -> str:
    return words.listing(cell.dtype for cell in cells)


def _warnings(results: Results) -> Iterator[str]:
    by_status = group(results.devices, lambda device: device["status"])
    for d in by_status.get("unusable", ()):
        lost = f"{d['device_name']} was not measured through {d['backend']}"
        yield " ".join(f"WARNING: {lost}. {d['reason']} Then run again.".split())
    for d in by_status.get("missing", ()):
        yield f"WARNING: {d['backend']} results are missing. {d['reason']}"
    if {device["kind"] for device in by_status.get("ok", ())} == {"cpu"}:
        yield "No GPU was measured: these results are from a CPU."
