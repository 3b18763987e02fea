"""The fastest, the fastest repeatable and the most accurate, per device, operation and dtype."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from reducelab.report import words
from reducelab.report.blocks import Pick
from reducelab.report.evidence import error_text
from reducelab.report.frames import group, rows
from reducelab.report.timings import against_baseline, fastest
from reducelab.report.words import Row

# An input or a variant with less than this share of the best coverage does not speak for the rest.
COVERAGE = 0.6
Inputs = frozenset[tuple[int, bool]]


@dataclass(frozen=True)
class Ranking:
    """Each list of winners is one row, or several that tie, the one to recommend first."""

    ranked: Sequence[Row]  # timings, each with its unit's `evidence`
    fastest: Sequence[Row]
    repeatable: Sequence[Row]
    accurate: Sequence[Row]
    shared: tuple[Inputs, Inputs]  # the ordinary and the hard inputs on which errors are compared

    @property
    def first(self) -> Row:
        return self.ranked[0]

    def error_text(self, row: Row) -> str:
        errors, shared = row.evidence.errors, self.shared[0] | self.shared[1]
        if errors and not (shared and shared <= errors.keys()):
            return f"{error_text(errors)} (its rivals had other inputs)"
        return error_text({key: error for key, error in errors.items() if key in shared})

    def picks(self) -> list[Pick]:
        def pick(need: str, winners: Sequence[Row], otherwise: str, more: str = "") -> Pick:
            if not winners:
                return Pick(need, "none", otherwise)
            row, *others = winners
            tie = f", tied with {words.names(others, most=2)}" if others else ""
            detail = f"{words.time(row)}, {against_baseline(row)}; {self.error_text(row)}.{more}"
            return Pick(need, row.name + tie, detail)

        runs = sum(row.evidence.runs for row in self.repeatable[:1])
        unproved = "No sound variant both claims to repeat and was seen to."
        if not any(row.evidence.runs for row in self.ranked):
            unproved = "Repeatability was not measured."
        proof = f" No difference in {runs:,} runs on this device."
        return [
            pick("Fastest", self.fastest, ""),
            pick("Fastest repeatable", self.repeatable, unproved, proof),
            pick("Most accurate", self.accurate, "Error was not measured."),
        ]


def rankings_of(timings: pd.DataFrame, units: Mapping[int, Row]) -> dict[int, Ranking]:
    field = timings[timings.ranked]
    # An input is no better covered for having three winning settings rather than one.
    width = field.groupby("comparison").base.transform("nunique")
    field = field[width >= COVERAGE * width.groupby(field.subject).transform("max")]
    field = field[field.typical == field.groupby("subject").typical.transform("max")]
    found = {}
    for subject, ranked in group(rows(field), lambda row: row.subject).items():
        for row in ranked:
            row.evidence = units[row.unit]
        shared = _shared(ranked, hard=False), _shared(ranked, hard=True)
        found[subject] = Ranking(
            ranked,
            _best_known_first(fastest(ranked), shared),
            _best_known_first(fastest(row for row in ranked if row.evidence.repeatable), shared),
            _most_accurate([row for row in ranked if row.evidence.errors]),
            shared,
        )
    return found


def _best_known_first(tie: Sequence[Row], shared: tuple[Inputs, Inputs]) -> list[Row]:
    """The first of a tie is the one recommended, so its error should compare with the others'."""
    return sorted(tie, key=lambda row: len((shared[0] | shared[1]) - row.evidence.errors.keys()))


def _shared(ranked: Sequence[Row], hard: bool) -> Inputs:
    """The most inputs that most of the variants were all given."""
    given = [frozenset(key for key in row.evidence.errors if key[1] == hard) for row in ranked]
    given = [inputs for inputs in given if inputs]

    def merit(inputs: Inputs) -> tuple[float, int]:
        return min(sum(inputs <= each for each in given), COVERAGE * len(given)), len(inputs)

    return max(given, key=merit, default=frozenset())


def _most_accurate(measured: Sequence[Row]) -> list[Row]:
    """Two variants meet on the inputs that both were given: the worst error, then the next."""

    def on_shared(row: Row, other: Row) -> list[float]:
        errors = row.evidence.errors
        return sorted((errors[key] for key in errors.keys() & other.evidence.errors), reverse=True)

    best = None
    for row in sorted(measured, key=lambda row: -len(row.evidence.errors)):
        if best is None or on_shared(row, best) < on_shared(best, row):
            best = row
    # To match the best on a few of its inputs is no tie.
    enough = COVERAGE * len(best.evidence.errors) if best else 0
    return [
        row
        for row in measured
        if len(own := on_shared(row, best)) >= enough and own == on_shared(best, row)
    ]
