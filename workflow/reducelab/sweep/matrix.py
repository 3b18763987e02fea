"""The part of a sweep that only compiles: what, and for which CUDA targets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from reducelab.architectures.subjects import Subject, subjects
from reducelab.hashing import digest
from reducelab.layout import PACKAGE
from reducelab.sweep.keys import code_hash
from reducelab.sweep.plan import Plan


@dataclass(frozen=True)
class Matrix:
    subjects: Sequence[Subject]
    targets: Sequence[str]

    @classmethod
    def of(cls, plan: Plan) -> Self:
        config = plan.config
        wanted = not config["only"] or "architectures" in config["only"]
        targets = config["architectures"] if wanted else []
        return cls(subjects(plan.catalogue, config["architecture_variants"]), targets)

    @property
    def key(self) -> str:
        sources = [(s.op, s.variant, s.dtype, s.source_hash) for s in self.subjects]
        code = code_hash(
            PACKAGE, "architectures/*.py", "backends/cuda/nvrtc.py", "catalogue/**/*.py"
        )
        return digest(sources, self.targets, code)
