"""Kernels that stand alone: what they are found to compute, and what a guess may not decide."""

from fractions import Fraction

import numpy as np
import pytest

from diagnose.verdicts import checked, edited, kinds
from reducelab.errors import UserError

INDEX = "int i = blockIdx.x * blockDim.x + threadIdx.x;"
ADD = "if (i < n) atomicAdd(r, x[i]);"
SUM = f"__global__ void k(const float *x, float *r, int n) {{ {INDEX} {ADD} }}"
ROWS = f"""__global__ void k(const float *x, float *r, int rows, int cols) {{ {INDEX}
    if (i >= rows) return;
    float t = 0;
    for (int c = 0; c < cols; c++) {{ float v = x[i * cols + c]; t += v; }}
    r[i] = t;
}}"""


@pytest.fixture
def run(tmp_path):
    def run(source, flags="", name="my.cu", quick=True):
        (tmp_path / name).write_text(source)
        return checked(tmp_path / name, flags, quick)

    return run


@pytest.mark.parametrize(
    ("source", "computes"),
    [
        (SUM.replace("x[i]", "x[i] * x[i]"), "the sum of x * x"),
        (SUM.replace("x[i]", "fabsf(x[i])"), "the sum of |x|"),
        (SUM.replace("x[i]", "x[i] / n"), "the mean of x"),
        (
            SUM.replace("x[i]", "x[i] * y[i]").replace("int n", "float *y, int n"),
            "the sum of x * y",
        ),
        (ROWS, "the sum of x along axis 1 of 256 x 256"),
        (ROWS.replace("i * cols + c", "c * rows + i"), "the sum of x along axis 0 of 256 x 256"),
        (ROWS.replace("= t;", "= t / cols;"), "the mean of x along axis 1 of 256 x 256"),
        (
            ROWS.replace("+= v", "+= v * v").replace("= t;", "= sqrtf(t);"),
            "the square root of the sum of x * x along axis 1 of 256 x 256",
        ),
        (
            SUM.replace("const float", "const int").replace("r, x[i]", "r + x[i] / 4, 1"),
            "the counts in the bins of x / 4",
        ),
    ],
    ids=range(9),
)
def test_the_report_says_what_was_computed(run, source, computes):
    report = run(source)
    assert (report.verdict in ("correct", "rounding"), report.launch["computes"]) == (
        True,
        computes,
    )
    assert report.result == pytest.approx(report.exact, rel=1e-4)


@pytest.mark.parametrize(
    ("edit", "kind"),
    [
        (("c = 0", "c = 1"), "dropped"),
        (("i >= rows", "i >= rows - 1"), "dropped"),
        (("r[i]", "r[rows - 1 - i]"), "misplaced"),
        (("= t;", "= t / cols; r[0] += 1;"), "race"),
    ],
)
def test_every_one_of_many_outputs_is_judged(run, edit, kind):
    assert kinds(run(ROWS.replace(*edit), "--shape 30,50 --axis 1").ranked)[0] == kind


@pytest.mark.parametrize(
    "term", ["expf(x[i])", "x[i] * i", "3 * x[i]", "fminf(x[i], 0.5f)", "(i % 2 ? -x[i] : x[i])"]
)
def test_another_function_of_the_input_is_no_broken_sum(run, term):
    report = run(SUM.replace("x[i]", term), "--n 1000")
    assert (report.verdict, report.result, bool(report)) == ("no-fault", None, True)


def test_a_kernel_that_was_said_to_be_a_sum_gets_no_pass_without_being_one(run):
    assert not run(SUM.replace("x[i]", "expf(x[i])"), "--op sum")


def test_the_exact_answer_is_not_rounded_to_the_results_type(run):
    report = run(SUM, "--n 3 --data constant:0.1")
    assert report.exact == 3 * Fraction(float(np.float32(0.1))) != report.result


@pytest.mark.parametrize(("guard", "verdict"), [("<", "correct"), ("<=", "bug")])
def test_a_struct_may_hold_the_buffers_and_the_length(run, guard, verdict):
    source = f"""struct Job {{ float tag; const int *x; int n; int *r; }};
        __global__ void k(Job j) {{ {INDEX} if (i {guard} j.n) atomicAdd(j.r, j.x[i]); }}"""
    assert run(source, "--n 1000").verdict == verdict


def test_an_overrun_of_a_guessed_length_is_only_a_limit(run):
    report = run(SUM.replace("i < n", "i <= n"), "--data ones", quick=False)
    assert (report.verdict, kinds(report.limits)[0]) == ("correct", "out-of-bounds")


