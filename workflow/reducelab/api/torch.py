"""Torch tensors: a CUDA tensor on torch's current stream, and a CPU tensor as a NumPy array."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import torch

from reducelab.api import numpy as on_host
from reducelab.api.gradients import Reduction, is_watched
from reducelab.api.libraries import HOST
from reducelab.api.views import View, in_memory_order
from reducelab.backends.cuda.contexts import Visit
from reducelab.errors import OutOfMemory
from reducelab.ops.problem import Problem

NAME = "torch"
FX_TRACER = torch._C._TorchDispatchModeKey.PROXY
AS_INTEGERS = {2: torch.int16, 4: torch.int32, 8: torch.int64}


def describe(array: Any) -> tuple[str, tuple[int, ...], str]:
    if torch._C._is_tracing() or torch._C._get_dispatch_mode(FX_TRACER):
        raise RuntimeError("a trace would record the result as a constant; use torch.compile")
    # A subclass that takes over dispatch keeps its values elsewhere, and has a null pointer.
    if array.is_nested or type(array).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        kind = "nested tensor" if array.is_nested else type(array).__name__
        raise TypeError(
            f"a {kind} has no memory of its own to read; pass a plain tensor, such as a DTensor's "
            "full_tensor(), a MaskedTensor's to_tensor(0) or a nested tensor's values()"
        )
    if array.layout != torch.strided or not (array.is_cuda or array.is_cpu):
        raise TypeError(
            f"expected a dense CPU or CUDA tensor, not {array.layout} on {array.device}"
        )
    place = f"cuda:{array.get_device()}" if array.is_cuda else HOST
    return str(array.dtype).removeprefix("torch."), tuple(array.shape), place


def reduce(problem: Problem, arrays: Sequence[Any], device: object) -> Any:
    if is_watched(arrays):
        return Reduction.apply(problem, partial(_reduce, device=device), *arrays)
    return _reduce(problem, arrays, device)


def _reduce(problem: Problem, arrays: Sequence[Any], device: object) -> Any:
    result_dtype = getattr(torch, problem.result_dtype or problem.dtype)
    tensors = [_in_memory(array) for array in arrays]
    if tensors[0].is_cuda:
        return _on_cuda(problem, tensors, result_dtype)
    # By way of integers, because torch will not hand a bfloat16 to NumPy.
    views = [
        tensor.view(AS_INTEGERS[dtype.itemsize]).numpy().view(dtype)
        for tensor, dtype in zip(tensors, problem.input_dtypes().values(), strict=True)
    ]
    result = np.asarray(on_host.reduce(problem, views, device))
    return torch.from_numpy(result.view(f"i{result.itemsize}")).view(result_dtype)


def _in_memory(tensor: Any) -> Any:
    """The tensor, with the signs and zeros that torch may leave implied written out."""
    if tensor.is_neg() or tensor._is_zerotensor():
        return tensor.clone()
    if tensor.numel() and not tensor.untyped_storage().nbytes():
        raise TypeError("the tensor's memory has been freed, as a sharded parameter's is")
    return tensor


@cache
def _cuda_modules() -> tuple[Any, Any]:
    from reducelab.backends.cuda.discovery import INSTALL

    try:
        from reducelab.api import cuda
        from reducelab.backends.cuda import lifetimes
    except ImportError as error:
        raise ImportError(f"CUDA tensors need CuPy: {INSTALL}") from error
    return cuda, lifetimes


def _on_cuda(problem: Problem, tensors: Sequence[Any], result_dtype: Any) -> Any:
    cuda, lifetimes = _cuda_modules()
    if tensors[0].is_contiguous() and tensors[-1].is_contiguous():
        views = [View(t.data_ptr(), t.itemsize) for t in tensors]
    else:
        views = in_memory_order(
            [
                View(t.data_ptr(), t.itemsize, t.shape, tuple([t.itemsize * s for s in t.stride()]))
                for t in tensors
            ]
        )
    ordinal = tensors[0].get_device()
    with Visit(ordinal):
        stream = torch._C._cuda_getCurrentRawStream(ordinal)  # the public way takes 5 µs
        try:
            out = torch.empty(problem.shape, dtype=result_dtype, device=ordinal)
        except torch.cuda.OutOfMemoryError as error:
            raise OutOfMemory(str(error)) from None
        cuda.reduce(ordinal, stream, problem, views, out.data_ptr(), torch.cuda.empty_cache)
        if not lifetimes.capturing(stream):  # torch keeps a graph's tensors in a pool of its own
            lifetimes.keep_until_done(stream, out.untyped_storage())
    return out
