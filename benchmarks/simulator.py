"""The processor time and the peak memory of watched launches, and of a long program.

python benchmarks/simulator.py
"""

import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from reducelab.catalogue.plan_launch import plan_launch
from reducelab.catalogue.variants import builtin
from reducelab.diagnose.recording import build_program, record
from reducelab.diagnose.simulator import LIMITS, run_plan
from reducelab.ops.problem import Problem

PROGRAM = """
#include <vector>
__global__ void sum(const float *x, int n, float *total) {
    __shared__ float s[256];
    int t = threadIdx.x, i = blockIdx.x * 256 + t;
    s[t] = i < n ? x[i] : 0;
    for (int d = 128; d; d /= 2) { __syncthreads(); if (t < d) s[t] += s[t + d]; }
    if (t) return;
    float seen = *total, expected;
    do {  // compares floats, so a NaN hangs it
        expected = seen;
        int bits = __float_as_int(expected + s[0]);
        seen = __int_as_float(atomicCAS((int *)total, __float_as_int(expected), bits));
    } while (seen != expected);
}
int main(int, char **words) {
    int n = atoi(words[1]);
    std::vector<float> host(n, atof(words[2]));
    float *x, *total;
    cudaMalloc(&x, 4L * n), cudaMalloc(&total, 4);
    cudaMemcpy(x, host.data(), 4L * n, cudaMemcpyHostToDevice);
    for (int k = 0; k < 1000; k++) {
        cudaMemset(total, 0, 4);
        sum<<<(n + 255) / 256, 256>>>(x, n, total);
    }
}"""


def kernel(name: str) -> str:
    plan = plan_launch(builtin("sum", name)["cuda"], Problem("sum", "float32", 2**20), LIMITS)
    result, faults = run_plan(plan, {"x": np.ones(2**20, np.float32)})
    return f"{result.sum():.0f} {[fault.kind for fault in faults]}"


def program(*arguments: str) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".cu") as file:
        Path(file.name).write_text(PROGRAM)
        with build_program(Path(file.name)) as built:
            recording = record(built, arguments)
    return f"{recording.ending} {[f.kind for f in recording.launches[0].observation.faults]}"


def measure(work: Callable[[], str]) -> str:
    began = time.monotonic()
    outcome = work()
    usage = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    seconds = sum(each.ru_utime + each.ru_stime for each in usage)
    mebibytes = sum(each.ru_maxrss for each in usage) // 1024
    return (
        f"{seconds:5.1f} s ({time.monotonic() - began:.1f} s elapsed) {mebibytes:5} MiB  {outcome}"
    )


if __name__ == "__main__":
    names = ("tuned", "exact", "atomic", "sequential", "cas_loop", "lock")
    cases = {f"sum/{name}, 2^20": partial(kernel, name) for name in names}
    cases["program, 2^20 x 1,000"] = partial(program, str(2**20), "1")
    cases["program that hangs, 2^20"] = partial(program, str(2**20), "nan")
    cases["program, 10^8 x 1,000"] = partial(program, str(10**8), "1")
    for name, work in cases.items():
        with ProcessPoolExecutor(1) as fresh:
            print(f"{name:26}", fresh.submit(measure, work).result(), flush=True)
