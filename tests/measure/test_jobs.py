"""Measuring on a real device, with real kernels that fail in each way."""

from dataclasses import replace

import numpy as np
import pytest
import yaml

from reducelab.backends import BACKENDS
from reducelab.catalogue.variants import builtin, load_folder
from reducelab.errors import MachineError
from reducelab.isolation.worker import Worker
from reducelab.measure.group import Group, add_rows
from reducelab.measure.settings import Settings
from reducelab.measure.supervisor import supervise
from reducelab.ops.inputs import Input
from running import opened

SETTINGS = Settings(
    cell_seconds=0.02,
    repeat_seconds=60,
    run_seconds=60,
    timeout_seconds=60,
    cpu_max_n=2**40,
    runs=4,
)
SIGNATURES = {
    "cuda": "#define GLOBAL\n__global__ void k(volatile float *x, size_t n, float *out)",
    "opencl": "#define GLOBAL __global\n"
    "__kernel void k(volatile __global float *x, ulong n, __global float *out)",
}
SERIAL = "float t = 0; for (size_t i = 0; i < n; i++) t += x[i]; *out = t;"
WORKER = Worker()  # as in a sweep, one serves until a kernel ends it


@pytest.fixture(scope="module", autouse=True)
def worker():
    with WORKER:
        yield


def own(folder, backend, name, body, **manifest):
    folder = folder / name
    folder.mkdir()
    (folder / f"kernel{BACKENDS[backend].suffix}").write_text(
        f"{SIGNATURES[backend]}\n{{\n{body}\n}}\n"
    )
    stages = [{"kernel": "k", "args": ["x", "n", "out"]}]
    manifest |= {"about": name, "op": "sum", "stages": stages}
    (folder / "kernel.yaml").write_text(yaml.safe_dump(manifest))
    return load_folder(folder)[backend]


def measure(folder, info, variants, inputs, measures, settings=SETTINGS, arch=None):
    variants = [builtin("sum", v)[info.backend] if isinstance(v, str) else v for v in variants]
    files = [None if measures == ["time"] else folder / f"{k}.npz" for k in range(len(inputs))]
    groups = [
        Group(info, data, variants, measures, settings, arch, file)
        for data, file in zip(inputs, files, strict=True)
    ]
    rows = {}
    for more in supervise(WORKER, groups):
        add_rows(rows, more)
    return rows


def ones(*sizes):
    return [Input("sum", "ones", "float32", n) for n in sizes]


def test_a_kernel_that_fails_costs_only_its_own_rows(device, tmp_path):
    backend = device.info.backend
    variants = [
        own(tmp_path, backend, "typo", "*out = undeclared;"),
        own(tmp_path, backend, "wild", "if (n > 10) x[n << 42] = 1; else *out = n;"),
        "tuned",
        own(tmp_path, backend, "endless", "while (n > 10 && x[0] == 1) {} *out = n;"),
    ]
    settings = replace(SETTINGS, timeout_seconds=3)
    rows = measure(tmp_path, device.info, variants, ones(10, 100, 200), ["accuracy"], settings)
    by_cell = {(row["variant"], row["n"]): row for row in rows["accuracy"]}
    assert len(by_cell) == len(rows["accuracy"]) == 12
    statuses = {v: [by_cell[v, n]["status"] for n in (10, 100, 200)] for v, _ in by_cell}
    assert statuses == {
        "typo": ["compile-error"] * 3,
        "wild": ["ok", "crash", "crash"],
        "tuned": ["ok"] * 3,
        "endless": ["ok", "hang", "hang"],
    }
    assert "undeclared" in by_cell["typo", 10]["reason"]
    assert by_cell["endless", 200]["reason"].startswith("not tried, after n = 100")
    assert by_cell["tuned", 200]["result"] == "200.0"


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ("x[n - 1] = 7;", "changes-input", "changes its input"),
        ("if (out[1] != 0) out[1] += 1;", "out-of-bounds", "past the end of `out`"),
        ("out[-1] = 0;", "out-of-bounds", "before the start of `out`"),
        ("x[n] = 0;", "out-of-bounds", "past the end of `x`"),
    ],
)
def test_a_stray_write_is_named_and_spoils_no_other_row(device, tmp_path, body, status, cause):
    stray = own(tmp_path, device.info.backend, "stray", f"{SERIAL} if (n > 10) {{ {body} }}")
    variants = ["two_pass", stray, "exact"]
    rows = measure(tmp_path, device.info, variants, ones(10, 100, 200), ["accuracy", "time"])
    found = {(r["variant"], r["n"]): r for r in rows["accuracy"] if r["dataset"] == "ones"}
    assert [found["stray", n]["status"] for n in (10, 100, 200)] == ["ok", status, status]
    assert cause in found["stray", 100]["reason"]
    for name in ("two_pass", "exact"):
        assert [found[name, n]["result"] for n in (10, 100, 200)] == ["10.0", "100.0", "200.0"]
    assert sum(row["status"] == "ok" for row in rows["timings"]) == 7


