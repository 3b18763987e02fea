"""Reducing tensors that have memory: on torch's current CUDA stream, or on the host."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch

from reducelab.api import host, integers, numpy
from reducelab.api.calls import HOST, Described, find_call
from reducelab.api.libraries import DTYPE_NAMES
from reducelab.api.reduction import TYPES, Request
from reducelab.backends.cuda.contexts import Visit
from reducelab.errors import OutOfMemory

TORCH_TYPES = {name: getattr(torch, name) for name in TYPES}
NAMES = {dtype: name for name, dtype in TORCH_TYPES.items()}


def describe(tensor: Any) -> Described:
    name = NAMES.get(tensor.dtype) or str(tensor.dtype).removeprefix("torch.")
    strides = None
    if not tensor.is_contiguous():
        strides = tuple(map(tensor.itemsize.__mul__, tensor.stride()))
    if tensor.is_cuda:
        return (tensor.get_device(), name, tensor.data_ptr() % 16, strides), tensor.shape
    return (HOST, name, 0, strides), tensor.shape


def compute(request: Request, tensors: Sequence[Any], bins: int | None, device: object) -> Any:
    x, addresses = tensors[0], []
    for tensor in tensors:
        address = tensor.data_ptr()
        no_storage = address == tensor.storage_offset() * tensor.itemsize and tensor.numel()
        if no_storage or tensor.is_neg() or tensor.is_conj():
            return compute(request, [*map(_written_out, tensors)], bins, device)
        addresses.append(address)
    y = describe(tensors[1]) if len(tensors) > 1 else None
    if not x.is_cuda:
        return _on_host(request, tensors, bins, device, addresses, y)
    cuda, lifetimes, devices = _cuda_modules()
    call, (shape, sizes) = find_call(cuda.Launches, request, bins, describe(x), y)
    launches, ordinal = call.launches, x.get_device()
    if device is not None:
        devices.check_names(device, ordinal)
    try:
        if not launches:
            return integers.reduce(call.reduction, tensors, _Arithmetic(torch, compute))
        out = torch.empty(shape, dtype=TORCH_TYPES[call.out_dtype], device=ordinal)
    except torch.cuda.OutOfMemoryError as error:
        raise OutOfMemory(str(error)) from None
    stream = torch._C._cuda_getCurrentRawStream(ordinal)  # the public way takes 5 µs
    launches.run(call, stream, addresses, out.data_ptr(), sizes, torch.cuda.empty_cache)
    # Torch's own streams never end, so its allocator keeps the result safe on them. A stream from
    # outside is known by its pointer. The caller cannot tell the allocator of a grouping's use.
    if stream and (len(tensors) > 2 or torch._C._cuda_getCurrentStream(ordinal)[0] == stream):
        with Visit(ordinal):
            if not lifetimes.capturing(stream):
                lifetimes.keep_until_done(stream, (out.untyped_storage(), tensors[2:]))
            elif len(tensors) > 2:  # torch keeps a graph's own tensors in a pool
                lifetimes.keep_with_graph(stream, tensors[2:])
    return out


def _written_out(tensor: Any) -> Any:
    """With the signs and zeros that torch may leave implied."""
    if tensor._is_zerotensor() or tensor.is_neg() or tensor.is_conj():
        return tensor.clone()
    if tensor.numel() and not tensor.untyped_storage().nbytes():
        raise TypeError("the tensor's memory has been freed, as a sharded parameter's is")
    return tensor


def _on_host(
    request: Request,
    tensors: Sequence[Any],
    bins: int | None,
    device: object,
    addresses: Sequence[int],
    y: Described | None,
) -> Any:
    call, (shape, sizes) = find_call(host.Launches, request, bins, describe(tensors[0]), y)
    if call.launches and not call.copies and device is None:
        dtype = TORCH_TYPES[call.out_dtype]
        if shape:
            call.launches.check_memory(shape, dtype.itemsize)
        out = torch.empty(shape, dtype=dtype, device="cpu")
        call.launches.run(call, addresses, out.data_ptr(), sizes)
        return out
    result = np.asarray(numpy.reduce(request, [*map(_as_numpy, tensors)], bins, device))
    out = torch.empty(result.shape, dtype=TORCH_TYPES[DTYPE_NAMES[result.dtype]], device="cpu")
    _as_numpy(out)[...] = result
    return out


def _as_numpy(tensor: Any) -> Any:
    if tensor.dtype is torch.bfloat16:  # which torch will not hand to NumPy
        return tensor.view(torch.int16).numpy().view(TYPES["bfloat16"])
    return tensor.detach().numpy()


@cache
def _cuda_modules() -> tuple[Any, Any, Any]:
    from reducelab.backends.cuda.discovery import INSTALL

    try:
        from reducelab.api import cuda, devices
        from reducelab.backends.cuda import lifetimes
    except ImportError as error:
        raise ImportError(f"CUDA tensors need CuPy: {INSTALL}") from error
    return cuda, lifetimes, devices


class _Arithmetic(integers.Arithmetic):
    @property
    def can_wait(self) -> bool:  # type: ignore[override]
        return not (torch.cuda.is_available() and torch.cuda.is_current_stream_capturing())

    def convert(self, array: Any, dtype: str) -> Any:
        return array.to(TORCH_TYPES[dtype])

    def add_rows(self, rows: Any, index: Any, bins: int) -> Any:
        totals = rows.new_zeros((bins, *rows.shape[1:]), dtype=torch.int64)
        return totals.index_add_(0, index, rows.long())

    def require(self, conditions: Any, error: Exception) -> None:
        if self.can_wait:
            super().require(conditions, error)
        else:
            torch._assert_async(conditions.all(), f"reducelab: {error}")
