"""Torch tensors: a CUDA tensor on torch's current stream, and a CPU tensor as a NumPy array."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import torch

from reducelab.api import numpy as on_host
from reducelab.api.gradients import Differentiable, is_watched
from reducelab.api.libraries import DTYPE_NAMES, HOST
from reducelab.api.reduction import Reduction
from reducelab.api.views import View
from reducelab.backends.cuda.contexts import Visit
from reducelab.errors import OutOfMemory

NAME = "torch"
FX_TRACER = torch._C._TorchDispatchModeKey.PROXY
AS_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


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


copy = torch.clone


def reduce(reduction: Reduction, arrays: Sequence[Any], device: object) -> Any:
    if is_watched(arrays):
        return Differentiable.apply(reduction, partial(_reduce, device=device), *arrays)
    return _reduce(reduction, arrays, device)


def _dtype(dtype: np.dtype[Any]) -> Any:
    return getattr(torch, DTYPE_NAMES.get(dtype) or dtype.name)


def _reduce(reduction: Reduction, arrays: Sequence[Any], device: object) -> Any:
    tensors = [_in_memory(array) for array in arrays]
    if tensors[0].is_cuda:
        return _on_cuda(reduction, tensors)
    # By way of integers, because torch will not hand a bfloat16 to NumPy. The kernels read bits.
    views = [tensor.view(AS_INTEGERS[tensor.itemsize]).numpy() for tensor in tensors]
    result = np.asarray(on_host.reduce(reduction, views, device))
    return torch.from_numpy(result.view(f"i{result.itemsize}")).view(_dtype(result.dtype))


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


def _on_cuda(reduction: Reduction, tensors: Sequence[Any]) -> Any:
    cuda, lifetimes = _cuda_modules()
    addresses = [t.data_ptr() for t in tensors]
    views = [
        View(at % cuda.LOAD_BYTES, t.itemsize, t.shape, tuple([t.itemsize * s for s in t.stride()]))
        for at, t in zip(addresses, tensors[:2], strict=False)
    ]
    ordinal = tensors[0].get_device()
    with Visit(ordinal):
        stream = torch._C._cuda_getCurrentRawStream(ordinal)  # the public way takes 5 µs
        call = cuda.prepare(ordinal, reduction, *views)
        try:
            dtype = _dtype(call.prepared.out_dtype)
            out = torch.empty(call.prepared.out_shape, dtype=dtype, device=ordinal)
        except torch.cuda.OutOfMemoryError as error:
            raise OutOfMemory(str(error)) from None
        cuda.run(ordinal, stream, call, addresses, out.data_ptr(), torch.cuda.empty_cache)
        if not lifetimes.capturing(stream):  # torch keeps a graph's tensors in a pool of its own
            lifetimes.keep_until_done(stream, (out.untyped_storage(), tensors[2:]))
        elif tensors[2:]:
            lifetimes.keep_with_graph(stream, tensors[2:])
    return out
