"""Compile errors in the user's own lines, and the architectures that a CUDA kernel builds for."""

import re
import time
from dataclasses import replace

from reducelab.backends.cuda import nvrtc
from reducelab.catalogue.launch import Build
from reducelab.diagnose.findings import Finding, NotRun, Place, Report
from reducelab.errors import CompileError, Unavailable

SURVEY_SECONDS = 2.0
USUAL = "sm_80"
MAX_LOG_LINES, MAX_LINE = 12, 300
_LOCATION = re.compile(r"(?:^|[ /])([^\s/:(][^/:(\n]*?)(?:\((\d+)\): |:(\d+):\d+)", re.MULTILINE)


def compile_error(log: str, report: Report) -> NotRun:
    lines = [line[:MAX_LINE] for line in log.splitlines() if line.strip()]
    start = next((k for k, line in enumerate(lines) if "error" in line), 0)
    shown = "\n".join(lines[start : start + MAX_LOG_LINES])
    places = (
        Place(name, int(match[2] or match[3]))
        for match in _LOCATION.finditer(shown)
        for name in report.sources
        if match[1].endswith(name)
    )
    cure = "Mend the first error. If it needs a macro or a header, give -D or -I."
    return NotRun("compile-error", f"It does not compile:\n{shown}", cure, next(places, None))


def virtual(arch: str) -> str:
    return arch.replace("sm_", "compute_")


class Architectures:
    def __init__(self, build: Build, report: Report) -> None:
        self.build, self.report = build, report
        try:
            self.known, self.logs = nvrtc.architectures(), dict[str, str]()
        except (ImportError, RuntimeError, OSError):
            raise Unavailable("NVRTC is missing: add the `cuda12` or `cuda13` extra") from None

    def builds(self, arch: str) -> bool:
        if arch not in self.logs:
            try:
                nvrtc.compile_cuda(replace(self.build, arch=virtual(arch)), arch)
                self.logs[arch] = ""
            except CompileError as error:
                self.logs[arch] = str(error)
        return not self.logs[arch]

    def choose(self, wanted: str | None) -> str:
        """Features come with newer architectures, and a few old ones go."""
        if wanted and wanted not in self.known:
            message = f"This NVRTC cannot compile for {wanted}. It knows {', '.join(self.known)}."
            raise NotRun("unsupported", message, "Give one of those with --arch.")
        tried = [wanted, "sm_90"] if wanted else [USUAL, "sm_90", "sm_60"]
        good = next((arch for arch in tried if arch in self.known and self.builds(arch)), None)
        if good is None:
            raise CompileError(self.logs[tried[0]])
        if wanted and good != wanted:
            oldest = next(filter(self.builds, self.known[self.known.index(wanted) :]), good)
            error = compile_error(self.logs[wanted], self.report).finding
            log = error.message.partition("\n")[2]
            message = f"It builds for {oldest}, and not for {wanted}:\n{log}"
            cure = f"Compile with -arch={oldest}, for a GPU that has it."
            raise NotRun("unsupported", message, cure, error.place)
        return good

    def survey(self) -> None:
        end, outcomes = time.monotonic() + SURVEY_SECONDS, dict.fromkeys(self.known, "not-tried")
        for arch in self.known:
            if arch in self.logs or time.monotonic() < end:
                outcomes[arch] = "ok" if self.builds(arch) else "unsupported"
        self.report.architectures = outcomes
        oldest = next((arch for arch, outcome in outcomes.items() if outcome == "ok"), None)
        if oldest and self.logs.get(before := self.known[max(self.known.index(oldest) - 1, 0)]):
            error = compile_error(self.logs[before], self.report).finding
            first = error.message.split("\n")[1].strip()
            message = f"It needs -arch={oldest} or newer. For {before}: {first}"
            self.report.limits.append(Finding("unsupported", message, place=error.place))
