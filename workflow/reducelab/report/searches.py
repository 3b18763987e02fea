"""What each search of a variant's parameters tried, and how its winners did when measured again."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from reducelab.report import words
from reducelab.report.contests import Contest
from reducelab.report.evidence import Dossier, first_failure
from reducelab.report.rows import (
    DTYPES,
    OPS,
    Accuracy,
    Cell,
    Repetition,
    Results,
    Timing,
    Variant,
    group,
    place,
)
from reducelab.tables.settings import SAME_CODE, SEARCH
from reducelab.tables.statuses import FAULTS

SOUND, FAILED, WRONG, SKIPPED = "sound", "failed", "failed the probes", "skipped"
DUPLICATE = "had the same code as another"
NEEDS = ("fastest", "fastest repeatable", "most accurate")
EDGES = "probe:edges"  # made at an input's own size; the other probes serve every input


@dataclass(frozen=True, eq=False)
class Trial:
    """One setting on one input."""

    variant: Variant
    cells: Sequence[Cell]  # measured or not, the probes among them

    @cached_property
    def timing(self) -> Timing | None:
        timed = (cell for cell in self.cells if isinstance(cell, Timing))
        return min(timed, key=lambda row: row.median_us, default=None)

    @cached_property
    def values(self) -> list[Accuracy | Repetition]:
        own = (cell for cell in self.cells if not cell.on_probe)
        return [
            cell
            for cell in own
            if isinstance(cell, Accuracy)
            or (isinstance(cell, Repetition) and cell.shape == "default")
        ]

    @property
    def error(self) -> float | None:
        errors = (v.ulp_error if isinstance(v, Accuracy) else v.max_ulp_error for v in self.values)
        return max(errors, default=None)

    @property
    def runs(self) -> int:
        return sum(v.runs for v in self.values if isinstance(v, Repetition) and v.runs > 1)

    @property
    def varied(self) -> bool:
        return any(isinstance(v, Repetition) and v.distinct_results > 1 for v in self.values)

    @cached_property
    def fate(self) -> tuple[str, str]:
        """One of the five outcomes, and its cause."""
        unmeasured = [cell for cell in self.cells if cell.status != "ok"]
        if broken := [cell for cell in unmeasured if cell.status in (*FAULTS, "compile-error")]:
            first = first_failure(broken)
            return WRONG if all(cell.on_probe for cell in broken) else FAILED, _cause(first)
        probes = [cell for cell in self.cells if isinstance(cell, Accuracy) and cell.probe]
        if wrong := [row for row in probes if row.ulp_error > 0]:
            return WRONG, f"wrong on a probe at {words.sizes([min(wrong, key=lambda row: row.n)])}"
        if probes and self.timing:
            return SOUND, ""
        if not unmeasured:
            return SKIPPED, "not probed" if self.timing else "not timed"
        first = unmeasured[0]
        return DUPLICATE if first.status == SAME_CODE else SKIPPED, _cause(first)


def _cause(cell: Cell) -> str:
    return f"{cell.status}: {words.gist(cell.reason or 'no reason given')}"


@dataclass(frozen=True, eq=False)
class Search:
    """One variant on one device and input."""

    first: Cell  # any of its rows on the input itself
    trials: Sequence[Trial]
    stopped: str | None  # why it ended before the space did
    contest: Contest | None  # the winners' fresh times, beside the baselines'
    winners: Sequence[Trial]  # the sound ones of that contest, fastest first
    beaten: bool  # whether it is known that no setting passed

    @property
    def variant(self) -> Variant:
        return self.first.variant.untuned

    def picks(self) -> dict[str, Trial | None]:
        repeatable = (each for each in self.winners if each.runs and not each.varied)
        errors = {each: each.error for each in self.winners if each.error is not None}
        chosen = (
            next(iter(self.winners), None),
            next(repeatable, None),
            min(errors, key=errors.__getitem__, default=None),
        )
        return dict(zip(NEEDS, chosen, strict=True))

    def having(self, outcome: str) -> list[Trial]:
        return [trial for trial in self.trials if trial.fate[0] == outcome]

    def tally(self) -> str:
        outcomes = (DUPLICATE, FAILED, WRONG, SKIPPED)
        parts = [f"{len(self.having(SOUND)):,} sound"]
        parts += [
            f"{len(own):,} {'could not be measured' if outcome == SKIPPED else outcome}"
            for outcome in outcomes
            if (own := self.having(outcome))
        ]
        stopped = f" Over budget: {self.stopped.rstrip('.')}." if self.stopped else ""
        return f"{words.count(len(self.trials), 'setting')} tried: {', '.join(parts)}.{stopped}"

    def bits(self) -> str:
        """Whether the result changes with the setting. Empty where no two can be compared."""
        sound = [trial for trial in self.having(SOUND) if trial.values]
        if len(sound) < 2:
            return ""
        steady = [trial for trial in sound if not trial.varied]
        if not steady:
            return "The bits change from run to run in every sound setting."
        by_input = group((row for trial in steady for row in trial.values), lambda row: row.input)
        results = max(len({row.result_hash for row in rows}) for rows in by_input.values())
        varying = len(sound) - len(steady)
        if results == 1 and not varying:
            return f"All {len(sound):,} sound settings gave the same bits."
        more = f", and {varying:,} more varied from run to run" if varying else ""
        return (
            f"The bits change with the setting: {words.count(len(steady), 'sound setting')} gave "
            f"{words.count(results, 'different result' if results > 1 else 'result')}{more}."
        )

    def commonest_cause(self) -> str:
        """Of the settings that failed; or if none did, of those that could not be measured."""
        lost = [*self.having(FAILED), *self.having(WRONG)] or self.having(SKIPPED)
        alike = group((trial.fate[1] for trial in lost), words.without_figures)
        if not (causes := max(alike.values(), key=len, default=[])):
            return self.stopped or "no reason given"
        return f"{len(causes):,} of {len(self.trials):,}: {causes[0]}"


def _family(cell: Cell) -> tuple[object, ...]:
    return cell.site, cell.variant.untuned, (cell.experiment or "").removesuffix(SEARCH), cell.dtype


def _task(cell: Cell) -> tuple[object, ...]:
    # By name, since a setting that never ran has no hash of its input.
    return cell.n, cell.kind_of_input


def _trials(cells: Iterable[Cell], on: Cell) -> list[Trial]:
    def concerns(cell: Cell) -> bool:
        if cell.dataset == EDGES:
            return (cell.n, cell.layout) == (on.n, on.layout)
        return cell.on_probe or _task(cell) == _task(on)

    settings = group(filter(concerns, cells), lambda cell: cell.variant)
    return [
        Trial(variant, own)
        for variant, own in settings.items()
        if variant.parameters and not all(cell.on_probe for cell in own)
    ]


def searches_of(
    results: Results, dossier: Dossier, contests_with: Callable[[Cell], Sequence[Contest]]
) -> list[Search]:
    """In order of device, operation, variant and dtype, and then the largest input first."""
    if not results.searched:
        return []
    final = list(chain(results.measured(), results.failures))
    finished = {(cell.site, cell.experiment) for cell in final}
    again = group((cell for cell in final if cell.variant.parameters), _family)
    found = []
    for family, cells in group(results.searched, _family).items():
        for own in group((cell for cell in cells if not cell.on_probe), _task).values():
            first, trials = own[0], _trials(cells, own[0])
            caches = {cell.cache for cell in own if isinstance(cell, Timing)}
            fresh = _trials(again.get(family, ()), first)
            timed = (cell for trial in fresh for cell in trial.cells if isinstance(cell, Timing))
            # Merged tables may hold several runs, and a ratio stays within one.
            contest = max(
                (each for row in timed for each in contests_with(row) if row in each.rows),
                key=lambda each: (each.first.cache in caches, len(each.rows)),
                default=None,
            )
            by_variant = {trial.variant: trial for trial in fresh}
            winners = [
                Trial(row.variant, [row, *by_variant[row.variant].values])
                for row in sorted(contest.rows if contest else (), key=lambda row: row.median_us)
                if row.variant in by_variant and dossier.on(row).sound
            ]
            # Winners are also absent when the job that measures them again did not finish.
            pending = (first.site, family[2]) not in finished and any(
                trial.fate[0] == SOUND for trial in trials
            )
            stopped = next((cell.reason for cell in own if not cell.variant.parameters), None)
            found.append(Search(first, trials, stopped, contest, winners, not (fresh or pending)))
    return sorted(found, key=_order)


def _order(search: Search) -> tuple[object, ...]:
    cell = search.first
    what = place(cell.op, OPS), search.variant.label, place(cell.dtype, DTYPES)
    return cell.site.rank, *what, -cell.n, words.data(cell)
