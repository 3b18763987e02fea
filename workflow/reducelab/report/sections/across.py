"""What only several devices, backends or builds can show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from reducelab.report import blocks, words
from reducelab.report.agreement import Agreement
from reducelab.report.blocks import BLANK, Entry, Table, code
from reducelab.report.charts import Axis, Chart, Figure, Line
from reducelab.report.contests import Contest, ratio
from reducelab.report.ranking import subject_of
from reducelab.report.rows import DTYPES, FLOATS, OPS, Timing, group, place
from reducelab.report.sections.panel_figures import SIZE
from reducelab.report.sections.panels import compared
from reducelab.report.study import Study, subject_order

SHOWN = ("tuned", "exact")


@dataclass(frozen=True)
class Across:
    figures: Sequence[Figure]
    shares: Table
    backends: Table
    bits_verdicts: Sequence[str]
    bits: Table
    older_builds: Table


def across(study: Study) -> Across:
    several = len({site for site, _, _ in study.standings}) > 1
    floats = {key: each for key, each in study.agreements.items() if key[2] in FLOATS}
    return Across(
        figures=list(_share_figures(study)) if several else [],
        shares=_shares(study) if several else Table((), ()),
        backends=_backends(study),
        bits_verdicts=list(_bits_verdicts(floats, study)),
        bits=_bits(floats),
        older_builds=_older_builds(study),
    )


def _open_contests(study: Study) -> list[Contest]:
    """The most typical last, so that it wins where a later one replaces an earlier."""
    held = (each for each in study.contests if each.first.question is None)
    return sorted(held, key=Contest.typical)


def _share_figures(study: Study) -> Iterator[Figure]:
    for op in ("sum", "dot"):
        if (
            lead := study.standings.get((study.lead, op, "float32")) if study.lead else None
        ) is None:
            continue
        model = lead.contest.first
        alike = [
            each
            for each in _open_contests(study)
            if (each.first.kind_of_input, each.first.cache) == (model.kind_of_input, model.cache)
        ]
        charts = []
        for name in SHOWN:
            shares: dict[Timing, float] = {
                row: 100 * ratio(each.ceiling, row)
                for each in alike
                if each.ceiling and (row := each.named(name)) and study.dossier.ranked(row)
            }
            series = group(sorted(shares, key=lambda r: r.site.rank), lambda r: (r.site, r.variant))
            lines = [
                Line(site.label, sorted({row.n: shares[row] for row in rows}.items()))
                for (site, _), rows in series.items()
            ]
            charts += Chart.split(name, lines)
        if charts:
            yield Figure(
                f"Share of the ceiling: {op}, float32, {model.dataset}, {model.cache} cache",
                "100% is as fast as that device reads the same bytes in the same job. The ceiling "
                "is itself a measured kernel, so a share can pass 100%.",
                SIZE,
                Axis("share of the ceiling", "linear", "%"),
                charts,
                priority=(0,),
            )


def _shares(study: Study) -> Table:
    sites = list(dict.fromkeys(site for site, _, _ in study.standings))
    cells: dict[tuple[str, str, str], dict[object, Entry]] = {}
    for (site, op, dtype), standing in study.standings.items():
        if ceiling := standing.contest.ceiling:
            for row in standing.ranked:
                share = ratio(ceiling, row)
                note = f"{words.rounded(row.gb_per_s or 0)} GB/s, {words.sizes([row])}"
                entry = Entry(words.percent(share), share, note=note)
                cells.setdefault((op, dtype, row.variant.label), {})[site] = entry
    order = sorted(cells, key=lambda key: (place(key[0], OPS), place(key[1], DTYPES)))
    return Table(
        ("Variant", "Op", "Dtype", *(site.label for site in sites)),
        [
            (code(key[2]), *key[:2], *(cells[key].get(site, BLANK) for site in sites))
            for key in order
        ],
    )


def _backends(study: Study) -> Table:
    """The one place where a ratio spans two jobs, since a job has one backend."""
    rows = (row for each in _open_contests(study) for row in each.rows)
    alike = group(
        (row for row in rows if study.dossier.ranked(row) or row.variant.role == "ceiling"),
        lambda r: (r.site.hardware, r.variant.name, r.variant.parameters, r.input, r.cache),
    )
    pairs = {}
    for same in alike.values():
        by_backend = {row.site.backend: row for row in same}
        if (cuda := by_backend.get("cuda")) and (opencl := by_backend.get("opencl")):
            pairs[subject_of(cuda), cuda.variant.label] = cuda, opencl
    return Table(
        ("Variant", "Card", "Op", "Dtype", "n", "CUDA", "OpenCL", "OpenCL over CUDA"),
        [
            (
                code(cuda.variant.label),
                cuda.site.name,
                cuda.op,
                cuda.dtype,
                blocks.extent(cuda, f"{words.data(cuda)}, {cuda.cache}"),
                blocks.duration(cuda),
                blocks.duration(opencl),
                blocks.number(value := opencl.median_us / cuda.median_us, words.factor(value)),
            )
            for cuda, opencl in (
                pairs[key] for key in sorted(pairs, key=lambda k: (subject_order(k[0]), k[1]))
            )
        ],
    )


def _bits_verdicts(
    agreements: dict[tuple[str, str, str], Agreement], study: Study
) -> Iterator[str]:
    # A variant that differs from itself can agree with another device only by luck.
    unsteady = {
        (r.op, r.variant.label) for r in study.results.repetitions if r.distinct_results > 1
    }
    for op in OPS:
        variants = group((key for key in agreements if key[0] == op), lambda key: key[1])
        reach = {
            label: len({site.device for key in keys for site in agreements[key].sites})
            for label, keys in sorted(variants.items())
            if (op, label) not in unsteady and not any(agreements[key].differing for key in keys)
        }
        parts = [
            f"{words.names(labels)} on {devices} devices"
            for devices, labels in sorted(group(reach, reach.__getitem__).items(), reverse=True)
        ]
        if variants:
            same = "; ".join(parts) or "no variant"
            differed = words.count(len(variants) - len(reach), "variant")
            title = words.operation(op)
            yield f"{title}, the same bits on every input: {same}. {differed} differed."


def _bits(agreements: dict[tuple[str, str, str], Agreement]) -> Table:
    def entry(agreement: Agreement | None) -> Entry:
        if agreement is None:
            return BLANK
        devices = len({site.device for site in agreement.sites})
        chips = words.count(len({site.hardware for site in agreement.sites}), "chip")
        verdict = compared(agreement.inputs, agreement.differing)
        return Entry(verdict.text, tone=verdict.tone, note=f"{devices} devices, {chips}")

    dtypes = [dtype for dtype in FLOATS if any(key[2] == dtype for key in agreements)]
    variants = sorted({key[:2] for key in agreements}, key=lambda k: (place(k[0], OPS), k[1]))
    return Table(
        ("Variant", "Op", *dtypes),
        [
            (code(label), op, *(entry(agreements.get((op, label, dtype))) for dtype in dtypes))
            for op, label in variants
        ],
    )


def _older_builds(study: Study) -> Table:
    return Table(
        ("Variant", "Built for", "Device", "Op", "Dtype", "n", "Time", "Of native build", "Probes"),
        [
            (
                code(row.variant.name),
                row.variant.built_for,
                row.site.label,
                row.op,
                row.dtype,
                blocks.extent(row, f"{words.data(row)}, {row.cache}"),
                blocks.duration(row),
                blocks.relative(row, contest.named(row.variant.name)),
                study.dossier.on(row).soundness(),
            )
            for contest in study.contests
            for row in contest.rows
            if row.variant.built_for
        ],
    )
