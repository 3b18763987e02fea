"""Variants that are a function `reduce`. Each test that needs a GPU has `cuda` in its id."""

import os
import re
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

from reducelab.backends.cuda import toolkit
from reducelab.backends.operation import Request, load_libraries, make_operation
from reducelab.catalogue.scripts import load_script
from reducelab.catalogue.variants import builtin, load_folder
from reducelab.errors import NotMeasured, StrayWrite, Unavailable, UserError
from reducelab.isolation.worker import Worker
from reducelab.layout import ROOT
from reducelab.measure.group import Group
from reducelab.measure.runner import Runner
from reducelab.measure.settings import Settings
from reducelab.measure.supervisor import supervise
from reducelab.measure.timer import Timer
from reducelab.numerics.dtypes import DTYPES
from reducelab.ops.inputs import Input
from reducelab.ops.problem import Problem
from running import environment, opened, prepare, usable

X = np.arange(1, 7, dtype="float32")
NUMPY = "op: sum\narrays: numpy\n"
SUM = "def reduce(x):\n    return x.sum()\n"
SETTINGS = Settings(
    cell_seconds=0.001, repeat_seconds=0.01, run_seconds=10, timeout_seconds=60, cpu_max_n=2**24
)
PLACES = ["numpy-host", "torch-host", "jax-host", "cupy-cuda", "torch-cuda", "jax-cuda"]


def own(folder, code, manifest=NUMPY, backend="host", **others):
    folder.mkdir(exist_ok=True)
    for name, text in {"kernel": code, **others}.items():
        (folder / f"{name}.py").write_text(text)
    (folder / "kernel.yaml").write_text(manifest)
    return load_folder(folder)[backend]


def device_for(backend, *libraries):
    if not usable(backend):
        pytest.skip("needs a GPU")
    for library in libraries:
        if not find_spec(library):
            pytest.skip(f"needs {library}")
    return opened(backend, 0)


def at(place, folder, code, manifest="op: sum"):
    library, backend = place.split("-")
    device = device_for(backend, library)
    variant = own(folder, code, f"arrays: {library}\n{manifest}", backend)
    load_libraries([variant])
    return device, variant


def run(variant, x=X):
    return prepare(opened("host", 0), "sum", variant, {"x": x}).run().tolist()


def group(device, variants, folder):
    data = Input("sum", "ones", "float32", 1000)
    measures = ["time", "accuracy", "determinism"]
    return Group(device.info, data, variants, measures, SETTINGS, answer_file=folder / "answer")


@pytest.mark.parametrize("place", PLACES)
def test_each_dtype_arrives_as_it_is_over_the_devices_own_buffer(place, tmp_path):
    device, variant = at(place, tmp_path, "def reduce(x):\n    return x[-1:]\n")
    for name, dtype in DTYPES.items():
        buffers = []
        x = np.array([1, 2**40 + 1 if dtype.itemsize == 8 else 5]).astype(dtype)
        with pytest.MonkeyPatch.context() as patch:
            write = device.write
            patch.setattr(device, "write", lambda b, a, w=write, s=buffers: (s.append(b), w(b, a)))
            operation = prepare(device, "sum", variant, {"x": x})
        assert operation.result_dtype == name
        assert operation.run().tobytes() == x[1:].tobytes()
        device.write(buffers[0], x[::-1])
        assert operation.run().tolist() == [1], name


@pytest.mark.parametrize("place", PLACES)
def test_it_is_timed_and_probed(place, tmp_path):
    device, variant = at(place, tmp_path, SUM)
    assert prepare(device, "sum", variant, {"x": X[:0]}).run().tolist() == [0]
    rows = Runner(device.info).measure(group(device, [variant], tmp_path))
    assert [(row["dataset"], row["ulp_error"]) for row in rows["accuracy"]] == [
        ("ones", 0),
        ("probe:edges", 0),
    ]
    assert [row["status"] for row in rows["timings"] + rows["determinism"]] == ["ok", "ok"]


@pytest.mark.parametrize("key", ["id(x)", "x.shape"])
@pytest.mark.parametrize("place", PLACES)
def test_a_cached_result_is_named(place, key, tmp_path):
    code = f"""kept = {{}}
def reduce(x):
    if {key} not in kept:
        kept[{key}] = x, x.sum()
    return kept[{key}][1]
"""
    device, variant = at(place, tmp_path, code)
    with pytest.raises(StrayWrite, match="stays the same when its input changes") as caught:
        Runner(device.info).measure(group(device, [variant], tmp_path))
    assert caught.value.status == "cached"


