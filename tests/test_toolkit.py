"""Choosing among several CUDA toolkits. Those here are stand-ins."""

import subprocess
import sys

import pytest

from reducelab.backends.cuda import nvcc, nvrtc, toolkit
from reducelab.catalogue.sources import Source
from reducelab.errors import MachineError, Unavailable
from running import environment

ARCHS = {"11.8": "sm_70 sm_90", "12.9": "sm_70 sm_90 sm_120", "13.0": "sm_90 sm_120"}


def python(code, path):
    command = [sys.executable, "-c", f"import sys; sys.path.insert(0, {str(path)!r})\n{code}"]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.mark.parametrize("loaded", [False, True])
def test_another_cudas_wheels_are_passed_over(tmp_path, loaded):
    other = {12: 13, 13: 12}[toolkit.major()]
    wheel = tmp_path / "nvidia" / {13: "cu13", 12: "cuda_nvrtc"}[other]
    (wheel / "lib").mkdir(parents=True)
    (wheel / "include").mkdir()
    (wheel / "include/cuda_runtime.h").touch()
    (wheel / "include/cuda_runtime_api.h").write_text(f"#define CUDART_VERSION  {other}000\n")
    (wheel / "include/cuda_fp16.h").write_text("#error the wrong headers\n")
    library = wheel / f"lib/libnvrtc.so.{other}"
    subprocess.run(
        ["cc", "-shared", "-xc", "-", f"-Wl,-soname,{library.name}", "-o", library],
        input=b"int nvrtcVersion(int *a, int *b) { *a = *b = 99; return 0; }",
        check=True,
    )
    code = f"""
import ctypes
if {loaded}:
    ctypes.CDLL({str(library)!r}, ctypes.RTLD_GLOBAL)  # as `import torch` does
from reducelab.backends.cuda import nvrtc
from reducelab.catalogue.launch import Build
from reducelab.catalogue.sources import Source
text = "#include <cuda_fp16.h>\\n__global__ void k(__half *x) {{ *x = 1; }}"
build = Build(Source(text, (("k.cu", text),)), ("k",))
print(nvrtc.toolkit(), nvrtc.compile_cuda(build, "sm_90").symbols, sep="\\n")
"""
    assert python(code, tmp_path) == [nvrtc.toolkit(), "{'k': '_Z1kP6__half'}"]
    assert nvrtc.toolkit().startswith(f"NVRTC {toolkit.major()}.")


def test_a_missing_library_is_named_with_its_version(monkeypatch):
    monkeypatch.setattr(toolkit, "major", lambda: 99)
    with pytest.raises(toolkit.Missing, match=r"CUDA 99, and needs libnvrtc\.so\.99"):
        toolkit.library.__wrapped__("nvrtc")


def test_cupy_reaches_the_cublas_of_its_own_version(cuda_device):
    from reducelab.backends.cuda.libraries.cupy import cublas

    ones = pytest.importorskip("cupy").ones(5, "float32")
    assert cublas().dot(ones, ones) == 5


@pytest.fixture
def install(tmp_path, monkeypatch):
    """The first release is on the PATH, and the others are only in their usual folders."""

    def install(*releases, driver=13, compiling="exit 1"):
        for release in releases:
            program = tmp_path / f"cuda-{release}" / "bin" / "nvcc"
            program.parent.mkdir(parents=True)
            program.write_text(
                f'#!/bin/sh\ncase $1 in\n--version) echo "release {release}, V{release}.1";;\n'
                f"--list-gpu-code) echo {ARCHS[release]};;\n*) {compiling};;\nesac\n"
            )
            program.chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path / f"cuda-{releases[0]}" / "bin"))
        for name in ("CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setattr(toolkit, "SYSTEM", tmp_path)
        monkeypatch.setattr(toolkit, "sys", type("sys", (), {"path": [], "prefix": ""}))
        monkeypatch.setattr(toolkit, "driver_major", lambda: driver)

    return install


@pytest.mark.parametrize(
    ("releases", "arch", "driver", "chosen"),
    [
        (["13.0", "12.9"], "sm_90", 13, "13.0"),
        (["12.9", "13.0"], "sm_90", 13, "12.9"),
        (["13.0", "12.9"], "sm_70", 13, "12.9"),
        (["13.0", "12.9"], "sm_90", 12, "12.9"),
        (["11.8", "13.0"], "sm_90", None, "13.0"),
    ],
)
def test_the_nvcc_suits_card_and_driver(install, releases, arch, driver, chosen):
    install(*releases, driver=driver)
    assert nvcc.choose(arch)[1] == chosen


def test_with_no_such_nvcc_the_reason_names_each_one(install):
    install("13.0", "11.8")
    with pytest.raises(Unavailable, match=r"13.0 cannot compile for sm_70; nvcc 11.8 is too old"):
        nvcc.choose("sm_70")


def build(text="a", options=(), arch="sm_90", headers="1"):
    return nvcc.compile_library(Source(text, (("k.cu", text),)), options, arch, headers)


def test_a_full_disk_is_not_the_fault_of_what_nvcc_compiles(install):
    install("13.0", compiling="echo 'cub0.o: No space left on device' >&2; exit 1")
    with pytest.raises(MachineError, match=r"cub0\.o"):
        build()


def test_a_library_is_known_by_all_that_went_into_it_and_mended_if_damaged(install):
    install("13.0", compiling='for last; do :; done; echo code > "$last"')
    library, flags = build()
    assert flags.startswith("nvcc 13.0")
    others = [build("b"), build(options=["-DA"]), build(arch="sm_120"), build(headers="2")]
    assert len({library, *(path for path, _ in others)}) == 5
    library.write_text("co")
    assert build()[0].read_bytes().startswith(b"code")
