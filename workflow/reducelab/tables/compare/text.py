"""A comparison as text for a terminal."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from reducelab.tables.compare.finding import Comparison, Finding
from reducelab.tables.settings import setting_text
from reducelab.tables.terminal import printable

TIME_VERDICTS = ("slower", "faster", "same", "unclear")
ONLY_COUNTED = ("same", "unclear", "new", "other-setting")
NAMED_AXES = ("n", "input_shape", "axis", "width", "batch", "bins", "shape")
LINES_PER_VERDICT = 20


def lines(comparison: Comparison, every_cell: bool) -> Iterator[str]:
    return map(printable, _lines(comparison, every_cell))


def _lines(comparison: Comparison, every_cell: bool) -> Iterator[str]:
    yield from (" ".join(note.split()) for note in comparison.notes)
    sections = defaultdict(list)
    for finding in comparison.findings:
        if every_cell or finding.undecided or finding.verdict not in ONLY_COUNTED:
            sections[finding.regression, finding.undecided, finding.verdict].append(finding)
    # Regressions come last, where the eye lands.
    for (regression, undecided, verdict), findings in sorted(sections.items()):
        alarm = "REGRESSION: " if regression else "TOO NOISY: " if undecided else ""
        yield from ("", f"{alarm}{verdict} ({len(findings)})")
        findings.sort(key=lambda finding: finding.scope == "cell")
        # One cause, such as a compile error, may take every cell of a variant.
        causes: dict[object, Finding] = {}
        for f in findings:
            causes.setdefault((f.device, f.cell.get("variant"), f.message), f)
        shown = findings if every_cell else list(causes.values())[:LINES_PER_VERDICT]
        yield from (f"  {f.device} {_name(f)}: {f.message}" for f in shown)
        if len(shown) < len(findings):
            yield f"  and {len(findings) - len(shown)} more, which --all lists"
    yield ""
    yield from _totals(comparison)


def _name(finding: Finding) -> str:
    if finding.scope == "device":
        return "as a whole"
    cell = dict(finding.cell)
    words = [f"{cell.pop('op')}/{cell.pop('variant')}"]
    if "parameters" in cell:
        cell["parameters"] = setting_text(cell["parameters"])
    experiment = cell.pop("experiment", None)
    words += [f"{k}={v}" if k in NAMED_AXES else str(v) for k, v in cell.items()]
    return " ".join([*words, f"[{experiment}, {finding.table}]"] if experiment else words)


def _counts(verdicts: Sequence[str]) -> str:
    return ", ".join(f"{n:,} {verdict}" for verdict, n in Counter(verdicts).items())


def _totals(comparison: Comparison) -> Iterator[str]:
    cells = [finding.verdict for finding in comparison.findings if finding.scope == "cell"]
    yield "Cells compared: " + ", ".join(f"{n:,} {t}" for t, n in comparison.compared.items()) + "."
    yield "Times: " + ", ".join(f"{cells.count(each):,} {each}" for each in TIME_VERDICTS) + "."
    if others := [verdict for verdict in cells if verdict not in TIME_VERDICTS]:
        yield f"Other cells: {_counts(others)}."
    regressions = [finding.verdict for finding in comparison.regressions]
    if regressions:
        yield f"Regressions: {_counts(regressions)}."
    elif comparison.undecided:
        yield (
            "Too noisy to decide. Measure again on an idle machine or with a larger cell_seconds, "
            "raise --threshold, or leave time out with --only values."
        )
    else:
        yield "No regression."
