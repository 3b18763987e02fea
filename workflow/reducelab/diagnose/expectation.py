"""Judging a kernel with no input against a given total. It takes no probes, so it is widened."""

import math
import re
from dataclasses import replace

from reducelab.diagnose import cures
from reducelab.diagnose.findings import Check, Finding, NotRun, Number, Report, figure
from reducelab.diagnose.lab import Lab
from reducelab.diagnose.reading.types import Type
from reducelab.diagnose.samples import OWN
from reducelab.diagnose.setup import Argument, Setup
from reducelab.errors import NotMeasured
from reducelab.isolation.worker import WorkerLost
from reducelab.numerics.bounds import spacing, worst_case
from reducelab.numerics.floats import FLOAT_FORMATS

NAME = "the same kernel in float64"
# An OpenCL float atomic is a loop on integers of the same size, so those widen with it.
OPENCL_WORDS = {
    **{
        f"{as_}{old}": f"{as_}{new}"
        for as_ in ("", "as_")
        for old, new in (("float", "double"), ("int", "long"), ("uint", "ulong"))
    },
    **{f"atomic_{name}": f"atom_{name}" for name in ("cmpxchg", "xchg", "or", "add", "inc")},
}
OPENCL_PRAGMAS = "".join(
    f"#pragma OPENCL EXTENSION cl_khr_{name} : enable\n"
    for name in ("fp64", "int64_base_atomics", "int64_extended_atomics")
)


def widened(setup: Setup) -> Setup | None:
    """The same source with float spelt double, where that keeps its meaning."""
    bit_tricks = re.search(r"atomicCAS|atomicExch|float_as_|asm\b", setup.code)
    if setup.result.dtype != "float32" or (setup.backend == "cuda" and bit_tricks):
        return None
    words, dtypes = {"float": "double"}, {"float32": "float64"}
    if setup.backend == "opencl":
        words, dtypes = OPENCL_WORDS, dtypes | {"int32": "int64", "uint32": "uint64"}

    def widen(argument: Argument) -> Argument:
        type_ = replace(argument.type, dtype=dtypes.get(argument.type.dtype, argument.type.dtype))
        return replace(argument, type=type_)

    code = re.sub(r"\w+", lambda word: words.get(word[0], word[0]), setup.code)
    code = OPENCL_PRAGMAS + code if setup.backend == "opencl" else code
    stages = tuple(replace(s, arguments=tuple(map(widen, s.arguments))) for s in setup.stages)
    return replace(setup, code=code, stages=stages, result=Type("float64")).with_local(2)


def judge(lab: Lab, setup: Setup, got: Number, expected: Number, report: Report) -> None:
    """The result differs from the expected total, and no checker found a fault."""
    wrong = Finding(
        "unknown", "Rounding cannot explain the difference.", "Check the launch, and --expect."
    )
    if not setup.result.is_float:
        report.findings.append(wrong)
        return
    form = FLOAT_FORMATS[setup.narrowest or setup.result.dtype]
    error, step = abs(got - expected), spacing(expected, form)
    if (double := _in_float64(lab, setup)) is not None:
        agrees = abs(double - expected) <= 2 * step
        report.checks.append(Check(NAME, "passed" if agrees else "failed"))
        report.evidence.append(f"With every float made a double, it gives {figure(double)}.")
        if not agrees:
            report.findings.append(wrong)
        elif got == 2.0 ** round(math.log2(abs(got) or 1)) and error > 16 * step and got < expected:
            message = f"The total stalls at {figure(got)}, where a term no longer moves it."
            report.findings.append(Finding("stagnation", message, cures.WIDEN))
        return
    report.checks.append(Check(NAME, "not-run", "the kernel cannot be widened"))
    # How many terms a thread adds is not known, so the bounds are for one and for very many.
    if error > worst_case(setup.threads << 20, abs(expected), form):
        report.findings.append(wrong)
    elif error > worst_case(setup.threads, abs(expected), form):
        message = (
            "Cannot tell: rounding explains the difference only if each thread adds many terms."
        )
        raise NotRun("ambiguous", message, "Let the kernel read its terms from an input.")
    else:
        report.evidence.append("The difference is within what rounding allows for so many terms.")


def _in_float64(lab: Lab, setup: Setup) -> float | None:
    if (wide := widened(setup)) is None:
        return None
    try:
        return float(lab.run(wide, OWN).result[0])
    except (NotMeasured, WorkerLost):
        return None
