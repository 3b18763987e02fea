"""Each variant's claims, held against the measurements."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from reducelab.report import words
from reducelab.report.blocks import BAD, FAINT, GOOD, Content, Entry, Line, Table
from reducelab.report.evidence import REPEATS
from reducelab.report.findings import Findings
from reducelab.report.frames import BACKENDS, OPS, group, place
from reducelab.report.words import Row


class Claim(NamedTuple):
    """What one unit, which is one device and dtype, has to say of it."""

    unit: Row
    text: str
    noun: str
    tests: int
    broken: bool


def of(found: Findings) -> Iterator[Claim]:
    # A unit's errors and repeats leave out the questions' experiments; a claim covers them.
    asked = group((row for row in found.totals if row.question), lambda row: row.unit)
    units = [u for u in found.units.values() if u.role in ("kernel", "baseline", "control")]
    units.sort(key=lambda unit: (place(unit.op, OPS), unit.label, unit.backend))
    return (claim for unit in units for claim in _claims(unit, asked.get(unit.unit, [])))


def view(found: Findings) -> Content:
    lines = group(
        map(
            _line,
            group(of(found), lambda c: (c.unit.op, c.unit.label, c.unit.backend, c.text)).values(),
        ),
        lambda line: Entry(*line[-1]).tone,
    )
    headers = ("Variant", "Claims that it", "Verdict")
    tables = {"broken": BAD, "held": GOOD, "untested": FAINT}
    tested = lines.keys() - {FAINT}
    return {k: Table(headers, lines.get(tone, [])) for k, tone in tables.items() if tested}


def _claims(unit: Row, asked: Sequence[Row]) -> Iterator[Claim]:
    yield Claim(unit, "is sound", "probe", unit.probes, unit.faults > 0)
    if unit.exact:
        wrong = any(unit.errors.values()) or any(row.wrong_runs for row in asked)
        yield Claim(unit, "is correctly rounded", "result", len(unit.errors), wrong)
        if unit.batch_rows:  # a right answer has only one form
            yield Claim(unit, "is batch invariant", "row", unit.batch_rows, unit.batch_changes > 0)
    runs = unit.runs + sum(row.runs for row in asked if row.runs > 1)
    varied = unit.varied or any(row.distinct > 1 for row in asked)
    tests = zip(REPEATS.values(), ((runs, varied), unit.launches, unit.devices), strict=True)
    # Each level of the claim implies those before it.
    levels = list(REPEATS).index(unit.repeats) + 1 if unit.repeats in REPEATS else 0
    for k, (how, (count, broken)) in enumerate(list(tests)[:levels]):
        yield Claim(unit, f"repeats {how}", "comparison" if k else "run", count, bool(broken))


def _line(same: Sequence[Claim]) -> Line:
    unit, text, noun, *_ = same[0]
    verdict = Entry("not tested", tone=FAINT)
    if failed := group((each.unit for each in same if each.broken), lambda unit: unit.site):
        where = (f"{site} ({words.listing(u.dtype for u in own)})" for site, own in failed.items())
        verdict = Entry(f"✗ failed: {words.listing(where)}", tone=BAD)
    elif tests := sum(each.tests for each in same):
        devices = words.count(len({each.unit.site for each in same if each.tests}), "device")
        verdict = Entry(f"✓ held over {words.count(tests, noun)} on {devices}", tone=GOOD)
    backend = BACKENDS.get(unit.backend, unit.backend)
    return Entry(unit.name, note=f"{unit.op}, {backend}"), text, verdict
