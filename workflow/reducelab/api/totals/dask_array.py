"""The sum or mean of a Dask array, as a lazy Dask array. Accumulators go up Dask's own tree."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from reducelab import api
from reducelab.api.reduction import Request, Shape
from reducelab.api.totals.accumulator import Accumulator
from reducelab.api.totals.sharded import copy, reduction_for
from reducelab.numerics.dtypes import DTYPES

__all__ = ["NAME", "copy", "reduce"]

NAME = "Dask array"


def reduce(request: Request, arrays: Sequence[Any], bins: int | None, device: object) -> Any:
    x = arrays[0]
    # Dask may not know the lengths yet.
    reduction = reduction_for(NAME, request, arrays, (1,) * x.ndim, device)
    mean, keepdims = reduction.mean, request[2]
    result = DTYPES[reduction.result_dtype]
    # With one block along the summed axes, no totals need be kept.
    whole = all(x.numblocks[k] == 1 for k in reduction.axes)
    return da.reduction(
        x,
        partial(_reduce_block, result=result, mean=mean) if whole else _accumulate,
        partial(_finish, result=result, mean=mean),
        axis=reduction.axes,
        keepdims=keepdims,
        dtype=result,
        combine=_merge,
        name="exact-mean" if mean else "exact-sum",
        concatenate=False,
        meta=da.utils.meta_from_array(x, len(reduction.out_shape), result),
    )


def _reduce_block(block: Any, axis: Shape, result: Any, mean: bool, **_: Any) -> Any:
    return (api.mean if mean else api.sum)(block, axis, dtype=result)


def _accumulate(block: Any, axis: Shape, computing_meta: bool = False, **_: Any) -> Any:
    if computing_meta:  # Dask asks what kind of array to expect
        return block
    kept = tuple(length for k, length in enumerate(block.shape) if k not in axis)
    return Accumulator(block.dtype, kept).add(block, axis)


def _leaves(nested: Any) -> Iterator[Any]:
    if isinstance(nested, list):
        for each in nested:
            yield from _leaves(each)
    else:
        yield nested


def _merge(parts: Any, **_: Any) -> Any:
    first, *others = _leaves(parts)
    return sum(others, first)


def _finish(parts: Any, axis: Shape, keepdims: bool, result: Any, mean: bool, **_: Any) -> Any:
    out = _merge(parts)
    if isinstance(out, Accumulator):
        out = out.mean(result) if mean else out.result(result)
    return np.expand_dims(out, axis) if keepdims else out
