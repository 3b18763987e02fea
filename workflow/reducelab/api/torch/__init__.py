"""Torch tensors. Importing this registers the functions as `torch.ops.reducelab`.

The dispatcher takes longer than a small reduction. So a plain tensor, with no mode or transform
watching, goes straight to what the operator would have run.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from reducelab.api.reduction import Request
from reducelab.api.torch import operators, schemas
from reducelab.api.torch.compute import compute, describe
from reducelab.api.torch.gradients import Differentiable

__all__ = ["NAME", "copy", "describe", "reduce"]

NAME = "torch"
PLAIN = (torch.Tensor, torch.nn.Parameter)
copy = torch.clone

_modes = torch._C._len_torch_dispatch_stack
_function_modes = torch._C._is_torch_function_mode_enabled
_transforms = torch._C._are_functorch_transforms_active
_tracing = torch._C._is_tracing
_strided = torch.strided
_autocast = torch._C._is_any_autocast_enabled


def reduce(request: Request, tensors: Sequence[Any], bins: int | None, device: object) -> Any:
    direct = not (_modes() or _transforms() or _tracing() or _function_modes())
    needs_gradient = False
    for tensor in tensors:
        if tensor.is_nested or tensor.layout is not _strided:
            kind = "nested" if tensor.is_nested else tensor.layout
            raise TypeError(f"expected a dense tensor, not a {kind} one; pass its values()")
        if type(tensor) not in PLAIN or not (tensor.is_cuda or tensor.is_cpu):
            direct = False
        elif tensor.requires_grad:
            needs_gradient = True
    if request[0] == "segments":
        return compute(request, tensors, bins, None) if direct else None
    if not direct or forward_ad._current_level >= 0:
        return schemas.call(request, tensors, bins, device)
    if _autocast():
        request, tensors = operators.autocast(request, tensors)
    if needs_gradient and torch.is_grad_enabled():
        return Differentiable.apply((compute, request, bins, device), *tensors)
    return compute(request, tensors, bins, device)
