"""A PyTorch call as an operation."""

from collections.abc import Callable
from typing import Any

import torch

from reducelab.backends.arrays import view
from reducelab.backends.operation import Operation, Request, call_operation
from reducelab.catalogue.launch import HALVES
from reducelab.numerics.dtypes import DTYPES


def tensors(request: Request) -> list[Any]:
    """The operation's inputs, in order, with no copy."""
    problem = request.problem
    return [
        view("torch", request.inputs[role], dtype, problem.array_shape(role))
        for role, dtype in problem.input_dtypes().items()
    ]


def operation(call: Callable[[], Any], accumulator: str, result_dtype: str) -> Operation:
    def read(result: Any) -> Any:
        return result.reshape(-1).view(torch.uint8).cpu().numpy().view(DTYPES[result_dtype])

    return call_operation(call, read, accumulator, result_dtype)


def widened(dtype: str) -> str:
    """What PyTorch's reductions add in."""
    return "float32" if dtype in HALVES else dtype


def index_add(request: Request, deterministic: bool) -> Callable[[], Any]:
    (x, index), shape = tensors(request), request.problem.shape
    # The mode also fills fresh memory with NaN, a debugging aid that is no part of the sum.
    torch.utils.deterministic.fill_uninitialized_memory = False

    def call() -> Any:
        # The public switch imports the compiler stack, and would be timed too.
        torch._C._set_deterministic_algorithms(deterministic)
        try:
            return x.new_zeros(shape).index_add_(0, index, x)
        finally:
            torch._C._set_deterministic_algorithms(False)

    return call


def compiled(function: Callable[..., Any]) -> Any:
    """Under torch.compile, with kernels made for each size and never the eager fallback."""
    limits = torch._dynamo.config
    limits.recompile_limit = limits.accumulated_recompile_limit = 4096
    # A pool of compiling processes would compete with the timing, and outlive a killed worker.
    # What autotuning chose while other processes were compiling on the card is not kept.
    options = {"compile_threads": 1, "autotune_local_cache": False}
    return torch.compile(function, dynamic=False, fullgraph=True, options=options)
