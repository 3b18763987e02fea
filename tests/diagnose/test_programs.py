"""Whole CUDA programs, which are built and run to get their launches."""

import json

import pytest

from diagnose.verdicts import HERE, checked, edited, kinds
from reducelab.diagnose import recording
from reducelab.diagnose.acquire import recorded
from reducelab.diagnose.recording import launches
from running import reducelab

NEVER_CLEARED = "cases/never_cleared.cu"


def test_arguments_after_two_dashes_go_to_the_program(tmp_path):
    file = edited("cases/own_ceil.cu", "const int n = 1000;", "int n = atoi(words[2]);", tmp_path)
    file.write_text(file.read_text().replace("main()", "main(int, char **words)"))
    done = reducelab("check", file, "--json", "--quick", "--", "--n", "300")
    report = json.loads(done.stdout)
    assert (done.returncode, report["exact"], report["launch"]["grid"]) == (0, 300 * 301 // 2, 3)
    assert report["launch"]["origins"]["grid"] == "the program"


def test_no_run_checks_the_kernel_alone(monkeypatch):
    monkeypatch.setattr(recording, "build_program", None)
    assert checked(NEVER_CLEARED, "--no-run --data ones").verdict == "correct"


@pytest.mark.slow
def test_a_program_that_cannot_be_confined_runs_only_when_asked(monkeypatch):
    monkeypatch.setattr(recording, "can_confine", lambda: False)
    report = checked(NEVER_CLEARED, "--data ones")
    assert (report.verdict, "--run" in report.checks[0].detail) == ("correct", True)
    assert kinds(checked(NEVER_CLEARED, "--run").faults) == ["uninitialised"]


@pytest.mark.slow
def test_a_program_that_does_not_build_has_its_kernel_checked(tmp_path):
    report = checked(edited(NEVER_CLEARED, "printf(", "no_such_function(", tmp_path), "--data ones")
    assert (report.verdict, "does not build" in report.checks[0].detail) == ("correct", True)


@pytest.mark.slow
@pytest.mark.parametrize(("grid", "verdict"), [("ceil(n, 128)", "correct"), ("n / 128", "bug")])
def test_a_launch_too_large_to_repeat_is_judged_in_a_smaller_one(
    grid, verdict, monkeypatch, tmp_path
):
    monkeypatch.setattr(recorded, "LARGEST_REPLAY", 100)
    report = checked(edited("cases/own_ceil.cu", "ceil(n, 128)", grid, tmp_path))
    assert (report.verdict, "only watched" in report.evidence[0]) == (verdict, True)


def test_a_race_that_the_programs_equal_values_hide_is_found(tmp_path):
    source = (HERE / "cases" / "own_ceil.cu").read_text().replace("x[i] = i + 1", "x[i] = 1")
    (tmp_path / "my.cu").write_text(source.replace("atomicAdd(&total, x[i])", "total = x[i]"))
    assert kinds(checked(tmp_path / "my.cu").faults) == ["race"]


def test_a_program_is_judged_no_further_once_a_kernel_has_a_bug(tmp_path):
    report = checked(edited("kernels/question2.cu", "(a, b, c);\n}", "(a, a, b);\n}", tmp_path))
    assert kinds(report.faults)[0] == "race"
    assert report.evidence == ["Also launched: dotEveryBlock (not judged)."]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("zero", "found"),
    [
        ("(float *)malloc(4)", ["uninitialised"]),
        ("new float", ["uninitialised"]),
        ("new float()", []),
    ],
)
def test_a_total_that_is_cleared_from_the_hosts_heap_must_be_set_there(zero, found, tmp_path):
    upload = f"cudaMemcpy(total, {zero}, 4, cudaMemcpyHostToDevice); add_all<<<"
    assert kinds(checked(edited(NEVER_CLEARED, "add_all<<<", upload, tmp_path)).faults) == found


@pytest.mark.slow
@pytest.mark.parametrize(
    ("made", "found"),
    [
        ("float *h = new float[5000]; std::fill(h, h + 4999, 1);", ["uninitialised"]),
        ("float *h; cudaMallocHost(&h, 20000); std::fill(h + 1, h + 5000, 1);", ["uninitialised"]),
        ("char *h = new char[20000]; for (int k = 0; k < 20000; k++) h[k] = k / 78 % 255;", []),
    ],
)
def test_an_input_that_the_host_sets_only_in_part_is_a_fault(made, found, tmp_path):
    file = edited(NEVER_CLEARED, "cudaMemcpy(x, ones.data()", f"{made} cudaMemcpy(x, h", tmp_path)
    file.write_text(file.read_text().replace("add_all<<<", "cudaMemset(total, 0, 4); add_all<<<"))
    assert kinds(checked(file).faults) == found


