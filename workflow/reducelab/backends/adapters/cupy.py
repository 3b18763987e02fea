"""CuPy's `sum`, `add.at` and `bincount`, and cuBLAS's dot, which `cupy.dot` is not."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, cast

import cupy

from reducelab.backends.cuda import toolkit
from reducelab.backends.cuda.device import typed_inputs
from reducelab.backends.operation import Operation, Request
from reducelab.errors import Unavailable, Unsupported
from reducelab.numerics.dtypes import Array


def make(request: Request) -> Operation:
    problem = request.problem
    if problem.dtype == "bfloat16" and int(cupy.__version__.partition(".")[0]) < 14:
        raise Unsupported("bfloat16 needs CuPy 14")
    call, accumulator, result_dtype = _choose(request)
    result: Any = None

    def enqueue() -> None:
        nonlocal result
        result = call()

    def fetch() -> Array:
        return cast(Array, result.get().reshape(-1))

    return Operation(enqueue, fetch, accumulator, result_dtype)


def _choose(request: Request) -> tuple[Callable[[], Any], str, str]:
    """The call, its accumulator and its result's type."""
    problem, dtype = request.problem, request.problem.dtype
    arrays = typed_inputs(problem, request.inputs)
    x = arrays["x"]
    if problem.op == "sum":
        result_dtype = "int64" if dtype == "int32" else dtype
        accumulator = {"float16": "float32", "bfloat16": "CuPy's own"}.get(dtype, result_dtype)
        return x.sum, accumulator, result_dtype
    if problem.op == "dot":
        if problem.n >= 2**31:
            raise Unsupported("CuPy calls cuBLAS with a 32-bit length")
        return partial(_cublas().dot, x, arrays["y"]), dtype, dtype
    index = arrays["index"]
    if request.variant.name == "cupy_bincount":
        if problem.n == 0:
            raise Unsupported("cupy.bincount does not take empty input with weights")
        return lambda: cupy.bincount(index, x, problem.bins), "float64", "float64"

    def add_at() -> Any:
        out = cupy.zeros(problem.bins, x.dtype)
        cupy.add.at(out, index, x)
        return out

    return add_at, dtype, dtype


def _cublas() -> Any:
    try:
        toolkit.library("cublas")
        return import_module("cupy.cublas")
    except (ImportError, toolkit.Missing):
        raise Unavailable(f"cuBLAS for CUDA {toolkit.major()} is not installed") from None
