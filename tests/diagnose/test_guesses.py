"""A guess neither makes a bug nor hides one."""

import pytest

from diagnose.verdicts import WATCHED, checked, kinds
from reducelab.diagnose import trials
from reducelab.diagnose.probes.identify import identify

COLUMNS = """__global__ void k(const float *x, float *out, SIZES) {
    int c = blockIdx.x * blockDim.x + threadIdx.x;
    for (int r = 0; c < across && r < down; r++) out[c] += x[r * PITCH + c];
}"""
TOTAL = """__global__ void k(const float *x, float *total, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += STEP) atomicAdd(total, x[i]);
}"""


@pytest.fixture
def run(tmp_path):
    def run(source, flags="", suffix="cu", quick=True, **words):
        for name, text in words.items():
            source = source.replace(name, text)
        (file := tmp_path / f"my.{suffix}").write_text(source)
        return checked(file, f"--data ones {flags}", quick)

    return run


@pytest.mark.parametrize(
    ("sizes", "pitch", "verdict"),
    [
        ("int down, int across", "across", "correct"),
        ("int across, int down", "across", "correct"),
        ("int down, int across, int ld", "ld", "correct"),
        ("int down, int across, int stride", "stride", "correct"),
        ("int across, int down", "down", "bug"),
    ],
)
def test_a_shape_finds_the_sizes_in_whatever_order_they_come(run, sizes, pitch, verdict):
    report = run(COLUMNS, "--shape 70,300 --axis 0", SIZES=sizes, PITCH=pitch)
    assert (report.verdict, report.limits) == (verdict, [])


@pytest.mark.parametrize("sizes", ["int down, int across", "int across, int down"])
@pytest.mark.parametrize(("pitch", "fails"), [("across", False), ("down", True)])
def test_a_square_does_not_hide_the_wrong_pitch(run, sizes, pitch, fails):
    report = run(COLUMNS, quick=False, SIZES=sizes, PITCH=pitch)
    assert (report.verdict, bool(report.limits)) == ("correct", fails)


def test_a_grid_that_the_host_only_sometimes_changes_is_the_one_before(run):
    host = """void launch(const float *x, float *total, int n) {
        int blocks = (n + 255) / 256;
        if (blocks < 1) blocks = 1;
        k<<<blocks, 256>>>(x, total, n); }"""
    report = run(TOTAL + host, "--n 100000", STEP="n")
    assert (report.verdict, report.launch["grid"]) == ("correct", [391])


@pytest.mark.parametrize(
    ("flags", "verdict", "limits"),
    [("", "correct", 1), ("--n 1000", "bug", 0), ("--n 1001 --arg n=1000", "correct", 0)],
)
def test_a_loop_that_goes_one_too_far_is_named(run, flags, verdict, limits):
    source = TOTAL.replace("i < n", "i <= n")
    report = run(source, flags, STEP="gridDim.x * blockDim.x")
    assert (report.verdict, kinds(report.limits)) == (verdict, ["out-of-bounds"] * limits)


@pytest.mark.parametrize(("flushed", "found"), [("256", []), ("255", ["dropped"])])
def test_fewer_bins_do_not_hide_a_lost_one(run, flushed, found):
    source = """__global__ void k(const unsigned char *keys, int n, unsigned *counts) {
        __shared__ unsigned own[256];
        for (int b = threadIdx.x; b < 256; b += blockDim.x) own[b] = 0;
        __syncthreads();
        for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
            atomicAdd(own + keys[i], 1);
        __syncthreads();
        for (int b = threadIdx.x; b < LAST; b += blockDim.x) atomicAdd(counts + b, own[b]);
    }"""
    assert kinds(run(source, LAST=flushed).limits) == found


@WATCHED
@pytest.mark.slow
def test_a_drivers_optimiser_makes_no_bug(run):
    source = """kernel void k(global const float *x, global float *out, int n, local float *s) {
        int me = get_local_id(0), i = get_global_id(0);
        s[me] = i < n ? x[i] : 0.0f;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 1; k < get_local_size(0); k *= 2) {
            if (me % (2 * k) == 0 && me + k < get_local_size(0)) s[me] = s[me] + s[me + k];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        if (!me) out[get_group_id(0)] = s[0];
    }"""
    assert run(source, "--n 384 --block 48", "cl").verdict == "correct"
    assert run(source, suffix="cl", quick=False).limits == []


@pytest.mark.parametrize("flags", ["", "--op scatter", "--bins 4"])
def test_distinct_indices_do_not_excuse_a_race_that_spoilt_the_probes(run, monkeypatch, flags):
    def only_with_no_race(subject):
        return identify(subject) if subject.plan.skew == "distinct" else None

    monkeypatch.setattr(trials, "identify", only_with_no_race)
    source = """__global__ void k(float *bins, const int *index, const float *x, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) bins[index[i]] += x[i]; }"""
    assert kinds(run(source, f"--n 4096 {flags}").faults)[:1] == ["race"]


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("if (i <= n) r[i] = x[i] * x[i] + 1;", "bug"),
        ("r[i] = x[i] * x[i] + n;", "bug"),
        ("if (i < n) r[i] = x[i] * x[i + 1] + 1;", "bug"),
        ("if (2 * i < n) r[i] = x[2 * i] * x[2 * i + 1] + 1;", "no-fault"),
        ("r[i] = x[3 * i] * x[3 * i + 1] * x[3 * i + 2] + n;", "no-fault"),
    ],
)
@pytest.mark.parametrize("suffix", ["cu", pytest.param("cl", marks=WATCHED)])
def test_a_launch_that_stops_short_of_the_end_excuses_no_fault(body, verdict, suffix, tmp_path):
    heading = {
        "cu": "__global__ void k(const float *x, float *r, int n) {"
        "int i = blockIdx.x * blockDim.x + threadIdx.x;",
        "cl": "kernel void k(global const float *x, global float *r, int n) {"
        "int i = get_global_id(0);",
    }
    (file := tmp_path / f"my.{suffix}").write_text(f"{heading[suffix]}\n{body} }}")
    assert checked(file, "--n 3000" + " --block 256" * (suffix == "cl")).verdict == verdict
