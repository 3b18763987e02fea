"""What the console says at the end of a sweep."""

from argparse import Namespace

import pytest

from reducelab.report.page import write_report
from reducelab.report.summary import summarise
from reducelab.sweep.jobs import report

TIMES = "\N{MULTIPLICATION SIGN}"


def failures(lab):
    return [line for line in summarise(lab.findings()) if line.startswith("FAILED")]


def test_the_ranking_is_the_pages(lab, tmp_path):
    for name, us in {"atomic": 8, "tuned": 9, "cub": 10, "exact": 12, "cupy": 20}.items():
        lab.time(name, us)
        lab.repeat(name)
    lab.write(tmp_path)
    lines = summarise(lab.findings())
    assert lines == [
        "GPU via CUDA",
        "  sum, 2²⁰ float32 values (normal)",
        "    fastest atomic 8 µs; repeatable tuned 9 µs",
        f"    exact takes 1.20{TIMES} the time of the fastest library, cub",
    ]
    assert write_report(tmp_path / "tables", tmp_path / "page.html") == lines


@pytest.mark.parametrize(
    ("status", "words"),
    [("changes-input", "changes its input"), ("out-of-bounds", "writes outside its buffers")],
)
def test_a_kernel_that_spoils_memory_is_unsound_with_its_cause(lab, status, words):
    lab.describe("mine", shipped=False)
    lab.time("mine", 1)
    lab.time("cub", 10)
    lab.add("timings", "mine", n=64, status=status, reason="not tried, after n = 4,096")
    lab.add("accuracy", "mine", n=4096, status=status, reason="x[7] was written")
    found = lab.findings()
    [ranking] = found.rankings.values()
    assert [row.label for row in ranking.ranked] == ["cub"]
    [mine] = (unit for unit in found.units.values() if unit.label == "mine")
    assert mine.soundness == f"{words} at n = 4,096 (x[7] was written)"
    assert failures(lab) == [
        f"FAILED: your kernel sum/mine on GPU via CUDA: {status} at n = 4,096 in float32: "
        "x[7] was written"
    ]


def test_the_compilers_first_error_is_given_once_for_all_devices(lab):
    log = "k.c: In function 'sum_error':\nk.c:3:5: error: no 'y'\nk.c:9:1: error: more"
    lab.describe("mine", shipped=False, family="ladder")
    for device in ("a", "b"):
        lab.device(device)
        lab.add("timings", "mine", status="compile-error", reason=log)
    assert failures(lab) == [
        "FAILED: your kernel sum/mine on A via CUDA and B via CUDA: compile-error in float32: "
        "k.c:3:5: error: no 'y'"
    ]


def test_failed_probes_name_their_sizes_unless_ours_is_faulty_on_purpose(lab):
    lab.describe("mine", shipped=False, role="faulty")
    for name in ("mine", "tuned", "racy"):
        for n, ulp in {1025: 1.0, 32: 0.0, 33: 2.0}.items():
            lab.probe(name, ulp, n=n)
    why = "wrong on 2 of 3 probes in float32, at n = 33 and 1,025. The first gave 98.0 for 100.0."
    assert failures(lab) == [
        f"FAILED: your kernel sum/mine on GPU via CUDA: {why}",
        f"FAILED: sum/tuned on GPU via CUDA: {why}",
    ]


def test_a_skipped_cell_is_a_failure_only_if_the_users_kernel_never_ran(lab):
    for name in ("mine", "partly"):
        lab.describe(name, shipped=False)
    for name in ("mine", "partly", "tuned"):
        lab.add("timings", name, status="unsupported", reason="needs fp16")
    lab.time("partly", 5)
    lab.probe("mine", n=0)  # where nothing is launched
    assert failures(lab) == [
        "FAILED: your kernel sum/mine on GPU via CUDA: unsupported in float32: needs fp16"
    ]


def test_a_users_claim_that_does_not_hold_is_a_failure(lab):
    for name, totals in {"steady": (100.0,), "mine": (99.0, 100.0)}.items():
        lab.describe(name, shipped=False, repeats="runs")
        lab.time(name, 5)
        lab.repeat(name, totals)
    why = "its claim that it repeats run to run fails in float32."
    assert failures(lab) == [f"FAILED: your kernel sum/mine on GPU via CUDA: {why}"]


def test_many_failures_of_ours_stay_short(lab):
    for k in range(30):
        lab.add("timings", f"ours{k}", status="crash", reason="SIGSEGV")
    assert failures(lab)[4:] == ["FAILED: 26 more, which the report lists"]


def test_a_time_in_doubt_is_marked_as_on_the_page(lab):
    lab.time("exact", 5, stable=False)
    lab.time("cub", 10)
    assert summarise(lab.findings())[2:] == [
        "    fastest exact 5 µs†; repeatable none",
        f"    exact takes 0.50{TIMES}† the time of the fastest library, cub",
        "Times in doubt: † unsettled.",
    ]


def test_lost_devices_and_a_cpu_are_announced(lab):
    lab.rows["devices"].clear()
    lab.device("epyc", "host", kind="cpu")
    lab.device("t4", status="unusable", reason="Install CuPy.")
    lab.device("far", "opencl", status="missing", reason="It was stopped.")
    assert summarise(lab.findings())[1:] == [
        "WARNING: T4 was not measured through cuda. Install CuPy. Then run again.",
        "WARNING: opencl results are missing. It was stopped.",
        "No GPU was measured: these results are from a CPU.",
    ]


def test_users_text_cannot_drive_the_terminal(lab):
    lab.time("a\x1b[2J\nb", 5)
    lab.add("timings", "c", status="crash", reason="\x1b]0;title\x07 \u202e\x9b")
    lines = summarise(lab.findings())
    assert all(line.isprintable() for line in lines)
    assert r"a\x1b[2J\nb" in lines[2] and r"\x1b]0;title\x07" in lines[3]


def test_the_console_names_a_scatters_bins_and_keeps_to_80_columns(lab, tmp_path):
    lab.time("tuned", 5, op="scatter", bins=16, skew="zipf", index_dtype="int32")
    lab.add("timings", "broken", status="crash", reason="a long story " * 15)
    page, summary = tmp_path / "page.html", tmp_path / "summary.txt"
    report.run(
        None, Namespace(inputs=[*lab.write(tmp_path).rglob("*.parquet")], outputs=[page, summary])
    )
    text = summary.read_text()
    assert "16 bins, zipf" in text and " ".join(text.split()).count("a long story") == 15
    assert max(map(len, text.splitlines())) <= 80
