"""Where an accumulator's cells lie: beside its latest chunk, in an array of the same library."""

import sys
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, Protocol

from reducelab.api.calls import Described
from reducelab.api.libraries import library_of
from reducelab.api.reduction import Reduction, Shape
from reducelab.api.totals import on_host
from reducelab.numerics.conversion import as_array
from reducelab.numerics.dtypes import Array


class Place(Protocol):
    """There is one object for each library on each device."""

    on_gpu: bool

    def visit(self) -> AbstractContextManager[object]:
        """A `with` block in which the library's own arithmetic on the cells runs here."""

    def capturing(self) -> bool:
        """During a visit: whether work goes into a CUDA graph, to be run any number of times."""

    def zeros(self, shape: Shape) -> Any:
        """Of int64."""

    def take(self, array: Any) -> Any:
        """An array of integers, from here or from NumPy, as int64 here. It may be the same one."""

    def fetch(self, cells: Any) -> Array: ...

    def add(self, cells: Any, reduction: Reduction, x: Any, described: Described) -> None:
        """During a visit."""

    def round(self, cells: Any, dtype: str, result: str, shape: Shape, terms: int | None) -> Any:
        """With `terms`, each total is divided by that."""


def locate(x: Any) -> tuple[Place, Any, Described]:
    """An array's place, the array as that takes it, and its description."""
    library: Any = library_of(x)
    if library.NAME in ("JAX", "DLPack"):
        return locate(library.borrow(x))
    if library.NAME == "NumPy":
        x = as_array(x)
    elif library.NAME == "torch":
        x = _plain_tensor(x)
    elif library.NAME not in ("CuPy", "PyOpenCL"):
        raise TypeError(f"a {library.NAME} is no single chunk; pass it to reducelab.sum")
    described = library.describe(x)
    where = described[0][0]
    return _place(library.NAME, where if isinstance(where, int) else None), x, described


def _plain_tensor(x: Any) -> Any:
    torch = sys.modules["torch"]
    plain = type(x).__torch_dispatch__ is torch.Tensor.__torch_dispatch__ and not x.is_nested
    if not (plain and x.layout is torch.strided and (x.is_cuda or x.is_cpu)):
        raise TypeError("a chunk must be a plain, dense tensor, on the CPU or a CUDA GPU")
    state = torch._C
    recorded = state._is_tracing() or state._get_dispatch_mode(state._TorchDispatchModeKey.PROXY)
    if recorded or state._functorch.is_functorch_wrapped_tensor(x):
        raise TypeError("a chunk cannot be added under torch.func's transforms, or in a trace")
    return sys.modules["reducelab.api.torch.compute"].written_out(x)


@cache
def _place(library: str, ordinal: int | None) -> Place:
    if ordinal is None:
        return on_host.PLACES[library]()
    from reducelab.api.totals import on_cuda

    return on_cuda.PLACES[library](ordinal)


def host() -> Place:
    return _place("NumPy", None)