@pytest.mark.parametrize(
    ("key", "sign"),
    [("x.tobytes()", "far quicker"), ("x[:8].tobytes() + x[-8:].tobytes()", "its middle changes")],
)
def test_a_result_that_is_cached_by_content_is_named(key, sign, tmp_path):
    code = f"""import time
kept = {{}}
def reduce(x):
    if (key := {key}) not in kept:
        time.sleep(0.02)
        kept[key] = x.sum()
    return kept[key]
"""
    device, variant = at("numpy-host", tmp_path, code)
    with pytest.raises(StrayWrite, match=sign):
        Runner(device.info).measure(group(device, [variant], tmp_path))


@pytest.mark.parametrize("place", PLACES)
def test_an_input_with_a_shape_is_no_copy_either(place, tmp_path):
    code = "def reduce(x, axis):\n    return x.sum(axis)"
    device, variant = at(place, tmp_path, code, "op: axis_sum")
    data = Input("axis_sum", "ones", "float32", 40 * 25, extents=(40, 25), axis=1)
    rows = Runner(device.info).measure(replace(group(device, [variant], tmp_path), data=data))
    assert [row["ulp_error"] for row in rows["accuracy"]] == [0, 0]


@pytest.mark.parametrize(("each_size", "alone"), [(False, 9), (True, 1)])
def test_one_that_compiles_for_each_size_gets_one_bin_alone(tmp_path, each_size, alone):
    code = """import numpy
def reduce(x, index, bins):
    totals = numpy.zeros((bins, x.shape[1]), x.dtype)
    numpy.add.at(totals, index, x)
    return totals
"""
    device, variant = at("numpy-host", tmp_path, code, f"op: segment_sum\neach_size: {each_size}")
    data = Input("segment_sum", "ones", "float32", 3000, 9, "uniform", width=3)
    rows = Runner(device.info).measure(replace(group(device, [variant], tmp_path), data=data))
    runs = {row["batch"]: row["runs"] for row in rows["determinism"] if row.get("batch")}
    assert runs == {"alone": alone, "larger": 19, "moved": 9}


@pytest.mark.parametrize("keeps", [True, False])
@pytest.mark.parametrize("op", ["scatter", "segment_sum"])
def test_a_kept_index_is_named(tmp_path, op, keeps):
    code = f"""import numpy
kept = {{}}
def reduce(x, index, bins):
    index = kept.setdefault(x.shape, index.copy()) if {keeps} else index
    out = numpy.zeros((bins, *x.shape[1:]), x.dtype)
    numpy.add.at(out, index, x)
    return out
"""
    host, variant = opened("host", 0), own(tmp_path, code, f"op: {op}\narrays: numpy")
    data = Input(op, "ones", "float32", 1000, bins=7, **({} if op == "scatter" else {"width": 4}))
    timed = replace(group(host, [variant], tmp_path), data=data, measures=["time", "accuracy"])
    if keeps:
        with pytest.raises(StrayWrite, match="stays the same when its index changes"):
            Runner(host.info).measure(timed)
    else:
        assert [row["ulp_error"] for row in Runner(host.info).measure(timed)["accuracy"]] == [0, 0]


def test_a_first_call_may_wait_for_a_library_but_not_for_itself(tmp_path, monkeypatch):
    (tmp_path / "slow_library.py").write_text("import time\ndef build(): time.sleep(1.5)")
    monkeypatch.syspath_prepend(tmp_path)
    codes = {
        "endless": "def reduce(x):\n    while True: pass",
        "compiles": "import functools, slow_library\nbuild = functools.cache(slow_library.build)\n"
        "def reduce(x):\n    return build() or x.sum()",
    }
    variants = [own(tmp_path / name, code) for name, code in codes.items()]
    settings = replace(SETTINGS, timeout_seconds=0.7)
    hasty = replace(group(opened("host", 0), variants, tmp_path), settings=settings)
    with Worker() as worker:
        (rows,) = supervise(worker, [hasty])
    found = {row["variant"]: (row["status"], row.get("reason")) for row in rows["timings"]}
    assert found == {"endless": ("hang", "did not finish in 0.7 s"), "compiles": ("ok", None)}


