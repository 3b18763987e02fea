"""Overruns, unset values, barriers and hangs, and what is reported of a launch."""

from dataclasses import replace

import numpy as np
import pytest

from reducelab.diagnose.simulator import Buffer, simulate, variables
from reducelab.errors import Unsupported
from simulator.snippets import kinds, launch, results

HALF_SET = "__shared__ int s[64]; if (t < 32) s[t] = t; __syncthreads();"
SHUFFLE = "__shfl_down_sync(0xffffffff, x[t], 4)"
CASES = {
    "past the end": ("x[t] += x[961 + t];", "out-of-bounds"),
    "before the start": ("x[t - 1] = 0;", "out-of-bounds"),
    "null": ("if (!t) **(int **)(x + 2 * flag) = 0;", "out-of-bounds"),
    "shared": (
        "__shared__ int s[63], u[64]; s[t] = u[t] = t; __syncthreads(); x[t] = s[0] + u[0];",
        "out-of-bounds",
    ),
    "local": ("int a[4] = {}; a[x[t] % 5] = 1; x[t] = a[x[t] & 3];", "out-of-bounds"),
    "misaligned": (
        "if (!t) x[99] = ((int4 *)(x + 1))->x * ((int4 *)(x + 1))->w; int4 v = {};"
        " if (!t) *(int4 *)(x + 9) = v;",
        "misaligned",
    ),
    "unset slot": (f"{HALF_SET} x[t] = s[63 - t];", "uninitialised"),
    "unset and unused": (f"{HALF_SET} int v = ((volatile int *)s)[t]; x[t] = t < 32 ? v : 0;", ""),
    "unset by way of shared memory": (
        f"{HALF_SET} if (t < 32) s[t] += s[t + 32]; __syncthreads(); x[t] = s[0];",
        "uninitialised",
    ),
    "unset branch": (f"{HALF_SET} if (s[t]) atomicAdd(x, 1);", "uninitialised"),
    "unset shared total": (
        "__shared__ int s; atomicAdd(&s, t); __syncthreads(); x[t] = s;",
        "uninitialised",
    ),
    "unset register": (
        "int sum; for (int k = 0; k < x[999]; k++) sum += x[k]; flag = sum;",
        "uninitialised same-value",
    ),
    "shuffle from a lane that left": (f"if (t >= 20) return; x[t] = {SHUFFLE};", "uninitialised"),
    "such a shuffle, unused": (
        f"if (t >= 20) return; int v = {SHUFFLE}; if (t < 16) x[t] = v;",
        "",
    ),
    "two barriers": (
        "if (t < 9) { x[t] = 1; __syncthreads(); x[t] = 2; } else { __syncthreads();"
        " atomicAdd(&flag, 1); }",
        "divergent-barrier",
    ),
    "round a barrier": (
        "if (t < 9) { x[t] = 1; __syncthreads(); } x[t] += 2;",
        "divergent-barrier",
    ),
    "early return": (
        "if (t >= 9) return; x[t] = 1; __syncthreads(); x[64 + t] = x[0];",
        "exit-before-barrier",
    ),
    "shuffle with lanes at a barrier": (
        "if (t < 9) x[64 + t] = __shfl_sync(~0u, t, 0); __syncthreads(); x[t] = 0;",
        "divergent-barrier",
    ),
    "halving for ever": (
        "for (unsigned s = x[63]; s >= flag; s /= 2) { if (t < s) x[64 + t]++; __syncthreads(); }",
        "hang",
    ),
    "a flag that nobody sets": ("while (!atomicAdd(&flag, 0));", "hang"),
    "a lock that is never freed": ("while (atomicCAS(&lock, 0, 1));", "hang"),
    "assert": ("assert(t < 63);", "trap"),
}


@pytest.mark.parametrize("name", CASES)
def test_fault(name):
    body, found = CASES[name]
    assert kinds(body) == set(found.split())


def test_a_word_with_padding_is_set_but_half_a_float_is_not():
    x = Buffer.empty("x", 64)
    x.unset[:4] = 0
    for type_, found in (("long", []), ("double", ["uninitialised"])):
        started = launch(f"x[4] = *(volatile {type_} *)x;", block=1, x=x)
        assert [fault.kind for fault in simulate(started).faults] == found


