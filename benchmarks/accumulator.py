"""Time `Accumulator.add` against `reducelab.sum`, and reducelab.h against the float atomicAdd.

OMP_NUM_THREADS=1 python benchmarks/accumulator.py host
python benchmarks/accumulator.py cuda
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import reducelab

ON_GPU = sys.argv[1:] == ["cuda"]
clock = time.perf_counter if ON_GPU else time.process_time
SOURCE = """
#include "reducelab.h"
using namespace reducelab;
#define EACH(name, T, ...) extern "C" __global__ void name(const float *x, const int *index, \
    size_t bins, T *out) \
    { const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; __VA_ARGS__; }
EACH(float_one, float, atomicAdd(out, x[i]))
EACH(exact_one, Total<float>, atomic_add(out, x[i]))
EACH(float_many, float, atomicAdd(out + index[i], x[i]))
EACH(exact_many, Totals<float>, atomic_add(out, bins, index[i], x[i]))
EACH(exact_array, Total<float>, atomic_add(out + index[i], x[i]))
EACH(exact_round, Totals<float>, ((float *)x)[i] = rounded(out, bins, i))
EACH(exact_block, Total<float>, __shared__ BlockTotal<float> b;
     b.clear(); b.add(x[i]); b.add_to(out))
EACH(exact_block_sum, float, const float sum = block_sum(x[i]);
     if (!threadIdx.x) out[blockIdx.x] = sum)
"""


def best_us(calls: list[Callable[[], object]], wait: Callable[[], object], burst: int) -> Any:
    """The least time of each, taken by turns."""
    times = np.empty((12, len(calls)))
    for turn, k in np.ndindex(times.shape):
        wait()
        start = clock()
        for _ in range(burst):
            calls[k]()
        wait()
        times[turn, k] = (clock() - start) / burst * 1e6
    return times.min(0)


def chunks(xp: Any, n: int, *timing: Any) -> None:
    normal = xp.random.default_rng(0).standard_normal(n, dtype="float32")
    shapes = {"normal": [(), (4,), (1024,), (n // 256,), (n // 2,)], "squares": [()], "wide": [()]}
    for dtype in ("float16", "float32", "float64"):
        for data in shapes if dtype != "float16" else ["normal"]:
            x = normal.astype(dtype) / 3
            if data != "normal":
                x *= (
                    x
                    if data == "squares"
                    else xp.exp2(xp.arange(n, dtype="int32") % 61 - 30, dtype=dtype)
                )
            for shape in shapes[data] if dtype == "float32" else shapes[data][:3]:
                if shape == (n // 2,):  # row by row, as gradients are added
                    x, shape = x[: n // 32], (n // 64,)
                chunk, total = x.reshape(-1, *shape), reducelab.Accumulator(dtype, shape)
                add, once = best_us(
                    [partial(total.add, chunk), partial(reducelab.sum, chunk, 0)], *timing
                )
                case = f"{dtype} {data} {tuple(chunk.shape)}"
                print(f"{case:40} add {add:9,.0f} us   sum {once:9,.0f} us   {add / once:.2f}x")
    small, total = normal[:1000], reducelab.Accumulator("float32")
    calls = [partial(total.add, small), partial(reducelab.sum, small), total.result]
    print("1,000 terms: add, sum, result (us)", best_us(calls, timing[0], 50).round(1))


def header(cupy: Any) -> None:
    module = cupy.RawModule(code=SOURCE, options=("-I" + reducelab.get_include(),))
    rng, wait = cupy.random.default_rng(0), cupy.cuda.Device().synchronize

    def compare(case: str, x: Any, index: Any, bins: int, block: int, *names: str) -> None:
        out = cupy.zeros(11 * max(bins, x.size // block), "int64")
        args = (x.size // block,), (block,), (x, index, np.uint64(bins), out)
        times = best_us([partial(module.get_function(name), *args) for name in names], wait, 3)
        print(
            case,
            *(f"| {k} {t:,.0f} us {t / times[0]:.2f}x" for k, t in zip(names, times, strict=True)),
        )

    x = (cupy.arange(1000 * 1024) % 1024).astype("float32")
    compare("question 1", x, x, 1, 1024, "float_one", "exact_one", "exact_block", "exact_block_sum")
    for n in (2**20, 2**26):
        x = rng.standard_normal(n, dtype="float32")
        for bins in (2**10, 2**20):
            index = rng.integers(0, bins, n, dtype="int32")
            kernels = "float_many", "exact_many", "exact_array"
            compare(f"{n:,} into {bins:,}", x, index, bins, 256, *kernels)
            compare(f"{n:,} into {bins:,}, sorted", x, cupy.sort(index), bins, 256, *kernels)
    compare("rounding 2^20 totals", x[: 2**20], index, 2**20, 256, "exact_round")


if __name__ == "__main__":
    if ON_GPU:
        import cupy

        print(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode())
        header(cupy)
        chunks(cupy, 2**28, cupy.cuda.Device().synchronize, 5)
    else:
        chunks(np, 2**24, lambda: None, 1)
