"""Faults that no single order of threads shows, beside their sound twins."""

import os

import pytest

from diagnose.verdicts import WATCHED, checked, kinds

BODIES = {
    "cu": """__global__ void k(const int *x, int *total, int *parts, int *counter, int n) {
        int t = threadIdx.x, g = blockIdx.x, groups = gridDim.x, mine = 0, old, seen, next;
        if (t) return;
        for (int i = g; i < n; i += groups) mine += x[i];
        END }""",
    "cl": """
    #ifdef cl_nv_pragma_unroll  // NVIDIA's mem_fence holds only within a group
    #define FENCE asm volatile("membar.gl;" ::: "memory")
    #else
    #define FENCE mem_fence(CLK_GLOBAL_MEM_FENCE)
    #endif
    kernel void k(global const int *x, volatile global int *total, volatile global int *parts,
                  global int *counter, int n) {
        int t = get_local_id(0), g = get_group_id(0), groups = get_num_groups(0), mine = 0;
        int old, seen, next;
        if (t) return;
        for (int i = g; i < n; i += groups) mine += x[i];
        END }""",
}
OPENCL = {
    "atomicCAS": "atomic_cmpxchg",
    "atomicExch": "atomic_xchg",
    "atomicAdd": "atomic_add",
    "__threadfence()": "FENCE",
}
RETRY = """seen = *total; next = seen + mine;
    do { old = seen; next = old + mine;
         seen = atomicCAS(total, old, next); } while (seen != old);"""
EXCHANGE = "do mine = atomicExch(total, atomicExch(total, 0) + mine); while (mine);"
TICKET = "old = atomicAdd(counter, 1);"
LAST = f"""parts[g] = mine; __threadfence();
    {TICKET}
    if (old == groups - 1) {{ __threadfence(); mine = 0;
        for (int k = 0; k < groups; k++) mine += parts[k];
        *total = mine;
        *counter = 0; }}"""
SLIPS = {
    "no retry": (RETRY, RETRY.replace("seen != old", "0")),
    "stale value": (RETRY, RETRY.replace("next = old + mine;", "")),
    "one exchange": (EXCHANGE, EXCHANGE.replace("while (mine)", "while (0)")),
    "early ticket": (LAST, TICKET + LAST.replace(TICKET, "")),
}
TWO_CORES = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")


@pytest.fixture
def run(tmp_path):
    def run(source, flags="", suffix="cu"):
        for cuda, opencl in OPENCL.items() if suffix == "cl" else ():
            source = source.replace(cuda, opencl)
        (file := tmp_path / f"my.{suffix}").write_text(source)
        return checked(file, flags)

    return run


@pytest.mark.parametrize("slip", SLIPS)
@pytest.mark.parametrize("suffix", ["cu", pytest.param("cl", marks=[TWO_CORES, pytest.mark.slow])])
def test_an_update_must_survive_another_coming_between(run, suffix, slip):
    sound, faulty = (BODIES[suffix].replace("END", end) for end in SLIPS[slip])
    report = run(sound, launch := "--n 256 --block 32 --grid 8", suffix)
    assert (report.verdict, report.launch["answer_in"]) == ("correct", "total")
    tries = 1 if suffix == "cu" else 3  # a busy machine may not run two of PoCL's threads at once
    assert any(run(faulty, launch, suffix).verdict == "bug" for _ in range(tries))


def test_a_mean_made_by_the_block_with_the_last_index_is_a_race(run):
    source = """__global__ void k(const float *x, float *total, float *root, int n) {
        for (int i = blockIdx.x; i < n; i += gridDim.x) atomicAdd(total, x[i] * x[i]);
        if (blockIdx.x == gridDim.x - 1) *root = expf(atomicAdd(total, 0.0f) / n / 8);
    }"""
    assert kinds(run(source, "--n 256 --block 1 --grid 8").faults) == ["race"]


