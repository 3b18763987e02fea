"""What happened in the experiments of the five questions. The templates hold what never changes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from reducelab.report import blocks, words
from reducelab.report.blocks import BAD, BLANK, GOOD, MIXED, Entry, Table, code
from reducelab.report.charts import Axis, Chart, Figure, Line
from reducelab.report.contests import Contest, cost
from reducelab.report.outcomes import Outcome
from reducelab.report.rows import BACKENDS, Cell, Repetition, Site, Timing, group
from reducelab.report.sections.faults import cure_cost, stories
from reducelab.report.sections.panel_figures import SIZE
from reducelab.report.study import Study

Teller = Callable[[Study, Sequence[Outcome]], Iterator[str]]


@dataclass(frozen=True)
class Account:
    site: Site
    sentences: Sequence[str]


@dataclass(frozen=True)
class Answer:
    experiment: str | None
    happened: Sequence[Account]
    cures: Sequence[Account]
    figures: Sequence[Figure]
    totals: Table
    blending: Sequence[Account]


def answer(study: Study, question: int) -> Answer:
    outcomes = [
        each for each in study.outcomes if each.cell.question == question and not each.cell.on_probe
    ]
    happened, cures = _TELLERS[question]
    blending = _blending(study, outcomes)
    if question == 5:  # its other experiments have sections of their own
        timed = _by_input([each for each in outcomes if _timed(study, each.cell)])
        outcomes = [each for same in timed if any(_workarounds(study, same)) for each in same]
    if question == 3:  # it was asked about OpenCL
        outcomes.sort(key=lambda each: each.cell.site.backend != "opencl")
    by_site = group(outcomes, lambda each: each.cell.site)

    def accounts(teller: Teller) -> list[Account]:
        told = (Account(site, list(teller(study, own))) for site, own in by_site.items())
        return [account for account in told if account.sentences]

    return Answer(
        experiment=_experiment([each.cell for each in outcomes]),
        happened=accounts(happened),
        cures=accounts(cures),
        figures=list(_losses(outcomes)),
        totals=_totals(study, outcomes),
        blending=blending,
    )


def _experiment(cells: Sequence[Cell]) -> str | None:
    if not cells:
        return None
    every = [words.size(n) for n in sorted({cell.n for cell in cells})]
    sizes = f"{len(every)} sizes from {every[0]} to {every[-1]}"
    if len(every) < 3:
        sizes = f"n = {words.listing(every)}"
    launches = sorted({cell.block for cell in cells if cell.block and cell.block > 1})
    threads = (
        f", in blocks of {words.listing(f'{b:,}' for b in launches)} threads" if launches else ""
    )
    return (
        f"{words.listing(cell.op for cell in cells).capitalize()} of "
        f"{words.names(cell.dataset for cell in cells)} in "
        f"{words.listing(cell.dtype for cell in cells)}, at {sizes}{threads}."
    )


def _timed(study: Study, cell: Cell) -> tuple[Contest, Timing] | None:
    held = study.contests_with(cell)
    return next(((c, row) for c in held for row in c.rows if row.variant is cell.variant), None)


def _by_input(outcomes: Sequence[Outcome]) -> list[list[Outcome]]:
    return list(group(outcomes, lambda each: (each.cell.job, each.cell.input)).values())


def _unordered(outcomes: Sequence[Outcome]) -> Outcome | None:
    """The asker's kernel: `atomic`, or failing that any whose order of additions varies."""
    loose = [o for o in outcomes if o.cell.variant.competes and o.cell.variant.repeats == "never"]
    return min(loose, key=lambda each: each.cell.variant.name != "atomic", default=None)


def _changing_totals(study: Study, outcomes: Sequence[Outcome]) -> Iterator[str]:
    askers = filter(None, map(_unordered, _by_input(outcomes)))
    for asked in sorted(askers, key=lambda each: -each.distinct):
        cell = asked.cell
        truth = asked.wrong_runs and not cell.many_outputs
        yield (
            f"{code(cell.variant.label)} on {code(words.data(cell))} in {cell.dtype} gave "
            f"{asked.describe()}."
            + (f" The exact total is {words.total(asked.true)}." if truth else "")
        )


