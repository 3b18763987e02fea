"""The budgets and options of a measurement. config/README.md explains each."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    cell_seconds: float
    repeat_seconds: float
    run_seconds: float
    timeout_seconds: float
    cpu_max_n: int
    question: int | None = None
    caches: Sequence[str] = ("cold",)
    runs: int = 20
    steps: int = 400
    block: int | None = None
    build_for: Sequence[str] = ()
    seed: int = 0
    max_settings: int = 256
