"""Which kernel of a file to check, and which one finishes its work."""

import math
from dataclasses import replace

from reducelab.data.datafile import DataFile
from reducelab.data.readers import describe
from reducelab.diagnose.findings import NotRun
from reducelab.diagnose.kernel import Kernel
from reducelab.diagnose.options import Options
from reducelab.diagnose.reading.constants import Constants
from reducelab.diagnose.reading.launches import HostLaunch, launches_of
from reducelab.diagnose.reading.syntax import Unit, text
from reducelab.diagnose.roles import assign_roles
from reducelab.diagnose.templates import NAME_IT, find_kernel, instantiate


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
    first = kernels[0]
    if options.then:
        then = find_kernel(unit, options.then, dtype, options.then_block or block)
        if then.item is first.item:  # the file's first launch of it is not this one
            then = replace(then, launch=_relaunch(first))
        kernels[1:] = [then]
    elif len(kernels) == 1 and not (options.kernel or options.arguments or options.answer):
        launch = _relaunch(first)
        kernels += [replace(first, launch=launch)] if launch else []
    return kernels


def _relaunch(kernel: Kernel) -> HostLaunch | None:
    """The file's other launch of a kernel, if it adds the first one's partials in one block."""
    launches = launches_of(kernel.unit, kernel.item)
    if len(launches) != 2 or kernel.launch != launches[0]:
        return None
    first, second = launches
    try:
        roles = assign_roles(kernel, {}, None)
    except NotRun:  # the user's flags may yet say what its arguments are
        return None
    partials, again = kernel.passed(roles.holder), replace(kernel, launch=second)
    grid = Constants(kernel.unit).dimensions(second.grid)
    chained = roles.op == "sum" and text(partials) == text(again.passed(roles.named("x")))
    alike = list(map(text, first.template)) == list(map(text, second.template))
    apart = roles.buffers.get(roles.holder) == "out" and roles.layouts[0] != "one"
    return second if chained and alike and apart and grid and set(grid) == {"1"} else None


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
