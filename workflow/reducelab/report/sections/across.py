"""What only several devices, backends or builds can show."""

from collections.abc import Iterator

from reducelab.report import blocks, figures, words
from reducelab.report.blocks import BLANK, Content, Entry, Line, Table
from reducelab.report.findings import Findings
from reducelab.report.frames import FLOATS, group, rows
from reducelab.report.words import Row

SHOWN = ("tuned", "exact")
MOST_SITES = 10  # in the figure


def view(found: Findings) -> Content:
    met = found.met[found.met["dtype"].isin(FLOATS)]
    kernels = group(rows(met.sort_values(["task_order", "label"])), lambda row: (row.op, row.label))
    content = {
        "shares": _shares(found),
        "backends": _backends(found),
        "bits": list(kernels.values()),
        "older": _older_builds(found),
    }
    if not any(content.values()):
        return {}
    verdicts = list(_verdicts(found, list(kernels.values())))
    return content | {"verdicts": verdicts, "figure": _figure(found) if content["shares"] else None}


def _figure(found: Findings) -> figures.Figure | None:
    model, t = next(iter(found.rankings.values())).first, found.timings
    t = t[t.ranked & (t.series == model.series) & (t.cache == model.cache) & t.label.isin(SHOWN)]
    t = t[t.of_ceiling.notna() & (t.site_order < MOST_SITES)].assign(share=100 / t.of_ceiling)
    if t.n.nunique() < 2:
        return None
    return figures.Figure(
        "lines",
        f"Share of the ceiling: {model.op}, {model.dtype}, {model.dataset}, {model.cache} cache",
        "100% is as fast as that device reads the same bytes in the same job. The ceiling is "
        "itself a measured kernel, so a share can pass 100%.",
        figures.faceted(figures.points(t, "n", "share", "site").sort_values("subject"), by="label"),
        figures.SIZE,
        figures.Axis("share of the ceiling", unit="%"),
    )


def _shares(found: Findings) -> Table:
    timed = [row for each in found.rankings.values() for row in each.ranked if row.ceiling]
    sites = list(dict.fromkeys(row.site for row in timed))
    lines: list[Line] = []
    for _, own in sorted(group(timed, lambda row: (row.task_order, row.label)).items()):
        cells = {
            row.site: blocks.number(
                share := 1 / row.of_ceiling,
                words.percent(share) + row.mark,
                f"{words.rounded(row.gb_per_s)} GB/s, {words.sizes([row])}",
            )
            for row in own
        }
        name = Entry(own[0].name, note=f"{own[0].op}, {own[0].dtype}")
        lines.append([name, *(cells.get(site, BLANK) for site in sites)])
    return Table(("Variant", *sites), lines if sites[1:] else [])


def _backends(found: Findings) -> list[Row]:
    """The one place where a ratio spans two jobs, since a job has one backend."""
    t = found.timings
    t = t[t.ranked | ((t.role == "ceiling") & (t.question == 0))]
    key = ["hardware", "variant", "parameters", "input", "cache"]
    opencl = t.loc[t.backend == "opencl", [*key, "median_us", "mark"]]
    pairs = t[t.backend == "cuda"].merge(opencl, on=key, suffixes=("", "_cl"))
    return rows(pairs.sort_values(["unit", "typical"]).drop_duplicates("unit", keep="last"))


def _verdicts(found: Findings, kernels: list[list[Row]]) -> Iterator[str]:
    # A variant that differs from itself can agree with another device only by luck.
    varied = found.measured[(found.measured.distinct_results > 1) & (found.measured.batch == "")]
    unsteady = set(zip(varied.op, varied.label, strict=True))
    for op, every in group(kernels, lambda own: own[0].op).items():
        same = [o for o in every if not any(r.differs or (op, r.label) in unsteady for r in o)]
        reach = group(same, lambda own: len({row.device for row in own}))
        parts = [
            f"{words.names(own[0] for own in reach[devices])} on {devices} devices"
            for devices in sorted(reach, reverse=True)
        ]
        agreed, differed = "; ".join(parts), words.count(len(every) - len(same), "variant")
        title = f"{words.operation(op)}, the same bits on every input"
        yield f"{title}: {agreed or 'no variant'}. {differed} differed."


def _older_builds(found: Findings) -> list[tuple[Row, Row, Row]]:
    """Each with its native build, and its evidence."""
    t = found.timings
    beside = rows(t[t.comparison.isin(t.comparison[t.built_for != ""])])
    native = {(row.comparison, row.variant): row for row in beside if not row.built_for}
    older = [row for row in beside if row.built_for]
    return [
        (row, native.get((row.comparison, row.variant)), found.units[row.unit]) for row in older
    ]
