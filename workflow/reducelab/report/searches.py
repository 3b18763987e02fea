"""What each search of a variant's parameters tried, and how its winners did when measured again."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from reducelab.report import words
from reducelab.report.blocks import Pick
from reducelab.report.evidence import first_failure
from reducelab.report.frames import group, rows
from reducelab.report.timings import against_baseline, setting
from reducelab.report.words import Row
from reducelab.tables.settings import SAME_CODE, SEARCH, setting_text
from reducelab.tables.statuses import FAULTS

SOUND, FAILED, WRONG = "passed", "failed to run", "gave wrong results"
DUPLICATE, SKIPPED = "had the same code as another", "could not be measured"
EDGES = "probe:edges"  # made at an input's own size; the other probes serve every input


class Trial:
    """One setting on one input, from its cells: measured or not, the probes among them."""

    def __init__(self, cells: Sequence[Row]) -> None:
        self.first = cells[0]
        measured = [cell for cell in cells if cell.status == "ok"]
        timed = (cell for cell in measured if cell.median_us > 0)
        self.timing = min(timed, key=lambda row: row.median_us, default=None)
        own = (cell for cell in measured if not (cell.on_probe or cell.batch))
        self.values = [cell for cell in own if cell.table == "accuracy" or cell.launch == "default"]
        self.error = max((cell.error for cell in self.values), default=None)
        self.runs = sum(cell.runs for cell in self.values if cell.runs > 1)
        self.varied = any(cell.distinct_results > 1 for cell in self.values)
        self.outcome, self.cause = self._fate(cells, [cell for cell in measured if cell.probe])

    def _fate(self, cells: Sequence[Row], probes: Sequence[Row]) -> tuple[str, str]:
        def cause(cell: Row) -> str:
            gist = words.gist(cell.reason or "no reason given")
            return gist if "error: " in gist else f"{cell.status}: {gist}"

        if broken := [cell for cell in cells if cell.status in (*FAULTS, "compile-error")]:
            return FAILED, cause(first_failure(broken))
        if wrong := [row for row in probes if row.error > 0]:
            return WRONG, f"wrong on a probe at {words.sizes([first_failure(wrong)])}"
        if probes and self.timing:
            return SOUND, ""
        if first := next((cell for cell in cells if cell.status != "ok"), None):
            return DUPLICATE if first.status == SAME_CODE else SKIPPED, cause(first)
        return SKIPPED, "not probed" if self.timing else "not timed"


@dataclass(frozen=True)
class Search:
    """One variant on one device and input."""

    first: Row  # any of its rows on the input itself
    trials: Sequence[Trial]
    stopped: str  # why it ended before the space did
    winners: Sequence[tuple[Row, Trial]]  # the sound ones with their fresh times, fastest first
    beaten: bool  # whether it is known that no setting passed

    @property
    def kernel(self) -> str:
        row = self.first
        name = words.link(f"`{row.op}/{row.base}`", words.slug("kernel", row.op, row.base))
        return f"{name} on {row.site}"

    @property
    def task(self) -> str:
        if self.winners:
            return setting(self.winners[0][0])
        return words.task(self.first) + (": no setting passed" if self.beaten else "")

    def having(self, *outcomes: str) -> list[Trial]:
        return [trial for each in outcomes for trial in self.trials if trial.outcome == each]

    def picks(self) -> list[Pick]:
        def pick(need: str, candidates: Sequence[tuple[Row, Trial]]) -> Pick:
            if not candidates:
                return Pick(need, "none", "")
            row, trial = candidates[0]
            error = "not measured" if trial.error is None else words.ulps(trial.error)
            detail = f"{words.time(row)}, {against_baseline(row)}; error {error}"
            if candidates is steady:
                detail += f"; no difference in {trial.runs:,} runs"
                if row.repeats == "never" and not row.dtype.startswith("int"):
                    detail += ", but its manifest has no `repeats`"
            return Pick(need, f"`{setting_text(row.parameters)}`", detail)

        steady = [each for each in self.winners if each[1].runs and not each[1].varied]
        close = sorted((w for w in self.winners if w[1].values), key=lambda w: w[1].error or 0)
        needs = {"Fastest": self.winners, "Fastest repeatable": steady, "Most accurate": close}
        return [pick(*need) for need in needs.items() if self.winners]

    def sentences(self) -> list[str]:
        lack = ""
        if self.beaten:
            lack = f"No setting passed ({self.commonest_cause()})."
        elif not self.winners:
            lack = "No winner was both timed again and found sound."
        elif lost := self.having(FAILED, WRONG):
            lack = f"{words.count(len(lost), 'setting')} did not pass ({self.commonest_cause()})."
        counts = {
            each: len(self.having(each)) for each in (SOUND, DUPLICATE, FAILED, WRONG, SKIPPED)
        }
        parts = ", ".join(f"{k:,} {each}" for each, k in counts.items() if k or each == SOUND)
        stopped = f" Over budget: {self.stopped.rstrip('.')}." if self.stopped else ""
        tally = f"{words.count(len(self.trials), 'setting')} tried: {parts}.{stopped}"
        # Each has the probe at its own size. The others cost too much for a whole space.
        caution = "Only the winners were probed at other sizes."
        caution *= 0 < len(self.winners) < counts[SOUND]
        return list(filter(None, (lack, self._bits(), tally, caution)))

    def _bits(self) -> str:
        """Whether the result changes with the setting. Empty where no two can be compared."""
        sound = [trial for trial in self.having(SOUND) if trial.values]
        if len(sound) < 2:
            return ""
        steady = [trial for trial in sound if not trial.varied]
        if not steady:
            return "The bits change from run to run in every setting that passed."
        by_input = group((row for trial in steady for row in trial.values), lambda row: row.input)
        results = max(len({row.result_hash for row in own}) for own in by_input.values())
        varying = len(sound) - len(steady)
        if results == 1 and not varying:
            return f"All {len(sound):,} settings that passed gave the same bits."
        more = f", and {varying:,} more varied from run to run" if varying else ""
        return (
            f"The bits change with the setting: {words.count(len(steady), 'setting')} gave "
            f"{words.count(results, 'different result' if results > 1 else 'result')}{more}."
        )

    def commonest_cause(self) -> str:
        """Of the settings that failed; or if none did, of those that could not be measured."""
        lost = self.having(FAILED, WRONG) or self.having(SKIPPED)
        alike = group((trial.cause for trial in lost), words.without_figures)
        if not (causes := max(alike.values(), key=len, default=[])):
            return self.stopped or "no reason given"
        return f"for {len(causes):,} of them, {causes[0]}" if lost[len(causes) :] else causes[0]


def _family(cell: Row) -> tuple[int, str, str]:
    return cell.subject, cell.base, cell.experiment.removesuffix(SEARCH)


def _task(cell: Row) -> tuple[int, int]:
    return cell.n, cell.series  # by name, since a setting that never ran has no hash of its input


def _trials(cells: Iterable[Row], on: Row) -> dict[int, Trial]:
    def concerns(cell: Row) -> bool:
        if cell.dataset == EDGES:
            layout = ("n", "input_shape", "axis", "width", "bins")
            return all(getattr(cell, name) == getattr(on, name) for name in layout)
        return bool(cell.on_probe) or _task(cell) == _task(on)

    settings = group((c for c in cells if c.parameters and concerns(c)), lambda cell: cell.unit)
    return {k: Trial(own) for k, own in settings.items() if not all(c.on_probe for c in own)}


def searches_of(
    searched: pd.DataFrame, final: pd.DataFrame, timings: pd.DataFrame, units: Mapping[int, Row]
) -> list[Search]:
    """In order of device, operation, dtype and variant, and then the largest input first."""
    if searched.empty:
        return []
    finished = set(zip(final.site, final.experiment, strict=True))
    again = group(rows(final[final.parameters != ""]), _family)
    timed = group(rows(timings[timings.parameters != ""]), lambda row: (_family(row), _task(row)))
    widths = timings.comparison.value_counts()
    found = []
    for family, cells in group(rows(searched), _family).items():
        for task, own in group((cell for cell in cells if not cell.on_probe), _task).items():
            first, caches = own[0], {cell.cache for cell in own}
            trials, fresh = _trials(cells, first).values(), _trials(again.get(family, ()), first)
            # Merged tables may hold several runs, and a ratio stays within one.
            times = max(
                group(timed.get((family, task), ()), lambda row: row.comparison).values(),
                key=lambda same: (same[0].cache in caches, widths[same[0].comparison]),
                default=[],
            )
            winners = [(row, fresh[row.unit]) for row in times if units[row.unit].sound]
            # Winners are also absent when the job that measures them again did not finish.
            passed = any(trial.outcome == SOUND for trial in trials)
            pending = passed and (first.site, family[2]) not in finished
            stopped = next((cell.reason for cell in own if not cell.parameters), "")
            found.append(Search(first, list(trials), stopped, winners, not (fresh or pending)))
    return sorted(found, key=lambda s: (*_family(s.first)[:2], -s.first.n, words.data(s.first)))
