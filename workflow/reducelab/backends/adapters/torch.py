"""PyTorch's `sum`, `dot`, `index_add_` (plain and deterministic) and `bincount`."""

from collections.abc import Callable
from typing import Any, cast

from reducelab.backends.operation import Operation, Request
from reducelab.catalogue.launch import HALVES
from reducelab.errors import Unavailable, Unsupported
from reducelab.numerics.dtypes import DTYPES, Array


def make(request: Request) -> Operation:
    try:
        import torch
    except ImportError:
        raise Unavailable("PyTorch is not installed") from None
    if not torch.cuda.is_available():
        raise Unavailable("this build of PyTorch cannot use the GPU")
    problem = request.problem
    tensors = {
        role: torch.from_dlpack(request.inputs[role])[: problem.n * dtype.itemsize].view(
            getattr(torch, dtype.name)
        )
        for role, dtype in problem.input_dtypes().items()
    }
    call, accumulator, result_dtype = _choose(torch, request, tensors)
    result: Any = None

    def enqueue() -> None:
        nonlocal result
        result = call()

    def fetch() -> Array:
        raw = result.reshape(-1).view(torch.uint8).cpu().numpy()
        return cast(Array, raw.view(DTYPES[result_dtype]))

    return Operation(enqueue, fetch, accumulator, result_dtype)


def _choose(
    torch: Any, request: Request, tensors: dict[str, Any]
) -> tuple[Callable[[], Any], str, str]:
    """The call, its accumulator and its result's type."""
    problem, dtype, x = request.problem, request.problem.dtype, tensors["x"]
    widened = "float32" if dtype in HALVES else dtype
    if problem.op == "sum":
        return (x.sum, "int64", "int64") if dtype == "int32" else (x.sum, widened, dtype)
    if problem.op == "dot":
        if problem.n >= 2**31:
            raise Unsupported("torch.dot takes fewer than 2^31 elements")
        return lambda: torch.dot(x, tensors["y"]), widened, dtype
    index = tensors["index"]
    if request.variant.name == "torch_bincount":
        if problem.n == 0:
            raise Unsupported("torch.bincount gives integers for empty input")
        return lambda: torch.bincount(index, x, problem.bins), dtype, dtype
    deterministic = request.variant.name == "torch_deterministic"
    # The mode also fills fresh memory with NaN, a debugging aid that is no part of the sum.
    torch.utils.deterministic.fill_uninitialized_memory = False

    def index_add() -> Any:
        # The public switch imports the compiler stack, and would be timed too.
        torch._C._set_deterministic_algorithms(deterministic)
        try:
            return x.new_zeros(problem.bins).index_add_(0, index, x)
        finally:
            torch._C._set_deterministic_algorithms(False)

    return index_add, widened if deterministic else dtype, dtype