def test_a_fault_that_a_guessed_scalar_may_cause_names_the_flag(run):
    source = SUM.replace("int n", "int n, int first").replace("x[i]", "x[i + first - 1]")
    report = run(source, "--n 100")
    assert (report.verdict, kinds(report.findings)) == ("not-run", ["ambiguous"])
    assert "first" in report.findings[0].message
    assert run(source, "--n 100 --arg first=1 --data ones").verdict == "correct"


def test_the_defaults_are_the_documented_ones(run):
    launch = run(SUM).launch
    assert [launch[k] for k in ("n", "block", "grid", "data")] == [65536, [256], [256], "uniform"]
    assert {launch["origins"][k] for k in ("n", "block", "grid")} == {"guessed"}


def test_the_files_own_launch_is_tried_first(run):
    host = "void f() { int n = 1000; dim3 b(32), g((n + b.x - 1) / b.x); k<<<g, b>>>(x, r, n); }"
    assert [run(SUM + host).launch[k] for k in ("n", "block", "grid")] == [1000, [32], [32]]
    short = run(SUM + host.replace("(n + b.x - 1)", "n"), "--n 130")
    assert (short.verdict, "--n 130 --block 32 --grid 4" in short.cure) == ("not-run", True)


def test_defines_headers_and_templates_decide_the_type(run, tmp_path):
    (tmp_path / "real.h").write_text("namespace my { using real = WIDTH; }\n")
    source = "#include <real.h>\n" + SUM.replace("float", "my::real")
    assert run(source, f"-I {tmp_path} -D WIDTH=double --n 9").launch["dtype"] == "float64"
    source = f"template <class T> {SUM.replace('float', 'T')} void f() {{ k<double><<<1, 1>>>(); }}"
    assert run(source, "--n 9").launch["kernel"] == "k<double>"
    assert run(source, "--n 9 --dtype int32").launch["kernel"] == "k<int>"


def test_a_macro_that_the_host_would_define_is_guessed(tmp_path):
    file = edited("cases/second_load.cl", "#define WG 64", "", tmp_path)
    file.write_text(file.read_text().replace("__attribute__((reqd_work_group_size(WG, 1, 1)))", ""))
    assert checked(file).verdict == "correct"


@pytest.mark.parametrize("type_", ["unsigned", "unsigned long long", "double", "__half"])
def test_a_total_in_a_device_variable_may_have_any_type(run, type_):
    source = f"""#include <cuda_fp16.h>
        __device__ {type_} total;
        __global__ void k(const {type_} *x, int n)
        {{ {INDEX} if (i < n) atomicAdd(&total, x[i]); }}"""
    assert run(source, "--n 32 --block 32 --data ones").verdict == "correct"


def test_a_narrow_type_on_the_way_is_named_with_its_line(tmp_path):
    (finding,) = checked("cases/narrow_scratch.cl", "--n 256 --block 128").findings
    assert (finding.kind, finding.place.line) == ("narrowed", 4)
    file = edited("kernels/habits.cl", "long sum", "int sum", tmp_path)
    assert kinds(checked(file, "--kernel wide --n 500 --grid 2 --block 32").findings) == [
        "narrowed"
    ]


def test_several_reductions_in_a_file_ask_for_a_name(run):
    assert "--kernel" in run(SUM + SUM.replace("void k", "void other")).cure
    fill = f"__global__ void fill(float *x) {{ {INDEX} x[i] = 1; }}"
    assert run(fill + SUM, "--n 9").launch["kernel"] == "k"


BOMB = "#define A0 x x\n" + "".join(f"#define A{k + 1} A{k} A{k}\n" for k in range(12))


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        (SUM + " " * 2**20, "", "the limit is 1,048,576"),
        (BOMB + "A12\n" * 500, "", "macros expand past"),
        (SUM, "--n 2^29", "the limit of a check"),
        (SUM, "--grid 2^40", "threads"),
        (SUM, "--grid open(n)", "Cannot work out"),
        (SUM, "--arg y=3", "unknown argument 'y'"),
        (SUM, "--arg x=3", "role is one of"),
        (SUM, "--kernel other", "unknown kernel"),
        (SUM, "--expect 3", "no input"),
        (SUM, "--shape 4,4 --axis 2", "no axis 2"),
        (SUM, "--shape 4,4 --n 9", "lengths differ"),
        (SUM, "--run", "no main"),
    ],
    ids=range(12),
)
def test_bad_input_is_refused_with_its_cause(run, source, flags, message):
    with pytest.raises(UserError, match=message):
        run(source, flags)


