"""Reducing tensors that have memory: on torch's current CUDA stream, or on the host."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch

from reducelab.api import devices, host, integers, numpy
from reducelab.api.calls import HOST, MUST_COPY, Described, find_call
from reducelab.api.reduction import TYPES, Reduction, Request, reduction_of
from reducelab.backends.cuda.contexts import Visit
from reducelab.errors import OutOfMemory

TORCH_TYPES = {name: getattr(torch, name) for name in TYPES}
NAMES = {dtype: name for name, dtype in TORCH_TYPES.items()}
_make_room = torch.cuda.empty_cache


def describe(tensor: Any) -> Described:
    name = NAMES.get(tensor.dtype) or str(tensor.dtype).removeprefix("torch.")
    strides = None
    if not tensor.is_contiguous():
        strides = tuple(map(tensor.itemsize.__mul__, tensor.stride()))
    if tensor.is_cuda:
        return (tensor.get_device(), name, tensor.data_ptr() % 16, strides), tensor.shape
    start = MUST_COPY if tensor.data_ptr() % tensor.itemsize else 0
    return (HOST, name, start, strides), tensor.shape


def reduction_for(request: Request, tensors: Sequence[Any], bins: int | None) -> Reduction:
    """From dtypes and shapes alone."""
    dtypes = [NAMES.get(each.dtype) or str(each.dtype) for each in tensors]
    shapes = [tuple(each.shape) for each in tensors]
    return _signed(reduction_of(request, dtypes, shapes, bins), request)


def _signed(r: Reduction, request: Request) -> Reduction:
    """Torch's own sum gives int64 for short unsigned integers."""
    if request[3] is None and r.result_dtype == "uint64" != r.dtype:
        return r._replace(result_dtype="int64")
    return r


def compute(request: Request, tensors: Sequence[Any], bins: int | None, device: object) -> Any:
    x, addresses = tensors[0], []
    for tensor in tensors:
        address = tensor.data_ptr()
        no_storage = address == tensor.storage_offset() * tensor.itemsize and tensor.numel()
        if no_storage or tensor.is_neg() or tensor.is_conj():
            return compute(request, [*map(written_out, tensors)], bins, device)
        addresses.append(address)
    first, second = describe(x), describe(tensors[1]) if len(tensors) > 1 else None
    place = first[0][0]
    prepare = host.Launches if place is HOST else _cuda_modules()[0].Launches
    call, (shape, sizes) = find_call(prepare, request, bins, first, second)
    launches = call.launches
    if device is not None:
        devices.check_names(device, place)
    if len(tensors) > 2 and launches:
        grouping = tensors[2]
        if grouping.nbytes != launches.prepared.grouping.nbytes or grouping.device != x.device:
            raise ValueError("the grouping was made for other sizes, or on another device")
    if place is HOST and launches:
        if call.copies or device is not None:
            result = numpy.reduce(request, [*map(as_numpy, tensors)], bins, device)
            as_numpy(out := x.new_empty(shape, dtype=TORCH_TYPES[call.out_dtype]))[...] = result
            return out
        if shape:
            launches.check_memory(shape, TYPES[call.out_dtype].itemsize)
    try:
        if not launches:
            r = _signed(call.reduction, request)
            return integers.reduce(r, tensors, _Arithmetic(x.is_cuda))
        out = x.new_empty(size=shape, dtype=TORCH_TYPES[call.out_dtype])  # keywords parse faster
    except torch.cuda.OutOfMemoryError as error:
        raise OutOfMemory(str(error)) from None
    if place is HOST:
        launches.run(call, addresses, out.data_ptr(), sizes)
        return out
    stream = torch._C._cuda_getCurrentRawStream(place)  # the public way takes 5 µs
    launches.run(call, stream, addresses, out.data_ptr(), sizes, _make_room)
    if stream:
        _keep(launches.ordinal, stream, out, tensors[2:])
    return out


def _keep(ordinal: int, stream: int, out: Any, grouping: Sequence[Any]) -> None:
    """Torch's allocator keeps a result safe on torch's own streams, which never end. But a stream
    from outside may end, and the caller cannot tell the allocator where a grouping is used.
    """
    from_outside = torch._C._cuda_getCurrentStream(ordinal)[0] == stream  # its id is its pointer
    if grouping or from_outside:
        lifetimes = _cuda_modules()[1]
        with Visit(ordinal):
            if not lifetimes.capturing(stream):
                lifetimes.keep_until_done(
                    stream, (from_outside and out.untyped_storage(), grouping)
                )
            elif grouping:  # torch keeps a graph's own tensors in a pool
                lifetimes.keep_with_graph(stream, grouping)


def written_out(tensor: Any) -> Any:
    """With the signs and zeros that torch may leave implied."""
    if tensor._is_zerotensor() or tensor.is_neg() or tensor.is_conj():
        return tensor.clone()
    if tensor.numel() and not tensor.untyped_storage().nbytes():
        raise TypeError("the tensor's memory has been freed, as a sharded parameter's is")
    return tensor


def as_numpy(tensor: Any) -> Any:
    if tensor.dtype is torch.bfloat16:  # which torch will not hand to NumPy
        return tensor.view(torch.int16).numpy().view(TYPES["bfloat16"])
    return tensor.detach().numpy()


@cache
def _cuda_modules() -> tuple[Any, Any]:
    from reducelab.backends.cuda.discovery import INSTALL

    try:
        from reducelab.api import cuda
        from reducelab.backends.cuda import lifetimes
    except ImportError as error:
        raise ImportError(f"CUDA tensors need CuPy: {INSTALL}") from error
    return cuda, lifetimes


class _Arithmetic(integers.Arithmetic):
    def __init__(self, on_gpu: bool) -> None:
        super().__init__(torch, compute)
        self.can_wait = not (on_gpu and torch.cuda.is_current_stream_capturing())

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