def test_a_kernel_that_crashes_on_what_another_spoilt_is_not_blamed(device, tmp_path):
    backend = device.info.backend
    variants = [
        own(tmp_path, backend, "spoiler", SERIAL + "x[0] = 2;"),
        own(tmp_path, backend, "victim", "if (x[0] == 2) x[n << 42] = 1; else *out = n;"),
    ]
    rows = measure(tmp_path, device.info, variants, ones(100), ["accuracy"])["accuracy"]
    statuses = {row["variant"]: row["status"] for row in rows}
    assert statuses == {"spoiler": "changes-input", "victim": "ok"}


def test_a_process_that_is_killed_from_outside_is_the_machines_failure(tmp_path):
    (tmp_path / "kernel.c").write_text("int raise(int); void k(float *out) { raise(9); }")
    manifest = {"about": "", "op": "sum", "stages": [{"kernel": "k", "args": ["out"]}]}
    (tmp_path / "kernel.yaml").write_text(yaml.safe_dump(manifest))
    variants = [load_folder(tmp_path)["host"]]
    with pytest.raises(
        MachineError, match="no kernel is to blame: the process was killed by SIGKILL"
    ):
        measure(tmp_path, opened("host", 0).info, variants, ones(9), ["accuracy"])


@pytest.mark.parametrize(
    ("flags", "body"),
    [(["-ffast-math"], ""), ([], "int fesetround(int); fesetround(0x800);")],
    ids=["flushes subnormals", "rounds up"],
)
def test_a_kernel_that_changes_the_arithmetic_spoils_no_other_row(tmp_path, flags, body):
    source = f"void k(float *x, unsigned long n, float *out) {{ {body} *out = 0; }}"
    (tmp_path / "kernel.c").write_text(source)
    stages = [{"kernel": "k", "args": ["x", "n", "out"]}]
    (tmp_path / "kernel.yaml").write_text(
        yaml.safe_dump({"op": "sum", "stages": stages, "flags": flags})
    )
    variants = [load_folder(tmp_path)["host"], "serial", "exact"]
    inputs = [Input("sum", f"values:{v}", "float32", 2) for v in ("2^-140,2^-140", "1,2^-30")]
    rows = measure(tmp_path, opened("host", 0).info, variants, inputs, ["accuracy"])["accuracy"]
    ours = [(row["result"], row["exact"]) for row in rows if row["variant"] in ("serial", "exact")]
    assert ours == [(repr(2.0**-139),) * 2] * 2 + [("1.0", "1.0")] * 2


def test_a_kernel_that_asks_for_too_much_memory_costs_its_own_row(tmp_path):
    (tmp_path / "kernel.py").write_text("import numpy\ndef make(request): numpy.zeros(2**45)")
    (tmp_path / "kernel.yaml").write_text("op: sum\nbackends: [host]")
    variants = [load_folder(tmp_path)["host"], "serial"]
    rows = measure(tmp_path, opened("host", 0).info, variants, ones(9), ["accuracy"])["accuracy"]
    assert sorted(row["status"] for row in rows) == ["ok", "out-of-memory"]


