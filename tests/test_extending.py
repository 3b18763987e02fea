"""A new operation and a new backend, each added to a copy of the project as the docs say."""

import json
import shutil
import subprocess
import sys

import pytest

from reducelab.layout import ROOT
from running import environment

# Plans a config, and prints each variant's errors on each input and on its probe of the edges.
SWEEP = """
import json, sys
from reducelab.backends import list_devices, open_device
from reducelab.backends.operation import Request, make_operation
from reducelab.catalogue.variants import Catalogue
from reducelab.measure.edges import plant_edges
from reducelab.measure.results import accuracy
from reducelab.ops.answers import solve
from reducelab.sweep.config import load_config
from reducelab.sweep.experiments import plan_experiments

config, catalogue = load_config(json.loads(sys.argv[1])), Catalogue()
print(json.dumps(config["backends"]))
for experiment in plan_experiments(config, catalogue):
    for backend, by_dtype in experiment.variants.items():
        device = open_device(list_devices(backend)[0])
        for data in experiment.inputs:
            (name,), inputs = by_dtype[data.dtype], {}
            for role, array in data.arrays().items():
                inputs[role] = device.allocate(array.nbytes)
                device.write(inputs[role], array)
            variant = catalogue.get(data.op, name)[backend]
            operation = make_operation(Request(device, variant, data.problem, inputs))
            result = operation.run()
            wrong = [accuracy(result, solve(data.problem, data.chunks()), data.dtype)]
            edges = plant_edges(device, data.problem, inputs)
            wrong.append(edges.judge(operation.run()))
            row = {"experiment": experiment.name, "backend": backend, "cells": result.size}
            row["wrong"] = sum(each["wrong_cells"] for each in wrong)
            print(json.dumps(row | data.axes()))
"""

PAIRS = """
import numpy as np

from reducelab.data.skews import make_index
from reducelab.ops.op import Axis, Op


class Pairs(Op):
    name = "pairs"  # rows of two values go into bins, with one index a row
    indices = ("index",)
    axes = (Axis("piles", "bins", 4),)
    probe_sizes = (0, 2, 4098)
    probe_layouts = ({"bins": 5},)

    def sizes(self, problem):
        return {"n": problem.n, "rows": problem.n // 2}

    def shape(self, problem):
        return (problem.bins, 2)

    def position(self, problem, role, term):
        return term // 2 if role == "index" else term

    def make_indices(self, data, span):
        return {"index": make_index(span, data.bins, "uniform", "int32")[::2].copy()}

    def targets(self, problem, start, chunk):
        terms = start + np.arange(chunk["x"].size)
        return 2 * chunk["index"][terms // 2 - start // 2] + terms % 2
"""
PAIRS_KERNEL = """
void pairs(const int *x, const int *index, unsigned long rows, int *out)
{
    for (unsigned long i = 0; i < 2 * rows; i++) out[2 * index[i / 2] + i % 2] += x[i];
}
"""

TOY_RECORD = """
from reducelab.backends.record import Backend

BACKEND = Backend("toy", on_host=True)
"""
TOY_DISCOVERY = """
from functools import partial

from reducelab.backends.host.device import HostDevice
from reducelab.backends.protocol import DeviceInfo
from reducelab.catalogue.launch import Limits


class Interpreter(HostDevice):
    def bind(self, launch, args):
        names = {}
        exec(launch.build.source.text, names)
        return partial(names[launch.kernel], *args)


def list_devices():
    return [DeviceInfo("toy", "Toy", "cpu", limits=Limits(True, 1, 1, 0))]


open_device = Interpreter
"""
TOY_KERNEL = """
def add(x, n, out):
    out.view("int32")[0] = x.view("int32")[:n].sum()
"""


@pytest.fixture
def project(tmp_path):
    for folder in ("workflow", "kernels", "config"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    return tmp_path


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)


def sweep(project, **experiment):
    entry = {"name": "e", "measure": "accuracy", "dtypes": "int32"} | experiment
    done = subprocess.run(
        [sys.executable, "-c", SWEEP, json.dumps({"experiments": [entry]})],
        env=environment(project / "workflow"),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    backends, *rows = map(json.loads, done.stdout.splitlines())
    assert {row["wrong"] for row in rows} == {0}
    return backends, rows


def test_an_operation_is_a_module_its_kernels_and_one_registration(project):
    ops = project / "workflow/reducelab/ops"
    write(ops, {"pairs.py": PAIRS})
    with (ops / "__init__.py").open("a") as registry:
        registry.write("from reducelab.ops.pairs import Pairs\nOPS['pairs'] = Pairs()\n")
    manifest = """
        about: A loop.
        out: {clear: always}
        stages: [{kernel: pairs, args: [inputs, rows, out]}]
    """
    write(project / "kernels/pairs/loop", {"kernel.c": PAIRS_KERNEL, "kernel.yaml": manifest})
    _, rows = sweep(project, op="pairs", piles=["2^3", 3], sizes=["2^21 + 6"])
    assert {(row["experiment"], row["n"], row["bins"], row["cells"]) for row in rows} == {
        *(("probes-pairs", n, 5, 10) for n in (0, 2, 4098)),
        ("e", 2**21 + 6, 8, 16),
        ("e", 2**21 + 6, 3, 6),
    }


def test_a_backend_is_a_package_its_kernels_and_one_registration(project):
    package = project / "workflow/reducelab"
    write(package / "backends/toy", {"__init__.py": TOY_RECORD, "discovery.py": TOY_DISCOVERY})
    with (package / "catalogue/languages.py").open("a") as registry:
        registry.write("LANGUAGES['toy'] = Language('.toy')\n")
    manifest = "about: A call.\ntoy: {stages: [{kernel: add, args: [x, n, out]}]}"
    write(project / "kernels/sum/call", {"kernel.toy": TOY_KERNEL, "kernel.yaml": manifest})
    backends, rows = sweep(project, variants="call", backends="toy", sizes=1000)
    assert backends[-1] == "toy"
    assert {(row["experiment"], row["backend"]) for row in rows} == {
        ("probes-sum", "toy"),
        ("e", "toy"),
    }


def test_a_record_loads_no_driver_and_starts_no_process():
    code = """
import json, os, subprocess, sys
del subprocess.Popen
from reducelab.backends import BACKENDS
before = json.dumps([backend.software() for backend in BACKENDS.values()])
assert not {"cupy", "cupy_backends", "pyopencl", "torch"} & set(sys.modules)
assert "pyopencl-" in before and "cupy-" in before
os.environ["POCL_CACHE_DIR"] = "elsewhere"
assert before == json.dumps([backend.software() for backend in BACKENDS.values()])
os.environ["POCL_WORK_GROUP_METHOD"] = "loops"
assert BACKENDS["opencl"].software()["variables"]["POCL_WORK_GROUP_METHOD"] == "loops"
"""
    subprocess.run([sys.executable, "-c", code], env=environment(), check=True)
