"""A CuPy call as an operation."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from reducelab.backends.arrays import view
from reducelab.backends.cuda import toolkit
from reducelab.backends.operation import Operation, Request, call_operation
from reducelab.errors import Unavailable


def arrays(request: Request) -> list[Any]:
    """The operation's inputs, in order, with no copy."""
    problem = request.problem
    return [
        view("cupy", request.inputs[role], dtype, problem.array_shape(role))
        for role, dtype in problem.input_dtypes().items()
    ]


def operation(call: Callable[[], Any], accumulator: str, result_dtype: str) -> Operation:
    return call_operation(call, lambda result: result.get().reshape(-1), accumulator, result_dtype)


def cublas() -> Any:
    try:
        toolkit.library("cublas")
        return import_module("cupy.cublas")
    except (ImportError, toolkit.Missing):
        raise Unavailable(f"cuBLAS for CUDA {toolkit.major()} is not installed") from None
