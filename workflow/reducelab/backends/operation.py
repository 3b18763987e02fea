"""A variant made ready to run on one input: our kernels and the libraries behind one interface."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from reducelab.backends import BACKENDS, arrays
from reducelab.backends.protocol import Buffer, Device
from reducelab.backends.script_errors import refusal
from reducelab.catalogue.launch import LaunchPlan, Shape, check_dtype
from reducelab.catalogue.plan_launch import plan_launch
from reducelab.catalogue.script_lines import described
from reducelab.catalogue.scripts import load_script
from reducelab.catalogue.sources import bare_names
from reducelab.catalogue.variants import Variant
from reducelab.errors import CompileError
from reducelab.numerics.dtypes import DTYPES, Array
from reducelab.ops.problem import Problem


@dataclass(frozen=True)
class Request:
    device: Device
    variant: Variant
    problem: Problem
    inputs: Mapping[str, Buffer]
    shape: Shape = field(default_factory=Shape)
    allocator: Callable[[str, int], Buffer] | None = None  # of a kernel's buffers, by name and size

    def allocate(self, name: str, nbytes: int) -> Buffer:
        return self.allocator(name, nbytes) if self.allocator else self.device.allocate(nbytes)

    def plan(self) -> LaunchPlan:
        limits = self.device.info.limits
        return plan_launch(self.variant, self.problem, limits, self.shape, self.device)


@dataclass(frozen=True)
class Operation:
    enqueue: Callable[[], object]  # the whole operation: clearing, every stage, the last rounding
    fetch: Callable[[], Array]  # waits, and gives the answer's cells or the partials
    accumulator: str
    result_dtype: str
    flags: str | None = None
    block: int | None = None
    grid: int | None = None
    on_host: bool = False  # runs in the calling thread, so the host's clock times it
    restore: Callable[[], object] = lambda: None  # undoes damage to the input; not timed
    buffers: Mapping[str, Buffer] = field(default_factory=dict)  # a kernel's, by name

    def run(self) -> Array:
        self.restore()
        self.enqueue()
        return self.fetch()


def load_libraries(variants: Sequence[Variant]) -> None:
    """Import what the variants need, which for PyTorch takes seconds. No device is touched."""
    for variant in variants:
        if variant.script:
            BACKENDS[variant.backend].prepare()
            with suppress(Exception):  # `make_operation` meets it again, for that variant's row
                _function(variant)


def _function(variant: Variant) -> Callable[..., Any]:
    """Its kernel.py's `reduce`, or its `make`."""
    assert variant.script
    try:
        if variant.arrays:
            arrays.load(variant.arrays)
        names = load_script(variant.script)
    except (Exception, SystemExit) as error:
        raise refusal(error, described(error, variant.script), CompileError) from None
    name = "reduce" if variant.arrays else "make"
    if not callable(names.get(name)):
        hint = "" if variant.arrays else "; for `reduce`, say `arrays:` in kernel.yaml"
        raise CompileError(f"{variant.script.name} has no function {name}{hint}")
    function: Callable[..., Any] = names[name]
    return function


def make_operation(request: Request) -> Operation:
    """Raises NotMeasured where the variant cannot run on this problem and device."""
    variant = request.variant
    check_dtype(variant, request.problem.dtype)
    if not variant.script:
        return kernel_operation(request)
    function = _function(variant)
    if variant.arrays:
        from reducelab.backends.reduce_function import reduce_operation  # it imports this module

        return reduce_operation(request, function)
    try:
        operation: Operation = function(request)
    except ImportError as error:
        raise refusal(error, described(error, variant.script), CompileError) from None
    return operation


def working_inputs(request: Request) -> tuple[dict[str, Buffer], Callable[[], None]]:
    """The buffers that a variant reads, and the call that fills them if they are its own."""
    buffers = dict(request.inputs)
    copies: list[Callable[[], object]] = []
    if request.variant.manifest.get("overwrites_input"):
        for role, nbytes in request.problem.input_bytes().items():
            buffers[role] = request.allocate(role, nbytes)
            copies.append(partial(request.device.copy, buffers[role], request.inputs[role], nbytes))
    return buffers, partial(_call_each, copies)


def call_operation(
    call: Callable[[], Any], read: Callable[[Any], Array], accumulator: str, result_dtype: str
) -> Operation:
    """A library call that returns a new array on the device. `read` fetches its cells."""
    result: Any = None

    def enqueue() -> None:
        nonlocal result
        result = call()

    return Operation(enqueue, lambda: read(result), accumulator, result_dtype)


def kernel_operation(request: Request) -> Operation:
    device = request.device
    plan = request.plan()
    buffers, restore = working_inputs(request)
    buffers |= {name: request.allocate(name, each.nbytes) for name, each in plan.buffers.items()}
    steps: list[Callable[[], object]] = []
    for name, scratch in plan.buffers.items():
        # All ones is NaN or -1: reading a cell that nothing wrote cannot pass for a zero.
        device.fill(buffers[name], scratch.nbytes, 0 if scratch.clear == "once" else 0xFF)
        if scratch.clear == "always":
            steps.append(partial(device.fill, buffers[name], scratch.nbytes))
    for launch in plan.launches:
        args = [buffers[arg] if isinstance(arg, str) else arg for arg in launch.args]
        steps.append(device.bind(launch, args))
    return Operation(
        enqueue=partial(_call_each, steps),
        fetch=partial(device.read, buffers["out"], DTYPES[plan.result_dtype], plan.out_cells),
        accumulator=plan.accumulator,
        result_dtype=plan.result_dtype,
        flags=bare_names(" ".join(device.flags(plan.launches[0]))) if plan.launches else None,
        block=plan.block,
        grid=plan.grid,
        on_host=BACKENDS[device.info.backend].on_host,
        restore=restore,
        buffers=buffers,
    )


def _call_each(steps: list[Callable[[], object]]) -> None:
    for step in steps:
        step()
