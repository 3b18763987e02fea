"""All that is known of one device, operation and dtype: what the picker chooses between."""

from collections.abc import Sequence
from dataclasses import dataclass

from reducelab.report import blocks, words
from reducelab.report.blocks import BAD, BLANK, FAINT, GOOD, MIXED, Entry, Table, code
from reducelab.report.charts import Figure
from reducelab.report.contests import Contest, fastest, ratio
from reducelab.report.evidence import Evidence
from reducelab.report.ranking import Standing, Subject, subject_of
from reducelab.report.rows import Cell, Site, group
from reducelab.report.sections.advice import Pick, picks
from reducelab.report.sections.hard_inputs import hard_inputs
from reducelab.report.sections.panel_figures import panel_figures
from reducelab.report.study import Study, subject_order

CLAIMS = {
    "never": "nothing",
    "runs": "run to run",
    "launches": "across launches",
    "devices": "across devices",
}


@dataclass(frozen=True)
class Panel:
    site: Site
    op: str
    dtype: str
    setting: str | None
    picks: Sequence[Pick]
    ranking: Table
    winners: Table
    determinism: Table
    hard_inputs: Table
    figures: Sequence[Figure]


def panels(study: Study) -> list[Panel]:
    results = study.results
    contests = group(
        (each for each in study.contests if each.first.question is None),
        lambda each: subject_of(each.first),
    )
    accuracy = group(
        (r for r in results.accuracy if r.question is None and not r.probe), subject_of
    )
    repetitions = group((r for r in results.repetitions if r.question is None), subject_of)
    found = []
    for subject in sorted({*contests, *accuracy, *repetitions}, key=subject_order):
        held, measured = contests.get(subject, []), accuracy.get(subject, [])
        repeated = repetitions.get(subject, [])
        standing = study.standings.get(subject)
        cells = [*(row for each in held for row in each.rows), *measured, *repeated]
        found.append(
            Panel(
                *subject,
                setting=standing.contest.describe() if standing else None,
                picks=picks(study, standing) if standing else (),
                ranking=_ranking(study, standing, cells),
                winners=_winners(study, held),
                determinism=_determinism(study, subject, repeated),
                hard_inputs=hard_inputs(measured),
                figures=panel_figures(study, subject, held, measured),
            )
        )
    return found


def _one_for_each_variant(cells: Sequence[Cell]) -> list[Cell]:
    return sorted({c.variant: c for c in cells}.values(), key=lambda cell: cell.variant.label)


def _ranking(study: Study, standing: Standing | None, cells: Sequence[Cell]) -> Table:
    ranked = standing.ranked if standing else ()
    baseline = standing.contest.baseline if standing else None
    ceiling = standing.contest.ceiling if standing else None
    places: list[int] = []
    while rest := ranked[len(places) :]:
        level = fastest(rest)
        # A place is shared only by neighbours, so that the order stays that of the medians.
        sharing = next((k for k, row in enumerate(rest) if row not in level), len(rest))
        places += [len(places) + 1] * sharing

    def errors(cell: Cell) -> list[Entry | str]:
        evidence = study.dossier.on(cell)
        hard = len(evidence.hard_inputs)
        entries = [
            Entry(entry.text, entry.order, note=words.count(inputs, "input") if inputs else None)
            for entry, inputs in (
                (blocks.number(evidence.worst(hard=False)), len(evidence.errors) - hard),
                (blocks.number(evidence.worst(hard=True)), hard),
            )
        ]
        return [*entries, cell.accumulator or BLANK]

    rows: list[list[Entry | str]] = []
    for row, at in zip(ranked, places, strict=True):
        share = ratio(ceiling, row) if ceiling else None
        rows.append(
            [
                code(row.variant.label),
                Entry(f"{at}{'=' if places.count(at) > 1 else ''}", at),
                blocks.duration(row),
                blocks.number(row.gb_per_s),
                blocks.relative(row, baseline),
                blocks.number(share, words.percent(share or 0)),
                *errors(row),
            ]
        )
    listed = {row.variant for row in ranked}
    for cell in _one_for_each_variant(cells):
        if cell.variant.competes and cell.variant not in listed:
            evidence = study.dossier.on(cell)
            why = "not timed here" if evidence.sound else evidence.soundness()
            tone = BAD if evidence.faulted else FAINT
            rows.append(
                [code(cell.variant.label), Entry(why, tone=tone), *[BLANK] * 4, *errors(cell)]
            )
    of_baseline = f"Of {code(baseline.variant.label) if baseline else 'baseline'}"
    headers = ("Variant", "Place", "Time", "GB/s", of_baseline, "Share of ceiling")
    return Table((*headers, "Worst ULP, ordinary", "Worst ULP, hard", "Adds in"), rows)


