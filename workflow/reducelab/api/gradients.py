"""Derivatives for torch. They are those of the exact value: the last rounding is ignored."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch.autograd import forward_ad

from reducelab.ops.problem import Problem

Reduce = Callable[[Problem, Sequence[Any]], Any]


def is_watched(tensors: Sequence[Any]) -> bool:
    """Whether autograd or a transform must hear of the call, which costs some time."""
    return bool(
        (torch.is_grad_enabled() and (tensors[0].requires_grad or tensors[-1].requires_grad))
        or forward_ad._current_level >= 0
        or torch._C._are_functorch_transforms_active()
    )


class Reduction(torch.autograd.Function):  # type: ignore[misc]
    """Each output is a sum of terms, and a term is an element of x, or its product with y's."""

    @staticmethod
    def forward(problem: Problem, reduce: Reduce, *tensors: Any) -> Any:
        return reduce(problem, tensors)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.problem, ctx.reduce, *tensors = inputs
        ctx.roles, ctx.dtype = list(ctx.problem.input_dtypes()), tensors[0].dtype
        ctx.shapes = [tensor.shape for tensor in tensors]
        # Values that are only added are not kept, so they may be changed in place afterwards.
        kept = tensors if "y" in ctx.roles else [None, *tensors[1:]]
        ctx.save_for_backward(*kept)
        ctx.save_for_forward(*kept)

    @staticmethod
    def backward(ctx: Any, grad: Any) -> tuple[Any, ...]:
        saved = dict(zip(ctx.roles, ctx.saved_tensors, strict=True))
        if "index" in saved:
            index = saved["index"].reshape(-1)
            return None, None, grad.to(ctx.dtype).index_select(0, index).view(ctx.shapes[0]), None
        if "y" not in saved:
            return None, None, grad.to(ctx.dtype).expand(ctx.shapes[0])
        # A scaled loss's gradient may not fit the inputs' type, though its products do.
        wide = torch.promote_types(grad.dtype, ctx.dtype)
        others = zip((saved["y"], saved["x"]), ctx.shapes, ctx.needs_input_grad[2:], strict=True)
        return (
            None,
            None,
            *(
                (grad * other.to(wide)).to(ctx.dtype).reshape(shape) if needed else None
                for other, shape, needed in others
            ),
        )

    @staticmethod
    def jvp(ctx: Any, _problem: None, _reduce: None, *tangents: Any) -> Any:
        problem, saved = ctx.problem, ctx.saved_tensors
        if "y" not in ctx.roles:
            return Reduction.apply(problem, ctx.reduce, tangents[0], *saved[1:])
        # dx . y + x . dy, as one dot product, so that it too is rounded once.
        left = torch.cat([tangents[0].reshape(-1), saved[0].reshape(-1)])
        right = torch.cat([saved[1].reshape(-1), tangents[1].reshape(-1)])
        return Reduction.apply(replace(problem, n=2 * problem.n), ctx.reduce, left, right)
