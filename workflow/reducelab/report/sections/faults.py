"""Variants that are faulty on purpose: how much each loses, from which size, and its cure."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from reducelab.report import blocks, words
from reducelab.report.blocks import BAD, BLANK, Entry, Table, code
from reducelab.report.contests import cost
from reducelab.report.outcomes import Outcome
from reducelab.report.rows import OPS, Site, Variant, group, place
from reducelab.report.study import Study


@dataclass(frozen=True)
class Story:
    """One faulty variant on one device, on inputs where no rounding can be blamed."""

    site: Site
    variant: Variant
    outcomes: Sequence[Outcome]  # by size

    @property
    def wrong(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.wrong_runs]

    @property
    def worst(self) -> Outcome:
        """On real data where that shows the fault: of a probe's few values, all are soon lost."""
        real = [each for each in self.wrong if not each.cell.on_probe]
        return max(real or self.outcomes, key=lambda outcome: outcome.loss)

    def tell(self) -> str:
        name = code(self.variant.label)
        if not self.wrong:
            runs = words.count(sum(outcome.runs for outcome in self.outcomes), "run")
            return (
                f"{name} was right in {runs}, up to n = {words.size(self.outcomes[-1].cell.n)}. "
                "Its fault did not show, which does not make it safe."
            )
        first, worst = self.wrong[0], self.worst
        below = [each.cell.n for each in self.outcomes if each.cell.n < first.cell.n]
        start = f"was right up to n = {words.size(below[-1])} and first" if below else "was already"
        text = (
            f"{name} {start} wrong at n = {words.size(first.cell.n)}: {first.describe()}, "
            f"against a true {words.total(first.true)}."
        )
        where = "" if worst is first else f", at n = {words.size(worst.cell.n)},"
        text += f" Its worst run{where} was {words.percent(worst.loss)} off."
        failed = {each.cell.n for each in self.wrong}
        lucky = sorted({each.cell.n for each in self.outcomes} - failed - set(below))
        if lucky:
            text += f" It was right again at n = {words.listing(map(words.size, lucky), most=3)}."
        return text


def stories(outcomes: Iterable[Outcome]) -> list[Story]:
    told = (o for o in outcomes if o.cell.variant.role == "faulty" and o.rounding_free and o.cell.n)
    return [
        Story(site, variant, sorted(own, key=lambda each: (each.cell.n, -each.loss)))
        for (site, variant), own in group(told, lambda o: (o.cell.site, o.cell.variant)).items()
    ]


def cure_cost(study: Study, story: Story, question: int | None = None) -> str:
    """The cure against the faulty variant, on the largest input that both were timed on."""
    cure = story.variant.cure
    pairs = [
        (contest, mended, row)
        for contest in study.contests_on(story.site)
        if question in (None, contest.first.question)
        for row in contest.rows
        if row.variant is story.variant and (mended := contest.named(cure))
    ]
    if not pairs:
        return "not timed beside it"
    contest, mended, faulty = max(pairs, key=lambda pair: pair[1].n)
    evidence = study.dossier.on(mended)
    return (
        f"{words.duration(mended.median_us)} at n = {words.size(mended.n)}, {cost(mended, faulty)}"
        + (f" and {cost(mended, contest.baseline)}" if contest.baseline else "")
        + ("" if evidence.sound else f"; but the cure itself: {evidence.soundness()}")
    )


def faults(study: Study) -> Table:
    def order(story: Story) -> tuple[int, str, int]:
        return place(story.variant.op, OPS), story.variant.label, story.site.rank

    rows: list[list[Entry | str]] = []
    for story in sorted(stories(study.outcomes), key=order):
        runs = sum(outcome.runs for outcome in story.outcomes)
        wrong = sum(outcome.wrong_runs for outcome in story.outcomes)
        worst, cure = story.worst, story.variant.cure
        at = f"{worst.cell.dataset}, n = {words.size(worst.cell.n)}"
        lost = blocks.number(worst.loss, words.percent(worst.loss))
        rows.append(
            [
                code(story.variant.label),
                story.variant.op,
                story.site.label,
                blocks.extent(story.wrong[0].cell) if wrong else "did not show",
                Entry(f"{wrong:,} of {runs:,}", wrong / runs),
                Entry(lost.text, lost.order, BAD, at) if wrong else BLANK,
                Entry(code(cure), note=cure_cost(study, story)) if cure else BLANK,
            ]
        )
    headers = ("Variant", "Op", "Device", "Wrong from", "Wrong runs", "Worst loss", "Cure")
    return Table(headers, rows)