def test_a_size_beyond_the_memory_is_a_row_with_a_reason(opencl_device, tmp_path):
    info = replace(opencl_device.info, memory_bytes=2**20)
    rows = measure(tmp_path, info, ["tuned"], ones(2**20, 100), ["time"])["timings"]
    assert [row["status"] for row in rows] == ["out-of-memory", "ok"]
    assert rows[0]["reason"] == "the input is 4,194,304 bytes; the device has 1,048,576"


def test_a_timing_keeps_its_samples_and_is_probed_at_its_own_size(device, tmp_path):
    short = own(
        tmp_path, device.info.backend, "short", SERIAL.replace("i < n", "i < n && i < 5000")
    )
    settings = replace(SETTINGS, caches=["cold", "warm"])
    rows = measure(tmp_path, device.info, ["tuned", short], ones(5001), ["time"], settings)
    assert {(row["variant"], row["cache"]) for row in rows["timings"]} == {
        (variant, cache) for variant in ("tuned", "short") for cache in ("cold", "warm")
    }
    for row in rows["timings"]:
        assert len(row["samples_us"]) >= 3
        assert row["median_us"] == pytest.approx(np.median(row["samples_us"]), abs=1e-3)
        assert row["gb_per_s"] == pytest.approx(5001 * 4 / row["median_us"] / 1e3)
        if len(row["samples_us"]) >= 6:
            assert row["ci_low_us"] <= row["median_us"] <= row["ci_high_us"]
        if "NVIDIA" in device.info.name:
            assert row["sm_clock_mhz"] > 0 and row["memory_clock_mhz"] > 0
        assert "-DRL_VALUE=RL_FLOAT32" in row["flags"]
    assert {row["variant"]: row["ulp_error"] > 0 for row in rows["accuracy"]} == {
        "tuned": False,
        "short": True,
    }


def test_a_result_that_changes_is_counted_and_one_that_repeats_is_not(device, tmp_path):
    counter = own(tmp_path, device.info.backend, "counter", "*out += 1;", out={"clear": "once"})
    data = [Input("sum", "uniform", "float32", 100_000)]
    rows = measure(tmp_path, device.info, [counter, "two_pass"], data, ["determinism"])
    by_cell = {(row["variant"], row["shape"]): row for row in rows["determinism"]}
    changing = by_cell["counter", "default"]
    assert (changing["runs"], changing["distinct_results"], changing["wrong_runs"]) == (4, 4, 4)
    assert changing["result_max"] - changing["result_min"] == 3
    fixed = [row for (variant, _), row in by_cell.items() if variant == "two_pass"]
    assert len({(row["block"], row["grid"]) for row in fixed}) == len(fixed) >= 2
    assert {row["distinct_results"] for row in fixed} == {1}


def test_long_timed_runs_serve_as_the_repeated_ones(tmp_path):
    code = "import time\ncalls = [0]\ndef reduce(x):\n    time.sleep(0.002)\n"
    (tmp_path / "kernel.py").write_text(code + "    calls[0] += 1\n    return float(calls[0])")
    (tmp_path / "kernel.yaml").write_text("op: sum\narrays: numpy")
    variants, measures = [load_folder(tmp_path)["host"]], ["time", "determinism"]
    rows = measure(
        tmp_path, opened("host", 0).info, variants, ones(9), measures, replace(SETTINGS, runs=3)
    )
    (repeated,) = rows["determinism"]
    # Three calls come before the timing.
    assert [repeated[key] for key in ("runs", "result_min", "result_max")] == [3, 4, 6]


def test_a_kernel_that_overwrites_its_input_gets_a_fresh_copy_each_time(device, tmp_path):
    eraser = own(
        tmp_path, device.info.backend, "eraser", SERIAL + "x[0] = 0;", overwrites_input=True
    )
    rows = measure(tmp_path, device.info, [eraser, "tuned"], ones(50), ["accuracy"])
    assert [row["result"] for row in rows["accuracy"]] == ["50.0", "50.0"]


