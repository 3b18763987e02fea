"""Damaged PTX is refused in words, or runs safely. It never raises anything else, or crashes."""

import random
import re

import numpy as np
import pytest

from reducelab.backends.cuda import nvrtc
from reducelab.catalogue.launch import Build
from reducelab.catalogue.sources import Source
from reducelab.diagnose.simulator import Buffer, Launch, Module, simulate
from reducelab.errors import CompileError, Unsupported

SOURCE = """
__device__ int table[3] = {1, 2, 3}, *pointer = table + 1;
__noinline__ __device__ double scaled(double v, int k) { return v * pointer[k & 1]; }
extern "C" __global__ void k(float4 *x, int n) {
    __shared__ float s[64];
    int own[5] = {n}, t = threadIdx.x;
    own[t % 5] = t;
    s[t] = scaled(x[t].x + x[t].w, own[n % 5]);
    for (int d = n; d; d /= 2) { __syncthreads(); if (t < d) s[t] += s[t + d]; }
    if (__any_sync(~0u, t < n)) x[t] = {__shfl_xor_sync(~0u, s[t], 1), 1, 2, 3};
    __threadfence();
    while (atomicCAS(table, 0, 1) == 0);
}"""
TOKEN = re.compile(r"[\w%$]+|\s+|.")
ODD = ["0", "-1", "9" * 30, "0f7F800000", "1e999", "_", "\0", "é", "/*", '"', "b128", "pred", "v8"]


def damaged(tokens, random_):
    tokens = list(tokens)
    for _ in range(random_.randint(1, 3)):
        at, other = random_.randrange(len(tokens)), random_.choice(tokens)
        alike = [each for each in tokens if each[:1] == tokens[at][:1]]
        tokens[at] = random_.choice(["", other, random_.choice(ODD), *random_.choices(alike, k=3)])
    return "".join(tokens)


def outcome(ptx):
    try:
        module = Module(ptx)
        for name in module.kernels:
            x = Buffer.of("x", np.ones(256, np.float32))
            simulate(Launch(module, name, (2,), (64,), (x, np.int32(32))), seconds=0.01)
    except (CompileError, Unsupported) as error:
        return type(error)
    return None


@pytest.mark.parametrize("count", [200, pytest.param(2000, marks=pytest.mark.slow)])
def test_damaged_ptx(count):
    build = Build(Source(SOURCE, (("k.cu", SOURCE),)), ("k",), flags=("-lineinfo",))
    ptx = nvrtc.compile_cuda(build, "compute_80").code.decode()
    tokens = TOKEN.findall(re.sub(r"(?s)//[^\n]*|\.section.*", "", ptx))
    random_ = random.Random(count)
    outcomes = {outcome(damaged(tokens, random_)) for _ in range(count)}
    assert outcomes == {None, CompileError, Unsupported}


@pytest.mark.parametrize("piece", ["{", ".a ", "/*", '"', "a", ".entry k(", ".section ", "[", " "])
def test_a_long_run_of_one_piece_is_refused_promptly(piece):
    with pytest.raises(CompileError):
        Module(".entry k() {" + piece * 100_000)
