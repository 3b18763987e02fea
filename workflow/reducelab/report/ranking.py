"""The fastest, the fastest repeatable and the most accurate, per device, operation and dtype."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from reducelab.report.contests import Contest, fastest
from reducelab.report.evidence import Dossier, Input
from reducelab.report.rows import Cell, Site, Timing, group

Subject = tuple[Site, str, str]  # device, operation, dtype

# A contest or a variant with less than this share of the best coverage does not speak for the rest.
COVERAGE = 0.6


@dataclass(frozen=True)
class Standing:
    """Each list of winners is one row, or several that tie, the one to recommend first."""

    contest: Contest
    ranked: Sequence[Timing]
    fastest: Sequence[Timing]
    repeatable: Sequence[Timing]
    accurate: Sequence[Timing]


def subject_of(cell: Cell) -> Subject:
    return cell.site, cell.op, cell.dtype


def standings(contests: Iterable[Contest], dossier: Dossier) -> dict[Subject, Standing]:
    open_contests = (contest for contest in contests if contest.first.question is None)
    found = {}
    for subject, held in group(open_contests, lambda each: subject_of(each.first)).items():
        fields = {each: [row for row in each.rows if dossier.ranked(row)] for each in held}
        # An input is no better covered for having three winning settings rather than one.
        widths = {each: len({row.variant.untuned for row in fields[each]}) for each in held}
        if widest := max(widths.values()):
            full = (each for each in held if widths[each] >= COVERAGE * widest)
            chosen = max(full, key=Contest.typical)
            found[subject] = _standing(chosen, fields[chosen], dossier)
    return found


def _standing(contest: Contest, field: Sequence[Timing], dossier: Dossier) -> Standing:
    ranked = sorted(field, key=lambda row: row.median_us)
    repeatable = fastest(filter(dossier.repeatable, ranked))
    # The first of a tie is the one recommended, so it must be one whose error can be shown.
    winners = sorted(fastest(ranked), key=lambda row: not dossier.on(row).errors)
    return Standing(contest, ranked, winners, repeatable, _most_accurate(ranked, dossier))


def _most_accurate(ranked: Sequence[Timing], dossier: Dossier) -> list[Timing]:
    """Two variants meet only on the inputs that both were given.

    The worst error decides, then the second worst, and so on.
    """
    errors = {row: found for row in ranked if (found := dossier.on(row).errors)}
    if not errors:
        return []

    def on_shared(row: Timing, other: Timing) -> list[float]:
        return sorted((e for key, e in errors[row].items() if key in errors[other]), reverse=True)

    best, *challengers = sorted(errors, key=lambda row: -len(errors[row]))
    for row in challengers:
        if on_shared(row, best) < on_shared(best, row):
            best = row
    # To match the best on a few of its inputs is no tie.
    return [
        row
        for row in errors
        if len(own := on_shared(row, best)) >= COVERAGE * len(errors[best])
        and own == on_shared(best, row)
    ]


def common_ground(
    ranked: Sequence[Timing], dossier: Dossier
) -> tuple[list[Timing], frozenset[Input]]:
    """The variants that share most of the best-covered one's inputs, and what they all share."""
    inputs = {row: frozenset(dossier.on(row).errors) for row in ranked}
    by_coverage = sorted(ranked, key=lambda row: -len(inputs[row]))
    shared = inputs[by_coverage[0]]
    enough = max(1, COVERAGE * len(shared))
    admitted = set()
    for row in by_coverage:
        if len(shared & inputs[row]) >= enough:
            shared &= inputs[row]
            admitted.add(row)
    return [row for row in ranked if row in admitted], shared