def test_a_dot_and_a_scatter_get_their_inputs(tmp_path):
    host = opened("host", 0)
    dot = own(tmp_path / "d", "reduce = lambda x, y: x @ y", "op: dot\narrays: numpy")
    assert prepare(host, "dot", dot, {"x": X, "y": X}).run().tolist() == [91]
    code = "import numpy\nreduce = lambda x, index, bins: numpy.bincount(index, x, bins)"
    scatter = own(tmp_path / "s", code, "op: scatter\narrays: numpy")
    operation = prepare(host, "scatter", scatter, {"x": X, "index": np.int32(X % 2)}, bins=3)
    assert (operation.run().tolist(), operation.result_dtype) == ([12, 9, 0], "float64")


def test_parameters_are_keywords_and_requires_holds(tmp_path):
    manifest = "parameters: {K: [2, 3, 4]}\nrequires: [{that: K < 4, reason: too large}]"
    variant = own(tmp_path, "def reduce(x, *, K):\n    return K * x.sum()", NUMPY + manifest)
    assert (run(variant), run(variant.with_setting({"K": 3}))) == ([42], [63])
    with pytest.raises(NotMeasured, match="too large"):
        run(variant.with_setting({"K": 4}))
    with pytest.raises(NotMeasured, match=r"kernel.py:1: .* unexpected keyword argument 'L'"):
        run(variant.with_setting({"L": 1}))


def test_one_that_says_so_may_overwrite_its_input(tmp_path):
    code = "def reduce(x):\n    return x.cumsum(out=x)[-1]"
    assert run(own(tmp_path, code, NUMPY + "overwrites_input: true")) == [21]


@pytest.mark.parametrize(
    ("code", "status", "reason"),
    [
        ("\n1 / 0", "compile-error", "kernel.py:2: error: ZeroDivisionError"),
        ("\ndef reduce(x)\n", "compile-error", "kernel.py:2: error: SyntaxError"),
        ("import sys\nsys.exit(3)", "compile-error", "kernel.py:2: error: SystemExit: 3"),
        ("import absent", "unavailable", "absent is not installed (kernel.py:1)"),
        ("reduce = 3", "compile-error", "kernel.py has no function reduce"),
        ("def reduce(x, y): ...", "compile-error", "missing a required argument: 'y'"),
        ("def reduce(x):\n  return x.reshape(4)", "error", "kernel.py:2: error: ValueError"),
        ("def reduce(x):\n  raise SystemExit", "error", "kernel.py:2: error: SystemExit"),
        ("def reduce(x):\n  raise OSError(28, 'No space left on device')", "error", "kernel.py:2"),
        ("def reduce(x):\n  raise MemoryError", "out-of-memory", "kernel.py:2"),
        ("def reduce(x):\n  import helper\n  helper.fail()", "error", "helper.py:2: error: Key"),
        (
            "\ndef reduce(x): x.sum()",
            "error",
            "kernel.py:2: error: TypeError: reduce returned None",
        ),
        ("def reduce(x): return x", "error", "returned shape (6,), not one number"),
        ("def reduce(x): return [1.0]", "error", "returned list, not an array or a number"),
        ("def reduce(x): return 21", "error", "returned int64, not float16 or"),
        ("def reduce(x): return x.sum() * 1j", "error", "returned complex64"),
    ],
)
def test_a_mistake_has_a_status_and_the_users_line(tmp_path, code, status, reason):
    variant = own(tmp_path, code, helper="def fail():\n    return {}[1]")
    load_libraries([variant])
    with pytest.raises(NotMeasured, match=re.escape(reason)) as caught:
        run(variant)
    assert caught.value.status == status


def test_a_failure_costs_no_one_else_a_row(tmp_path):
    codes = {
        "sound": SUM,
        "at_once": "def reduce(x):\n    return 1 / 0",
        "later": "left = [1.0] * 6\ndef reduce(x):\n    return left.pop()",
        "greedy": "k = [1.0] * 6\ndef reduce(x):\n    return k.pop() if k else bytes(2**60)",
        "constant": "def reduce(x):\n    return 1000.0",
    }
    variants = [own(tmp_path / name, code) for name, code in codes.items()]
    with Worker() as worker:
        (rows,) = supervise(worker, [group(opened("host", 0), variants, tmp_path)])
    found = {row["variant"]: row for row in rows["timings"]}
    assert [found[name]["status"] for name in codes] == ["ok", "error", "crash", "crash", "cached"]
    assert "kernel.py:3: error: IndexError" in found["later"]["reason"]