def test_an_unset_value_is_traced_to_where_it_was_read():
    started = launch("int v = x[3] * 2;\nx[4] = v;", block=1, x=Buffer.empty("x", 64))
    (fault,) = simulate(started).faults
    assert (fault.other.line.number, fault.site.line.number, fault.offset) == (1, 2, 12)
    assert simulate(launch("x[5] = x[4];", block=1, x=started.args[0])).faults == ()


def test_blocks_wait_for_each_other_only_if_a_gpu_would_hold_them_all():
    body = "if (!t) { atomicAdd(&flag, 1); while (atomicAdd(&flag, 0) < gridDim.x); }"
    assert kinds(body, 264, 1024) == set()
    assert kinds(body, 265, 1024) == {"hang"}


def test_a_loop_that_is_only_long_is_no_hang():
    seen = simulate(
        launch("for (long k = 0; k < 1L << 60; k++)\n    atomicAdd(x, 1);"), seconds=0.05
    )
    assert ([fault.kind for fault in seen.faults], seen.finished) == (["timeout"], False)


def test_a_buffer_of_unstated_length_is_never_overrun():
    x = Buffer.of("x", np.ones(4, np.int32), stated=False)
    seen = simulate(launch("x[100 + t] = x[t + 2] + 1;", x=x))
    assert seen.faults == ()
    assert (seen.uses["x"].read, seen.uses["x"].written) == (range(8, 264), range(400, 656))
    assert x.data.view(np.int32)[100:].tolist() == [2] * 2 + [1] * 62


def test_dynamic_shared_memory_is_overrun_only_if_its_size_was_stated():
    started = launch("extern __shared__ int s[]; s[t] = t; __syncthreads(); x[t] = s[0];")
    seen = simulate(replace(started, shared_bytes=None))
    assert (seen.faults, seen.shared_bytes) == ((), 256)
    assert simulate(replace(started, shared_bytes=252)).faults[0].kind == "out-of-bounds"


def test_variables_start_from_their_initial_values_unless_they_are_kept():
    before = "__device__ int a[3] = {4, 5, 6}; __device__ int *p = a + 1;"
    started = launch("x[0] = ++*p;", block=1, before=before)
    for buffers, wanted in (((), 6), (variables(started.module), 7)):
        for _ in range(2):
            simulate(replace(started, buffers=buffers))
        assert started.args[0].data[0] == wanted


def test_calls_and_the_maths_library_work():
    before = "__noinline__ __device__ int2 f(int2 v, int n) { return {v.y * n, v.x}; }"
    body = (
        'printf("%d", t);'
        " x[t] = f(f({t, 1}, 2), 3).x + int(pow(x[t], 2.0) + sin(1e22 * x[t]) / 9 + .5);"
    )
    assert results(body, before=before)[:64].tolist() == [3 * t + (t + 1) ** 2 for t in range(64)]


@pytest.mark.slow
def test_cub_and_cooperative_groups_work_and_are_clean():
    before = """#include <cub/block/block_reduce.cuh>
        #include <cub/block/block_scan.cuh>
        #include <cooperative_groups.h>
        #include <cooperative_groups/reduce.h>
        namespace cg = cooperative_groups;"""
    body = """using R = cub::BlockReduce<int, 128>; using S = cub::BlockScan<int, 128>;
        __shared__ R::TempStorage r; __shared__ S::TempStorage s;
        int v = x[t], total = R(r).Sum(v, 100);
        S(s).InclusiveSum(v, x[128 + t]);
        auto tile = cg::tiled_partition<64>(cg::this_thread_block());
        x[256 + t] = cg::reduce(tile, v, cg::plus<int>());
        if (t % 3 == 0) x[384 + t] = cg::reduce(cg::coalesced_threads(), 1.f, cg::plus<float>());
        if (!t) x[0] = total;"""
    x = results(body, block=128, before=before)
    assert (x[0], x[255], x[256], x[383], x[384]) == (5050, 8256, 2080, 6176, 11)


def test_an_unknown_instruction_is_named_once_it_is_reached():
    body = 'if (x[t] > flag + 64)\n    asm volatile("pmevent 1;");'
    assert kinds(body) == set()
    with pytest.raises(Unsupported, match=r"lacks the instruction pmevent, at k\.cu:2"):
        simulate(launch(body, block=65))


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"block": (2048,)}, "a block of 2048"),
        ({"grid": (0,)}, "a grid of 0"),
        ({"args": ()}, "arguments"),
    ],
)
def test_a_launch_that_no_gpu_takes_is_refused(fields, words):
    with pytest.raises(Unsupported, match=words):
        simulate(replace(launch(""), **fields))
