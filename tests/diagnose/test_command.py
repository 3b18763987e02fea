"""`reducelab check` from outside: its reports, its files, and the launches that do not end."""

import json

import numpy as np
import pytest

from diagnose.verdicts import HERE, checked, edited, kinds
from reducelab.catalogue.variants import load_folder
from reducelab.diagnose import trials
from reducelab.diagnose.execute import oclgrind
from reducelab.errors import UserError
from running import prepare, reducelab, usable

TREE = HERE / "cases" / "halving_tree.cl"
IN_PLACE = HERE / "cases" / "in_place.cl"


def test_a_full_check_gives_json_a_page_and_a_folder(tmp_path, opencl_device):
    source = tmp_path / "<b>.cl"
    source.write_text("// </pre><script>alert(1)</script>\n" + TREE.read_text())
    values = np.full(1000, 0.8125, np.float32)
    np.savez(tmp_path / "data.npz", weights=values, other=values)
    flags = ["--data", tmp_path / "data.npz", "--key", "weights", "--block", "64", "--json"]
    done = reducelab("check", source, *flags, "--html", "--save", "mine", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert (report["verdict"], report["result"], report["exact"]) == ("correct", 812.5, 812.5)
    assert (report["launch"]["n"], report["launch"]["grid"], report["findings"]) == (1000, 16, [])
    assert [limit["kind"] for limit in report["limits"] if "block 48" in limit["message"]] == [
        "dropped"
    ]
    assert [each["name"] for each in report["comparison"] if each["median_us"]] == [
        "yours",
        "tuned",
        "exact",
    ]

    page = (tmp_path / "check.html").read_text()
    assert "&lt;script&gt;alert" in page
    assert not any(text in page for text in ("<script", "<b>.cl", "0.8125", str(tmp_path)))

    saved = load_folder(tmp_path / "mine")["opencl"]
    assert prepare(opencl_device, "sum", saved, {"x": np.ones(777, np.float32)}).run()[0] == 777


def test_a_bug_exits_1_with_its_smallest_case_and_one_cure():
    done = reducelab("check", HERE / "cases" / "vector_tail.cl", "--n", "1001", "--grid", "2")
    assert done.returncode == 1
    assert done.stdout.startswith("Bug: it drops elements.\n")
    assert "Element 1,000 is never added" in done.stdout
    assert "n = 1 with block 256 and grid 2; n = 4 passes" in done.stdout
    assert done.stdout.count("Cure:") == 1


@pytest.mark.parametrize("name", ["halving_tree.cl", "whole_program.cu"])
@pytest.mark.parametrize("slip", [("if (", "if (oops + "), ("0) ", "0 ")], ids=["name", "syntax"])
def test_a_compile_error_keeps_the_users_line(tmp_path, name, slip):
    lines = (HERE / "cases" / name).read_text().split("\n")
    row = next(row for row, line in enumerate(lines) if "== 0)" in line)
    lines[row] = lines[row].replace(*slip)
    (tmp_path / name).write_text("\n".join(lines))
    (finding,) = checked(tmp_path / name).findings
    assert (finding.kind, finding.place.file, finding.place.line) == (
        "compile-error",
        name,
        row + 1,
    )


@pytest.mark.skipif(bool(usable("cuda")), reason="the survey is for a machine with no GPU")
def test_with_no_gpu_the_architectures_are_listed():
    done = reducelab("check", HERE / "kernels" / "question1.cu", "--expect", "523776000", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["findings"][0]["kind"]) == (0, "order-dependent")
    assert report["architectures"]["sm_75"] == "ok"
    if "sm_52" in report["architectures"]:
        assert "-arch=sm_60" in report["limits"][0]["message"]


def test_an_atomic_that_the_target_lacks_names_the_architecture(tmp_path):
    source = (HERE / "kernels" / "question1.cu").read_text()
    pair = "atomicAdd((float2 *)total, make_float2(1, 0))"
    (tmp_path / "pair.cu").write_text(
        source.replace("atomicAdd_system(total, (float)threadIdx.x)", pair)
    )
    report = checked(tmp_path / "pair.cu", "--expect 1 -arch sm_75")
    assert (report.verdict, report.findings[0].place.line) == ("not-run", 5)
    assert "-arch=sm_90" in report.cure


@pytest.mark.slow
def test_a_fault_that_needs_special_values_is_a_limit():
    report = checked(
        HERE / "cases" / "cas_float_compare.cl", "--n 64 --block 64 --data ones", quick=False
    )
    assert (report.verdict, report.findings) == ("correct", [])
    assert "hang" in kinds(report.limits)


@pytest.mark.slow
def test_a_hang_on_one_late_value_is_told_from_a_slow_launch(tmp_path):
    np.save(tmp_path / "late.npy", np.where(np.arange(1000) == 900, np.nan, 1).astype("float32"))
    flags = f"--block 64 --timeout 1 --data {tmp_path / 'late.npy'}"
    assert kinds(checked("cases/cas_float_compare.cl", flags).findings) == ["hang"]


@pytest.mark.slow
def test_slow_is_not_hung(tmp_path):
    (tmp_path / "slow.cl").write_text("""
        __kernel void slow(__global const int *x, __global int *total, int n)
        {
            for (int k = 0; k < n; k++) atomic_add(total, k == get_global_id(0) ? x[k] : 0);
        }""")
    report = checked(tmp_path / "slow.cl", "--n 2^22 --timeout 1")
    assert (report.verdict, kinds(report.findings)) == ("not-run", ["timeout"])


def test_without_a_checker_its_checks_are_listed_as_not_run(monkeypatch):
    monkeypatch.setattr(oclgrind, "find_program", lambda: None)
    report = checked(HERE / "cases" / "second_load.cl", "--n 1 --grid 1")
    assert kinds(report.findings) == ["out-of-bounds"]  # the poison still shows it
    assert [check.status for check in report.checks if "Oclgrind" in check.name] == ["not-run"]
    assert not checked("cases/unset_slots.cl", "--n 100 --block 128")
    assert checked("cases/no_barrier.cl", "--n 4096 --block 256").verdict == "bug"
    assert checked("kernels/others.cl", "--kernel scan").verdict == "not-run"


@pytest.mark.parametrize(
    ("file", "flags", "kind"),
    [
        (HERE / "cases" / "cas_double.cl", "--no-clear", "uninitialised"),
        (IN_PLACE, "--no-restore", "repeated"),
    ],
)
def test_what_the_host_leaves_undone_is_a_fault(file, flags, kind):
    assert kinds(checked(file, f"--n 128 --block 64 {flags}").faults) == [kind]


def test_without_a_checker_a_race_shows_in_another_order(monkeypatch, tmp_path):
    monkeypatch.setattr(oclgrind, "find_program", lambda: None)
    file = edited("cases/halving_tree.cl", "out[get_group_id(0)]", "*out", tmp_path)
    file.write_text(file.read_text().replace("in[g]", "in[g] * in[g] * in[g] * g"))
    assert kinds(checked(file, "--n 2^14 --block 64 --device cpu").faults) == ["race"]


def test_data_is_never_cast_silently(tmp_path):
    np.save(tmp_path / "doubles.npy", np.ones(8))
    with pytest.raises(UserError, match="give --dtype float32"):
        checked(TREE, f"--data {tmp_path / 'doubles.npy'}")


def test_saving_does_not_write_over_other_work(tmp_path):
    (tmp_path / "kernel.yaml").write_text("about: mine\n")
    with pytest.raises(UserError, match="exists"):
        checked(TREE, f"--save {tmp_path}")


@pytest.mark.parametrize(
    ("file", "flags"),
    [
        ("kernels/habits.cl", "--kernel up_sweep --n 512 --grid 1"),
        ("kernels/plain.cl", "--kernel tree --then last_step --n 512 --block 32"),
    ],
)
def test_a_saved_kernel_leaves_its_answer_where_a_sweep_looks(file, flags, tmp_path, opencl_device):
    assert checked(file, f"{flags} --save {tmp_path}").saved
    saved, x = load_folder(tmp_path)["opencl"], np.arange(512, dtype=np.int32)
    assert prepare(opencl_device, "sum", saved, {"x": x}).run().sum() == x.sum()


def test_a_kernel_saved_with_a_bug_is_not_taken_to_be_faulty_on_purpose(tmp_path):
    report = checked("cases/short_warp.cu", f"--n 180 --block 180 --save {tmp_path}")
    assert (report.verdict, load_folder(tmp_path)["cuda"].role) == ("bug", "kernel")


def test_an_internal_error_is_not_run_with_its_cause(monkeypatch):
    monkeypatch.setattr(trials, "identify", None)
    (finding,) = checked("cases/short_warp.cu").findings
    assert (finding.kind, "TypeError" in finding.message) == ("unsupported", True)


def test_an_instruction_that_the_simulator_lacks_is_named(tmp_path):
    lacking = 'asm volatile("pmevent 1;"); __syncthreads();'
    report = checked(edited("cases/short_warp.cu", "__syncthreads();", lacking, tmp_path), "--n 64")
    assert "pmevent" in " ".join([repr(report), *(check.detail for check in report.checks)])


@pytest.mark.parametrize("kernel", ["groups", "privateBins", "vectors", "neighbours"])
def test_a_gpu_gives_the_number_and_the_time(kernel, cuda_device, tmp_path):
    flags = f"--kernel {kernel} --data ones --n 4096 --save {tmp_path}"
    report = checked("kernels/styles.cu", flags, quick=False)
    assert (report.verdict, report.launch["device"]) == ("correct", cuda_device.info.id)
    has_exact = report.launch["dtype"].startswith("float")
    assert [bool(each.median_us) for each in report.comparison] == [True, True, has_exact]
    if report.launch["op"] == "sum":
        saved, x = load_folder(tmp_path)["cuda"], np.ones(4096, report.launch["dtype"])
        assert prepare(cuda_device, "sum", saved, {"x": x}).run().sum() == 4096