def test_modules_beside_it_are_its_own_and_count_in_its_hash(tmp_path):
    code = "from helper import K\ndef reduce(x):\n    import pack.part\n    return pack.part.L * K"
    variants = []
    for k in (2, 3):
        (tmp_path / f"{k}/pack").mkdir(parents=True)
        (tmp_path / f"{k}/pack/__init__.py").touch()
        (tmp_path / f"{k}/pack/part.py").write_text("from deeper import K as L")
        others = {"helper": "from .deeper import K", "deeper": f"K = {k}.0", "unused": ""}
        variants.append(own(tmp_path / str(k), code, **others))
    assert [run(variant) for variant in variants] == [[4], [9]]
    assert variants[0].source_hash != variants[1].source_hash
    names = "kernel.py helper.py deeper.py pack/__init__.py pack/part.py"
    assert set(variants[0].files) == set(names.split())
    assert not list(tmp_path.rglob("__pycache__"))


def test_a_package_beside_it_needs_no_init(tmp_path):
    (tmp_path / "pack").mkdir()
    (tmp_path / "pack/part.py").write_text("K = 7.0")
    assert run(own(tmp_path, "from pack.part import K\ndef reduce(x):\n    return K")) == [7]


@pytest.mark.parametrize(
    ("code", "file", "counts"),
    [
        ("ctypes.CDLL(f'{here}/libs.so')", "k/libs.so", True),
        ("open(here / 'settings.json')", "k/settings.json", True),
        ("open(here.parent / 'common/add.cu')", "common/add.cu", True),
        ("sys.path.append(str(here.parent / 'lib')); import mylib", "lib/mylib.py", True),
        ("import project", "path/project/deep/kernels.py", True),
        ("import wheel_of_theirs", "site/wheel_of_theirs.py", False),
        ("open(here / 'calls.log', 'a')", "k/calls.log", False),
    ],
)
def test_what_it_reads_counts_in_its_hash_and_is_not_shown(
    code, file, counts, tmp_path, monkeypatch
):
    (tmp_path / "site/theirs-1.dist-info").mkdir(parents=True)
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    for folder in ("path", "site"):
        monkeypatch.syspath_prepend(tmp_path / folder)
    hashes = set()
    for secret in ("SECRET = 1", "SECRET = 2"):
        (tmp_path / file).write_text(secret)
        variant = own(tmp_path / "k", code)
        hashes.add(variant.source_hash)
        assert "SECRET" not in str(variant.files)
    assert len(hashes) == 1 + counts


def test_a_manifest_as_people_type_it_means_the_same_as_a_clean_one(tmp_path):
    typed = "op: Sum\narrays: NumPy\ndtypes: float32\nparameters: {eps: [1e-3], top: INFINITY}"
    variant = own(tmp_path, SUM, typed)
    assert (variant.op, variant.arrays, variant.manifest["dtypes"]) == ("sum", "numpy", ["float32"])
    assert variant.values == {"eps": 0.001, "top": "INFINITY"}
    with pytest.raises(UserError, match="`parameters` is there again on line 5"):
        own(tmp_path, SUM, f"{typed}\nparameters: {{k: [1]}}")


def test_arrays_imply_the_backends(tmp_path):
    own(tmp_path, SUM, "op: sum\narrays: torch")
    assert set(load_folder(tmp_path)) == {"cuda", "host"}
    own(tmp_path, SUM, "op: sum\narrays: jax\nbackends: [host]")
    assert set(load_folder(tmp_path)) == {"host"}
    with pytest.raises(UserError, match="numpy arrays can only be on host"):
        own(tmp_path, SUM, NUMPY + "backends: [cuda]")
    with pytest.raises(UserError, match="with `arrays:`"):
        own(tmp_path, SUM, "op: sum")


def test_jax_on_the_host_has_finished_when_the_clock_stops(tmp_path):
    code = """import jax
def reduce(x):
    reduce.last = jax.jit(slow)(x)
    return reduce.last
def slow(x):
    return jax.numpy.sort(x).sum()
"""
    device, variant = at("jax-host", tmp_path, code)
    prepare(device, "sum", variant, {"x": np.ones(2**18, "f4")}).enqueue()
    assert load_script(variant.script)["reduce"].last.is_ready()


@pytest.mark.parametrize("name", ["xsum", "fsum"])
def test_the_exact_baselines_are_exact(name):
    try:
        assert run(builtin("sum", name)["host"], np.array([2.0**200, 1, -(2.0**200)])) == [1]
    except Unavailable as error:
        pytest.skip(str(error))


def long_hold(device):
    """Keeps our stream busy for a tenth of a second or so."""
    hold, problem = builtin("harness", "hold")["cuda"], Problem("sum", "float32", 2**25)
    make_operation(Request(device, hold, problem, {})).enqueue()


