"""Sums along an axis and into segments, and whether a row's bits depend on its batch."""

from reducelab.report import blocks, figures, words
from reducelab.report.blocks import Content, Entry, Line, Table
from reducelab.report.findings import Findings
from reducelab.report.frames import group, rows
from reducelab.report.timings import fastest
from reducelab.report.words import Row

OPS = ("axis_sum", "segment_sum")
WAYS = {"alone": "Alone", "larger": "In a larger batch", "moved": "Moved"}
MOST_BARS = 10


def view(found: Findings) -> Content:
    timings = found.timings[found.timings.ranked & found.timings.op.isin(OPS)]
    timed = rows(timings.sort_values(["subject", "typical"], ascending=[True, False]))
    setting = [(row.site, row.dtype, row.cache) for row in timed[:1]]  # of the figure
    speeds, pairs = [], dict[object, tuple[str, Row, Row]]()
    for same in group(timed, lambda row: row.comparison).values():
        best = fastest(same)[0]
        exact = next((row for row in same if row.exact and row.role == "kernel"), None)
        speeds.append((best, exact))
        usual = (best.site, best.dtype, best.cache) == setting[0]
        if usual and (ours := exact or best).baseline:
            task = ours.op, words.extent(ours), ours.axis, ours.bins, ours.skew
            pairs.setdefault(task, (ours.op, ours, ours.baseline))
    placed = found.measured[(found.measured.batch != "") & ~found.measured.on_probe]
    tally = placed.groupby(["unit", "batch"])[["runs", "varying_cells"]].sum()
    counts: dict[object, tuple[int, int]] = dict(
        zip(tally.index, tally.to_numpy().tolist(), strict=True)
    )
    invariance: list[Line] = [
        [
            Entry(unit.name, note=f"{unit.op}, {unit.dtype}"),
            unit.site,
            *(blocks.compared(*counts.get((unit.unit, way), (0, 0)), "row") for way in WAYS),
        ]
        for unit in (found.units[k] for k in sorted(set(placed.unit)))
    ]
    if not (speeds or invariance):
        return {}
    by_op = group(pairs.values(), lambda bar: bar[0]).values()
    bars = [bar for own in by_op for bar in own[:MOST_BARS]]
    where = "".join(f"{site}, {dtype}, {cache} cache." for site, dtype, cache in setting)
    title = "The exact or fastest kernel against the fastest library"
    return {
        "figure": figures.ratios(title, where, bars),
        "speeds": speeds,
        "invariance": Table(("Variant", "Device", *WAYS.values()), invariance),
    }
