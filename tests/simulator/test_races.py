"""What orders two accesses, and what does not. Most cases come as a sound and a faulty pair."""

import pytest

from reducelab.diagnose.simulator import simulate, variables
from simulator.snippets import kinds, launch

SHARED = "__shared__ int s[64]; s[t] = x[t];"
VOLATILE = "__shared__ volatile int s[64]; s[t] = x[t];"
CG = "#include <cooperative_groups.h>\nnamespace cg = cooperative_groups;"


def message(release, acquire, suffix=""):
    """Thread 0 hands x[0] to the last thread of the grid."""
    return f"""
        if (i == 0) {{ x[0] = 7; {release}; atomicExch{suffix}(&flag, 1); }}
        if (i == gridDim.x * blockDim.x - 1) {{
            while (!atomicAdd{suffix}(&flag, 0)); {acquire}; x[1] = x[0];
        }}"""


def locked(first, last, who="t == 0"):
    return f"""if ({who}) {{
        while (atomicCAS(&lock, 0, 1)); {first}; *(volatile int *)x += 1; {last};
        atomicExch(&lock, 0);
    }}"""


def last_block(fence):
    return f"""__shared__ bool last; x[i] = i; {fence}; __syncthreads();
        if (t == 0) last = atomicAdd(&flag, 1) == gridDim.x - 1;
        __syncthreads();
        if (last) {{ __threadfence();
        x[512 + t] = x[t] + x[blockDim.x * (gridDim.x - 1) + t]; if (!t) flag = 0; }}"""


