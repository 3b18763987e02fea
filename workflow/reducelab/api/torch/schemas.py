"""The operators' signatures, and the way between their arguments and a request."""

from collections.abc import Sequence
from typing import Any

import torch

from reducelab.api.calls import check_places
from reducelab.api.reduction import Request, dtype_name
from reducelab.api.torch.compute import TORCH_TYPES, reduction_for

_RESULT = "ScalarType? dtype=None, str? on=None) -> Tensor"  # `on` is `device=`
_AXES = f"int[]? axis=None, bool keepdims=False, {_RESULT}"
_BINS = "(Tensor values, Tensor index, SymInt bins,"
SCHEMAS = {
    "sum": f"(Tensor x, {_AXES}",
    "mean": f"(Tensor x, {_AXES}",
    "dot": f"(Tensor x, Tensor y, {_AXES}",
    "scatter_add": f"{_BINS} {_RESULT}",
    "segment_sum": f"{_BINS} {_RESULT}",
    "grouped_sum": f"(Tensor values, Tensor index, Tensor grouping, SymInt bins, {_RESULT}",
}
TENSORS = {"sum": 1, "mean": 1, "dot": 2, "scatter_add": 2, "segment_sum": 2, "grouped_sum": 3}

Parts = tuple[Request, Sequence[Any], Any, Any]  # a request, its tensors, the bins and the device


def call(request: Request, tensors: Sequence[Any], bins: int | None, device: object) -> Any:
    """Through the dispatcher."""
    function, axis, keepdims, dtype = request
    if function == "grouped_sum" and (torch.compiler.is_exporting() or torch.jit.is_tracing()):
        # A saved program may run on another device, or with a release that groups otherwise.
        function, tensors = "segment_sum", tensors[:2]
    if dtype is not None and not isinstance(dtype, torch.dtype):
        dtype = torch_type(dtype)
    if device is not None and not isinstance(device, str):
        device = str(
            device if isinstance(device, (int, torch.device)) else getattr(device, "id", device)
        )
    axes = (axis,) if isinstance(axis, int) else axis
    options = (axes, bool(keepdims)) if bins is None else (bins,)
    return getattr(torch.ops.reducelab, function).default(*tensors, *options, dtype, device)


def torch_type(dtype: Any) -> Any:
    return getattr(torch, dtype_name(dtype))


def parts_of(function: str, args: Sequence[Any]) -> Parts:
    """The dispatcher leaves out last arguments that have their defaults."""
    tensors, options = args[: TENSORS[function]], [*args[TENSORS[function] :], *[None] * 4]
    if function in ("sum", "mean", "dot"):
        bins, (axis, keepdims, dtype, device) = None, options[:4]
    else:
        axis, keepdims, (bins, dtype, device) = None, False, options[:3]
    request = function, None if axis is None else tuple(axis), bool(keepdims), dtype
    return request, tensors, bins, device


def empty_result(request: Request, tensors: Sequence[Any], bins: int | None, _: object) -> Any:
    check_places(str(tensors[0].device), str(tensors[:2][-1].device))
    if request[1] is None and len(tensors) > 1:
        _assume_equal(tensors[0].shape, tensors[1].shape)
    r = reduction_for(request, tensors, bins)
    return tensors[0].new_empty(r.out_shape, dtype=TORCH_TYPES[r.result_dtype])


def _assume_equal(shape: Sequence[Any], other: Sequence[Any]) -> None:
    """Two lengths that depend on the data can be compared only when the graph runs."""
    for a, b in zip(shape, other, strict=False):
        if isinstance(a, torch.SymInt) and isinstance(b, torch.SymInt):
            from torch.fx.experimental.symbolic_shapes import guard_or_true

            if guard_or_true(a == b):
                torch._check(a == b)
