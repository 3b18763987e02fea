"""What a comparison finds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Finding:
    verdict: str
    regression: bool
    scope: str  # cell; or variant or device, for a verdict on many cells together
    table: str
    device: str
    cell: Mapping[str, Any]  # the axes that it has
    message: str
    ratio: float | None = None  # new time over old
    undecided: bool = False  # the noise is such that it cannot pass


@dataclass(frozen=True)
class Comparison:
    compared: Mapping[str, int]  # the number of cells, by table
    notes: Sequence[str]
    findings: Sequence[Finding]

    @property
    def regressions(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.regression]

    @property
    def undecided(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.undecided]
