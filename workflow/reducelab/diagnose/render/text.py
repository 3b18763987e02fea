"""A report in words, for the terminal and for the page, and as JSON."""

import re
from collections import defaultdict
from dataclasses import asdict
from typing import Any

from reducelab.diagnose.findings import Finding, Report, Standing, figure
from reducelab.diagnose.wording import json_number, printable, table, wrap

FAULT_NAMES = {
    "race": "a race",
    "dropped": "it drops elements",
    "repeated": "it adds elements more than once",
    "misplaced": "it adds elements to the wrong outputs",
    "out-of-bounds": "it goes outside a buffer",
    "uninitialised": "it uses memory that was never set",
    "barrier-divergence": "not every thread reaches a barrier",
    "hang": "it hangs",
    "crash": "it crashes",
    "unknown": "the answer is wrong, and rounding is not why",
}
OBSTACLE_NAMES = {
    "compile-error": "it does not compile",
    "unsupported": "this kernel or launch cannot be checked",
    "no-device": "there is no device to run it on",
    "timeout": "it is too slow for the deadline",
    "ambiguous": "more must be said about the kernel or its launch",
}


def headline(report: Report) -> str:
    first = next(iter(report.ranked), None)
    if first and report.verdict == "not-run":
        return f"Not run: {OBSTACLE_NAMES[first.kind]}."
    if first and report.verdict == "bug":
        where = f" ({where_is(first)})" if first.place else ""
        luck = " The answer came out right this time." if report.ulp_error == 0 else ""
        return f"Bug: {FAULT_NAMES[first.kind]}{where}.{luck}"
    if report.verdict == "no-fault":
        return "No fault was found. Its values were not judged."
    if report.verdict == "rounding":
        cause = f" ({first.kind})" if first and first.basis == "observed" else ""
        return (
            f"Rounding, not a bug: no fault was found, and rounding explains the difference{cause}."
        )
    if first and first.kind == "overflow":
        return "Correct for its type, but the true total overflows it. No fault was found."
    return "Correct: the correctly rounded answer, and no fault was found."


def where_is(finding: Finding) -> str:
    return f"{finding.place.file}:{finding.place.line}" if finding.place else ""


def source_line(report: Report, finding: Finding) -> str:
    lines = report.sources.get(finding.place.file, "").split("\n") if finding.place else []
    known = finding.place is not None and 0 < finding.place.line <= len(lines)
    return lines[finding.place.line - 1].strip()[:200] if finding.place and known else ""


def numbers(report: Report) -> str:
    if report.result is None or report.exact is None:
        return ""
    where = "" if report.bin is None else f" in output {report.bin:,}"
    off = (
        f" ({ulps(report.ulp_error)} off)"
        if report.ulp_error and "float" in report.launch["result_dtype"]
        else ""
    )
    return (
        f"It was found to compute {report.launch['computes']}. It gave {figure(report.result)}"
        f"{where}; the exact answer is {figure(report.exact)}{off}."
    )


def ulps(error: float | None) -> str:
    if error is None:
        return ""
    return f"{error:,.0f} ULP" if 100 <= error < 1e12 else f"{error:.3g} ULP"


def launch_rows(report: Report) -> list[tuple[str, str]]:
    launch = defaultdict[str, Any](lambda: None, report.launch)

    def told(key: str, part: str = "") -> str:
        sizes = launch[key] if isinstance(launch[key], list) else [launch[key]]
        origin = (launch["origins"] or {}).get(part or key)
        source = f" ({'from ' * origin.startswith('the')}{origin})" if origin else ""
        return " x ".join(f"{size:,}" for size in sizes) + source if launch[key] else ""

    arguments = [
        f"{a['name']} ({a['type']}): {a['value'] or a['role']}" for a in launch["arguments"] or ()
    ]
    formula, many = launch["grid_formula"] or "", report.bin is not None
    answer = (
        "a cell for each output" if many and launch["answer"] == "one" else launch["answer_layout"]
    )
    finish = "finished exactly" if launch["finish"] == "exact" else "added in order on the host"
    rows = {
        "kernel": launch["kernel"],
        "arguments": "; ".join(arguments),
        "answer": answer
        and f"{answer} in {launch['answer_in']}"
        + f", {finish}" * (launch["answer"] not in ("one", "last")),
        "last stage": launch["then"]
        and f"{launch['then']}, with block {told('then_block', 'then-block')}",
        "data": launch["data"],
        **{key: told(key) for key in ("n", "bins", "block")},
        "grid": told("grid") + f" = {formula}" * bool(re.search("[a-z]", formula)),
        "shared bytes": told("shared_bytes", "shared"),
        "run on": launch["device_name"]
        and launch["device_name"] + f" ({launch['device']})" * bool(launch["device"]),
    }
    return [(name, value) for name, value in rows.items() if value]


