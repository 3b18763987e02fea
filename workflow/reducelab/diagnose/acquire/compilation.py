"""Compile errors in the user's own lines, and the architectures that a CUDA kernel builds for."""

import re
import time
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from reducelab.backends.cuda import nvrtc
from reducelab.catalogue.launch import Build
from reducelab.diagnose.findings import Finding, NotRun, Place, Report
from reducelab.diagnose.simulator import compile_module
from reducelab.errors import CompileError, Unavailable, Unsupported

SURVEY_SECONDS = 2.0
USUAL = ("sm_80", "sm_90", "sm_60")  # features come with newer ones, and a few old ones go
MAX_LOG_LINES, MAX_LINE = 12, 300
_LOCATION = re.compile(r"(?:^|[ /])([^\s/:(][^/:(\n]*?)(?:\((\d+)\): |:(\d+):\d+)", re.MULTILINE)


def first_error(log: str, report: Report) -> tuple[str, Place | None]:
    lines = [line[:MAX_LINE] for line in log.splitlines() if line.strip()]
    start = next((k for k, line in enumerate(lines) if "error" in line), 0)
    shown = "\n".join(lines[start : start + MAX_LOG_LINES])
    for file, line, other_line in _LOCATION.findall(shown):
        for name in filter(file.endswith, report.sources):
            return shown, Place(name, int(line or other_line))
    return shown, None


def _aimed(build: Build, arch: str) -> Build:
    return replace(build, arch=arch.replace("sm_", "compute_"))


@lru_cache(maxsize=64)
def _errors(build: Build, arch: str) -> str:
    try:
        with suppress(Unsupported):  # by the simulator, which is no error of the compiler's
            compile_module(_aimed(build, arch))
    except CompileError as error:
        return str(error)
    return ""


def for_an_architecture(build: Build, wanted: str | None, report: Report) -> Build:
    try:
        known = nvrtc.architectures()
    except (ImportError, RuntimeError, OSError):
        raise Unavailable("NVRTC is missing: add the `cuda12` or `cuda13` extra") from None
    if wanted and wanted not in known:
        message = f"This NVRTC cannot compile for {wanted}. It knows {', '.join(known)}."
        raise NotRun("unsupported", message, "Give one of those with --arch.")
    tried = [wanted, "sm_90"] if wanted else USUAL
    good = next((arch for arch in tried if arch in known and not _errors(build, arch)), None)
    if good is None:
        raise CompileError(_errors(build, tried[0]))
    if wanted and good != wanted:
        oldest = next((k for k in known[known.index(wanted) :] if not _errors(build, k)), good)
        log, place = first_error(_errors(build, wanted), report)
        cure = f"Compile with -arch={oldest}, for a GPU that has it."
        raise NotRun(
            "unsupported", f"It builds for {oldest}, not for {wanted}:\n{log}", cure, place
        )
    return _aimed(build, good)


def survey(build: Build, report: Report) -> None:
    end, known = time.monotonic() + SURVEY_SECONDS, nvrtc.architectures()
    logs = {arch: _errors(build, arch) for arch in known if time.monotonic() < end}
    outcomes = {arch: "unsupported" if log else "ok" for arch, log in logs.items()}
    report.architectures = dict.fromkeys(known, "not-tried") | outcomes
    if oldest := next((k for k, log in enumerate(logs.values()) if not log), 0):
        log, place = first_error(logs[before := known[oldest - 1]], report)
        message = f"It needs -arch={known[oldest]} or newer. For {before}: {log.splitlines()[0]}"
        report.limits.append(Finding("unsupported", message, place=place))
