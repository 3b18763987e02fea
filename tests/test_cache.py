"""Caches of compiled code that are damaged, unwritable or full."""

import ctypes
import resource
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import pytest

from reducelab.backends import cache
from reducelab.backends.cuda import nvrtc
from reducelab.backends.host.compiler import compile_c
from reducelab.catalogue.launch import Build
from reducelab.catalogue.sources import Source
from reducelab.errors import CompileError, MachineError, compiler_failure
from running import environment, usable


def build_of(text, name="kernel.c"):
    return Build(Source(text, ((name, text),)), ("answer",))


C = build_of("int answer(void) { return 42; }")
CUDA = build_of("__global__ void answer(int *x) { *x = 42; }", "kernel.cu")
DAMAGE = {
    "emptied": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "one bit flipped": lambda data: data[:900] + bytes([data[900] ^ 1]) + data[901:],
}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.delenv("POCL_CACHE_DIR", raising=False)
    return tmp_path / "cache"


def answer(build=C):
    return ctypes.CDLL(str(compile_c(build))).answer()


def python(code, largest_file=resource.RLIM_INFINITY):
    return subprocess.run(
        [sys.executable, "-B", "-c", code],
        env=environment(),
        cwd=Path(__file__).parent,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file,) * 2),
    )


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_made_again(home, damage):
    compile_c(C)
    cubin = nvrtc.compile_cuda(CUDA, "sm_90")
    sound = {file: file.read_bytes() for file in home.glob("*/*/*")}
    assert len(sound) == 2
    for file, data in sound.items():
        file.write_bytes(DAMAGE[damage](data))
    assert answer() == 42
    assert nvrtc.compile_cuda(CUDA, "sm_90") == cubin
    assert all(file.read_bytes() != DAMAGE[damage](data) for file, data in sound.items())


def test_an_entry_under_another_name_is_not_believed():
    cache.entry("a", lambda: b"a").replace(cache.entry("b", lambda: b"b"))
    assert cache.content("b", lambda: b"b") == b"b"


@pytest.mark.parametrize("writable", [True, False])
def test_a_second_call_starts_no_process(home, monkeypatch, writable):
    if not writable:
        home.touch()  # permissions would not stop root
    assert answer() == 42
    assert nvrtc.compile_cuda(CUDA, "sm_90").code.startswith(b"\x7fELF")
    monkeypatch.setattr(subprocess, "Popen", None)
    assert answer() == 42


def test_a_changed_compiler_compiles_again(tmp_path, monkeypatch):
    compiler = tmp_path / "mycc"
    monkeypatch.setenv("CC", str(compiler))
    for value in (7, 1234):
        compiler.write_text(f'#!/bin/sh\nexec cc -DVALUE={value} "$@"\n')
        compiler.chmod(0o755)
        assert answer(build_of("int answer(void) { return VALUE; }")) == value


def test_a_spare_folder_that_others_can_write_is_not_used(home):
    home.touch()
    cache.spare_folder().chmod(0o777)
    with pytest.raises(MachineError, match=f"Cannot write {home}/reducelab/host/.*XDG_CACHE_HOME"):
        compile_c(C)


def test_threads_and_forks_may_compile_the_same_source_at_once():
    with get_context("fork").Pool(2) as forks, ThreadPoolExecutor(2) as threads:
        forked = forks.map_async(compile_c, [C, C])
        assert list(threads.map(answer, [C, C])) == [42, 42]
        assert forked.get(60) == [compile_c(C)] * 2


@pytest.mark.parametrize(
    ("call", "largest_file", "named"),
    [
        ("compile_c(C)", 100, "kernel.so"),
        ("compile_c(C)", 4000, "kernel.so"),
        ("nvrtc.compile_cuda(CUDA, 'sm_90')", 1000, "cache/reducelab/cuda/"),
        ("usable('opencl')", 1000, "cache/pocl/kcache"),
    ],
)
def test_a_full_disk_is_the_machines_failure(call, largest_file, named):
    last = python(f"from test_cache import *; {call}", largest_file).stderr.splitlines()[-1]
    assert last.startswith("reducelab.errors.MachineError")
    assert named in last


@pytest.mark.parametrize(
    "text", ["int answer(", "#error out of memory", 'int a = puts("No space left on device") +;']
)
def test_a_mistake_in_the_source_is_a_compile_error(text):
    with pytest.raises(CompileError):
        compile_c(build_of(text))
    with pytest.raises(CompileError):
        nvrtc.compile_cuda(replace(CUDA, source=build_of(text, "kernel.cu").source), "sm_90")


@pytest.mark.parametrize(
    "log",
    [
        "/usr/bin/ld: final link failed: No space left on device\ncollect2: error: ld returned 1",
        "<stdin>:1:1: fatal error: error writing to /tmp/cc1.s: Disk quota exceeded",
        "cc: fatal error: Killed signal terminated program cc1",
    ],
)
def test_a_compilers_words_for_a_failed_machine_are_known(log):
    assert isinstance(compiler_failure(log, "a.so"), MachineError)


def opencl_total():
    done = python(
        "from running import *\n"
        "cpu = next(info for info in usable('opencl') if info.kind == 'cpu')\n"
        "print(total(open_device(cpu), 'atomic', [1, 2, 3]))"
    )
    return done.stdout.strip() or done.stderr


@pytest.fixture(scope="module")
def pocl():
    if not any("Portable" in info.platform for info in usable("opencl")):
        pytest.skip("needs PoCL")


def test_opencl_works_with_an_unwritable_cache_folder(pocl, home):
    home.touch()
    assert opencl_total() == "6.0"


def test_opencl_keeps_a_sound_cache_and_mends_a_damaged_one(pocl, home):
    assert opencl_total() == "6.0"
    files = {file: file.stat().st_ino for file in [*home.rglob("*.so"), *home.rglob("*.bc")]}
    assert {file.suffix for file in files} == {".so", ".bc"}
    assert python("from running import *; usable('opencl')").returncode == 0
    assert {file: file.stat().st_ino for file in files} == files
    for file in filter(lambda file: file.is_file(), home.rglob("*")):
        file.write_bytes(DAMAGE["cut short"](file.read_bytes()))
    assert opencl_total() == "6.0"