def _fixed_orders(study: Study, outcomes: Sequence[Outcome]) -> Iterator[str]:
    inputs = [(asked, same) for same in _by_input(outcomes) if (asked := _unordered(same))]
    for of_op in group(inputs, lambda pair: pair[0].cell.op).values():
        asked, same = max(of_op, key=lambda pair: pair[0].distinct)
        slow = _timed(study, asked.cell)
        for each in same:
            variant = each.cell.variant
            if variant.role == "kernel" and variant.repeats != "never":
                timed = _timed(study, each.cell)
                price = f", in {cost(timed[1], slow[1])}" if timed and slow else ""
                result = each.describe()
                if each.distinct == 1 and each.wrong_runs and not each.cell.many_outputs:
                    result = f"{each.totals()}, {words.ulps(each.ulp_error)} off, in every run"
                yield (
                    f"{code(variant.label)} on {code(words.data(each.cell))} in {each.cell.dtype} "
                    f"gave {result}{price}."
                )


def _faults(study: Study, outcomes: Sequence[Outcome]) -> Iterator[str]:
    yield from (story.tell() for story in stories(outcomes))
    ours = (o for o in outcomes if o.cell.variant.role in ("kernel", "control") and o.rounding_free)
    variants = group(ours, lambda each: each.cell.variant.label)
    wrong = [label for label, own in variants.items() if any(each.wrong_runs for each in own)]
    if right := [label for label in variants if label not in wrong]:
        yield f"{words.names(right)} gave the right total in every run."
    if wrong:
        yield f"{words.names(wrong)} should have been right, and gave a wrong total."


def _cures(study: Study, outcomes: Sequence[Outcome]) -> Iterator[str]:
    for story in stories(outcomes):
        if cure := story.variant.cure:
            price = cure_cost(study, story, story.outcomes[0].cell.question)
            yield f"{code(cure)} for {code(story.variant.label)}: {price}."


def _workarounds(study: Study, outcomes: Sequence[Outcome]) -> Iterator[str]:
    """Each other way to add atomically, on the largest input that it shares with `atomic`."""
    latest = {}
    for same in sorted(_by_input(outcomes), key=lambda each: each[0].cell.n):
        plain = (asked := _unordered(same)) and _timed(study, asked.cell)
        for each in same:
            timed = _timed(study, each.cell)
            if plain and timed and each is not asked and each.cell.variant.role == "kernel":
                runs = words.count(each.runs, "run")
                spread = f"{each.distinct} totals" if each.distinct > 1 else "no difference"
                latest[each.cell.variant, each.cell.dtype] = (
                    f"{code(each.cell.variant.label)}, {each.cell.dtype}, n = "
                    f"{words.size(each.cell.n)}: {cost(timed[1], plain[1])}; {spread} in {runs}; "
                    f"worst error {words.ulps(each.ulp_error)}."
                )
    yield from latest.values()


def _blending(study: Study, outcomes: Sequence[Outcome]) -> list[Account]:
    """`blend` on each input, beside a serial loop on any device and an atomic on the same chip."""
    told: dict[Site, list[str]] = {}
    for each in outcomes:
        cell = each.cell
        if cell.variant.name != "blend" or not isinstance(cell, Repetition):
            continue
        same = [other for other in outcomes if other.cell.input == cell.input]
        loops = {
            other.cell.result_hash
            for other in same
            if other.cell.variant.name == "serial" and isinstance(other.cell, Repetition)
        }
        said = [f"{words.task(cell)}: {_spread(study, each)}."]
        if loops:
            equal = loops == {cell.result_hash} and each.distinct == 1
            said.append(f"It {'had' if equal else 'did not keep to'} the bits of `serial`.")
        said += [
            f"`atomic` through {BACKENDS.get(other.cell.site.backend, other.cell.site.backend)}: "
            f"{_spread(study, other)}."
            for other in same
            if other.cell.variant.name == "atomic"
            and other.cell.site.hardware == cell.site.hardware
        ]
        told.setdefault(cell.site, []).append(f"{cell.op.capitalize()} of {' '.join(said)}")
    return [Account(site, sentences) for site, sentences in told.items()]


