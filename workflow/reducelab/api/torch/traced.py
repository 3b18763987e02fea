"""The library of every array while `torch.compile` is tracing, and of `torch.fx`'s stand-ins.

Torch traces this file too.
"""

from collections.abc import Sequence
from typing import Any

import torch

from reducelab.api import libraries
from reducelab.api.reduction import Request
from reducelab.api.torch import schemas

NAME = "torch"


def _is_local_tensor(array: Any) -> bool:
    if isinstance(array, torch.Tensor):
        return not hasattr(array, "placements")  # as a DTensor has
    return isinstance(array, torch.fx.Proxy)


def copy(array: Any) -> Any:
    return array.clone() if _is_local_tensor(array) else _copy_outside_the_graph(array)


def reduce(request: Request, arrays: Sequence[Any], bins: int | None, device: object) -> Any:
    if not all([_is_local_tensor(array) for array in arrays]):  # noqa: C419
        return _reduce_outside_the_graph(request, arrays, bins, device)
    if request[3] is not None:
        request = *request[:3], _torch_type(request[3])
    return None if request[0] == "segments" else schemas.call(request, arrays, bins, device)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _torch_type(dtype: Any) -> Any:
    return schemas.torch_type(dtype)


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _copy_outside_the_graph(array: Any) -> Any:
    return libraries.library_of(array).copy(array)


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _reduce_outside_the_graph(request: Request, arrays: Sequence[Any], *options: Any) -> Any:
    return libraries.library_of_both(arrays[0], arrays[:2][-1]).reduce(request, arrays, *options)
