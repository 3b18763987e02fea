"""Each variant's claims, held against the measurements."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from reducelab.report import words
from reducelab.report.blocks import BAD, FAINT, GOOD, Entry, Table, code
from reducelab.report.evidence import Evidence
from reducelab.report.rows import BACKENDS, OPS, Site, Variant, group, place
from reducelab.report.study import Study

LEVELS = ("never", "runs", "launches", "devices")


@dataclass(frozen=True)
class Verdict:
    variant: Variant
    claim: str
    tested: str | None  # how far, if at all
    broken: Sequence[str]  # where


Trial = tuple[Site, str, Evidence]


def verdicts(study: Study) -> list[Verdict]:
    trials: dict[Variant, list[Trial]] = {}
    for (site, variant, dtype), evidence in study.dossier.entries.items():
        if variant.role in ("kernel", "baseline", "control"):
            trials.setdefault(variant, []).append((site, dtype, evidence))
    # The dossier's errors and repeats leave out the questions' experiments; a claim covers them.
    asked = group(study.outcomes, lambda outcome: outcome.cell.variant)
    found: list[Verdict] = []
    for variant in sorted(trials, key=lambda v: (place(v.op, OPS), v.label, v.backend)):
        outcomes = [each for each in asked.get(variant, []) if each.cell.question is not None]
        varied = [(each.cell.site, each.cell.dtype) for each in outcomes if each.distinct > 1]
        wrong = [(each.cell.site, each.cell.dtype) for each in outcomes if each.wrong_runs]
        runs = sum(each.runs for each in outcomes if each.runs > 1)
        found += _judge(study, variant, trials[variant], runs, varied, wrong)
    return found


def _judge(
    study: Study,
    variant: Variant,
    trials: Sequence[Trial],
    more_runs: int,
    varied: Sequence[tuple[Site, str]],
    wrong: Sequence[tuple[Site, str]],
) -> Iterator[Verdict]:
    def verdict(claim: str, tests: int, noun: str, places: Sequence[tuple[Site, str]]) -> Verdict:
        where = [
            f"{site.label} ({words.listing(dtype for _, dtype in pairs)})"
            for site, pairs in group(places, lambda pair: pair[0]).items()
        ]
        return Verdict(variant, claim, words.count(tests, noun) if tests else None, where)

    unsound = [(s, d) for s, d, e in trials if e.faulted]
    yield verdict("is sound", sum(e.probes for _, _, e in trials), "probe", unsound)
    if variant.exact:
        inexact = [*((s, d) for s, d, e in trials if any(e.errors.values())), *wrong]
        inputs = sum(len(e.errors) for _, _, e in trials)
        yield verdict("is correctly rounded", inputs, "input", inexact)
        if rows := sum(e.batches()[0] for _, _, e in trials):  # a right answer has only one form
            swayed = [(s, d) for s, d, e in trials if e.batches()[1]]
            yield verdict("is batch invariant", rows, "row", swayed)
    level = LEVELS.index(variant.repeats) if variant.repeats in LEVELS else 0
    if level >= 1:
        runs = more_runs + sum(e.runs for _, _, e in trials)
        unsteady = [*((s, d) for s, d, e in trials if e.varied), *varied]
        yield verdict("repeats run to run", runs, "run", unsteady)
    if level >= 2:
        launches = [(s, d, *e.launches()) for s, d, e in trials]
        changed = [(s, d) for s, d, _, differing in launches if differing]
        yield verdict("repeats across launches", sum(t[2] for t in launches), "input", changed)
    if level >= 3:
        dtypes = dict.fromkeys(dtype for _, dtype, _ in trials)
        met = {d: a for d in dtypes if (a := study.agreements.get((variant.op, variant.label, d)))}
        inputs = sum(each.inputs for each in met.values())
        tested = words.count(inputs, "input") if inputs else None
        parted = [dtype for dtype, each in met.items() if each.differing]
        yield Verdict(variant, "repeats across devices", tested, parted)


@dataclass(frozen=True)
class Claims:
    summary: str
    broken: Table
    others: Table


def claims(study: Study) -> Claims:
    every = verdicts(study)
    broken = [each for each in every if each.broken]
    others = [each for each in every if not each.broken]
    held = sum(each.tested is not None for each in others)
    summary = (
        f"Of {words.count(len(every), 'claim')} by the variants that ran, {held:,} held, "
        f"{len(broken):,} failed and {len(others) - held:,} met no test here."
    )
    return Claims(summary, _table(broken), _table(others))


def _table(judged: Sequence[Verdict]) -> Table:
    def outcome(verdict: Verdict) -> Entry:
        if verdict.broken:
            return Entry(f"✗ failed: {words.listing(verdict.broken)}", tone=BAD)
        if verdict.tested:
            return Entry(f"✓ held over {verdict.tested}", tone=GOOD)
        return Entry("not tested", tone=FAINT)

    return Table(
        ("Variant", "Op", "Backend", "Claims that it", "Verdict"),
        [
            (
                code(each.variant.label),
                each.variant.op,
                BACKENDS.get(each.variant.backend, each.variant.backend),
                each.claim,
                outcome(each),
            )
            for each in judged
        ],
    )