def _spread(study: Study, outcome: Outcome) -> str:
    spread = f"{outcome.distinct} different results" if outcome.distinct > 1 else "no difference"
    timed = _timed(study, outcome.cell)
    price = f", at {words.duration(timed[1].median_us)} a run" if timed else ""
    return f"{spread} in {words.count(outcome.runs, 'run')}{price}"


def _nothing(study: Study, outcomes: Sequence[Outcome]) -> Iterator[str]:
    return iter(())


_TELLERS: dict[int, tuple[Teller, Teller]] = {
    1: (_changing_totals, _fixed_orders),
    2: (_faults, _cures),
    3: (_faults, _cures),
    4: (_faults, _cures),
    5: (_nothing, _workarounds),
}


def _losses(outcomes: Sequence[Outcome]) -> Iterator[Figure]:
    charts = []
    for site, told in group(stories(outcomes), lambda story: story.site).items():
        lines = [
            Line(
                story.variant.label,
                [
                    (n, 100 * max(each.loss for each in same))
                    for n, same in group(story.outcomes, lambda each: each.cell.n).items()
                ],
            )
            for story in told
        ]
        if any(len(line.points) > 1 for line in lines):
            charts += Chart.split(site.label, lines)
    if charts:
        yield Figure(
            "How much is lost",
            "The worst run's distance from the true total, as a share of it. A point in the lane "
            "marked 0 was right in every run. No addition rounds on these inputs, so all loss is "
            "the fault's.",
            SIZE,
            Axis("% of the total lost", "log"),
            charts,
            priority=(0,),
        )


def _totals(study: Study, outcomes: Sequence[Outcome]) -> Table:
    rows: list[list[Entry | str]] = []
    for each in outcomes:
        cell, timed = each.cell, _timed(study, each.cell)
        tone = GOOD if not each.wrong_runs else BAD if each.rounding_free else MIXED
        rows.append(
            [
                code(cell.variant.label),
                cell.site.label,
                blocks.extent(cell, f"{cell.dtype}, {words.data(cell)}"),
                f"{cell.grid:,} {words.TIMES} {cell.block:,}"
                if cell.grid and cell.block
                else BLANK,
                Entry(f"{each.wrong_runs} of {each.runs}", each.wrong_runs / each.runs, tone),
                blocks.number(each.distinct),
                Entry(each.totals(), note=f"true: {words.total(each.true)}"),
                blocks.duration(timed[1] if timed else None),
            ]
        )
    headers = (
        "Variant",
        "Device",
        "n",
        "Blocks, threads",
        "Runs off",
        "Distinct",
        "Totals",
        "Time",
    )
    return Table(headers, rows)


def scatter_contrast(study: Study) -> list[Account]:
    """The first asker's real job: scatter-add with atomics, and the fastest that repeats."""
    accounts = []
    for (site, op, dtype), standing in study.standings.items():
        atomic = standing.contest.named("atomic")
        if (op, dtype) != ("scatter", "float32") or atomic is None:
            continue
        sentences = []
        if repetitions := study.dossier.on(atomic).repetitions:
            row = max(repetitions, key=lambda row: (row.distinct_results, row.varying_cells))
            seen = f"no difference in {study.dossier.on(atomic).runs:,} runs"
            if row.distinct_results > 1:
                seen = (
                    f"{row.distinct_results} different results in {row.runs} runs, with "
                    f"{row.varying_cells:,} of {words.count(row.bins or 1, 'bin')} changing"
                )
            sentences.append(f"Scatter-add with `atomic` gave {seen}.")
        for cure in standing.repeatable[:1]:
            sentences.append(
                f"The fastest that repeats, {code(cure.variant.label)}, takes {cost(cure, atomic)} "
                f"for {words.task(cure)}; {study.dossier.on(cure).error_text()}."
            )
        if sentences:
            accounts.append(Account(site, sentences))
    return accounts