@pytest.mark.parametrize(
    ("launch", "flags", "verdict"),
    [
        ("<<<(n + 63) / 64, 64>>>(parts, n, parts)", "", "not-run"),
        ("<<<(n + 63) / 64, 64>>>(parts, n, parts)", "--grid 'ceil(n / block)'", "correct"),
        ("<<<(n + 63) / 64, 64>>>(parts, n, x)", "", "correct"),
        ("<<<1, 64>>>(parts, n, parts)", "", "correct"),
    ],
)
def test_a_later_launch_in_place_does_not_pass_unseen(launch, flags, verdict, tmp_path):
    (file := tmp_path / "my.cu").write_text(
        """__global__ void add(const float *x, int n, float *parts) {
            __shared__ float cells[64];
            int me = threadIdx.x, i = blockIdx.x * 64 + me;
            cells[me] = i < n ? x[i] : 0;
            __syncthreads();
            if (me) return;
            for (int k = 1; k < 64; k++) cells[0] += cells[k];
            parts[blockIdx.x] = cells[0];
        }
        void first(float *x, int n, float *parts) { add<<<(n + 63) / 64, 64>>>(x, n, parts); }
        void again(float *x, int n, float *parts) { addLAUNCH; }""".replace("LAUNCH", launch)
    )
    report = checked(file, f"--data ones {flags}")
    assert (report.verdict, "Line 11" in repr(report)) == (verdict, verdict == "not-run")


FETCH = "cudaMemcpy(parts.data(), out, 32 * sizeof(real), cudaMemcpyDeviceToHost);"
ONE_BY_ONE = "for (int k = 0; k < 32; k++) cudaMemcpy(&parts[k], out + k, 4, cudaMemcpyDefault);"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fetch", "n", "fetched"),
    [
        (FETCH.replace("32 * sizeof(real)", "32"), 100000, "8 of the 32"),
        (FETCH.replace("32 * ", ""), 100000, "1 of the 32"),
        (FETCH.replace("32 * ", ""), 5000000, "1 of the 32"),
        (FETCH.replace("32 * ", "4 * "), 1000, ""),  # the other blocks had nothing to add
        (ONE_BY_ONE, 100000, ""),
        ("", 100000, ""),
    ],
)
def test_the_host_must_fetch_every_partial_or_none(fetch, n, fetched, tmp_path):
    file = edited("cases/whole_program.cu", FETCH, fetch, tmp_path)
    file.write_text(file.read_text().replace("n = 100000", f"n = {n}"))
    report = checked(file)
    assert kinds(report.faults) == ["dropped"] * bool(fetched)
    assert fetched in repr(report)


@pytest.mark.slow
def test_results_too_large_to_keep_may_be_fetched_in_part(monkeypatch, tmp_path):
    monkeypatch.setattr(launches, "COPY_BYTES", 64)
    assert checked(
        edited("cases/whole_program.cu", "out, 32 * sizeof(real), c", "out, 8, c", tmp_path)
    )


