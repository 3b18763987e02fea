"""The end of a sweep on the console: the ranking, the best settings, failures and warnings."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import chain

from reducelab.report import words
from reducelab.report.evidence import first_failure
from reducelab.report.findings import Findings
from reducelab.report.frames import group, rows
from reducelab.report.searches import FAILED, WRONG
from reducelab.report.sections import claims
from reducelab.report.timings import factor, tied
from reducelab.report.words import Row
from reducelab.tables.statuses import FAULTS
from reducelab.tables.terminal import printable

MOST_OF_OURS = 4  # lines of failures
LONGEST_CAUSE = 240


def summarise(found: Findings) -> list[str]:
    lines = [*_ranking(found), *_tuning(found)]
    if key := words.key_to_marks("".join(lines)):
        lines.append(f"Times in doubt: {', '.join(key)}.")
    lines += [*_failures(found), *dict.fromkeys(_warnings(found))]
    return [printable(line) for line in lines]


def _ranking(found: Findings) -> list[str]:
    """As on the front page, an operation is shown in its first dtype."""
    told: dict[str, dict[str, list[str]]] = {}
    for subject, ranking in found.rankings.items():
        first = ranking.first
        lines = [
            f"  {first.op}, {words.task(first)}",
            f"    fastest {_winner(ranking.fastest)}; repeatable {_winner(ranking.repeatable)}",
        ]
        if (row := found.typical_prices.get(subject)) and (library := row.baseline):
            tie = " (a tie)" if tied(row, library) else ""
            elsewhere = "" if row.input == first.input else f", for {words.task(row)}"
            against = f"the time of the fastest library, {library.label}{tie}{elsewhere}"
            lines.append(f"    {row.label} takes {factor(row, library)} {against}")
        lines += _batch_invariance(found, first)
        told.setdefault(first.site, {}).setdefault(first.op, lines)
    if not told:
        return ["Nothing is ranked: outside the questions, no sound kernel was timed."]
    return [line for site, by_op in told.items() for line in chain([site], *by_op.values())]


def _batch_invariance(found: Findings, like: Row) -> Iterator[str]:
    alike = (like.site, like.op, like.dtype)
    tried = [u for u in found.units.values() if u.batch_rows and (u.site, u.op, u.dtype) == alike]
    if changed := [unit.label for unit in tried if unit.batch_changes]:
        yield f"    a row's bits change with its batch in {words.listing(changed, most=3)}"
    elif tried:
        yield f"    no row's bits changed with its batch, in {words.count(len(tried), 'kernel')}"


def _winner(winners: Sequence[Row]) -> str:
    if not winners:
        return "none"
    tie = " (a tie)" if len(winners) > 1 else ""
    return f"{winners[0].label} {words.time(winners[0])}{tie}"


def _tuning(found: Findings) -> Iterator[str]:
    """Each kernel and device on its largest input. One with no winner is among the failures."""
    for searches in found.searches:
        if not (passed := [each for each in searches if not each.beaten]):
            continue
        search = max(passed, key=lambda each: each.first.n)
        others = words.count(len(searches) - 1, "more input")
        more = f"; the report has {others}" if searches[1:] else ""
        yield f"Best settings of {words.plain(search.kernel)}, {search.task}{more}"
        picks = search.picks()
        width = max((len(pick.who) for pick in picks), default=0)
        for need, who, detail, _ in picks:
            yield f"  {need:<21}{words.plain(who):<{width}} {words.plain(detail)}".rstrip()
        yield from (f"  {line}" for line in search.sentences())


def _failures(found: Findings) -> list[str]:
    """A line for each kernel and cause, with the devices that it happened on."""
    places: dict[tuple[bool, str, str], list[str]] = {}
    for row, label, cause in _causes(found):
        # A build for an older architecture is there to show what that one cannot do.
        if not (row.built_for or (row.role == "faulty" and not row.users)):
            places.setdefault((row.users, f"{row.op}/{label}", cause), []).append(row.site)
    yours: list[str] = []
    ours: list[str] = []
    for (users, name, cause), sites in sorted(places.items()):
        whose = "your kernel " if users else ""
        line = f"FAILED: {whose}{name} on {words.listing(sites, most=2)}: {cause}"
        (yours if users else ours).append(line)
    if len(ours) > MOST_OF_OURS + 1:
        ours[MOST_OF_OURS:] = [f"FAILED: {len(ours) - MOST_OF_OURS} more, which the report lists"]
    return [*yours, *ours]


def _causes(found: Findings) -> Iterator[tuple[Row, str, str]]:
    def kernel(row: Row) -> tuple[str, str, str]:
        return row.site, row.op, row.label

    measured, lost = found.measured, found.failures
    launched = measured[measured.n > 0]
    ran = set(zip(launched.op, launched.variant, strict=True))

    def nowhere(row: Row) -> bool:
        """A skipped cell is no failure, unless the user's kernel ran nowhere at all."""
        return bool(row.users) and (row.op, row.variant) not in ran

    broken = [
        row
        for row in rows(lost[lost.users | lost.blamed | (lost.status == "compile-error")])
        if row.blamed or row.status in ("compile-error", "out-of-memory") or nowhere(row)
    ]
    for alike in group(broken, lambda row: (kernel(row), row.status)).values():
        first = first_failure(alike)
        where = f" at {words.sizes([first])}" if first.status in FAULTS else ""
        cause = textwrap.shorten(words.gist(first.reason or "no reason given"), LONGEST_CAUSE)
        yield first, first.label, f"{first.status}{where} in {_dtypes(alike)}: {cause}"
    units = group(found.units.values(), kernel)
    searched = {(each[0].first.op, each[0].first.base) for each in found.searches}
    for key, failed in group(rows(measured[measured.probe & (measured.error > 0)]), kernel).items():
        first, probes = first_failure(failed), sum(unit.probes for unit in units[key])
        cause = (
            f"wrong on {len(failed)} of {words.count(probes, 'probe')} in {_dtypes(failed)}, at "
            f"{words.sizes(failed)}. The first gave {first.result} for {first.answer}."
        )
        tuned = not first.parameters and (first.op, first.base) in searched
        yield first, first.label + ", with each parameter's first value," * tuned, cause
    # A kernel that is unsound is named above.
    untrue = (c for c in claims.of(found) if c.broken and c.unit.users and not c.unit.faults)
    for same in group(untrue, lambda claim: (kernel(claim.unit), claim.text)).values():
        unit, where = same[0].unit, _dtypes([claim.unit for claim in same])
        yield unit, unit.label, f"its claim that it {same[0].text} fails in {where}."
    for searches in found.searches:
        beaten = [s for s in searches if s.beaten and (nowhere(s.first) or s.having(FAILED, WRONG))]
        if inputs := [each.first for each in beaten]:
            where = f"in {_dtypes(inputs)} at {words.sizes(inputs)}"
            cause = textwrap.shorten(beaten[0].commonest_cause(), LONGEST_CAUSE)
            yield inputs[0], inputs[0].base, f"no setting passed {where}; {cause}"


def _dtypes(cells: Sequence[Row]) -> str:
    return words.listing(cell.dtype for cell in cells)


def _warnings(found: Findings) -> Iterator[str]:
    by_status = group(found.devices, lambda device: device["status"])
    for d in by_status.get("unusable", ()):
        lost = f"{d['device_name']} was not measured through {d['backend']}"
        yield " ".join(f"WARNING: {lost}. {d['reason']} Then run again.".split())
    for d in by_status.get("missing", ()):
        yield f"WARNING: {d['backend']} results are missing. {d['reason']}"
    if {device["kind"] for device in by_status.get("ok", ())} == {"cpu"}:
        yield "No GPU was measured: these results are from a CPU."
