"""Running a few lines of CUDA in the simulator."""

import numpy as np

from reducelab.catalogue.launch import Build
from reducelab.catalogue.sources import Source
from reducelab.diagnose.simulator import Buffer, Launch, compile_module, simulate


def launch(body, grid=1, block=64, x=None, before="", **fields):
    """`body` starts on line 1, and has `int *x`, its thread `t`, block `b` and index `i`."""
    text = (
        f"{before}\n__device__ int flag, lock;\n"
        'extern "C" __global__ void k(int *x) {'
        " const int t = threadIdx.x, b = blockIdx.x, i = b * blockDim.x + t;\n"
        f'#line 1 "k.cu"\n{body}\n}}'
    )
    module, _ = compile_module(Build(Source(text, (("k.cu", text),)), ("k",)))
    x = x or Buffer.of("x", np.arange(1, 1025, dtype=np.int32))
    return Launch(module, "k", (grid,), (block,), (x,), **fields)


def kinds(body, grid=1, block=64, **fields):
    """The kinds of fault in it, which must be the same in both orders of running."""
    forwards, backwards = (
        {f.kind for f in simulate(launch(body, grid, block, **fields), backwards=order).faults}
        for order in (False, True)
    )
    assert forwards - {"same-value"} == backwards - {"same-value"}, (forwards, backwards)
    return forwards - {"same-value"} if "race" in forwards else forwards


def results(body, grid=1, block=64, **fields):
    started = launch(body, grid, block, **fields)
    faults = [fault for fault in simulate(started).faults if fault.kind != "same-value"]
    assert not faults, faults
    return started.args[0].data.view(np.int32)
