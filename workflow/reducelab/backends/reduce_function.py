"""A kernel.py's function `reduce` as an operation."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from reducelab.backends import BACKENDS, arrays
from reducelab.backends.operation import Operation, Request, working_inputs
from reducelab.backends.script_errors import refusal
from reducelab.catalogue.planner import Planner
from reducelab.catalogue.script_lines import described
from reducelab.errors import CompileError, KernelError
from reducelab.numerics.dtypes import DTYPES, FLOATS, Array
from reducelab.ops import OPS


def reduce_operation(request: Request, reduce: Callable[..., Any]) -> Operation:
    """Calls it once, which compiles it and shows what it returns."""
    device, variant, problem = request.device, request.variant, request.problem
    assert variant.script and variant.arrays
    script, backend = variant.script, BACKENDS[device.info.backend]
    planner = Planner(variant, problem, device.info.limits, request.shape, None)  # for `requires`
    buffers, restore = working_inputs(request)
    arguments = {
        role: arrays.view(variant.arrays, buffers[role], dtype, problem.array_shape(role))
        for role, dtype in problem.input_dtypes().items()
    }
    arguments |= {name: getattr(problem, name) for name in OPS[problem.op].arguments}
    code = getattr(inspect.unwrap(reduce), "__code__", None)
    line = code.co_firstlineno if code and code.co_filename == str(script) else None
    if complaint := _signature_fault(reduce, arguments, variant.values):
        raise CompileError(described(TypeError(complaint), script, line))
    call = partial(backend.whole_call(), partial(reduce, *arguments.values(), **variant.values))
    result: Any = None
    dtypes = list(FLOATS if problem.dtype in FLOATS else DTYPES)

    def enqueue() -> None:
        nonlocal result
        try:
            result = call()
        except (Exception, SystemExit) as error:
            raise RuntimeError(described(error, script, line)) from error

    def fetch() -> Array:
        try:
            device.finish()
            return _cells(result, problem.array_shape("out"), dtypes)
        except Exception as error:
            raise RuntimeError(described(error, script, line)) from error

    # A failure now is one row. A later one ends the process, and is traced as any crash is.
    try:
        restore()
        enqueue()
        dtypes = [fetch().dtype.name]
    except RuntimeError as failure:
        try:
            device.finish()
        except Exception:
            raise failure from failure.__cause__  # the device is lost, for every variant
        raise refusal(failure.__cause__ or failure, str(failure), KernelError) from None
    stated = variant.manifest["accumulator"] != "input"
    accumulator = planner.types["accumulator"] if stated else "its own"
    return Operation(
        enqueue,
        fetch,
        variant.manifest.get("accumulator_name", accumulator),
        dtypes[0],
        on_host=backend.on_host,
        restore=restore,
    )


def _signature_fault(
    reduce: Callable[..., Any], arguments: Mapping[str, Any], values: Mapping[str, Any]
) -> str | None:
    with suppress(ValueError):  # a compiled function may have no signature to read
        try:
            inspect.signature(reduce).bind(*arguments, **values)
        except TypeError as error:
            wanted = ", ".join([*arguments, *(f"{name}=..." for name in values)])
            return f"it must take the call reduce({wanted}): {error}"
    return None


def _cells(result: Any, shape: tuple[int, ...], dtypes: list[str]) -> Array:
    array = arrays.to_numpy(result)
    if array is None:
        raise TypeError(f"reduce returned {type(result).__name__}, not an array or a number")
    if array.shape not in (shape, shape or (1,)):
        wanted = f"shape {shape}" if shape else "one number"
        raise ValueError(f"reduce returned shape {array.shape}, not {wanted}")
    if array.dtype.name not in dtypes:
        raise TypeError(f"reduce returned {array.dtype}, not {' or '.join(dtypes)}")
    return array.astype(DTYPES[array.dtype.name], copy=False).reshape(-1)
