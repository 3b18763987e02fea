"""The array libraries that the Python API takes, a module each. None is loaded until it is met."""

import sys
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any, Protocol, cast

from reducelab.api.calls import check_places
from reducelab.api.reduction import TYPES, Request

# By the package and the name of an array's class, or of the nearest of its bases.
MODULES = {
    ("cupy", "ndarray"): "cupy",
    ("dask", "Array"): "totals.dask_array",
    ("jax", "Array"): "jax",
    ("jax", "Tracer"): "jax",
    ("jaxlib", "ArrayImpl"): "jax",
    ("numpy", "ndarray"): "numpy",
    ("pyarrow", "Array"): "numpy",  # its DLPack has no booleans and no gaps
    ("pyopencl", "Array"): "pyopencl",
    ("torch", "DTensor"): "totals.dtensor",
    ("torch", "Proxy"): "torch.traced",
    ("torch", "Tensor"): "torch",
}
DTYPE_NAMES = {dtype: name for name, dtype in TYPES.items()}  # dtype.name takes microseconds


class Library(Protocol):
    """It may also have `describe`, and PARTNERS: the names of others whose arrays it takes."""

    NAME: str

    def copy(self, array: Any, /) -> Any: ...

    def reduce(
        self, request: Request, arrays: Sequence[Any], bins: int | None, device: object, /
    ) -> Any:
        """The result, as an array of this library beside the input.

        A "grouped_sum" has its grouping as a third array. That is the result of "segments", or None
        where the index has no values yet.
        """


def library_of(array: Any) -> Library:
    if (torch := sys.modules.get("torch")) and torch.compiler.is_dynamo_compiling():
        from reducelab.api.torch import traced

        return traced
    return _library(type(array))  # type: ignore[arg-type]


@cache
def _library(kind: type) -> Library:
    known = (MODULES.get((base.__module__.split(".")[0], base.__name__)) for base in kind.__mro__)
    name = next(filter(None, known), "dlpack" if hasattr(kind, "__dlpack__") else "numpy")
    return cast(Library, import_module(f"reducelab.api.{name}"))


def library_of_both(array: Any, other: Any) -> Library:
    library: Any = library_of(array)
    second: Any = library if type(other) is type(array) else library_of(other)
    if second is library or second.NAME in getattr(library, "PARTNERS", ()):
        return library  # type: ignore[no-any-return]
    if hasattr(library, "describe") and hasattr(second, "describe"):
        check_places(library.describe(array)[0][0], second.describe(other)[0][0])
    names = [
        f"a {type(each).__name__}" if isinstance(each, list | tuple | range) else of.NAME
        for each, of in ((array, library), (other, second))
    ]
    raise TypeError(f"both arrays must be of one library, and these are {' and '.join(names)}")
