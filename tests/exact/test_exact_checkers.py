"""The exact kernels under Oclgrind and compute-sanitizer, and through NVRTC with no GPU."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from exact.support import FLOATS, OPS
from reducelab.catalogue.launch import Limits
from reducelab.catalogue.plan_launch import plan_launch
from reducelab.catalogue.variants import builtin
from reducelab.ops.problem import Problem
from running import environment

TESTS = Path(__file__).parents[1]


def watch(checker, *arguments):
    if not shutil.which(checker[0]):
        pytest.skip(f"{checker[0]} is not installed")
    command = [*checker, sys.executable, "-m", "exact.checked_launches", *arguments]
    env = environment(PYOPENCL_NO_CACHE="1")
    done = subprocess.run(command, cwd=TESTS, env=env, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.slow
def test_oclgrind_finds_no_race_and_no_stray_access(tmp_path):
    log = tmp_path / "log"
    checker = ["oclgrind", "--data-races", "--uniform-writes", "--log", log]
    code, output = watch(checker, "opencl", "2100", "float16", "float32", "float64")
    assert code == 0, output
    assert "checked Oclgrind" in output
    assert not log.read_text()


@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_compute_sanitizer_finds_nothing(cuda_device, tool):
    checker = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]
    code, output = watch(checker, "cuda", "20001", *FLOATS)
    if "Device not supported" in output:
        pytest.skip("compute-sanitizer refuses this device")
    assert code == 0, output
    assert "checked" in output


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("op", OPS)
@pytest.mark.slow
def test_the_cuda_source_compiles_without_warnings_for_the_oldest_architecture(op, dtype):
    pytest.importorskip("cupy_backends.cuda.libs.nvrtc")
    from reducelab.backends.cuda import nvrtc

    problem = Problem(op, dtype, 2**20, *((16, "int64") if op == "scatter" else ()))
    plan = plan_launch(builtin(op, "exact")["cuda"], problem, Limits(False, 16, 1024, 64 * 1024))
    assert not nvrtc.compile_cuda(plan.launches[0].build, nvrtc.architectures()[0]).log.strip()
