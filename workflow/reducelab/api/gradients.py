"""Derivatives for torch. They are those of the exact value: the last rounding is ignored."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from reducelab.api import dot
from reducelab.api.reduction import Reduction

Reduce = Callable[[Reduction, Sequence[Any]], Any]


def is_watched(tensors: Sequence[Any]) -> bool:
    """Whether autograd or a transform must hear of the call, which costs some time."""
    return bool(
        (torch.is_grad_enabled() and (tensors[0].requires_grad or tensors[-1].requires_grad))
        or forward_ad._current_level >= 0
        or torch._C._are_functorch_transforms_active()
    )


def _spread(tensor: Any, r: Reduction) -> Any:
    """A factor in the shape of the terms."""
    return (
        tensor.reshape(r.shape)
        if tensor.numel() == torch.Size(r.shape).numel()
        else tensor.expand(r.shape)
    )


class Differentiable(torch.autograd.Function):  # type: ignore[misc]
    """Each output is a sum of terms, and a term is an element of x, or its product with y's."""

    @staticmethod
    def forward(reduction: Reduction, reduce: Reduce, *tensors: Any) -> Any:
        return reduce(reduction, tensors)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.reduction, ctx.reduce, *tensors = inputs
        # Values that are only added are not kept, so they may be changed in place afterwards.
        kept = tensors if ctx.reduction.op == "dot" else [None, *tensors[1:]]
        ctx.save_for_backward(*kept)
        ctx.save_for_forward(*kept)

    @staticmethod
    def backward(ctx: Any, grad: Any) -> tuple[Any, ...]:
        r, saved = ctx.reduction, ctx.saved_tensors
        dtype, others = getattr(torch, r.dtype), (None,) * (len(saved) - 1)
        if r.bins is not None:
            rows = grad.to(dtype).index_select(0, saved[1].reshape(-1))
            return None, None, rows.view(r.shape), *others
        grad = grad.reshape([1 if k in r.axes else length for k, length in enumerate(r.shape)])
        if r.op == "sum":
            return None, None, (grad / r.terms if r.mean else grad).to(dtype).expand(r.shape)
        # A scaled loss's gradient may not fit the inputs' type, though its products do.
        wide = torch.promote_types(grad.dtype, dtype)

        def of(own: Any, other: Any) -> Any:
            other = _spread(other, r).to(wide)
            if own.numel() == other.numel():
                return (grad * other).to(dtype).reshape(own.shape)
            lengths = (1,) * (other.dim() - own.dim()) + own.shape
            repeated = tuple(k for k, length in enumerate(lengths) if length == 1)
            return dot(grad.to(wide), other, axis=repeated, dtype=dtype).reshape(own.shape)

        pairs = zip((saved, saved[::-1]), ctx.needs_input_grad[2:], strict=True)
        return None, None, *(of(*pair) if needed else None for pair, needed in pairs)

    @staticmethod
    def jvp(ctx: Any, _reduction: None, _reduce: None, *tangents: Any) -> Any:
        r, saved = ctx.reduction, ctx.saved_tensors
        if r.op != "dot":
            return Differentiable.apply(r, ctx.reduce, tangents[0], *saved[1:])
        # dx . y + x . dy, as one dot product, so that it too is rounded once.
        left = torch.stack([_spread(tangents[0], r), _spread(saved[0], r)], -1)
        right = torch.stack([_spread(saved[1], r), _spread(tangents[1], r)], -1)
        both = r._replace(shape=(*r.shape, 2), axes=(*r.axes, len(r.shape)))
        return Differentiable.apply(both, ctx.reduce, left, right)
