"""A variant made ready to run on one input: our kernels and the libraries behind one interface."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from reducelab.backends import BACKENDS
from reducelab.backends.protocol import Buffer, Device
from reducelab.catalogue.launch import LaunchPlan, Shape, check_dtype
from reducelab.catalogue.plan_launch import plan_launch
from reducelab.catalogue.scripts import load_script
from reducelab.catalogue.sources import bare_names
from reducelab.catalogue.variants import Variant
from reducelab.errors import CompileError, Unavailable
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
                load_script(variant.script)


def make_operation(request: Request) -> Operation:
    """Raises NotMeasured where the variant cannot run on this problem and device."""
    check_dtype(request.variant, request.problem.dtype)
    if not (script := request.variant.script):
        return kernel_operation(request)
    try:
        names = load_script(script)
        if "make" not in names:
            raise CompileError(f"{script.name} has no function make")
        operation: Operation = names["make"](request)
    except ModuleNotFoundError as error:
        raise Unavailable(f"{error.name} is not installed") from None
    except ImportError as error:
        raise Unavailable(f"a library does not load: {error}") from None
    return operation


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
    device, problem = request.device, request.problem
    plan = request.plan()
    allocate = request.allocator or (lambda _, nbytes: device.allocate(nbytes))
    buffers = dict(request.inputs)
    steps: list[Callable[[], object]] = []
    restores: list[Callable[[], object]] = []
    if request.variant.manifest.get("overwrites_input"):
        for role, nbytes in problem.input_bytes().items():
            buffers[role] = allocate(role, nbytes)
            restores.append(partial(device.copy, buffers[role], request.inputs[role], nbytes))
    buffers |= {name: allocate(name, scratch.nbytes) for name, scratch in plan.buffers.items()}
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
        restore=partial(_call_each, restores),
        buffers=buffers,
    )


def _call_each(steps: list[Callable[[], object]]) -> None:
    for step in steps:
        step()
