"""A Python function, called with the arrays of its own library."""

import inspect
import math
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np

from reducelab.backends.arrays import to_numpy
from reducelab.diagnose.execute.observation import Contents, Fault, Runner, Stopped
from reducelab.diagnose.plan import Plan
from reducelab.isolation.worker import announce
from reducelab.numerics.dtypes import DTYPES, Array

RESULT = "the result"
LIBRARIES = {"torch": "torch", "triton": "torch", "cupy": "cupy", "jax": "jax", "numpy": "numpy"}


def parameters(function: Callable[..., Any]) -> list[str]:
    """Those that must be given."""
    with suppress(ValueError, TypeError):  # a compiled function may have no signature
        listed = inspect.signature(function).parameters.values()
        return [p.name for p in listed if p.default is p.empty and p.kind < p.VAR_POSITIONAL]
    return []


def libraries(function: Callable[..., Any]) -> list[str]:
    """Those that the function's own file uses come first."""
    scope = getattr(inspect.unwrap(function), "__globals__", {}).values()
    names = [getattr(each, "__name__", "") for each in scope if inspect.ismodule(each)]
    used = {name.partition(".")[0] for name in (*names, str(getattr(function, "__module__", "")))}
    loaded = sorted(
        (name for name in LIBRARIES if name in sys.modules), key=lambda k: k not in used
    )
    return list(dict.fromkeys(LIBRARIES[name] for name in loaded))


class Called(Runner):
    def __init__(self, function: Callable[..., Any], library: str, seconds: float) -> None:
        super().__init__(seconds)
        self.function, self.library, self.name = function, library, f"{library} arrays"

    def run(self, plan: Plan, contents: Contents, how: str = "") -> Contents:
        return {RESULT: self.call(plan, contents).reshape(-1)}

    def call(self, plan: Plan, contents: Contents) -> Array:
        announce("running", self.seconds * (1 if plan.written else 30))  # the first call compiles
        shape, bins = (
            plan.extents or (plan.n,),
            [plan.bins] * (plan.first.arguments[-1].value == "bins"),
        )
        try:
            arrays = [
                self._array(contents[k][: math.prod(shape)].reshape(shape)) for k in plan.inputs
            ]
            returned = self.function(*arrays, *bins)
            result = to_numpy(getattr(returned, "copy_to_host", lambda: returned)())
            if result is None or result.dtype.name not in DTYPES:
                raise TypeError(f"it returned {type(returned).__name__}, not numbers")
        except Exception as error:
            raise Stopped(Fault("crash", detail=f"{type(error).__name__}: {error}"[:300])) from None
        announce()
        return result

    def _array(self, array: Array) -> Any:
        module = import_module("jax.numpy" if self.library == "jax" else self.library)
        if self.library != "torch":
            return module.array(array)
        octets = module.from_numpy(array.copy().view(np.uint8))
        tensor = octets.view(getattr(module, array.dtype.name))
        return tensor.cuda() if module.cuda.is_available() else tensor
