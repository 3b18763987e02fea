"""What the architecture matrix compiles: each kind of atomic, and the chosen CUDA variants."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from reducelab.catalogue.atomics import ATOMICS, atomic_kinds
from reducelab.catalogue.launch import Build, Limits
from reducelab.catalogue.plan_launch import plan_launch
from reducelab.catalogue.sources import read_source
from reducelab.catalogue.validation import unknown
from reducelab.catalogue.variants import Catalogue, Variant
from reducelab.errors import Unsupported, UserError
from reducelab.hashing import digest
from reducelab.ops import OPS
from reducelab.ops.problem import Problem

# What every target has. A variant is planned for this device, to learn what it would compile.
ANY_GPU = Limits(cpu=False, units=16, max_block=1024, local_bytes=48 * 1024)


@dataclass(frozen=True)
class Subject:
    op: str
    variant: str
    dtype: str
    source_hash: str
    builds: Sequence[Build]


def subjects(catalogue: Catalogue, names: Sequence[str]) -> list[Subject]:
    known = {name for op in OPS for name in catalogue.names(op)}
    for name in names:
        if name not in (*known, "all"):
            raise UserError(
                f"In the config, at architecture_variants: {unknown('variant', name, known)}"
            )
    found = [s for kind, details in atomic_kinds().items() for s in _atomic(kind, details)]
    for op in OPS:
        for name in catalogue.names(op):
            variant = catalogue.get(op, name).get("cuda") if {name, "all"} & set(names) else None
            if variant and variant.compiled and variant.role != "ceiling":
                found += (_variant(variant, dtype) for dtype in variant.manifest["dtypes"])
    return found


def _atomic(kind: str, details: Mapping[str, Any]) -> Iterator[Subject]:
    source, shared = read_source(ATOMICS / "atomics.cu"), details.get("shared", False)
    for dtype in details["dtypes"]:
        defines = {
            "RL_VALUE": f"RL_{dtype.upper()}",
            "ATOMIC_ADD": details["function"],
            "LANES": str(details.get("lanes", 1)),
            "SHARED": str(int(shared)),
        }
        kernels = ("in_global", "in_shared") if shared else ("in_global",)
        build = Build(source, kernels, tuple(defines.items()))
        yield Subject("atomic", kind, dtype, digest(source.text, defines), [build])


def _variant(variant: Variant, dtype: str) -> Subject:
    builds: list[Build] = []
    for layout in OPS[variant.op].build_layouts:
        problem = Problem(variant.op, dtype, 2**22, **layout)
        try:
            builds += (launch.build for launch in plan_launch(variant, problem, ANY_GPU).launches)
        except Unsupported:
            continue
    return Subject(
        variant.op, variant.name, dtype, variant.source_hash, list(dict.fromkeys(builds))
    )
