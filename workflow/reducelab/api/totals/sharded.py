"""What the modules for arrays in many pieces share."""

from collections.abc import Sequence
from typing import Any

from reducelab.api.reduction import Reduction, Request, Shape, along_axes
from reducelab.api.totals.accumulator import float_name


def reduction_for(
    name: str, request: Request, arrays: Sequence[Any], shape: Shape, device: object
) -> Reduction:
    function, axis, keepdims, result = request
    if function not in ("sum", "mean"):
        raise TypeError(f"only sum and mean take a {name}")
    if device is not None:
        raise ValueError(f"a {name} is reduced where its pieces lie, so it takes no device=")
    dtype = float_name(arrays[0].dtype)
    return along_axes("sum", dtype, shape, axis, keepdims, result, function == "mean")


def copy(index: Any) -> Any:
    raise TypeError(f"an index must be in one piece, not a {type(index).__name__}")
