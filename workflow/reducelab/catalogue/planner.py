"""The object on which a variant's launches are planned, by its manifest or by its launch.py."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from reducelab.catalogue.expressions import Expression, count, evaluate
from reducelab.catalogue.languages import LANGUAGES
from reducelab.catalogue.launch import (
    Build,
    KernelLimits,
    Launch,
    LaunchPlan,
    Limits,
    Local,
    Scratch,
    Shape,
    accumulator_dtype,
    check_dtype,
)
from reducelab.catalogue.variants import Variant
from reducelab.errors import CompileError, Unsupported
from reducelab.numerics.dtypes import DTYPES
from reducelab.ops.problem import Problem


@cache
def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text))


class Planner:
    """One variant, one problem, one device. Raises Unsupported where they do not go together."""

    def __init__(
        self,
        variant: Variant,
        problem: Problem,
        limits: Limits,
        shape: Shape,
        device: KernelLimits | None,
    ) -> None:
        check_dtype(variant, problem.dtype)
        self.variant, self.problem, self.shape, self.device = variant, problem, shape, device
        self.manifest = manifest = variant.manifest
        self.limits = limits = replace(limits, units=shape.units or limits.units)
        self.inputs = tuple(problem.input_dtypes())
        accumulator = accumulator_dtype(variant, problem.dtype)
        self.types = {"input": problem.dtype, "accumulator": accumulator}
        result = manifest["result"]
        self.types["result"] = problem.result_dtype or self.types.get(result, result)
        self._check_features()
        # What an expression may use.
        self.names: dict[str, Any] = {
            **problem.sizes(),
            "itemsize": self.dtype("input").itemsize,
            "accsize": self.dtype("accumulator").itemsize,
            "indexsize": DTYPES[problem.index_dtype or "int32"].itemsize,
            **{key: getattr(limits, key) for key in ("cpu", "units", "max_block", "local_bytes")},
            **{name: name == problem.dtype for name in DTYPES},
            **variant.values,
        }
        for name, expression in manifest.get("let", {}).items():
            self.names[name] = evaluate(expression, self.names)
        for rule in manifest.get("requires", []):
            if not evaluate(rule["that"], self.names):
                raise Unsupported(rule["reason"])
        # A parameter that only sizes the launch needs no compilation of its own.
        self.macros = {
            name: str(int(value) if isinstance(value, bool) else value)
            for name, value in variant.values.items()
            if manifest.get("flags") or (variant.file and name in _words(variant.source.text))
        }
        self._launches: list[Launch] = []
        self._buffers: dict[str, Scratch] = {}

    def _check_features(self) -> None:
        needs = list(self.manifest.get("needs", []))
        if "float64" in self.types.values() and not self.manifest.get("raw_bits"):
            needs += LANGUAGES[self.variant.backend].float64_needs
        if lacking := [need for need in needs if need not in self.limits.features]:
            raise Unsupported(f"the device lacks {', '.join(lacking)}")

    def dtype(self, name: str) -> np.dtype[Any]:
        """A type by its own name, or by its role: input, accumulator or result."""
        name = self.types.get(name, name)
        return DTYPES[name] if name in DTYPES else np.dtype(name)

    def dimensions(self, value: Expression | list[Expression]) -> tuple[int, ...]:
        return tuple(count(v, self.names) for v in (value if isinstance(value, list) else [value]))

    def block(self, preferred: int) -> int:
        """The variant's block size: this, unless the experiment or the manifest sets another."""
        self.blocks = self.dimensions(self.manifest.get("block", preferred))
        compiled_in = self.macros.keys() & _words(str(self.manifest.get("block")))
        if self.shape.block and not (compiled_in or self.manifest.get("fixed_block")):
            self.blocks = (self.shape.block,)
        self.names["block"] = size = math.prod(self.blocks)
        return size

    def grid(self, preferred: int) -> int:
        """The variant's number of blocks: this, unless the manifest sets another."""
        self.grids = self.dimensions(self.manifest.get("grid", preferred))
        self.names["grid"] = size = math.prod(self.grids)
        return size

    def build(self, *kernels: str, **macros: int) -> Build:
        """A compilation of the variant's source, for these kernels."""
        defines = {
            "RL_OP": f"RL_{self.problem.op.upper()}",
            "RL_VALUE": f"RL_{self.problem.dtype.upper()}",
            "RL_ACC": f"RL_{self.types['accumulator'].upper()}",
            "RL_RESULT": f"RL_{self.types['result'].upper()}",
            "RL_CPU": str(int(self.limits.cpu)),
        }
        if self.problem.index_dtype:
            defines["RL_INDEX"] = f"RL_{self.problem.index_dtype.upper()}"
        defines |= self.macros
        for name, expression in (macros | self.manifest.get("defines", {})).items():
            defines[name] = str(count(expression, self.names))
        return Build(
            self.variant.source,
            tuple(dict.fromkeys(kernels)),
            tuple(defines.items()),
            tuple(self.manifest.get("flags", [])),
            self.manifest["fma"],
            self.shape.arch,
            tuple(self.manifest.get("needs", [])),
        )

    def resident(self, build: Build, kernel: str, block: int, local_bytes: int = 0) -> int:
        """How many such blocks a unit runs at once; 0 if none fits. With no device to ask, 1."""
        if not 0 < block <= self.limits.max_block or local_bytes > self.limits.local_bytes:
            return 0
        return self.device.resident(build, kernel, block, local_bytes) if self.device else 1

    def buffer(self, name: str, nbytes: int, clear: str = "never") -> None:
        self._buffers[name] = Scratch(nbytes, clear)

    def launch(
        self,
        build: Build,
        kernel: str,
        args: Sequence[str | np.generic | Local],
        grid: tuple[int, ...] | None = None,
        block: tuple[int, ...] | None = None,
    ) -> None:
        """Add a launch, by default in the variant's own grid and block."""
        launch = Launch(build, kernel, grid or self.grids, block or self.blocks, tuple(args))
        threads, limits = math.prod(launch.block), self.limits
        if not 0 < threads <= limits.max_block:
            raise Unsupported(f"a block of {threads} is not from 1 to {limits.max_block}")
        if launch.local_bytes > limits.local_bytes:
            raise Unsupported(
                f"needs {launch.local_bytes:,} bytes of local memory; "
                f"the device has {limits.local_bytes:,}"
            )
        if math.prod(launch.grid):
            self._launches.append(launch)

    def finish(self) -> LaunchPlan:
        out = self.manifest.get("out", {})
        cells = count(out.get("partials", 1), self.names) * self.problem.cells
        # With nothing to launch on an empty input, the result is zero.
        clear = out.get("clear", "never") if self._launches or self.problem.n else "always"
        self.buffer("out", cells * self.dtype("result").itemsize, clear)
        for name, buffer in self.manifest.get("buffers", {}).items():
            nbytes = count(buffer["count"], self.names) * self.dtype(buffer["type"]).itemsize
            self.buffer(name, nbytes, buffer.get("clear", "never"))
        known = (*self.inputs, *self._buffers)
        for launch in self._launches:
            for arg in launch.args:
                if not isinstance(arg, np.generic | Local) and arg not in known:
                    raise CompileError(
                        f"{launch.kernel} is given the unknown argument {arg!r}, which is neither "
                        f"a typed scalar nor one of {', '.join(known)}"
                    )
        return LaunchPlan(
            tuple(self._launches),
            self._buffers,
            self.manifest.get("accumulator_name", self.types["accumulator"]),
            self.types["result"],
            cells,
            math.prod(self.blocks),
            math.prod(self.grids),
        )
