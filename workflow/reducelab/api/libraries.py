"""The array libraries that the Python API takes, a module each. None is loaded until it is met."""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any, Protocol, cast

from reducelab.api.reduction import Reduction
from reducelab.numerics.dtypes import DTYPES

PACKAGES = ("cupy", "torch", "pyopencl", "numpy")
HOST = "the host"
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}  # dtype.name takes microseconds


class Library(Protocol):
    NAME: str

    def describe(self, array: Any) -> tuple[str, tuple[int, ...], str]:
        """The array's dtype, its shape, and the name of where it lies."""

    def copy(self, array: Any, /) -> Any: ...

    def reduce(self, reduction: Reduction, arrays: Sequence[Any], device: object, /) -> Any:
        """Run `exact`, and give the result as an array of this library, beside the input.

        A reduction that uses a grouping has it as a third array.
        """


def library_of(array: Any) -> Library:
    return _library(cast(Any, type(array)))


@cache
def _library(kind: type) -> Library:
    for base in kind.__mro__:
        package = base.__module__.partition(".")[0]
        if package in PACKAGES and base.__name__ in ("ndarray", "generic", "Tensor", "Array"):
            return cast(Library, import_module(f"reducelab.api.{package}"))
    raise TypeError(f"expected a CuPy, torch, PyOpenCL or NumPy array, not {kind.__name__}")