def test_a_guess_of_one_block_hides_no_race_between_rows(run):
    source = """__global__ void k(const float *x, float *loss, int rows, int cols) {
        float t = 0;
        for (int c = 0; c < cols; c++) t += expf(x[blockIdx.x * cols + c]);
        if (!threadIdx.x) loss[0] += logf(t);
    }"""
    assert kinds(run(source).faults) == ["race"]
    assert run(source.replace("loss[0]", "loss[blockIdx.x]")).verdict == "no-fault"


def test_a_branch_that_only_the_users_data_takes_is_watched(run):
    source = """__global__ void k(const float *x, float *kept, int *count, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n && x[i] < 0) kept[(*count)++] = x[i];
    }"""
    assert kinds(run(source, "--data normal").faults)[:1] == ["race"]


@pytest.mark.parametrize(
    ("suffix", "heading"),
    [
        ("cu", "__global__ void k(const int *x, int *top) { int i = threadIdx.x;"),
        pytest.param(
            "cl",
            "kernel void k(global const int *x, global int *top) { int i = get_global_id(0);",
            marks=WATCHED,
        ),
    ],
)
def test_a_look_before_an_atomic_maximum_is_no_fault(run, suffix, heading):
    maximum = "atomicMax" if suffix == "cu" else "atomic_max"
    source = f"{heading}\nif (x[i] > *top) {maximum}(top, x[i]);\n}}"
    report = run(source, "--n 256 --arg top=out", suffix)
    assert (report.verdict, report.findings) == ("no-fault", [])


def test_a_kernel_may_define_an_atomic_of_its_own(run):
    own = f"""__attribute__((overloadable))
    void atomic_add(volatile global int *total, int mine, int unused)
    {{ int old, seen, next; {RETRY} }}\n"""
    source = own + BODIES["cl"].replace("END", "atomic_add(total, mine, 0);")
    assert run(source, "--n 2048 --block 32 --grid 16", "cl").verdict == "correct"


TAKE = "__shared__ int b; if (!threadIdx.x) b = atomicAdd(next, 1); __syncthreads();"
TAKEN = "int i = b * blockDim.x + threadIdx.x; __syncthreads();"
ORDER_MAY_SHOW = {
    "queue": f"""for (;;) {{ {TAKE} {TAKEN}
        if (i - threadIdx.x >= n) break;
        if (i < n) atomicAdd(out + blockIdx.x, x[i]); }}""",
    "ticket for an index": f"{TAKE} {TAKEN} if (i < n) atomicAdd(out, x[i]);",
    "lists": """int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) out[i] = atomicExch(next + min(63, (int)(x[i] * 64)), i + 1);""",
    "scan of totals": """if (!threadIdx.x)
        for (int i = 0; i < min(n, (blockIdx.x + 1) * blockDim.x); i++) out[blockIdx.x] += x[i];""",
}


@pytest.mark.parametrize("body", ORDER_MAY_SHOW)
def test_results_may_rightly_depend_on_the_order_of_blocks(run, body):
    heading = "__global__ void k(const float *x, float *out, int *next, int n)"
    launch = "" if "ticket" in body else " --block 64 --grid 16"
    assert run(f"{heading} {{ {ORDER_MAY_SHOW[body]} }}", f"--n 1000{launch}")


@WATCHED
def test_what_we_made_up_for_a_launch_is_no_fault_of_the_kernel(run):
    rows = """kernel void k(global const float *x, global float *out, int rows, int cols) {
        float t = 0;
        for (int c = 0; c < cols; c++) t += x[get_global_id(0) * cols + c];
        out[get_global_id(0)] = t; }"""
    assert run(rows, "--shape 512,100 --axis 1 --block 256 --grid 2", "cl")
    by_group = """kernel void k(global const float *x, global const int *ids, global int *r, int n)
        { int i = get_global_id(0); if (i < n) atomic_max(r + ids[i / 256], x[i]); }"""
    assert run(by_group, "--n 10000 --data normal", "cl")
    by_block = """__global__ void k(const float *x, const int *ids, float *r, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) atomicAdd(r + ids[blockIdx.x], x[i]); }"""
    assert run(by_block, "--n 10000 --data normal")
