"""The array libraries that the Python API takes, a module each. None is loaded until it is met."""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any, Protocol, cast

from reducelab.catalogue.variants import Variant, builtin
from reducelab.numerics.dtypes import DTYPES
from reducelab.ops.problem import Problem

PACKAGES = ("cupy", "torch", "pyopencl", "numpy")
HOST = "the host"
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}  # dtype.name takes microseconds


class Library(Protocol):
    NAME: str

    def describe(self, array: Any) -> tuple[str, tuple[int, ...], str]:
        """The array's dtype, its shape, and the name of where it lies."""

    def reduce(self, problem: Problem, arrays: Sequence[Any], device: object, /) -> Any:
        """Run `exact`, and give the result as an array of this library, beside the input."""


def library_of(array: Any) -> Library:
    return _library(cast(Any, type(array)))


@cache
def _library(kind: type) -> Library:
    for base in kind.__mro__:
        package = base.__module__.partition(".")[0]
        if package in PACKAGES and base.__name__ in ("ndarray", "generic", "Tensor", "Array"):
            return cast(Library, import_module(f"reducelab.api.{package}"))
    raise TypeError(f"expected a CuPy, torch, PyOpenCL or NumPy array, not {kind.__name__}")


def exact(problem: Problem, backend: str) -> Variant:
    return builtin(problem.op, "exact")[backend]


def bad_index(problem: Problem) -> IndexError:
    return IndexError(
        f"an index is out of range: each must be from 0 to {(problem.bins or 1) - 1:,}"
    )
