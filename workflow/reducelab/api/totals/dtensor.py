"""The sum or mean of a DTensor, as a DTensor. Shards of the kept axes stay where they are."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch.distributed.tensor import DTensor, Replicate, Shard

from reducelab import api
from reducelab.api.reduction import Reduction, Request, Shape
from reducelab.api.totals.accumulator import Accumulator
from reducelab.api.totals.sharded import copy, reduction_for

__all__ = ["NAME", "copy", "reduce"]

NAME = "DTensor"


def reduce(request: Request, arrays: Sequence[Any], bins: int | None, device: object) -> Any:
    x = arrays[0]
    return _Reduce.apply(x, reduction_for(NAME, request, arrays, tuple(x.shape), device))


class _Sharding(NamedTuple):
    mesh: Any
    terms: list[Any]  # placements
    totals: list[Any]
    groups: list[Any]  # of the processes that share a total


def _sharding(x: Any, r: Reduction) -> _Sharding:
    sharding, keepdims = _Sharding(x.device_mesh, [], [], []), len(r.out_shape) == x.ndim
    for k, placement in enumerate(x.placements):
        if hasattr(placement, "dim") and placement.dim % x.ndim in r.axes:
            terms, totals = placement, Replicate()
            if sharding.mesh.size(k) > 1:
                sharding.groups.append(sharding.mesh.get_group(k))
        elif type(placement) is Shard:
            dim = placement.dim % x.ndim
            terms, totals = (
                placement,
                Shard(dim if keepdims else dim - sum(a < dim for a in r.axes)),
            )
        else:  # the values of a Partial are what torch makes them
            terms = totals = Replicate()
        sharding.terms.append(terms)
        sharding.totals.append(totals)
    return sharding


def _with_ones(shape: Shape, r: Reduction) -> list[int]:
    return [1 if k in r.axes else length for k, length in enumerate(shape)]


def _from_local(local: Any, mesh: Any, placements: list[Any], shape: Shape) -> Any:
    whole = torch.empty(shape, device="meta")
    return DTensor.from_local(local, mesh, placements, shape=whole.shape, stride=whole.stride())


# These two take DTensors, as torch 2.11 has no second derivative of `to_local` or `from_local`.
class _Reduce(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, x: Any, r: Reduction) -> Any:
        sharding = _sharding(x, r)
        local = x.redistribute(sharding.mesh, sharding.terms).to_local()
        context.reduction, context.sharding, context.shape = r, sharding, local.shape
        if sharding.groups:
            kept = tuple(length for k, length in enumerate(local.shape) if k not in r.axes)
            total = Accumulator(r.dtype, kept).add(local, r.axes)
            for group in sharding.groups:
                total.all_reduce(group)
            out = (total.mean if r.mean else total.result)(r.result_dtype)
        else:
            out = (api.mean if r.mean else api.sum)(local, r.axes, dtype=r.result_dtype)
        if len(r.out_shape) == x.ndim:
            out = out.reshape(_with_ones(local.shape, r))
        return _from_local(out, sharding.mesh, sharding.totals, r.out_shape)

    @staticmethod
    def backward(context: Any, gradient: Any) -> tuple[Any, None]:
        r = context.reduction
        gradient = (gradient / r.terms if r.mean else gradient).to(getattr(torch, r.dtype))
        plain_sum = r._replace(mean=False, result_dtype=r.dtype)
        return _Spread.apply(gradient, plain_sum, context.sharding, context.shape), None


class _Spread(torch.autograd.Function):  # type: ignore[misc]
    """Each term gets its total's value. The derivative of that is again an exact sum."""

    @staticmethod
    def forward(context: Any, totals: Any, r: Reduction, sharding: _Sharding, shape: Shape) -> Any:
        context.reduction = r
        local = totals.redistribute(sharding.mesh, sharding.totals).to_local()
        local = local.reshape(_with_ones(shape, r)).expand(shape).contiguous()
        return _from_local(local, sharding.mesh, sharding.terms, r.shape)

    @staticmethod
    def backward(context: Any, gradient: Any) -> tuple[Any, None, None, None]:
        return _Reduce.apply(gradient, context.reduction), None, None, None
