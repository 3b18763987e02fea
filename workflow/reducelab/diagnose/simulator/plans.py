"""Running the catalogue's builds and launch plans in the simulator."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from reducelab.backends.cuda import nvrtc
from reducelab.catalogue.launch import Build, LaunchPlan, Limits, Local
from reducelab.diagnose.simulator.launch import MOST_SHARED, Buffer, Fault, Launch
from reducelab.diagnose.simulator.ptx import Module
from reducelab.diagnose.simulator.run import simulate
from reducelab.diagnose.simulator.variables import variables
from reducelab.numerics.dtypes import DTYPES, Array

ARCH = "compute_80"  # the last before clusters and bulk copies, which libraries would then use
LIMITS = Limits(cpu=False, units=4, max_block=1024, local_bytes=MOST_SHARED)


@lru_cache(maxsize=64)
def compile_module(build: Build) -> tuple[Module, dict[str, str]]:
    """The module, and the key in it of each of the build's kernels. Raises CompileError."""
    arch = (build.arch or ARCH).replace("sm_", "compute_")
    compiled = nvrtc.compile_cuda(
        replace(build, flags=(*build.flags, "-lineinfo"), arch=arch), arch
    )
    ptx = compiled.code.decode(errors="replace")
    for name, _ in build.source.files:  # NVRTC puts its working folder before each name
        ptx = re.sub(rf'(\.file\s+\d+\s+")[^"\n]*/({re.escape(name)}")', r"\1\2", ptx)
    return Module(ptx), compiled.symbols


def run_plan(
    plan: LaunchPlan, inputs: Mapping[str, Array], runs: int = 1, backwards: bool = False
) -> tuple[Array, list[Fault]]:
    """The last run's answer, and the faults of all. Each run meets what the one before left."""
    buffers = {name: Buffer.empty(name, each.nbytes) for name, each in plan.buffers.items()}
    kept = {each.build: variables(compile_module(each.build)[0]) for each in plan.launches}
    faults: list[Fault] = []
    for run in range(runs):
        buffers |= {role: Buffer.of(role, array) for role, array in inputs.items()}
        for name, scratch in plan.buffers.items():
            if scratch.clear == "always" or (scratch.clear == "once" and not run):
                buffers[name].data[:] = buffers[name].unset[:] = 0
        for each in plan.launches:
            module, symbols = compile_module(each.build)
            given = (arg for arg in each.args if not isinstance(arg, Local))
            args = tuple(buffers[arg] if isinstance(arg, str) else arg for arg in given)
            launch = Launch(
                module, symbols[each.kernel], each.grid, each.block, args, each.local_bytes
            )
            faults += simulate(
                replace(launch, buffers=kept[each.build]), backwards=backwards
            ).faults
    dtype = DTYPES[plan.result_dtype]
    return buffers["out"].data[: plan.out_cells * dtype.itemsize].view(dtype), faults
