"""A report in words, for the terminal and for the page, and as JSON."""

import re
from collections import defaultdict
from dataclasses import asdict
from typing import Any

from reducelab.diagnose.findings import FAULTS, OBSTACLES, Finding, Report, Standing, figure
from reducelab.diagnose.wording import json_number, printable, table, wrap

BUILDS = {"ok": "builds for", "unsupported": "fails for", "not-tried": "no time for"}


def headline(report: Report) -> str:
    first = next(iter(report.ranked), None)
    if first and report.verdict == "not-run":
        return f"Not run: {OBSTACLES[first.kind]}."
    if first and report.verdict == "bug":
        where = f" ({where_is(first)})" if first.place else ""
        luck = " The kernel's own answer was right in this check." if report.ulp_error == 0 else ""
        return f"Bug: it {FAULTS[first.kind]}{where}.{luck}"
    if report.verdict == "no-fault":
        return "No fault was found. Its values were not judged."
    if report.verdict == "rounding":
        cause = f" ({first.kind})" if first and first.basis == "observed" else ""
        why = "no fault was found, and rounding explains the difference"
        return f"Rounding, not a bug: {why}{cause}."
    if first and first.kind == "overflow":
        return "Correct for its type, but the true total overflows it. No fault was found."
    return "Correct: the correctly rounded answer, and no fault was found."


def where_is(finding: Finding) -> str:
    return f"{finding.place.file}:{finding.place.line}" if finding.place else ""


def quotation(report: Report, finding: Finding) -> list[str]:
    """What stands under a finding's first line: the rest of its message, or its line of source."""
    place, rest = finding.place, finding.message.split("\n")[1:]
    lines = report.sources.get(place.file, "").split("\n")[place.line - 1 :] if place else []
    return rest or [f"{where_is(finding)}: {line.strip()[:200]}" for line in lines[:1] if line]


def numbers(report: Report) -> str:
    if report.result is None or report.exact is None:
        return ""
    where = "" if report.bin is None else f" in output {report.bin:,}"
    off = f" ({_ulps(report.ulp_error)} off)" if isinstance(report.result, float) else ""
    return (
        f"It was found to compute {report.launch['computes']}. It gave {figure(report.result)}"
        f"{where}; the exact answer is {figure(report.exact)}{off * bool(report.ulp_error)}."
    )


def _ulps(error: float | None) -> str:
    return (
        "" if error is None else f"{error:,.0f} ULP" if 100 <= error < 1e12 else f"{error:.3g} ULP"
    )


def tables(report: Report) -> dict[str, list[tuple[str, str]]]:
    """By title, with no empty row or table."""

    def timed(each: Standing) -> str:
        if each.median_us is None:
            return f"not measured: {each.reason}"
        return f"{each.median_us:,.1f} µs, {_ulps(each.ulp_error)}"

    built = report.architectures.items()
    every = {
        "Launch": list(_launch(report).items()),
        "Architectures": [
            (title, ", ".join(arch for arch, each in built if each == status))
            for status, title in BUILDS.items()
        ],
        "Checks": [
            (each.status.replace("-", " "), each.name + f": {each.detail}" * bool(each.detail))
            for each in report.checks
        ],
        "Time (warm) and error on the same data": [(e.name, timed(e)) for e in report.comparison],
    }
    return {title: kept for title, rows in every.items() if (kept := [r for r in rows if r[1]])}


def _launch(report: Report) -> dict[str, str]:
    launch = defaultdict[str, Any](str, {k: v for k, v in report.launch.items() if v})

    def told(key: str, part: str = "") -> str:
        sizes = launch[key] if isinstance(launch[key], list) else [launch[key]]
        origin = dict(launch["origins"]).get(part or key)
        source = f" ({'from ' * origin.startswith('the')}{origin})" if origin else ""
        return " x ".join(f"{size:,}" for size in sizes) + source if launch[key] else ""

    arguments = [
        f"{a['name']} ({a['type']}): {a['value'] or a['role']}" for a in launch["arguments"]
    ]
    formula, single = launch["grid_formula"], launch["answer"] in ("one", "last")
    layout = (
        "a cell for each output" if single and report.bin is not None else launch["answer_layout"]
    )
    finish = "finished exactly" if launch["finish"] == "exact" else "added in order on the host"
    then = f"{launch['then']}, with block {told('then_block', 'then-block')}"
    return {
        "kernel": launch["kernel"],
        "arguments": "; ".join(arguments),
        "answer": layout and f"{layout} in {launch['answer_in']}" + f", {finish}" * (not single),
        "last stage": launch["then"] and then,
        "data": launch["data"],
        **{key: told(key) for key in ("n", "bins", "block")},
        "grid": told("grid") + f" = {formula}" * bool(re.search("[a-z]", formula)),
        "shared bytes": told("shared_bytes", "shared"),
        "run on": launch["device_name"] + f" ({launch['device']})" * bool(launch["device"]),
    }


def as_text(report: Report) -> str:
    def entries(findings: list[Finding], indent: str) -> list[str]:
        lines = []
        for each in findings:
            label = each.kind + ", suspected" * (each.basis == "suspected")
            lines += wrap(f"[{label}] {each.message.splitlines()[0]}", indent)
            lines += [f"{indent}    {line}" for line in quotation(report, each)]
        return lines

    lines = [headline(report), "", *wrap(numbers(report)), *entries(report.ranked, "")]
    lines += [line for sentence in report.evidence for line in wrap(sentence)]
    if report.cure:
        lines += ["", *wrap(f"Cure: {report.cure}")]
    if report.limits:
        lines += ["", "Limits, outside the launch as given", *entries(report.limits, "  ")]
    for title, rows in tables(report).items():
        lines += ["", title, *table(rows)]
    if report.saved:
        lines += ["", f"Saved. For a sweep, put `kernels: [{report.saved}]` in the config."]
    return printable("\n".join(lines))


def as_json(report: Report) -> dict[str, Any]:
    def entry(finding: Finding) -> dict[str, Any]:
        fields = {"kind": finding.kind, "basis": finding.basis, "message": finding.message}
        return fields | (asdict(finding.place) if finding.place else {})

    # A block or a grid of one dimension is a number.
    flat = {k: v[0] for k, v in report.launch.items() if k in ("block", "grid") and len(v) == 1}
    return {
        "verdict": report.verdict,
        "summary": headline(report),
        "result": json_number(report.result),
        "exact": json_number(report.exact),
        "bin": report.bin,
        "ulp_error": json_number(report.ulp_error),
        "launch": report.launch | flat,
        "findings": [entry(finding) for finding in report.ranked],
        "evidence": report.evidence,
        "cure": report.cure,
        "limits": [entry(limit) for limit in report.limits],
        "checks": [asdict(check) for check in report.checks],
        "architectures": report.architectures,
        "comparison": [
            asdict(e) | {"ulp_error": json_number(e.ulp_error)} for e in report.comparison
        ],
        "saved": report.saved,
    }
