"""Torch tensors: a CUDA tensor on torch's current stream, and a CPU tensor as a NumPy array."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from reducelab.backends.arrays import HOST, result_shape
from reducelab.backends.arrays import numpy as on_host
from reducelab.backends.cuda.discovery import INSTALL
from reducelab.catalogue.launch import Problem
from reducelab.errors import OutOfMemory

NAME = "torch"


def describe(array: Any) -> tuple[str, tuple[int, ...], str]:
    if array.layout != torch.strided or array.device.type not in ("cpu", "cuda"):
        raise TypeError(
            f"expected a dense CPU or CUDA tensor, not {array.layout} on {array.device}"
        )
    place = str(array.device) if array.is_cuda else HOST
    return str(array.dtype).removeprefix("torch."), tuple(array.shape), place


def reduce(problem: Problem, arrays: Sequence[Any], device: str | None) -> Any:
    result_dtype = getattr(torch, problem.result_dtype or problem.dtype)
    tensors = [array.detach().resolve_neg() for array in arrays]
    if tensors[0].is_cuda:
        return _on_cuda(problem, tensors, result_dtype)
    # By way of integers, because torch will not hand a bfloat16 to NumPy.
    as_integers = {2: torch.int16, 4: torch.int32, 8: torch.int64}
    views = [
        tensor.view(as_integers[dtype.itemsize]).numpy().view(dtype)
        for tensor, dtype in zip(tensors, problem.input_dtypes().values(), strict=True)
    ]
    result = np.array(on_host.reduce(problem, views, device))
    return torch.from_numpy(result.view(f"i{result.itemsize}")).view(result_dtype)


def _on_cuda(problem: Problem, tensors: Sequence[Any], result_dtype: Any) -> Any:
    try:
        import cupy
    except ImportError as error:
        raise ImportError(f"CUDA tensors need CuPy: {INSTALL}") from error
    from reducelab.backends.arrays import pointers

    place = tensors[0].device

    def allocate(nbytes: int) -> tuple[object, int]:
        memory = torch.empty(nbytes, dtype=torch.uint8, device=place)
        return memory, memory.data_ptr()

    try:
        if not all(_is_column_major(tensor) for tensor in tensors):
            tensors = [tensor.contiguous() for tensor in tensors]
        out = torch.empty(result_shape(problem), dtype=result_dtype, device=place)
        addresses = [tensor.data_ptr() for tensor in (*tensors, out)]
        with cupy.cuda.Device(place.index):
            stream = torch.cuda.current_stream(place).cuda_stream
            pointers.reduce(place.index, stream, problem, addresses, allocate)
    except torch.cuda.OutOfMemoryError as error:
        raise OutOfMemory(str(error)) from None
    return out


def _is_column_major(tensor: Any) -> bool:
    """The order cannot change an exact result, so such tensors need no copy either."""
    return tensor.ndim > 1 and bool(tensor.permute(*reversed(range(tensor.ndim))).is_contiguous())