# Each spins for 2^24 cycles, which no card does in under 4 ms, on a stream apart from ours.
ELSEWHERE = {
    "torch-cuda": """import torch
side = torch.cuda.Stream()
def reduce(x):
    {enter}
        torch.cuda._sleep(2**24)
        return x.sum()
""",
    "cupy-cuda": """import cupy
spin = cupy.RawKernel('''extern "C" __global__ void spin()
{{ for (long long began = clock64(); clock64() - began < (1 << 24);); }}''', "spin")
side = cupy.cuda.Stream(non_blocking=True)
def reduce(x):
    {enter}
        spin((1,), (1,), ())
        return x.sum()
""",
}


@pytest.mark.parametrize(
    ("place", "enter"),
    [
        ("torch-cuda", "with torch.cuda.stream(side):"),
        ("torch-cuda", "if not torch.cuda.set_stream(side):"),
        ("cupy-cuda", "with side:"),
        ("cupy-cuda", "with cupy.cuda.Stream(non_blocking=True):"),
        ("cupy-cuda", "if side.use() or True:"),
    ],
)
def test_work_on_another_stream_is_timed_whole(place, enter, tmp_path):
    device, variant = at(place, tmp_path, ELSEWHERE[place].format(enter=enter))
    operation = prepare(device, "sum", variant, {"x": X})
    timer = Timer(device)
    timer.sample_us(operation, "warm")
    long_hold(device)  # it would hide all of a spin that did not wait for it
    assert timer.sample_us(operation, "warm") > 4000
    assert timer.sample_us(operation, "cold") > 4000
    assert operation.run().tolist() == [21]


def test_jax_on_cuda_is_timed_whole(tmp_path):
    device, variant = at("jax-cuda", tmp_path, "import jax\nreduce = jax.jit(jax.numpy.sum)")
    operation = prepare(device, "sum", variant, {"x": np.ones(2**28, "f4")})
    timer = Timer(device)
    for cache in ("cold", "warm"):
        assert min(timer.sample_us(operation, cache) for _ in range(5)) > 100  # 10 TB/s


def test_jax_on_cuda_leaves_the_cards_memory(tmp_path):
    at("jax-cuda", tmp_path, SUM)
    program = f"""import cupy, numpy, pathlib
from running import opened, prepare
from reducelab.catalogue.variants import load_folder
device, variant = opened("cuda", 0), load_folder(pathlib.Path("{tmp_path}"))["cuda"]
free = cupy.cuda.runtime.memGetInfo()[0]
prepare(device, "sum", variant, {{"x": numpy.ones(9)}})
assert cupy.cuda.runtime.memGetInfo()[0] > free / 2
"""
    env = environment(XLA_PYTHON_CLIENT_PREALLOCATE="true")
    env["PYTHONPATH"] += f"{os.pathsep}{ROOT / 'tests'}"
    done = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("place", ["cupy-cuda", "torch-cuda", "jax-cuda"])
def test_the_host_does_not_wait_inside_the_time(place, tmp_path):
    device, variant = at(place, tmp_path, SUM)
    from reducelab.backends.cuda.fence import Fence

    if toolkit.driver_major() < 13 and not Fence().on_device:
        pytest.skip("needs a driver for CUDA 12.5")
    operation = prepare(device, "sum", variant, {"x": X})
    operation.run()
    long_hold(device)
    start = device.mark()
    operation.enqueue()
    assert not device.reached(start)
    assert operation.fetch().tolist() == [21]


def manual_example(folder):
    page = (ROOT / "docs" / "python-kernels.md").read_text()
    for name, text in re.findall(r"`tiles/(kernel\.\w+)`:\n\n```\w+\n(.*?)```", page, re.S):
        (folder / name).write_text(text)
    return load_folder(folder)["cuda"]


def test_the_manuals_triton_kernel_runs_on_cuda_in_each_setting(tmp_path):
    device, variant = device_for("cuda", "torch", "triton"), manual_example(tmp_path)
    settings = [variant.with_setting({"BLOCK": b, "num_warps": 8}) for b in (1024, 4096, 1000)]
    rows = Runner(device.info).measure(group(device, settings, tmp_path))
    found = {row["parameters"]: row for row in rows["timings"]}
    assert [found[each.parameters]["status"] for each in settings] == ["ok", "ok", "error"]
    assert re.match(r"kernel.py:8: .*power of 2", found[settings[2].parameters]["reason"])
    assert [row["ulp_error"] for row in rows["accuracy"] if row["status"] == "ok"] == [0] * 4
