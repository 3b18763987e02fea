"""Compile errors in the user's own lines, and the architectures that a CUDA kernel builds for."""

import re
from dataclasses import replace
from importlib.util import find_spec

from reducelab.catalogue.launch import Build
from reducelab.diagnose.findings import Finding, NotRun, Place, Report
from reducelab.diagnose.lab import Allowance
from reducelab.errors import CompileError, Unavailable
from reducelab.isolation.worker import Worker

SURVEY_SECONDS = 6.0
MAX_LOG_LINES, MAX_LINE = 12, 300
BUILDS, FAILS, NOT_TRIED = "ok", "unsupported", "not-tried"
_LOCATION = re.compile(r"(?:^|[ /])([^\s/:(][^/:(\n]*?)(?:\((\d+)\): |:(\d+):\d+)", re.MULTILINE)


def compile_error(log: str, report: Report) -> NotRun:
    lines = [line[:MAX_LINE] for line in log.splitlines() if line.strip()]
    start = next((k for k, line in enumerate(lines) if "error" in line), 0)
    shown = "\n".join(lines[start : start + MAX_LOG_LINES])
    cure = "Mend the first error. If it needs a macro or a header, give -D or -I."
    return NotRun("compile-error", f"It does not compile:\n{shown}", cure, _place(shown, report))


def _place(log: str, report: Report) -> Place | None:
    for match in _LOCATION.finditer(log):
        if name := next((name for name in report.sources if match[1].endswith(name)), None):
            return Place(name, int(match[2] or match[3]))
    return None


def known_architectures() -> list[str]:
    """In the child. Raises Unavailable without NVRTC."""
    try:
        if find_spec("cupy_backends"):
            from reducelab.backends.cuda import nvrtc

            return nvrtc.architectures()
    except (ImportError, RuntimeError, OSError):
        pass
    raise Unavailable("NVRTC is not installed: add the `cuda12` or `cuda13` extra of reducelab")


def compile_for(build: Build, arch: str) -> None:
    """In the child. Raises CompileError."""
    from reducelab.backends.cuda import nvrtc

    nvrtc.compile_cuda(replace(build, arch=None), arch)


def build_for_target(worker: Worker, build: Build, target: str | None, report: Report) -> None:
    """Compile for `target`, or with none for every architecture."""
    archs = worker.call(known_architectures)
    if target and target not in archs:
        message = f"This NVRTC cannot compile for {target}. It knows {', '.join(archs)}."
        raise NotRun("unsupported", message, "Give one of those with --arch.")
    logs: dict[str, str] = {}
    outcomes = dict.fromkeys(archs, NOT_TRIED)

    def builds(arch: str) -> bool:
        if outcomes[arch] == NOT_TRIED:
            try:
                worker.call(compile_for, build, arch)
                outcomes[arch] = BUILDS
            except CompileError as error:
                logs[arch], outcomes[arch] = str(error), FAILS
        return outcomes[arch] == BUILDS

    if target and builds(target):
        return
    # Features come with newer architectures, and a few old ones go: try both ends, then between.
    allowance = Allowance(SURVEY_SECONDS)
    good = next(
        (arch for arch in (archs[0], archs[-1], archs[len(archs) // 2]) if builds(arch)), None
    )
    if good is None or (target and archs.index(good) < archs.index(target)):
        raise compile_error(logs[target or archs[-1]], report)
    low, high = 0, archs.index(good)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if builds(archs[middle]) else (middle, high)
    for arch in sorted(archs, key=lambda arch: arch not in ("sm_75", "sm_80", "sm_90", archs[-1])):
        if allowance.covers():
            builds(arch)
    report.architectures = outcomes
    oldest = archs[high]
    if target:
        error = compile_error(logs[target], report).finding
        message = (
            f"It builds for {oldest}, and not for {target}:\n" + error.message.partition("\n")[2]
        )
        raise NotRun(
            "unsupported",
            message,
            f"Compile with -arch={oldest}, for a GPU that has it.",
            error.place,
        )
    if high:
        error = compile_error(logs[archs[low]], report).finding
        first = error.message.split("\n")[1].strip()
        message = f"It needs -arch={oldest} or newer. For {archs[low]}: {first}"
        report.limits.append(Finding("unsupported", message, place=error.place))