HOST = """#include <cstdio>
#include <cstdlib>
__global__ void add(const float *x, float *total, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(total, x[i]);
}
__global__ void tops(const float *x, float *out, int n) {
    float top = 0;
    for (int i = blockIdx.x; i < n; i += gridDim.x) top = fmaxf(top, x[i]);
    out[blockIdx.x] = top;
}
__global__ void tens(const float *x, float *out, int n) {
    float sum = 0;
    for (int i = 10 * blockIdx.x; i < min(n, 10 * blockIdx.x + 10); i++) sum += x[i];
    out[blockIdx.x] = sum;
}
__global__ void fold(float *x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n / 2) x[i] += x[i + (n + 1) / 2];
}
__global__ void racy(const float *x, float *total, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) *total += x[i];
}
int main() {
    const int n = 1000;
    float h[n], *x, *out, *more, *both;
    for (int i = 0; i < n; i++) h[i] = 1 + i % 7;
    cudaMalloc(&x, sizeof h), cudaMalloc(&out, 400), cudaMalloc(&more, 400);
    cudaMallocManaged(&both, 8), both[0] = both[1] = 0;
    cudaMemcpy(x, h, sizeof h, cudaMemcpyHostToDevice);
    auto fetch = [&](float *from, int bytes) { cudaMemcpy(h, from, bytes, cudaMemcpyDefault); };
    WORK
    printf("%f", h[0]);
}"""
CLEAR, ADD = "cudaMemset(out, 0, 4);", "add<<<4, 256>>>(x, out, n);"
PASSES = (
    "tens<<<100, 1>>>(x, out, n); tens<<<10, 1>>>(out, more, 100); tens<<<1, 1>>>(more, out, 10);"
)
STOP = "cudaGraphDestroy(0);"  # which the simulator lacks
FRESH, WAIT = "cudaMallocManaged(&both, 4);", "cudaDeviceSynchronize();"
FOLD = "fold<<<2, 256>>>(x, m);"
MANAGED = "add<<<4, 256>>>(x, both, n);"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("work", "verdict", "said"),
    [
        (f"{CLEAR} {ADD} fetch(out, 404);", "bug", "cudaMemcpy of 404 bytes"),
        (f"{CLEAR} add<<<1, 2048>>>(x, out, n);", "bug", "a block of 2048"),
        (f"{CLEAR} {ADD} cudaFree(h);", "correct", ""),
        ("cudaMalloc(&out, 0); add<<<0, 256>>>(x, out, 0); fetch(out, 4);", "rounding", ""),
        (f"{CLEAR} {ADD} {STOP} tens<<<100, 1>>>(x, out, n);", "correct", ""),
        (f"{CLEAR} {ADD} {STOP} racy<<<4, 256>>>(x, out, n);", "bug", "Nothing orders"),
        (f"{CLEAR} {ADD} if (!h[0]) racy<<<4, 256>>>(x, out, n);", "correct", ""),
        (f"{CLEAR} {ADD} abort();", "not-run", "Aborted"),
        (f"{ADD} {ADD} {CLEAR} {ADD} fetch(out, 4);", "correct", ""),
        (f"{CLEAR} add<<<1, 256>>>(x, out, n); {CLEAR} {ADD} fetch(out, 4);", "correct", ""),
        (f"{ADD} fetch(out, 4); {CLEAR} {ADD} fetch(out, 4);", "bug", "never set"),
        (f"add<<<4, 256>>>(x, more, n); {CLEAR} {ADD} fetch(out, 4);", "correct", ""),
        (f"{ADD} {ADD} fetch(out, 4);", "bug", "never set"),
        ("for (int k : {0, 500}) add<<<2, 256>>>(x + k, out, 500); fetch(out, 4);", "bug", "never"),
        (f"{FRESH} {MANAGED} {WAIT} *both = 0; {MANAGED} {WAIT}", "correct", ""),
        (f"{FRESH} {MANAGED} {WAIT} {CLEAR} {ADD} fetch(out, 4);", "bug", "never set"),
        (f"for (int m : {{1000, 500, 250, 125}}) {FOLD} fetch(x, 63 * 4);", "correct", ""),
        (f"for (int m : {{1000, 500, 248, 124}}) {FOLD} fetch(x, 62 * 4);", "bug", "never added"),
        ("tops<<<40, 1>>>(x, out, n); fetch(out, 40);", "bug", "10 of the 40"),
        ("tops<<<40, 1>>>(x, out, n); fetch(out, 20);", "no-fault", ""),
        (f"{PASSES} fetch(more, 4);", "bug", "an earlier launch's partials"),
        (f"{PASSES} fetch(more, 40); fetch(out, 4);", "correct", ""),
        (f"{MANAGED} h[0] = both[0]; cudaFree(both);", "bug", "may still be writing"),
        (f"{MANAGED} cudaStreamSynchronize(0); h[0] = both[0];", "correct", ""),
        (f"{MANAGED} cudaFree(x); h[0] = both[0];", "correct", ""),
        (f"{MANAGED} h[1] = both[1]; cudaDeviceSynchronize(); h[0] += both[0];", "correct", ""),
    ],
)
def test_the_hosts_use_of_cuda_is_judged(work, verdict, said, tmp_path):
    (file := tmp_path / "my.cu").write_text(HOST.replace("WORK", work))
    report = checked(file, "--kernel add" * ("add<<<0" in work))
    assert (report.verdict, said in repr(report)) == (verdict, True)
