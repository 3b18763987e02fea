"""Which kernel of a file to check, and which one finishes its work."""

import math

from reducelab.data.files import DataFile
from reducelab.data.readers import describe
from reducelab.diagnose.findings import NotRun
from reducelab.diagnose.kernel import NAME_IT, Kernel, find_kernel, instantiate
from reducelab.diagnose.options import Options
from reducelab.diagnose.reading.syntax import Unit, text
from reducelab.diagnose.roles import assign_roles


def choose_kernels(unit: Unit, options: Options) -> list[Kernel]:
    """The kernel to check, and its second stage if it has one."""
    dtype = options.dtype or (
        describe(options.data)[0] if isinstance(options.data, DataFile) else None
    )
    block = math.prod(options.block) if options.block else None
    if options.kernel:
        kernels = [find_kernel(unit, options.kernel, dtype, block)]
    else:
        kernels = _only_reduction(unit, options, dtype, block)
    if options.then:
        kernels[1:] = [find_kernel(unit, options.then, dtype, options.then_block or block)]
    return kernels


def _only_reduction(
    unit: Unit, options: Options, dtype: str | None, block: int | None
) -> list[Kernel]:
    second = (options.then or "").partition("<")[0]
    items = list({item.qualified: item for item in unit.kernels}.values())
    items = [item for item in items if second not in (item.qualified, item.names[0])] or items
    if len(items) == 1:
        return [instantiate(unit, items[0], [], dtype, block)]
    if not items:
        word = "__global__ function" if unit.program.backend == "cuda" else "__kernel"
        raise NotRun("unsupported", f"The file has no {word}.", "If a macro hides it, give -D.")
    names, known = [], []
    for item in items:
        try:
            kernel = instantiate(unit, item, [], dtype, block)
            known.append((kernel, assign_roles(kernel, {}, None)))
        except NotRun as refusal:
            if refusal.finding.kind == "unsupported":
                continue
        names.append(item.qualified)
    if len(names) == len(known) == 1:
        return [known[0][0]]
    if len(names) == len(known) == 2:
        for (first, its), (then, others) in (known, known[::-1]):
            passed = first.passed(its.holder)
            if passed and text(passed) == text(then.passed(others.named("x"))):
                return [first, then]
    listed = ", ".join(names or [item.qualified for item in items])
    raise NotRun("ambiguous", f"The file has several kernels: {listed}.", NAME_IT)
