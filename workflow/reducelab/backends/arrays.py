"""An array library's view of a device's buffer, and the way back from its result to NumPy."""

import math
import os
import sys
from importlib import import_module
from typing import Any

import numpy as np

from reducelab.backends.protocol import Buffer
from reducelab.errors import Unavailable, Unsupported
from reducelab.numerics.dtypes import DTYPES, Array
from reducelab.ops.op import Extents


def load(library: str) -> None:
    """Import a library, ahead of any kernel.py that would start it with other settings."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # or JAX takes 75% of the card
    module = import_module(library)
    if library == "jax":
        module.config.update("jax_enable_x64", True)


def view(library: str, buffer: Buffer, dtype: np.dtype[Any], shape: Extents) -> Any:
    """The first elements of a buffer of the host or of CUDA, with no copy.

    They get their shape here, since JAX would copy them to reshape them.
    """
    return _VIEWS[library](buffer, dtype, shape)


def _numpy(buffer: Buffer, dtype: np.dtype[Any], shape: Extents) -> Any:
    return buffer[: math.prod(shape) * dtype.itemsize].view(dtype).reshape(shape)


def _cupy(buffer: Buffer, dtype: np.dtype[Any], shape: Extents) -> Any:
    import cupy

    if dtype.name == "bfloat16" and int(cupy.__version__.partition(".")[0]) < 14:
        raise Unsupported("bfloat16 needs CuPy 14")
    return cupy.ndarray(shape, dtype, buffer.data)


def _torch(buffer: Buffer, dtype: np.dtype[Any], shape: Extents) -> Any:
    import torch

    if not isinstance(buffer, np.ndarray) and not torch.cuda.is_available():
        raise Unavailable("this build of PyTorch cannot use the GPU")
    octets, wanted = torch.from_dlpack(buffer), getattr(torch, dtype.name)
    if 0 in shape:
        return octets.new_empty(shape, dtype=wanted)
    return octets[: math.prod(shape) * dtype.itemsize].view(wanted).view(shape)


def _jax(buffer: Buffer, dtype: np.dtype[Any], shape: Extents) -> Any:
    import jax

    if on_host := isinstance(buffer, np.ndarray):
        device = jax.devices("cpu")[0]
    else:
        try:
            device = jax.devices("cuda")[buffer.device.id]
        except RuntimeError as error:
            raise Unavailable(f"this build of JAX cannot use the GPU: {error}") from None
        buffer.device.use()  # JAX starts on every GPU, and may leave another one current
    jax.config.update("jax_default_device", device)  # for the arrays that the kernel makes
    if 0 in shape:
        return jax.device_put(np.empty(shape, dtype), device)
    if on_host:  # NumPy's DLPack lacks bfloat16
        return jax.device_put(_numpy(buffer, dtype, shape), device, may_alias=True)
    return jax.numpy.from_dlpack(_cupy(buffer, dtype, shape))


_VIEWS = {"numpy": _numpy, "cupy": _cupy, "torch": _torch, "jax": _jax}


def is_a(value: object, library: str, kind: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), kind, ()))


def to_numpy(result: Any) -> Array | None:
    """A copy of a number or of any library's array. None for anything else."""
    if is_a(result, "torch", "Tensor"):
        result = result.detach().to("cpu", copy=True)
        if str(result.dtype) == "torch.bfloat16":
            bits = result.view(sys.modules["torch"].int16)
            return np.asarray(bits.numpy()).view(DTYPES["bfloat16"])
        return np.asarray(result.numpy())
    if is_a(result, "cupy", "ndarray"):
        return np.asarray(result.get())
    if isinstance(result, np.ndarray | np.generic | int | float) or is_a(result, "jax", "Array"):
        return np.array(result)
    return None
