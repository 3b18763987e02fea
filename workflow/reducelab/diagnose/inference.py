"""From a file and the user's flags to a launch. A flag beats the file, which beats a default."""

import re
from dataclasses import dataclass, replace

from reducelab.catalogue.validation import unknown
from reducelab.data.datafile import DataFile
from reducelab.diagnose import options as defaults
from reducelab.diagnose.findings import NotRun
from reducelab.diagnose.kernel import Kernel
from reducelab.diagnose.options import Options
from reducelab.diagnose.reading.builtins import BLOCK
from reducelab.diagnose.reading.device_code import device_code
from reducelab.diagnose.reading.terms import mentions
from reducelab.diagnose.roles import INPUTS, Roles
from reducelab.diagnose.setup import Setup
from reducelab.diagnose.stages import FILE, GIVEN, GUESSED, KERNEL, StageReader
from reducelab.errors import UserError
from reducelab.numerics.floats import FLOAT_FORMATS
from reducelab.ops.files import file_input
from reducelab.ops.inputs import Input


@dataclass(frozen=True)
class Inference:
    kernels: tuple[Kernel, ...]
    roles: tuple[Roles, ...]
    setup: Setup
    data: Input | None  # None for a kernel with no input
    origins: dict[str, str]  # of n, length, block, grid, shared, bins, answer and then-block

    def guessed(self, what: str) -> bool:
        return self.origins.get(what) == GUESSED


def code_of(kernels: list[Kernel]) -> str:
    names = [word for kernel in kernels for word in re.findall(r"\w+", kernel.name)]
    return device_code(kernels[0].unit, [kernel.item for kernel in kernels], names)


def compiler_flags(backend: str, options: Options) -> tuple[str, ...]:
    # nvcc lets device code use constexpr functions and constants that are not marked for it.
    own = ("--device-as-default-execution-space",) if backend == "cuda" else ()
    return (*own, *options.flags)


def infer(kernels: list[Kernel], options: Options) -> Inference:
    known = {name for k in kernels for name in (*(p.name for p in k.parameters), *k.variables)}
    for name in options.arguments.keys() - known:
        raise UserError(f"--arg: {unknown('argument', name, known)}")
    own = {p.name for p in kernels[0].parameters}
    later = {p.name for kernel in kernels[1:] for p in kernel.parameters} - own
    given = {name: value for name, value in options.arguments.items() if name not in later}
    first = StageReader(kernels[0], options, given, options.op)
    readers, stages = [first], [first.first_stage()]
    if len(kernels) > 1:
        given = {name: value for name, value in options.arguments.items() if name not in own}
        readers.append(StageReader(kernels[1], options, given, "sum"))
        stages.append(readers[1].second_stage(first, stages[0]))
    last = readers[-1]
    floats = {dtype for kernel in kernels for dtype in kernel.float_dtypes}
    backend = kernels[0].unit.program.backend
    setup = Setup(
        backend,
        code_of(kernels),
        first.roles.op,
        tuple(stages),
        first.n,
        first.bins if first.roles.op == "scatter" else None,
        last.roles.buffers.get(last.roles.holder) or last.qualified(last.roles.holder),
        replace(last.roles.result, lanes=1, pointers=0),
        options.answer or first.roles.layouts[0],
        min(floats, key=lambda dtype: FLOAT_FORMATS[dtype].precision, default=None),
        " ".join(dict.fromkeys(line for reader in readers for line in reader.resets())),
        compiler_flags(backend, options),
        options.arch and options.arch.replace("sm_", "compute_"),
        fixed_n=first.fixed_n or not (len(stages) == 1 or stages[1].takes_length),
        fixed_block=bool(first.pinned_block)
        or first.origins["block"] == FILE
        or any(
            a.role == "local" and not mentions(str(a.value), "block") for a in stages[0].arguments
        ),
        room="one" if options.answer else _room(kernels[0], first.roles),
        uses_local=any("__shared__" in kernel.words for kernel in kernels),
        overwrites_input=any(
            kernels[0].flow.writes(name)
            for name, role in first.roles.buffers.items()
            if role in INPUTS
        ),
    )
    _check_supported(setup, kernels, last.roles)
    data = _data(setup, options)
    origins = first.origins | {"answer": GIVEN if options.answer else KERNEL}
    setup = replace(setup, bins=data.bins if data else None)
    return Inference(tuple(kernels), tuple(r.roles for r in readers), setup, data, origins)