FENCE, BLOCK_FENCE = "__threadfence()", "__threadfence_block()"
CASES = {
    "barrier": (f"{SHARED} __syncthreads(); x[t] = s[63 - t];", 1, ""),
    "no barrier": (f"{SHARED} x[t] = s[63 - t];", 1, "race"),
    "syncwarp": (f"{SHARED} __syncwarp(); x[t] = s[t ^ 1];", 1, ""),
    "no syncwarp": (f"{SHARED} x[t] = s[t ^ 1];", 1, "race"),
    "syncwarp of halves": (f"{SHARED} __syncwarp(0xffffu << (t & 16)); x[t] = s[t ^ 8];", 1, ""),
    "across halves": (f"{SHARED} __syncwarp(0xffffu << (t & 16)); x[t] = s[t ^ 16];", 1, "race"),
    "volatile in a warp": (f"{VOLATILE} x[t] = s[t ^ 1];", 1, "lockstep"),
    "volatile across warps": (f"{VOLATILE} x[t] = s[t ^ 32];", 1, "race"),
    "write after read": (
        f"{SHARED} __syncthreads(); x[t] = s[0]; if (!t) s[0] = 0; __syncthreads(); x[t] += s[0];",
        1,
        "race",
    ),
    "neighbouring bytes": ("((char *)x)[i] = i;", 2, ""),
    "a byte of a word": ("if (!i) x[0] = 9; if (i == 70) ((char *)x)[3] = 1;", 2, "race"),
    "half of a long": ("if (!i) *(long *)x = 9; if (i == 70) x[9] = x[1];", 2, "race"),
    "a barrier is no use between blocks": (
        "x[i] = 0; __syncthreads(); x[512 + i] = x[t];",
        2,
        "race",
    ),
    "atomics": ("atomicAdd(x, i);", 2, ""),
    "atomics of a block": ("atomicAdd_block(x + b, i);", 2, ""),
    "too narrow a scope": ("atomicAdd_block(x, i);", 2, "race"),
    "clear": ("if (!i) *x = 0; __syncthreads(); atomicAdd(x, 1);", 2, "race"),
    "atomic clear": ("if (!i) atomicExch(x, 0); __syncthreads(); atomicAdd(x, 1);", 2, "race"),
    "clear in one block": ("if (!i) atomicExch(x, 0); __syncthreads(); atomicAdd(x, 1);", 1, ""),
    "total read too soon": (
        "atomicAdd(x, 1); __syncthreads(); if (i == 127) x[1] = x[0];",
        2,
        "race",
    ),
    "first guess": (
        "int o = *x, e; do { e = o; o = atomicCAS(x, e, e + i); } while (o != e);",
        2,
        "",
    ),
    "peek": ("if (*x < i) atomicMax(x, i);", 2, "peek"),
    "same value": ("x[0] = 5;", 2, "same-value"),
    "message": (message(FENCE, FENCE), 2, ""),
    "message in a block": (message(BLOCK_FENCE, BLOCK_FENCE, "_block"), 1, ""),
    "no release": (message("", FENCE), 2, "race"),
    "too narrow a release": (message(BLOCK_FENCE, FENCE), 2, "race"),
    "no acquire": (message(FENCE, ""), 2, "no-acquire"),
    "written after the fence": (message(f"{FENCE}; x[0] = 8", FENCE), 2, "race"),
    "volatile flag": (
        """volatile int *f = &flag; if (!i) { x[0] = 7; __threadfence(); *f = 1; }
        if (i == 127) { while (!*f); __threadfence(); x[1] = x[0]; }""",
        2,
        "",
    ),
    "plain flag": ("if (i == 127) flag = 1; if (!i) while (!flag) __threadfence();", 2, "race"),
    "lock": (locked(FENCE, FENCE), 3, ""),
    "lock for every thread": (locked(FENCE, FENCE, "true"), 2, ""),
    "lock with no release": (locked(FENCE, ""), 3, "race"),
    "lock that the first does not acquire": (locked(f"if (b) {FENCE}", FENCE), 2, "race"),
    "last block": (last_block(FENCE), 4, ""),
    "last block with no fence": (last_block(""), 4, "race"),
    "named barrier": (
        f'{SHARED} asm volatile("bar.sync %0, 32;" :: "r"(1 + t / 32) : "memory");'
        " x[t] = s[t ^ 1];",
        1,
        "",
    ),
    "the wrong named barrier": (
        f'{SHARED} asm volatile("bar.sync %0, 32;" :: "r"(1 + t / 32) : "memory");'
        " x[t] = s[t ^ 32];",
        1,
        "race",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_ordering(name):
    body, grid, kind = CASES[name]
    assert kinds(body, grid) - {"uninitialised"} == set(kind.split())


@pytest.mark.parametrize(
    ("store", "load", "found"),
    [
        ("release", "acquire", set()),
        ("relaxed", "acquire", {"race"}),
        ("release", "relaxed", {"no-acquire"}),
    ],
)
def test_release_and_acquire(store, load, found):
    body = f"""int set = 0;
        if (!i) {{ x[0] = 7;
        asm volatile("st.{store}.gpu.b32 [%0], 1;" :: "l"(&flag) : "memory"); }}
        while (i == 127 && !set)
            asm volatile("ld.{load}.gpu.b32 %0, [%1];" : "=r"(set) : "l"(&flag) : "memory");
        if (set) x[1] = x[0];"""
    assert kinds(body, 2) == found


def test_a_grid_sync_orders_blocks_in_a_cooperative_launch():
    body = "x[i] = i; cg::this_grid().sync(); x[512 + i] = x[511 - i];"
    assert kinds(body, 8, before=CG) == set()
    assert len(variables(launch(body, before=CG).module)) < 10
    assert kinds(body, 8, before=CG, cooperative=False) == {"trap"}


def test_a_race_names_both_lines_and_threads():
    (race,) = simulate(launch("if (i == 3) x[5] = 1;\nif (i == 70) x[9] = x[5];", 2)).faults
    assert (race.space, race.buffer, race.offset) == ("global", "x", 20)
    assert (str(race.other.line), race.other.action, race.other.thread[0]) == ("k.cu:1", "write", 3)
    assert (str(race.site.line), race.site.block[0], race.site.thread[0]) == ("k.cu:2", 1, 6)


def test_a_large_grid_is_sampled_at_both_ends():
    seen = simulate(launch("if (!i || i == gridDim.x * 1024 - 1) x[0] = i;", 4096, 1024))
    assert (seen.sampled, seen.finished) == (True, True)
    assert [fault.kind for fault in seen.faults] == ["race"]
