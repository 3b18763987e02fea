"""Each search's best settings, and every setting that it tried."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass

from reducelab.report import blocks, words
from reducelab.report.blocks import BAD, BLANK, FAINT, Entry, Table, code
from reducelab.report.rows import group
from reducelab.report.searches import FAILED, SOUND, WRONG, Search, Trial
from reducelab.report.sections.advice import Pick
from reducelab.report.study import Study
from reducelab.tables.settings import setting_text

MOST_ROWS, FEWEST_ROWS_EACH = 10_000, 20  # of the tables of settings, to keep the page small


@dataclass(frozen=True)
class Tuned:
    kernel: str
    task: str
    picks: Sequence[Pick]
    sentences: Sequence[str]
    settings: Table
    left_out: int


def tuning(study: Study) -> list[list[Tuned]]:
    """For each kernel and device, its inputs."""
    most = max(FEWEST_ROWS_EACH, MOST_ROWS // max(len(study.searches), 1))
    return [
        [
            Tuned(
                kernel(search),
                task(search),
                picks(search),
                sentences(search),
                _settings(search, most),
                len(search.trials[most:]),
            )
            for search in searches
        ]
        for searches in by_kernel(study)
    ]


def by_kernel(study: Study) -> list[list[Search]]:
    return list(group(study.searches, lambda each: (each.first.site, each.variant)).values())


def kernel(search: Search) -> str:
    return f"{search.first.op}/{search.variant.label} on {search.first.site.label}"


def task(search: Search) -> str:
    if search.contest:
        return search.contest.describe()
    return words.task(search.first) + (": no setting passed" if search.beaten else "")


def sentences(search: Search) -> list[str]:
    lack = ""
    if search.beaten:
        lack = f"No setting passed ({search.commonest_cause()})."
    elif not search.winners:
        lack = "No winner was both timed again and found sound."
    elif search.having(FAILED) or search.having(WRONG):
        lack = f"Some settings did not pass ({search.commonest_cause()})."
    return list(filter(None, (lack, search.bits(), search.tally())))


def picks(search: Search) -> list[Pick]:
    if not (search.contest and search.winners):
        return []
    found = []
    for need, trial in search.picks().items():
        if trial is None or (row := trial.timing) is None:
            found.append(Pick(need.capitalize(), "none", ""))
            continue
        error = "error not measured" if trial.error is None else f"error {words.ulps(trial.error)}"
        detail = f"{words.duration(row.median_us)}, {search.contest.against_baseline(row)}; {error}"
        if need == "fastest repeatable":
            detail += f"; no difference in {trial.runs:,} runs"
            if trial.variant.repeats == "never" and not row.dtype.startswith("int"):
                detail += ", which it does not claim"
        found.append(Pick(need.capitalize(), code(setting_text(trial.variant.parameters)), detail))
    return found


def _settings(search: Search, most: int) -> Table:
    def order(trial: Trial) -> tuple[bool, float]:
        return trial.fate[0] != SOUND, trial.timing.median_us if trial.timing else math.inf

    shown = sorted(search.trials, key=order)[:most]
    settings = [json.loads(trial.variant.parameters or "{}") for trial in shown]
    names = list(dict.fromkeys(name for setting in settings for name in setting))
    rows = []
    for trial, setting in zip(shown, settings, strict=True):
        outcome, cause = trial.fate
        tone = None if outcome == SOUND else BAD if outcome in (FAILED, WRONG) else FAINT
        bits = "varies" if trial.varied else trial.values and code(trial.values[0].result_hash[:8])
        rows.append(
            [
                *(_value(setting.get(name)) for name in names),
                blocks.duration(trial.timing),
                blocks.number(trial.error),
                bits or BLANK,
                Entry(cause or outcome, tone=tone),
            ]
        )
    return Table((*map(code, names), "Time in the search", "Error, ULP", "Bits", "Outcome"), rows)


def _value(value: object) -> Entry:
    if value is None:
        return BLANK
    return Entry(str(value), value if isinstance(value, int | float) else None)