MAXIMUM = SUM.replace("float", "int").replace("atomicAdd", "atomicMax")


@pytest.mark.parametrize(
    ("guard", "found"), [("i < n", []), ("i < n - 1", ["dropped"]), ("i <= n", ["out-of-bounds"])]
)
def test_a_maximum_must_see_every_element_and_no_more(run, guard, found):
    assert kinds(run(MAXIMUM.replace("i < n", guard), "--n 1000").findings) == found


def test_a_kernel_that_is_right_only_in_one_block_gets_no_pass(run):
    report = run(SUM.replace("x[i]", "x[threadIdx.x]"))
    assert (report.verdict, "one block" in repr(report)) == ("not-run", True)


@pytest.mark.parametrize("flags", ["", "--n 1000"])
@pytest.mark.parametrize(
    ("parameters", "body"),
    [
        ("float *x, int *p, float *r", "if (i < n) atomicAdd(r, x[p[i]]);"),
        ("float *x, int *p, float *r", "if (i < n) r[p[i]] = x[i];"),
        ("float2 *x, float *r", "if (i < n) atomicAdd(r, x[i].x);"),
        ("float *x, float *r", "if (i < n) atomicAdd(r, x[i * n + i]);"),
        ("float *x, float *r", "if (i < n - 1) atomicAdd(r, x[i] + x[i + 1]);"),
        ("float *x", "if (i < n) x[i] += x[i + n];"),
        (
            "float *x, float *r, int *m",
            "if (i >= n) return; while (atomicCAS(m, 0, 1)); __threadfence(); *r += x[i];"
            "__threadfence(); atomicExch(m, 0);",
        ),
    ],
    ids=["gather", "permute", "real part", "trace", "trapezoid", "one pass", "lock"],
)
def test_an_unusual_kernel_is_not_called_a_bug(run, parameters, body, flags):
    assert run(f"__global__ void k({parameters}, int n) {{ {INDEX} {body} }}", flags)


def test_a_tree_that_skips_a_step_is_a_bug_with_no_length_and_no_flag(tmp_path):
    loop = "; step < blockDim.x; step *= 2) {\n        int index"
    file = edited("kernels/ladder.cu", f"1{loop}", f"2{loop}", tmp_path)
    assert kinds(checked(file, "--kernel reduce1").faults) == ["dropped"]


def test_a_guessed_key_outside_the_bins_is_no_bug(run):
    body = "__shared__ int s[7]; if (i < n) atomicAdd(s + (x[i] - 'a') / 4, 1);"
    report = run(f"__global__ void k(char *x, int n) {{ {INDEX} {body} }}")
    assert (report.verdict, "the keys" in repr(report)) == ("not-run", True)


TREE = f"""__global__ void k(const float *x, float *r, int n) {{ {INDEX}
    extern __shared__ float s[];
    int t = threadIdx.x;
    s[t] = i < n ? x[i] : 0;
    for (int d = blockDim.x / 2; d > 0; d /= 2) {{ __syncthreads(); if (t < d) s[t] += s[t + d]; }}
    if (t == 0) atomicAdd(r, s[0]);
}}"""
LOADS = {
    "one": ("", ""),
    "two": ("i < n ? x[i] : 0", "x[2 * i] + x[2 * i + 1]"),
    "loop": ("i < n ? x[i] : 0;", "0; for (; i < n; i += blockDim.x * gridDim.x) s[t] += x[i];"),
}


@pytest.mark.parametrize("load", LOADS)
@pytest.mark.parametrize("slip", [("d /= 2", "d /= 4"), ("d > 0", "d > 1")], ids=["step", "end"])
def test_no_other_guess_excuses_a_tree_that_loses_terms(run, load, slip):
    source = TREE.replace(*LOADS[load]).replace(", int n", "" if load == "two" else ", int n")
    assert kinds(run(source.replace(*slip)).faults) == ["dropped"]


def test_one_thread_gets_enough_elements_to_show_what_it_skips(run):
    body = "for (register int i = 0; i < n; i += 8) *r += x[i];"
    report = run(f"__global__ void k(const int *x, int *r, int n) {{ {body} }}")
    assert kinds(report.faults) == ["dropped"]


@pytest.mark.parametrize(
    ("shared", "found"),
    [
        (", threads * sizeof(float)", []),
        (", 4 * threads", []),
        (", threads", ["out-of-bounds"]),
        ("", ["out-of-bounds"]),
    ],
)
def test_the_files_own_shared_bytes_must_do_for_some_block(run, shared, found):
    host = f"void f(int threads, int n) {{ k<<<blocks, threads{shared}>>>(x, r, n); }}"
    assert kinds(run(TREE + host).faults)[:1] == found


