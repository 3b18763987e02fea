"""Cells that cannot be compared: those that vanished, appeared, or had another input."""

import re
import statistics
from collections.abc import Hashable, Iterator, Sequence

from reducelab.tables.compare.finding import Finding
from reducelab.tables.compare.pairing import Pair, Run, grouped
from reducelab.tables.schemas import AXES
from reducelab.tables.settings import SAME_CODE, SEARCH, WRONG
from reducelab.tables.statuses import FAULTS
from reducelab.tables.store import Row

# A cell is skipped on a forecast from smaller sizes, which one hiccup can throw far out. So a cell
# may come and go between runs unless it ran this many times inside its budget.
BUDGET_MARGIN = 32
# On a device whose samples' quartiles lie this far apart, no forecast is evidence at all.
BUSY = 0.1
# These spoil more than their own cell, so they are named even where OLD did not measure it.
HARMFUL = ("changes-input", "out-of-bounds")
_BUDGET = re.compile(r"run_seconds is ([\d.e+-]*\d)")


def _work(row: Row) -> Hashable:
    axes = (axis for axis in AXES if axis not in ("dataset", "parameters", "batch"))
    return row["device"], row["experiment"], *(row[axis] for axis in axes)


def judge(pairs: Sequence[Pair], old_run: Run, new_run: Run) -> Iterator[Finding]:
    seconds = {_work(row): row["median_us"] / 1e6 for row in _timed(old_run)}
    busy = {
        device
        for device, rows in grouped(_timed(new_run), lambda row: row["device"]).items()
        if statistics.median((r["p75_us"] - r["p25_us"]) / r["median_us"] for r in rows) > BUSY
    }
    skipped = {_work(pair.row): pair for pair in pairs if pair.new and _skipped(pair.new[0])}
    lost = grouped(_without_winner(new_run), _kernel)
    for pair in pairs:
        was, now = (any(row["status"] == "ok" for row in side) for side in (pair.old, pair.new))
        harm = next((row for row in pair.new if row["status"] in HARMFUL), None)
        if harm and not any(row["status"] == harm["status"] for row in pair.old):
            fault, reason = f"it {FAULTS[harm['status']]}", _reason(harm)
            message = reason if reason.startswith(fault) else f"{fault}: {reason}"
            yield pair.finding(harm["status"], was, message)
        elif was and now:
            what = "several sources" if pair.ambiguous else "different inputs"
            yield pair.finding("not-compared", False, f"the runs hold {what} under this name")
        elif now:
            yield pair.finding("new", False, "only NEW measured it")
        elif was and pair.retuned:
            yield pair.finding("other-setting", False, "NEW chose other settings")
        elif was and not pair.new and (causes := lost.get(_kernel(pair.row))):
            cause = min(causes, key=lambda row: (row["status"] != WRONG, row["n"] != pair.row["n"]))
            verdict = "lost-accuracy" if cause["status"] == WRONG else "vanished"
            yield pair.finding(
                verdict, True, f"no setting passes; {cause['status']}: {_reason(cause)}"
            )
        elif was:
            # A skipped cell leaves no row for its other launch shapes or its probe of the edges.
            witness = pair if pair.new else skipped.get(_work(pair.row), pair)
            new = witness.new[0] if witness.new else None
            trusted = new is not None and new["device"] not in busy
            yield _vanished(pair, new, seconds.get(_work(pair.row)) if trusted else None)


def _kernel(row: Row) -> Hashable:
    experiment = row["experiment"].removesuffix(SEARCH)
    return row["device"], experiment, row["op"], row["variant"], row["dtype"]


def _without_winner(run: Run) -> Iterator[Row]:
    """The settings that failed, of the searches in which none passed."""
    for rows in grouped(run.rows("timings", searched=True), _work).values():
        if all(row["status"] != "ok" for row in rows):
            yield from (row for row in rows if row["status"] != SAME_CODE)


def _timed(run: Run) -> list[Row]:
    return [row for row in run.rows("timings") if row["status"] == "ok" and row["median_us"] > 0]


def _skipped(row: Row) -> bool:
    return bool(row["status"] == "over-budget")


def _reason(row: Row) -> str:
    return str(row["reason"] or "no reason given").splitlines()[0]


def _vanished(pair: Pair, new: Row | None, old_seconds: float | None) -> Finding:
    if new is None:
        return pair.finding("vanished", True, "NEW has no row for it")
    reason = _reason(new)
    budget = _BUDGET.search(reason) if _skipped(new) else None
    if budget and (old_seconds is None or old_seconds * BUDGET_MARGIN > float(budget[1])):
        return pair.finding("over-budget", False, reason)
    return pair.finding("vanished", True, f"{new['status']}: {reason}")
