"""`reducelab.check` on functions that launch a kernel. Each needs a GPU and its library."""

import json
from importlib import import_module

import pytest

from diagnose.verdicts import HERE, kinds
from reducelab import check
from running import reducelab

ARRAYS = {"triton": "torch", "numba": "numpy", "cupy": "cupy"}


@pytest.fixture(params=ARRAYS)
def library(request, cuda_device):
    pytest.importorskip(request.param)
    if request.param == "triton" and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("this build of PyTorch cannot use the GPU")
    if request.param == "numba":
        try:
            pytest.importorskip("numba.cuda").jit(lambda: None)[1, 1]()
        except Exception as error:  # as with a NumPy that is newer than it
            pytest.skip(f"Numba cannot launch an empty kernel here: {error}")
    return request.param


def test_a_sound_kernel_passes_with_the_arrays_of_its_library(library):
    report = check(import_module(f"diagnose.functions.{library}_sum").sound, data="ones")
    assert (report.verdict, report.result) == ("correct", 100_003), report
    assert report.launch["computes"] == "the sum of x"
    assert report.launch["device_name"].startswith(ARRAYS[library])


def test_a_grid_that_is_rounded_down_drops_the_tail(library):
    report = check(import_module(f"diagnose.functions.{library}_sum").short, n=1000)
    assert kinds(report.faults) == ["dropped"], report
    assert "768 to 999" in report.faults[0].message


def test_the_command_checks_such_a_file(library):
    file = HERE / "functions" / f"{library}_sum.py"
    done = reducelab("check", file, "--kernel", "short", "--n", "1000", "--json")
    assert done.returncode == 1, done.stdout + done.stderr
    assert json.loads(done.stdout)["findings"][0]["kind"] == "dropped"
