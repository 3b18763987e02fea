"""What happened in the questions' experiments. The templates hold what never changes."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import pandas as pd

from reducelab.report import figures, words
from reducelab.report.blocks import Account, Content
from reducelab.report.figures import Axis, Figure
from reducelab.report.findings import Findings
from reducelab.report.frames import BACKENDS, group
from reducelab.report.totals import Fault, spread
from reducelab.report.words import Row


def changing_total(found: Findings) -> Content:
    if not (totals := _asked(found, 1)):
        return {}
    return {
        "totals": totals,
        "happened": _accounts(totals, _askers),
        "cures": _accounts(totals, _fixed_orders),
        "figure": _spread_of_totals(totals),
        "scatter": list(_scatter(found)),
    }


def race(found: Findings, question: int) -> Content:
    """Questions 2 to 4, each on a kernel that loses updates."""
    if not (totals := _asked(found, question)):
        return {}
    if question == 3:  # it was asked about OpenCL
        totals.sort(key=lambda row: row.backend != "opencl")
    faults = group(found.faults.get(question, ()), lambda fault: fault.first.site)

    def happened(own: Sequence[Row]) -> Iterator[str]:
        yield from (fault.tell() for fault in faults.get(own[0].site, ()))
        ours = [row for row in own if row.role in ("kernel", "control") and row.rounding_free]
        wrong = {row.label: row for row in ours if row.wrong_runs}
        if right := [row for row in ours if row.label not in wrong]:
            yield f"{words.names(right)} gave the right total in every run."
        if wrong:
            yield f"{words.names(wrong.values())} should have been right, and gave a wrong total."

    # The first device, and a host, whose faulty kernels are others.
    sites = [own[0].site for own in group(totals, lambda row: row.backend == "host").values()]
    return {
        "totals": totals,
        "happened": _accounts(totals, happened),
        "cures": _accounts(totals, lambda own: (f for f in faults.get(own[0].site, ()) if f.cure)),
        "figure": _losses(fault for site in sites for fault in faults.get(site, ())),
    }


def workarounds(found: Findings) -> Content:
    asked = _asked(found, 5)
    timed = _by_input([row for row in asked if row.timed])
    totals = [row for same in timed if any(_other_atomics(same)) for row in same]
    blending = _accounts(asked, lambda own: _blending(own, asked))
    if not (totals or blending):
        return {}
    first = [row for row in totals if row.site == totals[0].site]
    bars = [(row.dtype, row.timed, plain.timed) for row, plain in _other_atomics(first)]
    figure = figures.ratios(
        "Each way against a plain atomic", f"On {words.listing(r.site for r in first)}.", bars
    )
    cures = _accounts(totals, _other_atomics)
    return {"totals": totals, "cures": cures, "blending": blending, "figure": figure}


def _asked(found: Findings, question: int) -> list[Row]:
    return [row for row in found.totals if row.question == question and not row.on_probe]


def _accounts(
    totals: Sequence[Row], tell: Callable[[Sequence[Row]], Iterable[object]]
) -> list[Account]:
    told = (Account(own[0], list(tell(own))) for own in group(totals, lambda r: r.site).values())
    return [account for account in told if account.sentences]


def _by_input(totals: Sequence[Row]) -> list[list[Row]]:
    return list(group(totals, lambda row: (row.job, row.site, row.input)).values())


def _unordered(totals: Sequence[Row]) -> Row:
    """The asker's kernel: `atomic`, or failing that any whose order of additions varies."""
    loose = [row for row in totals if row.competes and row.repeats == "never"]
    return min(loose, key=lambda row: row.variant != "atomic", default=None)


def _askers(totals: Sequence[Row]) -> list[Row]:
    return sorted(filter(None, map(_unordered, _by_input(totals))), key=lambda row: -row.distinct)


