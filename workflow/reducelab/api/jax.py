"""JAX arrays. One with values is read in place; under a transform, JAX calls back to the host."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from reducelab.api import dlpack, numpy
from reducelab.api.libraries import DTYPE_NAMES
from reducelab.api.reduction import MAX_BINS, TYPES, Reduction, Request, dtype_name, reduction_of
from reducelab.numerics.conversion import as_array

NAME = "JAX"
PARTNERS = ("NumPy",)


def copy(array: Any) -> Any:
    return jnp.array(array)  # the caller may donate the original


def reduce(request: Request, arrays: Sequence[Any], bins: int | None, device: object) -> Any:
    function = request[0]
    traced = any(isinstance(array, jax.core.Tracer) for array in arrays)
    if function == "segments":
        return None if traced else dlpack.reduce_borrowed(request, _readable(arrays), bins, None)
    if len(arrays) > 1 and not isinstance(arrays[1], jax.Array):
        function, arrays = (
            function.replace("grouped", "segment"),
            _both_in_jax(arrays[0], arrays[1], bins),
        )
    dtypes = [DTYPE_NAMES.get(array.dtype) or str(array.dtype) for array in arrays[:2]]
    r = reduction_of(request, dtypes, [array.shape for array in arrays[:2]], bins)
    result = dtype_name(jax.dtypes.canonicalize_dtype(TYPES[r.result_dtype]))
    if result != r.result_dtype and request[3] is not None:
        raise TypeError(f"JAX has no {r.result_dtype} unless jax_enable_x64 is set")
    if traced:
        request = function.replace("grouped", "segment"), request[1], request[2], result
        return _traced(request, r._replace(result_dtype=result), device, *arrays[:2])
    request = function, request[1], request[2], result
    out, x = dlpack.reduce_borrowed(request, _readable(arrays), bins, device), arrays[0]
    if isinstance(out, np.ndarray | np.generic):
        return jnp.asarray(np.asarray(out), device=_only_device(x) if x.committed else None)
    return jnp.from_dlpack(dlpack.lendable(out))


def _both_in_jax(x: Any, other: Any, bins: int | None) -> tuple[Any, Any]:
    """JAX would narrow 64-bit values silently."""
    other = as_array(other)
    if bins is not None and other.dtype.kind in "iu":
        other = np.clip(other.astype(np.int64), -1, MAX_BINS).astype(np.int32)
    elif other.dtype != x.dtype:
        raise TypeError(f"the first array is {x.dtype} but the second is {other.dtype}")
    return x, jnp.asarray(other, device=None if isinstance(x, jax.core.Tracer) else _only_device(x))


def _only_device(array: Any) -> Any:
    return array.device if len(array.devices()) == 1 else None


def borrow(array: Any) -> Any:
    if isinstance(array, jax.core.Tracer):
        raise TypeError("a traced array has no values; call this outside jax.jit, grad and vmap")
    return dlpack.borrow(*_readable([array]))


def _readable(arrays: Sequence[Any]) -> Sequence[Any]:
    """Shards, and arrays on other accelerators, are gathered on the host."""
    devices = [_only_device(array) for array in arrays[:2]]
    if all(device and "cuda" in str(device).lower() for device in devices):
        return arrays
    return [np.asarray(array) for array in arrays]


@partial(jax.custom_vjp, nondiff_argnums=(0, 1, 2))
def _traced(request: Request, r: Reduction, device: object, *arrays: Any) -> Any:
    def on_host(*values: Any) -> Any:
        return np.asarray(numpy.reduce(request, [*map(np.asarray, values)], r.bins, device))

    result = jax.ShapeDtypeStruct(r.out_shape, TYPES[r.result_dtype])
    return jax.pure_callback(on_host, result, *arrays, vmap_method="sequential")


def _forward(request: Request, r: Reduction, device: object, *arrays: Any) -> tuple[Any, Any]:
    return _traced(request, r, device, *arrays), arrays if r.op == "dot" else arrays[1:]


def _backward(
    request: Request, r: Reduction, device: object, saved: Sequence[Any], grad: Any
) -> tuple[Any, ...]:
    dtype, grad = TYPES[r.dtype], jnp.asarray(grad)
    if r.of_integers:
        return (None,) * (1 + (r.op != "sum"))
    if r.bins is not None:
        return grad.astype(dtype)[saved[0]].reshape(r.shape), None
    grad = grad.reshape([1 if k in r.axes else length for k, length in enumerate(r.shape)])
    wide = jnp.promote_types(grad.dtype, dtype)
    if r.mean:  # 16 bits cannot hold the number of terms
        grad = grad.astype(jnp.promote_types(wide, jnp.float32)) / float(r.terms)
    if r.op == "sum":
        return (jnp.broadcast_to(grad.astype(dtype), r.shape),)

    def of(own: Any, other: Any) -> Any:
        other = jnp.broadcast_to(other.reshape(r.aligned(other.shape)), r.shape).astype(wide)
        repeated = tuple(k for k, n in enumerate(r.aligned(own.shape)) if n != r.shape[k])
        if not repeated:
            return (grad * other).astype(dtype).reshape(own.shape)
        total = reduce(("dot", repeated, False, r.dtype), (grad.astype(wide), other), None, device)
        return total.reshape(own.shape)

    return of(*saved), of(*saved[::-1])


_traced.defvjp(_forward, _backward)
