"""Derivatives, which are those of the exact value: the last rounding is ignored.

Whatever they add up, at any order, goes through the exact operators too.
"""

from typing import Any

import torch
from torch.autograd import forward_ad

from reducelab.api.reduction import Reduction
from reducelab.api.torch.compute import TORCH_TYPES, reduction_for
from reducelab.api.torch.schemas import call


class Differentiable(torch.autograd.function._SingleLevelFunction):  # type: ignore[misc]
    """Each output is a sum of terms, and a term is an element of x, or its product with y's."""

    @staticmethod
    def forward(ctx: Any, how: tuple[Any, ...], *tensors: Any) -> Any:
        run, request, bins, device = ctx.how = how
        # Values that are only added are not kept, so they may be changed in place afterwards.
        kept = tensors if request[0] == "dot" else tensors[1:]
        if kept:
            ctx.save_for_backward(*kept)
            ctx.save_for_forward(*kept)
        ctx.x = _Outline(tensors[0])
        ctx.set_materialize_grads(False)  # a zero that stood for none would make NaN of an infinity
        return run(request, tensors, bins, device)

    @staticmethod
    def backward(ctx: Any, grad: Any) -> tuple[Any, ...]:
        (_, request, bins, _), saved = ctx.how, ctx.saved_tensors
        if grad is None:
            return (None,) * len(ctx.needs_input_grad)
        r = reduction_for(request, saved if request[0] == "dot" else (ctx.x, *saved), bins)
        if bins is None:
            grad = grad.reshape([1 if k in r.axes else length for k, length in enumerate(r.shape)])
        if r.op == "dot":
            pairs = zip((saved, saved[::-1]), ctx.needs_input_grad[1:], strict=True)
            return None, *(_of_factor(r, grad, *pair) if need else None for pair, need in pairs)
        if r.mean:
            grad = grad.to(torch.promote_types(grad.dtype, ctx.x.dtype)) / r.terms
        spread = _Spread.apply if torch.is_grad_enabled() else _Spread.forward
        return None, spread(grad.to(ctx.x.dtype), _Held(r), *saved), *(None for _ in saved)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Any) -> Any:
        _run, request, bins, device = ctx.how
        with _outer_tangents():
            if request[0] != "dot":
                return call(request, (tangents[0], *ctx.saved_tensors), bins, device)
            x, y = (forward_ad.unpack_dual(each, level=0).primal for each in ctx.saved_tensors)
            (dx, dy), r = tangents, reduction_for(request, (x, y), None)
            if dx is None or dy is None:
                return call(request, (x, dy) if dx is None else (dx, y), None, device)
            # dx . y + x . dy, as one dot product, so that it too is rounded once.
            sides = [torch.stack([_aligned(k, r) for k in side]) for side in ((dx, x), (y, dy))]
            both = "dot", (0, *(k + 1 for k in r.axes)), False, TORCH_TYPES[r.result_dtype]
            return call(both, sides, None, device).reshape(r.out_shape)


def _outer_tangents() -> Any:
    """Torch turns forward mode off for a `jvp`, and an enclosing one would then see a constant."""
    return forward_ad._set_fwd_grad_enabled(True)


class _Outline:
    """A tensor's dtype and shape, without its memory."""

    def __init__(self, tensor: Any) -> None:
        self.dtype, self.shape = tensor.dtype, tensor.shape


class _Held:
    """A reduction that torch's transforms do not take apart, as they would a tuple."""

    def __init__(self, reduction: Reduction) -> None:
        self.reduction = reduction


def _aligned(factor: Any, r: Reduction) -> Any:
    return factor.reshape(r.aligned(factor.shape))


def _of_factor(r: Reduction, grad: Any, own: Any, other: Any) -> Any:
    # A scaled loss's gradient may not fit the inputs' type, though its products do.
    wide = torch.promote_types(grad.dtype, own.dtype)
    grad, other, lengths = grad.to(wide), _aligned(other, r).to(wide), r.aligned(own.shape)
    repeated = tuple(k for k, length in enumerate(lengths) if length != r.shape[k])
    if repeated or torch.is_grad_enabled():  # a product's own derivative would add inexactly
        total = call(("dot", repeated, True, own.dtype), (grad, other), None, None)
    else:
        total = (grad * other).to(own.dtype)
    if total.shape != lengths:  # `other` is broadcast along an axis that is summed
        axes = tuple(k for k, length in enumerate(lengths) if length != total.shape[k])
        total = _Spread.apply(total, _Held(r._replace(shape=tuple(lengths), axes=axes)))
    return total.reshape(own.shape)


class _Spread(torch.autograd.Function):  # type: ignore[misc]
    """Each term gets its total's value. Torch's own derivative of that would add inexactly."""

    generate_vmap_rule = True

    @staticmethod
    def forward(totals: Any, held: _Held, *index: Any) -> Any:
        shape = held.reduction.shape
        return (
            totals.index_select(0, index[0].reshape(-1)).view(shape)
            if index
            else totals.expand(shape)
        )

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        _, ctx.held, *index = inputs
        ctx.save_for_backward(*index)
        ctx.save_for_forward(*index)

    @staticmethod
    def backward(ctx: Any, grad: Any) -> tuple[Any, ...]:
        r, index = ctx.held.reduction, ctx.saved_tensors
        function = (
            "grouped_sum"
            if r.grouping
            else {"scatter": "scatter_add", "dot": "sum"}.get(r.op, r.op)
        )
        totals = call((function, r.axes, True, grad.dtype), (grad, *index), r.bins, None)
        return totals, None, *(None for _ in index)

    @staticmethod
    def jvp(ctx: Any, tangent: Any, *_: Any) -> Any:
        with _outer_tangents():
            return _Spread.apply(tangent, ctx.held, *ctx.saved_tensors)