def test_code_for_an_older_architecture_runs_and_is_labelled(cuda_device, tmp_path):
    (row,) = measure(
        tmp_path, cuda_device.info, ["tuned"], ones(999), ["accuracy"], arch="compute_75"
    )["accuracy"]
    assert (row["arch"], row["result"]) == ("compute_75", "999.0")
    assert "--gpu-architecture=compute_75" in row["flags"]


def test_with_a_fixed_order_two_runs_agree_and_only_chaos_keeps_a_nudge(tmp_path):
    data = [Input("sum", "uniform", "float32", 4096)]
    rows = measure(tmp_path, opened("host", 0).info, ["serial"], data, ["simulation"])[
        "simulations"
    ]
    runs = {(row["system"], row["run"]): np.array(row["trajectory"]) for row in rows}
    late_gap = {
        system: np.abs(runs[system, "first"] - runs[system, "nudged"])[-50:].max()
        for system, _ in runs
    }
    assert late_gap["chaotic"] > 1e-3 > 1e-5 > late_gap["contracting"]
    for system in late_gap:
        assert runs[system, "first"].tolist() == runs[system, "second"].tolist()


def test_with_no_c_compiler_the_host_kernels_are_rows_with_a_reason(tmp_path, monkeypatch, request):
    monkeypatch.setenv("CC", "no-such-compiler")
    WORKER.close()  # so that the next has this environment, and no later test does
    request.addfinalizer(WORKER.close)
    info = opened("host", 0).info
    rows = measure(tmp_path, info, ["serial", "numpy"], ones(9), ["time", "accuracy"])
    assert {row["variant"]: row["status"] for row in rows["accuracy"]}["serial"] == "unavailable"
    assert all(
        "no C compiler" in row["reason"] for row in rows["timings"] if row["variant"] == "serial"
    )


def test_a_simulation_that_would_take_too_long_is_a_row_with_a_reason(tmp_path):
    settings = replace(SETTINGS, steps=10**9)
    rows = measure(tmp_path, opened("host", 0).info, ["serial"], ones(99), ["simulation"], settings)
    assert [row["status"] for row in rows["simulations"]] == ["over-budget"]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("1 / 0", "launch.py:3: error: ZeroDivisionError"),
        ("p.launch(p.build('k'), 'k', ['x', 9, 'out'], (1,), (1,))", "unknown argument 9"),
        ("p.launch(p.build('k'), 'k', ['typo'], (1,), (1,))", "unknown argument 'typo'"),
    ],
)
def test_a_fault_in_a_launch_script_is_a_row_with_its_cause(tmp_path, line, said):
    (tmp_path / "kernel.c").write_text("void k(float *x, unsigned long n, float *out) {}")
    (tmp_path / "kernel.yaml").write_text("op: sum")
    (tmp_path / "launch.py").write_text(f"def plan(p):\n    p.block(1), p.grid(1)\n    {line}\n")
    variants = [load_folder(tmp_path)["host"], "serial"]
    rows = measure(tmp_path, opened("host", 0).info, variants, ones(9), ["accuracy"])["accuracy"]
    failed, passed = sorted(rows, key=lambda row: row["status"])
    assert (failed["status"], passed["status"]) == ("compile-error", "ok")
    assert said in failed["reason"]


@pytest.mark.parametrize(("claim", "status"), [("runs", "ok"), ("launches", "out-of-bounds")])
def test_a_kernel_gets_more_threads_than_its_own_only_if_it_claims_so(
    opencl_device, tmp_path, claim, status
):
    body = SERIAL.replace("*out", "out[get_global_id(0)]")
    mine = own(tmp_path, "opencl", "mine", body, block=1, repeats=claim)
    rows = measure(tmp_path, opencl_device.info, [mine], ones(100), ["determinism"])
    assert {row["status"] for row in rows["determinism"]} == {status}