def _winners(study: Study, contests: Sequence[Contest]) -> Table:
    def order(each: Contest) -> tuple[object, ...]:
        return each.first.cache, each.first.dataset, each.first.n, each.first.bins or 0

    rows: list[list[Entry | str]] = []
    for contest in sorted(contests, key=order):
        if best := fastest(filter(study.dossier.ranked, contest.rows)):
            row, baseline = best[0], contest.baseline
            cost = blocks.relative(row, baseline)
            rows.append(
                [
                    blocks.extent(row),
                    words.data(row),
                    row.cache,
                    " = ".join(code(each.variant.label) for each in best),
                    blocks.duration(row),
                    Entry(cost.text, cost.order, note=baseline.variant.label if baseline else None),
                    blocks.number(study.dossier.on(row).worst(hard=False)),
                ]
            )
    headers = ("n", "Data", "Cache", "Fastest", "Time", "Of baseline", "Worst ULP, ordinary")
    return Table(headers, rows)


def _determinism(study: Study, subject: Subject, repeated: Sequence[Cell]) -> Table:
    site, op, dtype = subject
    rows: list[list[Entry | str]] = []
    for cell in _one_for_each_variant(repeated):
        evidence = study.dossier.on(cell)
        agreement = study.agreements.get((op, cell.variant.label, dtype))
        devices = BLANK
        if agreement and site in agreement.sites:
            devices = compared(agreement.inputs, agreement.differing)
        claim = CLAIMS.get(cell.variant.repeats, cell.variant.repeats)
        launches = compared(*evidence.launches())
        answers = [_run_to_run(evidence), launches, devices, _across_batches(evidence)]
        rows.append([code(cell.variant.label), claim, *answers])
    headers = ("Run to run", "Across launch shapes", "Across devices", "Across batches")
    shown = 6 if any(row[-1] is not BLANK for row in rows) else 5
    return Table(("Variant", "Claims", *headers)[:shown], [row[:shown] for row in rows])


def _across_batches(evidence: Evidence) -> Entry:
    rows, differing = evidence.batches()
    if not differing:
        return Entry(f"= no difference in {words.count(rows, 'row')}", tone=GOOD) if rows else BLANK
    ways = group(evidence.placings, lambda row: row.batch)
    note = "; ".join(
        f"{way} {sum(r.varying_cells for r in own):,} of {sum(r.runs for r in own):,}"
        for way, own in ways.items()
    )
    return Entry(f"≠ in {differing:,} of {words.count(rows, 'row')}", tone=MIXED, note=note)


def _run_to_run(evidence: Evidence) -> Entry:
    if evidence.varied:
        worst = max(evidence.repetitions, key=lambda row: row.distinct_results)
        return Entry(f"≠ {worst.distinct_results} results in {worst.runs} runs", tone=MIXED)
    return (
        Entry(f"= no difference in {evidence.runs:,} runs", tone=GOOD) if evidence.runs else BLANK
    )


def compared(inputs: int, differing: int) -> Entry:
    if differing:
        return Entry(f"≠ on {differing} of {words.count(inputs, 'input')}", tone=MIXED)
    return Entry(f"= on {words.count(inputs, 'input')}", tone=GOOD) if inputs else BLANK