def _room(kernel: Kernel, roles: Roles) -> str:
    """The most that the kernel's writes could span, if no one layout is certain."""
    indices = [write.index for write in kernel.flow.writes(roles.holder)]
    if len(roles.layouts) == 1 or roles.buffers.get(roles.holder) != "out":
        return "one"
    return "thread" if any(BLOCK in index for index in indices) else "one"


def _check_supported(setup: Setup, kernels: list[Kernel], last: Roles) -> None:
    types = {role: argument.type for role, argument in setup.inputs.items()}
    x, problem = types.get("x"), None
    if setup.n > defaults.MAX_N:
        raise UserError(f"n is {setup.n:,}, and the limit of a check is {defaults.MAX_N:,}.")
    if setup.threads > defaults.MAX_THREADS:
        raise UserError(f"The launch has {setup.threads:,} threads; the limit is 2^30.")
    if setup.backend == "opencl" and any(type_.lanes == 3 for type_ in types.values()):
        message = f"{kernels[0].name} cannot be checked: OpenCL pads a vector of three to four."
        raise NotRun("unsupported", message, "Take plain numbers, with vload3.", kernels[0].place)
    if x and setup.n % x.lanes and not setup.first.takes_elements:
        raise UserError(
            f"The kernel reads {x.lanes} elements at a time, so n must be a multiple of {x.lanes}."
        )
    if place := next(filter(None, (kernel.flow.grid_sync for kernel in kernels)), None):
        cure = "Split it at the barrier into two kernels, and give --kernel and --then."
        raise NotRun("unsupported", "A grid-wide barrier needs a cooperative launch.", cure, place)
    unset = [
        name
        for kernel in kernels
        for name in kernel.set_by_host
        if not any(other.flow.writes(name) for other in kernels)
    ]
    if unset:
        message = f"The kernel reads {unset[0]}, which the host sets, and no host code is run."
        cure = f"Make {unset[0]} an argument, or give it its value where it is declared."
        raise NotRun("unsupported", message, cure, kernels[0].place)
    if x and "y" in types and x.dtype != types["y"].dtype:
        problem = f"its factors are of two types, {x} and {types['y']}"
    elif "index" in types and types["index"].is_float:
        problem = "it works out its bins from floats"
    elif x and x.is_float and not setup.result.is_float:
        problem = f"it turns {x} values into an {setup.result} result"
    elif not setup.result.is_float and setup.result.itemsize < 4:
        problem = f"its result is {setup.result}"
    elif last.result.lanes > 1 and (setup.collected or setup.bins or len(kernels) > 1):
        problem = f"its result is a vector, {last.result}"
    elif x and x.dtype == "bool":
        problem = "its input is bool"
    if problem:
        message = f"{kernels[0].name} cannot be checked: {problem}."
        raise NotRun("unsupported", message, place=kernels[0].place)


def _data(setup: Setup, options: Options) -> Input | None:
    if not setup.inputs:
        if options.expect is None:
            raise NotRun(
                "ambiguous",
                f"{setup.first.kernel} has no input, so its true total is not known.",
                "Give the total with --expect X, and the launch with --grid and --block.",
            )
        return None
    if options.expect is not None:
        raise UserError("--expect is for a kernel with no input. Give this one's with --data.")
    index_dtype = setup.problem.index_dtype
    if not isinstance(options.data, DataFile):
        x = setup.inputs.get("x")
        default = defaults.BYTE_DATA if x and x.type.itemsize == 1 else defaults.DEFAULT_DATA
        dataset = (options.data or default) if x else "ones"
        return Input(
            setup.op,
            dataset,
            setup.dtype,
            setup.n,
            setup.bins,
            options.skew,
            index_dtype,
            options.seed,
        )
    file = options.data
    if "x" not in setup.inputs:
        raise UserError("The kernel counts, and takes no values. Choose its indices with --skew.")
    bins = options.bins if file.index else setup.bins
    data = file_input(setup.op, file, bins, options.skew, index_dtype, options.seed)
    if data.dtype != setup.dtype:
        raise UserError(
            f"{file.label} holds {data.dtype}, and the kernel takes {setup.inputs['x'].type}. "
            f"To convert the data, give --dtype {setup.dtype}."
        )
    if data.n != setup.n:
        raise UserError(f"{file.label} has {data.n:,} values, and --n is {setup.n:,}.")
    return data
