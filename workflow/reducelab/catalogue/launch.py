"""Turning a manifest into the launches for one problem on one device. Nothing here runs code."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from reducelab.catalogue.expressions import Expression, count, evaluate
from reducelab.catalogue.sources import Source
from reducelab.catalogue.variants import Variant
from reducelab.errors import Unsupported, UserError
from reducelab.numerics.dtypes import DTYPES
from reducelab.numerics.oracle import ROLES

HALVES = ("float16", "bfloat16")
WIDER = {"float16": "float32", "bfloat16": "float32", "float32": "float64", "int32": "int64"}


@dataclass(frozen=True)
class Problem:
    op: str
    dtype: str
    n: int
    bins: int | None = None
    index_dtype: str | None = None
    result_dtype: str | None = None  # in place of the variant's own

    def input_dtypes(self) -> dict[str, np.dtype[Any]]:
        names = {"x": self.dtype, "y": self.dtype, "index": self.index_dtype or "int32"}
        return {role: DTYPES[names[role]] for role in ROLES[self.op]}

    @property
    def nbytes(self) -> int:
        return self.n * sum(dtype.itemsize for dtype in self.input_dtypes().values())


@dataclass(frozen=True)
class Limits:
    """What a launch may know about a device."""

    cpu: bool
    units: int  # multiprocessors, compute units or cores
    max_block: int
    local_bytes: int
    features: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Shape:
    """A departure from a variant's own launch."""

    block: int | None = None
    units: int | None = None  # size the grid as for a device with this many
    arch: str | None = None  # a virtual architecture, such as compute_75


@dataclass(frozen=True)
class Build:
    """One compilation."""

    source: Source
    kernels: tuple[str, ...]
    defines: tuple[tuple[str, str], ...] = ()
    flags: tuple[str, ...] = ()
    fma: bool = True
    arch: str | None = None

    def options(self) -> list[str]:
        return [*(f"-D{name}={value}" for name, value in self.defines), *self.flags]


@dataclass(frozen=True)
class Local:
    """Local memory: an argument in OpenCL, dynamic shared memory in CUDA."""

    nbytes: int


@dataclass(frozen=True)
class Launch:
    build: Build
    kernel: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    args: tuple[str | np.generic | Local, ...]  # a string names an input or a buffer


@dataclass(frozen=True)
class Scratch:
    nbytes: int
    clear: str  # always: before every run; once: the kernel leaves it zero; never


@dataclass(frozen=True)
class LaunchPlan:
    launches: tuple[Launch, ...]
    buffers: Mapping[str, Scratch]  # the answer lands in "out"
    accumulator: str
    result_dtype: str
    out_cells: int
    block: int
    grid: int


def accumulator_dtype(variant: Variant, dtype: str) -> str:
    kind = variant.manifest["accumulator"]
    if kind == "wide":
        return WIDER.get(dtype, dtype)
    if kind in DTYPES:
        return str(kind)
    # Of the three languages only CUDA can count on 16-bit arithmetic.
    if dtype in HALVES and (kind == "single" or variant.backend != "cuda"):
        return "float32"
    return dtype


def check_dtype(variant: Variant, dtype: str) -> None:
    if dtype not in (dtypes := variant.manifest["dtypes"]):
        raise Unsupported(f"takes only {', '.join(dtypes)}")


def plan_launch(
    variant: Variant, problem: Problem, limits: Limits, shape: Shape | None = None
) -> LaunchPlan:
    planner = _Planner(variant, problem, limits, shape or Shape())
    return planner.fold() if variant.manifest.get("fold") else planner.plan()