def architecture_rows(report: Report) -> list[tuple[str, str]]:
    titles = {"ok": "builds for", "unsupported": "fails for", "not-tried": "no time for"}
    rows = {
        title: ", ".join(arch for arch, each in report.architectures.items() if each == status)
        for status, title in titles.items()
    }
    return [(title, archs) for title, archs in rows.items() if archs]


def standing_text(standing: Standing) -> str:
    if standing.median_us is None:
        return f"not measured: {standing.reason}"
    return f"{standing.median_us:>12,.1f} µs   {ulps(standing.ulp_error)}".rstrip()


def as_text(report: Report) -> str:
    lines = [headline(report), "", *wrap(numbers(report))]
    for finding in report.ranked:
        lines += _finding(report, finding, "")
    lines += [line for sentence in report.evidence for line in wrap(sentence)]
    if report.cure:
        lines += ["", *wrap(f"Cure: {report.cure}")]
    checks = [
        (check.status.replace("-", " "), check.name + (f": {check.detail}" if check.detail else ""))
        for check in report.checks
    ]
    limits = [line for limit in report.limits for line in _finding(report, limit, "  ")]
    sections = {
        "Limits, outside the launch as given": limits,
        "Launch": table(launch_rows(report)),
        "Architectures": table(architecture_rows(report)),
        "Checks": table(checks),
        "Time (warm) and error on the same data": [
            f"  {each.name:<6}{standing_text(each)}" for each in report.comparison
        ],
    }
    for title, body in sections.items():
        lines += ["", title, *body] if body else []
    if report.saved:
        lines += [
            "",
            f"Saved. To add it to a sweep, put `kernels: [{report.saved}]` in the config.",
        ]
    return printable("\n".join(lines))


def _finding(report: Report, finding: Finding, indent: str) -> list[str]:
    label = finding.kind + (", suspected" if finding.basis == "suspected" else "")
    first, *rest = finding.message.split("\n")
    lines = [*wrap(f"[{label}] {first}", indent), *(f"{indent}    {line}" for line in rest)]
    if (source := source_line(report, finding)) and not rest:
        lines.append(f"{indent}    {where_is(finding)}: {source}")
    return lines


def _plain(value: Any) -> Any:
    """A block or a grid of one dimension is a number."""
    return (
        value[0]
        if isinstance(value, list) and len(value) == 1 and isinstance(value[0], int)
        else value
    )


def as_json(report: Report) -> dict[str, Any]:
    def entry(finding: Finding) -> dict[str, Any]:
        fields = {"kind": finding.kind, "basis": finding.basis, "message": finding.message}
        return fields | (asdict(finding.place) if finding.place else {})

    return {
        "verdict": report.verdict,
        "summary": headline(report),
        "result": json_number(report.result),
        "exact": json_number(report.exact),
        "bin": report.bin,
        "ulp_error": json_number(report.ulp_error),
        "launch": {key: _plain(value) for key, value in report.launch.items()},
        "findings": [entry(finding) for finding in report.ranked],
        "evidence": report.evidence,
        "cure": report.cure,
        "limits": [entry(limit) for limit in report.limits],
        "checks": [asdict(check) for check in report.checks],
        "architectures": report.architectures,
        "comparison": [
            asdict(each) | {"ulp_error": json_number(each.ulp_error)} for each in report.comparison
        ],
        "saved": report.saved,
    }
