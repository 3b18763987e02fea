"""A kernel with no input takes no probes. It is widened, to tell rounding from a wrong total."""

import re
from contextlib import suppress
from dataclasses import replace

from reducelab.catalogue.sources import Source
from reducelab.diagnose.execute.observation import Stopped
from reducelab.diagnose.execute.simulated import Simulated
from reducelab.diagnose.plan import Argument, Plan
from reducelab.diagnose.probes.formula import Formula
from reducelab.errors import NotMeasured

# An OpenCL float atomic is a loop on integers of the same size, so those widen with it.
_PAIRS = (("float", "double"), ("int", "long"), ("uint", "ulong"))
OPENCL_WORDS = {f"{as_}{old}": f"{as_}{new}" for as_ in ("", "as_") for old, new in _PAIRS}
OPENCL_WORDS |= {f"atomic_{k}": f"atom_{k}" for k in ("cmpxchg", "xchg", "or", "add", "inc")}
OPENCL_PRAGMAS = "".join(
    f"#pragma OPENCL EXTENSION cl_khr_{name} : enable\n"
    for name in ("fp64", "int64_base_atomics", "int64_extended_atomics")
)


def total_in_doubles(formula: Formula) -> float | None:
    """From the same source with float spelt double, where that keeps its meaning."""
    subject, plan = formula.subject, formula.subject.plan
    on_bits = re.search(r"atomicCAS|atomicExch|float_as_(u?int)\b|asm\b", plan.build.source.text)
    runner = Simulated(subject.runner.seconds) if plan.backend == "cuda" else subject.runner
    if formula.dtype == "float32" and not on_bits and not plan.stages[1:]:
        with suppress(NotMeasured, Stopped):
            return formula.on(replace(subject, plan=_widened(plan), runner=runner)).total(0)
    return None


def _widened(plan: Plan) -> Plan:
    source, is_cuda = plan.build.source, plan.backend == "cuda"
    words = {"float": "double"} if is_cuda else OPENCL_WORDS
    dtypes = {"float32": "float64"} | ({} if is_cuda else {"int32": "int64", "uint32": "uint64"})
    code = re.sub(r"\w+", lambda word: words.get(word[0], word[0]), source.text)
    build = replace(plan.build, source=Source(OPENCL_PRAGMAS * (not is_cuda) + code, source.files))

    def widen(each: Argument) -> Argument:
        type_ = replace(each.type, dtype=dtypes.get(each.type.dtype, each.type.dtype))
        value = f"2 * ({each.value})" if each.kind == "local" else each.value
        return replace(each, type=type_, value=value)

    stage = replace(plan.first, arguments=tuple(map(widen, plan.first.arguments)), shared=None)
    variables = {name: dtypes.get(dtype, dtype) for name, dtype in plan.traits.variables.items()}
    return replace(
        plan, build=build, stages=(stage,), traits=replace(plan.traits, variables=variables)
    )
