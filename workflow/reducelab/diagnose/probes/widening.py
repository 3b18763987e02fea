"""A kernel with no input takes no probes. It is widened, to tell rounding from a wrong total."""

import re
from contextlib import suppress
from dataclasses import replace

from reducelab.catalogue.sources import Source
from reducelab.diagnose.execute.observation import Stopped
from reducelab.diagnose.findings import Report, figure
from reducelab.diagnose.plan import Argument, Plan
from reducelab.diagnose.trials import Trials
from reducelab.diagnose.verdict import Evidence
from reducelab.errors import NotMeasured
from reducelab.numerics.bounds import spacing, worst_case
from reducelab.numerics.floats import FLOAT_FORMATS

# An OpenCL float atomic is a loop on integers of the same size, so those widen with it.
_PAIRS = (("float", "double"), ("int", "long"), ("uint", "ulong"))
OPENCL_WORDS = {f"{as_}{old}": f"{as_}{new}" for as_ in ("", "as_") for old, new in _PAIRS}
OPENCL_WORDS |= {f"atomic_{k}": f"atom_{k}" for k in ("cmpxchg", "xchg", "or", "add", "inc")}
OPENCL_PRAGMAS = "".join(
    f"#pragma OPENCL EXTENSION cl_khr_{name} : enable\n"
    for name in ("fp64", "int64_base_atomics", "int64_extended_atomics")
)


def widened(plan: Plan) -> Plan | None:
    """The same source with float spelt double, where that keeps its meaning."""
    source, is_cuda = plan.build.source, plan.backend == "cuda"
    if is_cuda and re.search(r"atomicCAS|atomicExch|float_as_(u?int)\b|asm\b", source.text):
        return None
    words = {"float": "double"} if is_cuda else OPENCL_WORDS
    dtypes = {"float32": "float64"} | ({} if is_cuda else {"int32": "int64", "uint32": "uint64"})
    code = re.sub(r"\w+", lambda word: words.get(word[0], word[0]), source.text)
    code = code if is_cuda else OPENCL_PRAGMAS + code

    def widen(each: Argument) -> Argument:
        type_ = replace(each.type, dtype=dtypes.get(each.type.dtype, each.type.dtype))
        value = f"2 * ({each.value})" if each.kind == "local" else each.value
        return replace(each, type=type_, value=value)

    arguments = tuple(map(widen, plan.first.arguments))
    return replace(
        plan,
        build=replace(plan.build, source=Source(code, source.files)),
        stages=(replace(plan.first, arguments=arguments, shared=None),),
        variables={name: dtypes.get(dtype, dtype) for name, dtype in plan.variables.items()},
    )


def judge_total(trials: Trials, plan: Plan, evidence: Evidence, report: Report) -> None:
    """It missed its stated total, and showed no fault."""
    found, formula = evidence.values, evidence.formula
    assert found and found.narrowest and formula
    form, expected = FLOAT_FORMATS[found.narrowest], float(found.exact)
    bound = worst_case(plan.grid * plan.block, abs(expected), form)  # for a term a thread
    explained = abs(found.result - expected) <= bound
    with suppress(NotMeasured, Stopped):
        if found.dtype == "float32" and (wide := widened(plan)):
            double = float(formula.read(trials.subject(wide), {}).sum())
            report.evidence.append(f"With every float made a double, it gives {figure(double)}.")
            explained = abs(double - expected) <= 2 * spacing(expected, form)
    if not explained:
        report.add("unknown", "Rounding cannot explain it.", "Check the launch, and --expect.")
