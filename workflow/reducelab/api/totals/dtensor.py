"""The sum or mean of a DTensor, as a DTensor. Shards of the kept axes stay where they are."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.distributed.tensor import DTensor, Replicate, Shard

from reducelab import api
from reducelab.api.reduction import Reduction, Request
from reducelab.api.totals.accumulator import Accumulator
from reducelab.api.totals.sharded import copy, reduction_for

__all__ = ["NAME", "copy", "reduce"]

NAME = "DTensor"


def reduce(request: Request, arrays: Sequence[Any], bins: int | None, device: object) -> Any:
    x, keepdims = arrays[0], request[2]
    reduction = reduction_for(NAME, request, arrays, tuple(x.shape), device)
    mesh, axes = x.device_mesh, reduction.axes
    before, after, groups = [], [], []
    for k, placement in enumerate(x.placements):
        dim = getattr(placement, "dim", None)
        if dim is not None and dim % x.ndim in axes:
            before.append(placement)
            after.append(Replicate())
            groups += [mesh.get_group(k)] * (mesh.size(k) > 1)
        elif type(placement) is Shard:
            dim = placement.dim % x.ndim
            before.append(placement)
            after.append(Shard(dim if keepdims else dim - sum(each < dim for each in axes)))
        else:  # the values of a Partial are what torch makes them
            before.append(Replicate())
            after.append(Replicate())
    local = x.redistribute(mesh, before).to_local()
    if groups:
        out = _AcrossShards.apply(local, reduction, groups)
    else:
        out = (api.mean if reduction.mean else api.sum)(local, axes, dtype=reduction.result_dtype)
    if keepdims:
        out = out.reshape(_with_ones(local.shape, reduction))
    shape = torch.Size(reduction.out_shape)
    stride = torch.empty(shape, device="meta").stride()
    return DTensor.from_local(out, mesh, after, shape=shape, stride=stride)


def _with_ones(shape: Any, reduction: Reduction) -> list[int]:
    return [1 if k in reduction.axes else length for k, length in enumerate(shape)]


class _AcrossShards(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, local: Any, reduction: Reduction, groups: list[Any]) -> Any:
        context.reduction, context.groups, context.shape = reduction, groups, local.shape
        kept = tuple(length for k, length in enumerate(local.shape) if k not in reduction.axes)
        total = Accumulator(reduction.dtype, kept).add(local, reduction.axes)
        for group in groups:
            total.all_reduce(group)
        return (total.mean if reduction.mean else total.result)(reduction.result_dtype)

    @staticmethod
    def backward(context: Any, gradient: Any) -> tuple[Any, None, None]:
        r = context.reduction
        gradient = (gradient / r.terms if r.mean else gradient).to(getattr(torch, r.dtype))
        plain_sum = r._replace(mean=False, result_dtype=r.dtype)
        return _Spread.apply(gradient, context.shape, plain_sum, context.groups), None, None


class _Spread(torch.autograd.Function):  # type: ignore[misc]
    """Each term gets its total's value. The derivative of that is again a sum across the shards."""

    @staticmethod
    def forward(context: Any, totals: Any, shape: Any, reduction: Reduction, groups: Any) -> Any:
        context.reduction, context.groups = reduction, groups
        return totals.reshape(_with_ones(shape, reduction)).expand(shape)

    @staticmethod
    def backward(context: Any, gradient: Any) -> tuple[Any, None, None, None]:
        return _AcrossShards.apply(gradient, context.reduction, context.groups), None, None, None
