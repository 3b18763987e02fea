"""Registering each function with torch's dispatcher."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad

from reducelab.api.reduction import Request, refusal
from reducelab.api.torch.batching import batched
from reducelab.api.torch.compute import compute
from reducelab.api.torch.gradients import Differentiable
from reducelab.api.torch.schemas import SCHEMAS, call, empty_result, parts_of
from reducelab.errors import NotMeasured

HALVES = (torch.float16, torch.bfloat16)
Key = torch._C.DispatchKey
AUTOCAST_KEYS = torch._C.DispatchKeySet(Key.AutocastCPU).add(Key.AutocastCUDA)


def autocast(request: Request, tensors: Sequence[Any]) -> tuple[Request, Sequence[Any]]:
    """16-bit values give a float32 result, and the factors of a dot product may differ in type."""
    (function, axis, keepdims, dtype), x = request, tensors[0]
    if not torch.is_autocast_enabled("cuda" if x.is_cuda else "cpu"):
        return request, tensors
    if function == "dot" and x.is_floating_point() and tensors[1].is_floating_point():
        common = torch.promote_types(x.dtype, tensors[1].dtype)
        tensors = [each.to(common) for each in tensors]
    if dtype is None and tensors[0].dtype in HALVES:
        dtype = torch.float32
    return (function, axis, keepdims, dtype), tensors


def _with_autocast(request: Request, tensors: Sequence[Any], bins: Any, device: Any) -> Any:
    request, tensors = autocast(request, tensors)
    with torch._C._ExcludeDispatchKeyGuard(AUTOCAST_KEYS):
        return call(request, tensors, bins, device)


def _with_autograd(request: Request, tensors: Sequence[Any], bins: Any, device: Any) -> Any:
    """One level of autograd, as a built-in operator has, so that `torch.func` can stack them.

    torch.library.register_autograd has no forward mode, and those transforms refuse it.
    """
    modes = torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()

    def below(*parts: Any) -> Any:
        # A Function turns both modes off, but the levels beneath this one need them.
        with (
            torch.set_grad_enabled(modes[0]),
            forward_ad._set_fwd_grad_enabled(modes[1]),
            torch._C._AutoDispatchBelowAutograd(),
        ):
            return call(*parts)

    backward = modes[0] and torch._C._any_requires_grad(*tensors)
    if not (backward or (modes[1] and _may_have_tangents(tensors))):
        with torch._C._AutoDispatchBelowAutograd():
            return call(request, tensors, bins, device)
    with enable_single_level_autograd_function():
        return Differentiable.apply((below, request, bins, device), *tensors)


def _may_have_tangents(tensors: Sequence[Any]) -> bool:
    """A compiled graph enters forward mode without telling `forward_ad`, so the tensors are asked,
    unless a tracer or a transform would see the question."""
    if torch._C._len_torch_dispatch_stack() or torch._C._are_functorch_transforms_active():
        return True
    return any(torch._unpack_dual(each, 0).tangent is not None for each in tensors[:2])


def _on_memory(request: Request, tensors: Sequence[Any], bins: Any, device: Any) -> Any:
    try:
        return compute(request, tensors, bins, device)
    except NotMeasured as error:
        raise refusal(error, request, bins) from None


def _kernel(run: Callable[..., Any], function: str) -> Callable[..., Any]:
    return lambda *args: run(*parts_of(function, args))


def _vmap_rule(function: str, info: Any, dims: Sequence[int | None], *args: Any) -> Any:
    return batched(info.batch_size, dims, *parts_of(function, args))


_library = torch.library.Library("reducelab", "DEF")
for _name, _schema in SCHEMAS.items():
    _library.define(_name + _schema, tags=(torch.Tag.pt2_compliant_tag, torch.Tag.flexible_layout))
    for _key, _run in {
        "CPU": _on_memory,
        "CUDA": _on_memory,
        "Autograd": _with_autograd,
        "AutocastCPU": _with_autocast,
        "AutocastCUDA": _with_autocast,
    }.items():
        _library.impl(_name, _kernel(_run, _name), _key)
    torch.library.register_fake(f"reducelab::{_name}", _kernel(empty_result, _name), lib=_library)
    torch.library.register_vmap(f"reducelab::{_name}", partial(_vmap_rule, _name), lib=_library)