class _Planner:
    def __init__(self, variant: Variant, problem: Problem, limits: Limits, shape: Shape) -> None:
        self.variant, self.problem, self.limits, self.shape = variant, problem, limits, shape
        self.manifest = manifest = variant.manifest
        check_dtype(variant, problem.dtype)
        accumulator = accumulator_dtype(variant, problem.dtype)
        self.types = {"input": problem.dtype, "accumulator": accumulator}
        self.types["result"] = problem.result_dtype or self.dtype_name(manifest["result"])
        self.check_features()
        self.names: dict[str, float] = {
            "n": problem.n,
            "bins": problem.bins or 1,
            "itemsize": DTYPES[problem.dtype].itemsize,
            "accsize": DTYPES[accumulator].itemsize,
            "indexsize": DTYPES[problem.index_dtype or "int32"].itemsize,
            "cpu": limits.cpu,
            "units": shape.units or limits.units,
            "max_block": limits.max_block,
            "local_bytes": limits.local_bytes,
            **{name: name == problem.dtype for name in DTYPES},
        }
        for name, expression in manifest.get("let", {}).items():
            self.names[name] = evaluate(expression, self.names)
        for rule in manifest.get("requires", []):
            if not evaluate(rule["that"], self.names):
                raise Unsupported(rule["reason"])
        self.block = self.dimensions(manifest["block"])
        if shape.block and not manifest.get("fixed_block"):
            self.block = (shape.block,)
        self.names["block"] = math.prod(self.block)
        self.grid = self.dimensions(manifest["grid"])
        self.names["grid"] = math.prod(self.grid)

    def dtype_name(self, name: str) -> str:
        return self.types.get(name, name)

    def dtype(self, name: str) -> np.dtype[Any]:
        name = self.dtype_name(name)
        return DTYPES[name] if name in DTYPES else np.dtype(name)

    def dimensions(self, value: Expression | list[Expression]) -> tuple[int, ...]:
        return tuple(count(v, self.names) for v in (value if isinstance(value, list) else [value]))

    def check_features(self) -> None:
        needs = list(self.manifest.get("needs", []))
        if self.variant.backend == "opencl" and "float64" in self.types.values():
            needs.append("cl_khr_fp64")
        if lacking := [need for need in needs if need not in self.limits.features]:
            raise Unsupported(f"the device lacks {', '.join(lacking)}")

    def build(self) -> Build:
        defines = {
            "RL_OP": f"RL_{self.problem.op.upper()}",
            "RL_VALUE": f"RL_{self.problem.dtype.upper()}",
            "RL_ACC": f"RL_{self.types['accumulator'].upper()}",
            "RL_RESULT": f"RL_{self.types['result'].upper()}",
            "RL_CPU": str(int(self.limits.cpu)),
        }
        if self.problem.index_dtype:
            defines["RL_INDEX"] = f"RL_{self.problem.index_dtype.upper()}"
        for name, expression in self.manifest.get("defines", {}).items():
            defines[name] = str(count(expression, self.names))
        return Build(
            self.variant.source,
            tuple(dict.fromkeys(stage["kernel"] for stage in self.stages())),
            tuple(defines.items()),
            tuple(self.manifest.get("flags", [])),
            self.manifest["fma"],
            self.shape.arch,
        )

    def stages(self) -> list[Mapping[str, Any]]:
        return [s for s in self.manifest["stages"] if evaluate(s.get("when", 1), self.names)]

    def arguments(self, entry: str | Mapping[str, Any]) -> list[str | np.generic | Local]:
        inputs = ROLES[self.problem.op]
        if isinstance(entry, Mapping):
            if "local" in entry:
                return [Local(count(entry["local"], self.names))]
            value, dtype = evaluate(entry["scalar"], self.names), self.dtype(entry["type"])
            try:
                return [dtype.type(value)]
            except OverflowError:
                raise Unsupported(f"{entry['scalar']} = {value} does not fit {dtype}") from None
        if entry == "inputs":
            return list(inputs)
        if entry in ("n", "bins", "grid"):
            return [np.uint64(self.names[entry])]
        if entry in (*inputs, "out", *self.manifest.get("buffers", {})):
            return [entry]
        raise UserError(f"Variant {self.variant.name} has an unknown argument '{entry}'.")

    def launch(self, build: Build, stage: Mapping[str, Any]) -> Launch:
        block = self.dimensions(stage["block"]) if "block" in stage else self.block
        grid = self.dimensions(stage["grid"]) if "grid" in stage else self.grid
        args = tuple(arg for entry in stage["args"] for arg in self.arguments(entry))
        if not 0 < math.prod(block) <= self.limits.max_block:
            raise Unsupported(
                f"a block of {math.prod(block)} is not from 1 to {self.limits.max_block}"
            )
        local = sum(arg.nbytes for arg in args if isinstance(arg, Local))
        if local > self.limits.local_bytes:
            raise Unsupported(
                f"needs {local:,} bytes of local memory; the device has {self.limits.local_bytes:,}"
            )
        return Launch(build, stage["kernel"], grid, block, args)

    def plan(self) -> LaunchPlan:
        out = self.manifest.get("out", {})
        cells = count(out.get("partials", 1), self.names) * (self.problem.bins or 1)
        buffers = {
            "out": Scratch(cells * self.dtype("result").itemsize, out.get("clear", "never")),
        }
        for name, buffer in self.manifest.get("buffers", {}).items():
            nbytes = count(buffer["count"], self.names) * self.dtype(buffer["type"]).itemsize
            buffers[name] = Scratch(nbytes, buffer.get("clear", "never"))
        build = self.build()
        launches = (self.launch(build, stage) for stage in self.stages())
        return LaunchPlan(
            tuple(launch for launch in launches if math.prod(launch.grid)),
            buffers,
            self.manifest.get("accumulator_name", self.types["accumulator"]),
            self.types["result"],
            cells,
            math.prod(self.block),
            math.prod(self.grid),
        )

    def fold(self) -> LaunchPlan:
        """Launch the one stage again on its own partials, until one block is enough."""
        plan = self.plan()
        if plan.grid <= 1:
            return plan
        if plan.grid >= self.problem.n:
            raise Unsupported("each launch must leave fewer partials than it was given")
        accumulator, partials = self.types["accumulator"], f"partials{plan.grid}"
        smaller = replace(self.problem, dtype=accumulator, n=plan.grid)
        rest = _Planner(self.variant, smaller, self.limits, self.shape).fold()
        launches = [_rename(launch, "out", partials) for launch in plan.launches]
        launches += [_rename(launch, "x", partials) for launch in rest.launches]
        scratch = Scratch(plan.grid * DTYPES[accumulator].itemsize, "never")
        return replace(plan, launches=tuple(launches), buffers={**rest.buffers, partials: scratch})


def _rename(launch: Launch, old: str, new: str) -> Launch:
    args = tuple(new if isinstance(arg, str) and arg == old else arg for arg in launch.args)
    return replace(launch, args=args)
