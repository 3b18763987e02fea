"""What a check found, and the verdict that follows from it."""

from dataclasses import dataclass, field
from typing import Any

# What a kernel with each fault does. One near the front explains those behind it.
FAULTS = {
    "hang": "hangs",
    "barrier-divergence": "has a barrier that some threads miss",
    "race": "has a race",
    "out-of-bounds": "goes outside a buffer",
    "uninitialised": "uses a value that was never set",
    "crash": "crashes or fails",
    "dropped": "drops elements",
    "repeated": "adds elements more than once",
    "misplaced": "adds elements to the wrong outputs",
    "unknown": "gives a wrong answer, and rounding is not why",
}
OBSTACLES = {
    "compile-error": "it does not compile",
    "unsupported": "this kernel or launch cannot be checked",
    "no-device": "there is no device to run it on",
    "timeout": "it is too slow for the deadline",
    "ambiguous": "more must be said about the kernel or its launch",
}
EXIT_CODES = {"correct": 0, "rounding": 0, "no-fault": 0, "bug": 1, "not-run": 2}

Number = int | float


@dataclass(frozen=True)
class Place:
    file: str
    line: int


@dataclass(frozen=True)
class Finding:
    kind: str
    message: str
    cure: str | None = None
    place: Place | None = None
    basis: str = "observed"  # or suspected


@dataclass(frozen=True)
class Check:
    name: str
    status: str  # passed, failed or not-run
    detail: str = ""


@dataclass(frozen=True)
class Standing:
    """One kernel's time and error on the user's data."""

    name: str
    median_us: float | None = None
    ulp_error: float | None = None
    reason: str | None = None  # why it was not measured


class NotRun(Exception):
    """No verdict can be given. The finding says why."""

    def __init__(
        self, kind: str, message: str, cure: str | None = None, place: Place | None = None
    ) -> None:
        super().__init__(message)
        self.finding = Finding(kind, message, cure, place)


@dataclass(repr=False)
class Report:
    """What a check found. It is true unless the verdict is `bug` or `not-run`."""

    file: str
    sources: dict[str, str] = field(default_factory=dict)
    launch: dict[str, Any] = field(default_factory=dict)
    result: Number | None = None
    exact: Number | None = None  # to float64's precision
    bin: int | None = None  # of many outputs: the worst one, which `result` and `exact` are for
    ulp_error: float | None = None
    findings: list[Finding] = field(default_factory=list)
    evidence: list[str] = field(default_factory=list)
    limits: list[Finding] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    comparison: list[Standing] = field(default_factory=list)
    architectures: dict[str, str] = field(default_factory=dict)
    saved: str | None = None

    def add(self, kind: str, message: str, cure: str | None = None) -> None:
        self.findings.append(Finding(kind, message, cure))

    def note(self, name: str, passed: bool | None, detail: str = "") -> None:
        """None for a check that was not run."""
        status = {True: "passed", False: "failed", None: "not-run"}[passed]
        self.checks.append(Check(name, status, detail))

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.kind in FAULTS]

    @property
    def verdict(self) -> str:
        if self.faults:
            return "bug"
        if any(finding.kind in OBSTACLES for finding in self.findings):
            return "not-run"
        if self.ulp_error is None:
            return "no-fault"
        return "rounding" if self.ulp_error else "correct"

    def __bool__(self) -> bool:
        return EXIT_CODES[self.verdict] == 0

    def __repr__(self) -> str:
        """What pytest shows when an assertion on it fails."""
        return " ".join([f"{self.verdict}:", *(each.message for each in self.ranked)])

    @property
    def ranked(self) -> list[Finding]:
        """The findings, with the one that decides the verdict first."""
        order = {kind: rank for rank, kind in enumerate((*FAULTS, *OBSTACLES))}
        return sorted(self.findings, key=lambda finding: order.get(finding.kind, len(order)))

    @property
    def cure(self) -> str | None:
        return next((finding.cure for finding in self.ranked if finding.cure), None)


def figure(value: Number) -> str:
    """A number for a sentence, with every digit that it has."""
    if isinstance(value, int) or (value.is_integer() and abs(value) < 2**53):
        return f"{int(value):,}"
    return repr(value)