def test_an_image_is_named_as_what_cannot_be_set_up(run):
    report = run("kernel void k(image2d_t picture, global int *r) { *r = 1; }", name="my.cl")
    assert (report.verdict, "picture is image2d_t" in repr(report)) == ("not-run", True)


def test_a_tree_that_loses_half_of_a_maximum_is_a_bug(run):
    source = TREE.replace("s[t] += s[t + d]", "s[t] = fmaxf(s[t], s[t + d])")
    source = source.replace("atomicAdd(r, s[0])", "r[blockIdx.x] = s[0]")
    assert run(source).verdict == "no-fault"
    assert run(source.replace("x[i]", "x[2 * i]")).verdict == "no-fault"
    assert kinds(run(source.replace("d > 0", "d > 1")).faults) == ["dropped"]


def test_a_column_is_no_broken_sum(run):
    assert run(TREE.replace("x[i]", "x[3 * i]")).verdict == "no-fault"


def test_rows_that_lose_terms_get_no_pass_with_a_guessed_shape(run):
    report = run(ROWS.replace("c = 0", "c = 1"))
    assert (report.verdict, "--shape" in report.cure) == ("not-run", True)


@pytest.mark.parametrize(
    ("flags", "odd"), [("", "257 x 259"), ("--shape 50,128 --axis 1", "51 x 129")]
)
@pytest.mark.parametrize(
    ("loop", "found"),
    [
        ("k * 64 + threadIdx.x < cols", []),
        ("k < cols / 64", ["dropped"]),
        ("k * 64 < cols", ["out-of-bounds"]),
    ],
)
def test_a_row_sum_is_also_tried_on_sides_that_no_block_divides(loop, found, flags, odd, tmp_path):
    (file := tmp_path / "my.cu").write_text(
        """__global__ void add_rows(const float *x, float *out, int rows, int cols) {
            __shared__ float cells[64];
            float mine = 0;
            for (int k = 0; LOOP; k++) mine += x[blockIdx.x * cols + k * 64 + threadIdx.x];
            cells[threadIdx.x] = mine;
            __syncthreads();
            if (threadIdx.x) return;
            for (int k = 1; k < 64; k++) mine += cells[k];
            out[blockIdx.x] = mine;
        }""".replace("LOOP", loop)
    )
    report = checked(file, f"--data ones {flags}", quick=False)
    assert (report.verdict, kinds(report.limits)) == ("correct", found)
    assert [check.detail for check in report.checks if check.name == "odd sizes"] == [odd]


BRIGHTNESS = f"""__global__ void k(const float *r, const float *g, const float *b, int *out,
    int n) {{ {INDEX} __shared__ int bins[65];
    bins[threadIdx.x] = bins[64] = 0;
    __syncthreads();
    GUARD
    if (i < n) atomicAdd(&bins[int(TOP * (r[i] + g[i] + b[i]) / 3)], 1);
    __syncthreads();
    atomicAdd(&out[threadIdx.x], bins[threadIdx.x]);
}}"""


@pytest.mark.parametrize(
    ("guard", "top", "n", "found"),
    [
        ("if (i >= n) return;", "64", 1000 - 20, ["dropped"]),
        ("if (i >= n) return;", "64", 1024, []),
        ("", "64", 1000 - 20, []),
        ("if (i >= n) return;", "64.f + 0 * ", 1000 - 20, []),  # a bin that no block ever reads
    ],
)
def test_bins_of_threads_that_return_early_must_not_be_lost(run, guard, top, n, found):
    source = BRIGHTNESS.replace("GUARD", guard).replace("TOP * " if "*" in top else "TOP", top)
    report = run(source, f"--n {n} --block 64")
    assert (kinds(report.findings), report.verdict) == (found, "bug" if found else "no-fault")


def test_bins_that_are_worked_out_are_watched_on_the_users_data(run):
    source = f"""__global__ void k(const float *x, int *out, int n) {{ {INDEX}
        __shared__ int bins[64];
        bins[threadIdx.x] = 0;
        __syncthreads();
        if (i < n) atomicAdd(&bins[int(64 * x[i])], 1);
        __syncthreads();
        atomicAdd(&out[threadIdx.x], bins[threadIdx.x]);
    }}"""
    flags = "--n 1000 --block 64 --bins 64 --data"
    assert kinds(run(source, f"{flags} values:0.5,1".replace("--n 1000", "")).faults) == [
        "out-of-bounds"
    ]
    assert run(source, f"{flags} uniform").verdict == "no-fault"
