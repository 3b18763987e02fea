"""Timings that may be compared: one job, one device, one input, one state of the cache."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from reducelab.report import words
from reducelab.report.rows import Timing, group

# Below this, two medians are a tie however narrow their samples' spread.
RESOLUTION = 0.01


def _setting(row: Timing) -> tuple[object, ...]:
    # Two names can give the same input, as every skew does with one bin. They were timed apart.
    return row.job, row.site, row.input, row.dataset, row.skew, row.cache


def ratio(row: Timing, against: Timing) -> float:
    if _setting(row) != _setting(against):
        raise ValueError("a ratio may not span two jobs, devices, inputs or states of the cache")
    return row.median_us / against.median_us


def tied(one: Timing, other: Timing) -> bool:
    """Whether the middle halves of their samples overlap, or their medians all but meet."""
    close = abs(ratio(one, other) - 1) < RESOLUTION
    return close or (one.p25_us <= other.p75_us and other.p25_us <= one.p75_us)


def fastest(rows: Iterable[Timing]) -> list[Timing]:
    """The fastest row, and then those that tie with it."""
    ordered = sorted(rows, key=lambda row: row.median_us)
    return [row for row in ordered if tied(row, ordered[0])]


def cost(row: Timing, against: Timing) -> str:
    tie = " (a tie)" if tied(row, against) else ""
    return f"{words.factor(ratio(row, against))} the time of `{against.variant.label}`{tie}"


@dataclass(frozen=True, eq=False)
class Contest:
    rows: Sequence[Timing]

    @property
    def first(self) -> Timing:
        """Any row, for what they all share."""
        return self.rows[0]

    def named(self, name: str | None) -> Timing | None:
        """Its native build; of several settings, the fastest."""
        own = (row for row in self.rows if row.variant.name == name and not row.variant.built_for)
        return min(own, key=lambda row: row.median_us, default=None)

    @property
    def ceiling(self) -> Timing | None:
        return next((row for row in self.rows if row.variant.role == "ceiling"), None)

    @property
    def baseline(self) -> Timing | None:
        """The fastest library, whatever it promises."""
        libraries = (row for row in self.rows if row.variant.role == "baseline")
        return min(libraries, key=lambda row: row.median_us, default=None)

    def against_baseline(self, row: Timing) -> str:
        if (baseline := self.baseline) is None:
            return "no baseline was timed"
        return "the baseline itself" if row is baseline else cost(row, baseline)

    def describe(self) -> str:
        return f"{words.task(self.first)}, {self.first.cache} cache"

    def typical(self) -> tuple[object, ...]:
        """A sort key, largest for the contest that best stands for everyday large inputs."""
        row = self.first
        usual = (row.cache == "cold", row.dataset == "normal", row.skew in (None, "uniform"))
        middling_bins = -abs((row.bins or 0).bit_length() - 11)
        # An odd size is there to test the tail; a round one compares better with others' figures.
        round_size = row.n.bit_count() == 1
        # Of one size: rows before columns, and then the squarest.
        shape = row.axis or 0, min(row.extents)
        return (
            *usual,
            round_size,
            row.n,
            *shape,
            middling_bins,
            row.index_dtype == "int32",
            len(self.rows),
        )


def contests_of(timings: Iterable[Timing]) -> list[Contest]:
    return [Contest(rows) for rows in group(timings, _setting).values()]