def _fixed_orders(totals: Sequence[Row]) -> Iterator[tuple[Row, Row]]:
    """The kernels that repeat, each with the asker's, on the input where that varied most."""
    for asked, *_ in group(_askers(totals), lambda row: row.op).values():
        same = (row for row in totals if (row.job, row.input) == (asked.job, asked.input))
        yield from ((row, asked) for row in same if row.role == "kernel" and row.repeats != "never")


def _spread_of_totals(totals: Sequence[Row]) -> Figure:
    """On the first device: the input that varied most, beside the one that varied least."""
    own = _by_input([row for row in totals if row.site == totals[0].site])
    own.sort(key=lambda same: -max(row.distinct for row in same))
    calm = [same for same in own[1:] if same[0].dataset == own[0][0].dataset] or own[1:]
    data = pd.DataFrame(map(vars, [*own[0], *(calm[-1] if calm else ())]))
    data = data.sort_values("distinct", ascending=False, kind="stable")
    low, high = data.low - data.true_value, data.high - data.true_value
    data = data.assign(low=low, high=high, x=low.where(data.distinct == 1), line=data.label)
    data["facet"] = data.dataset + " in " + data["dtype"]
    data["text"] = [
        f"{words.count(k, 'total')} in {words.count(runs, 'run')}"
        for k, runs in zip(data.distinct, data.runs, strict=True)
    ]
    reading = "A bar runs from the lowest total to the highest, and a dot never moved."
    title = f"The spread of totals on {totals[0].site}"
    return Figure("spans", title, reading, data, Axis("total minus the true total"))


def _scatter(found: Findings) -> Iterator[Account]:
    """The first asker's real job: scatter-add with atomics, and the fastest that repeats."""
    for ranking in found.rankings.values():
        atomic = next((row for row in ranking.ranked if row.variant == "atomic"), None)
        if atomic and (atomic.op, atomic.dtype) == ("scatter", "float32"):
            yield Account(atomic, [(atomic, ranking.repeatable[:1])])


def _losses(faults: Iterable[Fault]) -> Figure | None:
    lost = [(row.site, row.label, row.n, 100 * row.loss) for each in faults for row in each.totals]
    if not lost:
        return None
    data = pd.DataFrame(lost, columns=["site", "line", "x", "y"])
    data = figures.faceted(
        data.groupby(["site", "line", "x"], sort=False).max().reset_index(), "site"
    )
    return Figure(
        "lines",
        "How much is lost",
        "The worst run's distance from the true total. A point at 0 was right in every run. No "
        "addition rounds on these inputs, so all loss is the fault's.",
        data,
        figures.SIZE,
        Axis("% of the total lost", "error"),
    )


def _other_atomics(totals: Sequence[Row]) -> list[tuple[Row, Row]]:
    """Each other way to add atomically, with `atomic` on the largest input that they share."""
    latest: dict[int, tuple[Row, Row]] = {}
    for same in sorted(_by_input(totals), key=lambda each: each[0].n):
        if plain := _unordered(same):
            others = (row for row in same if row is not plain and row.role == "kernel")
            latest |= {row.unit: (row, plain) for row in others}
    return list(latest.values())


def _blending(own: Sequence[Row], asked: Sequence[Row]) -> Iterator[str]:
    """`blend` on each input, beside a serial loop on any device and an atomic on the same chip."""

    def fared(row: Row) -> str:
        return spread(row) + (f", at {words.time(row.timed)} a run" if row.timed else "")

    for row in own:
        if row.variant == "blend" and row.table == "determinism":
            same = [other for other in asked if other.input == row.input]
            said = [f"{words.operation(row.op)} of {words.task(row)}: {fared(row)}."]
            if loops := [other for other in same if other.variant == "serial"]:
                equal = {each.result_hash for each in loops} == {row.result_hash}
                verb = "had" if equal and row.distinct == 1 else "did not keep to"
                said.append(f"It {verb} the bits of {loops[0].name}.")
            said += [
                f"{other.name} through {BACKENDS[other.backend]}: {fared(other)}."
                for other in same
                if (other.variant, other.hardware) == ("atomic", row.hardware)
            ]
            yield " ".join(said)
