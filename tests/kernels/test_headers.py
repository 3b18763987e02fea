"""A kernel is known by everything that the compiler read, and shows none of its folders."""

import subprocess

import numpy as np
import pytest
import yaml

from reducelab.backends import BACKENDS
from reducelab.backends.cuda import nvrtc
from reducelab.catalogue.flags import parse_flags
from reducelab.catalogue.launch import Build
from reducelab.catalogue.variants import load_folder
from reducelab.errors import Unsupported
from running import opened, prepare, total

KERNELS = {
    "cuda": "__global__ void k(float *out) { *out = VALUE; }",
    "opencl": "__kernel void k(__global float *out) { *out = VALUE; }",
    "host": "void k(float *out) { *out = VALUE; }",
}
# The source's first lines, and the flags. DIR/outer.h includes the header that is edited.
WAYS = {
    "joined": ('#include "outer.h"', ["-IDIR"]),
    "quoted": ("#include <outer.h>", ['-I "DIR" -DUNUSED=1']),
    "apart": ("#include <outer.h>", ["-isystem", "DIR"]),
    "long": ("#include <outer.h>", ["--include-path=DIR"]),
    "forced": ("", ["-include DIR/outer.h"]),
    "absolute": ('#include "DIR/outer.h"', []),
    "computed": ('#define NAME "DIR/outer.h"\n#include NAME', []),
    "computed-by-flag": ("#include NAME", ['-DNAME="DIR/outer.h"']),
    "computed-beside": ('#define NAME "beside.h"\n#include NAME', []),
    "pasted": (
        "#define TEXT(a) #a\n#define NAME(a) TEXT(a)\n#define OF(a) a##er.h\n"
        "#include NAME(OF(out))",
        ["-IDIR"],
    ),
}


def variant(tmp_path, backend, start, flags, value):
    library, folder = tmp_path / "Acme Secret" / "inc", tmp_path / "mine"
    (library / "deep" / "down").mkdir(parents=True, exist_ok=True)
    (library / "outer.h").write_text('#include "deep/down/inner.h"\n')
    (library / "deep/down/inner.h").write_text(f"#define VALUE {value}\n")
    folder.mkdir(exist_ok=True)
    (folder / "beside.h").write_text(f"#define VALUE {value}\n" * ("beside.h" in start))
    source = f"{start}\n{KERNELS[backend]}\n".replace("DIR", str(library))
    (folder / f"kernel{BACKENDS[backend].suffix}").write_text(source)
    manifest = {"about": "Mine.", "op": "sum", "stages": [{"kernel": "k", "args": ["out"]}]}
    manifest["flags"] = [flag.replace("DIR", str(library)) for flag in flags]
    (folder / "kernel.yaml").write_text(yaml.safe_dump(manifest))
    return load_folder(folder)[backend]


def operation(device, made):
    return prepare(device, "sum", made, {"x": np.ones(1, "float32")})


@pytest.mark.parametrize("way", WAYS)
def test_an_edited_header_is_compiled_again(any_device, tmp_path, way):
    hashes = []
    for value in (1, 2):
        made = variant(tmp_path, any_device.info.backend, *WAYS[way], value)
        hashes.append(made.source_hash)
        ready = operation(any_device, made)
        assert ready.run().tolist() == [value]
        assert "Acme" not in f"{made.files} {ready.flags}"
        assert way == "absolute" or "inner.h" not in made.files
    assert hashes[0] != hashes[1]


@pytest.mark.parametrize("way", WAYS)
def test_nvrtc_compiles_it_again_too(tmp_path, way):
    code = []
    for value in (1, 2):
        made = variant(tmp_path, "cuda", *WAYS[way], value)
        build = Build(made.source, ("k",), flags=tuple(made.manifest["flags"]))
        code.append(nvrtc.compile_cuda(build, "sm_90").code)
    assert code[0] != code[1]


def test_a_macro_may_have_spaces(any_device, tmp_path):
    made = variant(tmp_path, any_device.info.backend, "", ["-DVALUE=(float) 5 - 2"], 0)
    assert operation(any_device, made).run().tolist() == [3]


def test_a_header_that_is_not_included_changes_nothing(tmp_path):
    before = variant(tmp_path, "host", *WAYS["joined"], 1).source_hash
    (tmp_path / "Acme Secret/inc/other.h").write_text("#define VALUE 9\n")
    assert variant(tmp_path, "host", *WAYS["joined"], 1).source_hash == before


def test_two_headers_of_one_name_both_count(tmp_path):
    (tmp_path / "inner.h").write_text("\n")
    start = '#include "DIR/outer.h"\n#include "../inner.h"'
    hashes = {variant(tmp_path, "host", start, [], value).source_hash for value in (1, 2)}
    assert len(hashes) == 2


def test_folders_keep_a_compilers_order_and_other_flags_their_text():
    flags = parse_flags(["-isystem/s", "-O1 -I '/a - b' -DX=1", "-I", "/c d", "-DY=a b"])
    assert list(map(str, flags.folders)) == ["/a - b", "/c d", "/s"]
    assert flags.plain == ("-O1 -DX=1", "-DY=a b")


def test_a_header_that_is_found_through_the_environment_counts(tmp_path, monkeypatch):
    monkeypatch.setenv("CPATH", str(tmp_path / "far"))
    (tmp_path / "far").mkdir()
    (tmp_path / "kernel.c").write_text("#include <far.h>\nvoid k(float *out) { *out = VALUE; }")
    (tmp_path / "kernel.yaml").write_text("op: sum\nstages: [{kernel: k, args: [out]}]")
    for value in (1, 2):
        (tmp_path / "far" / "far.h").write_text(f"#define VALUE {value}")
        assert total(opened("host", 0), load_folder(tmp_path)["host"], [0]) == value


@pytest.mark.parametrize("flags", [["DIR/k.c"], ["DIR/k.o"], ["-LDIR", "-u", "value", "-lk"]])
def test_a_file_that_a_flag_brings_in_is_compiled_again(tmp_path, flags):
    flags = [flag.replace("DIR", str(tmp_path)) for flag in flags]
    for value in (1, 2):
        (tmp_path / "k.c").write_text(f"float value(void) {{ return {value}; }}")
        for command in ("cc -c -fPIC k.c", "ar r libk.a k.o"):
            subprocess.run(command.split(), cwd=tmp_path, check=True)
        made = variant(tmp_path, "host", "float value(void);\n#define VALUE value()", flags, 0)
        assert operation(opened("host", 0), made).run().tolist() == [value]


def test_an_opencl_argument_of_another_size_is_named(opencl_device, tmp_path):
    variant(tmp_path, "opencl", "", [], 0)
    (tmp_path / "mine/kernel.cl").write_text("__kernel void k(int n, __global float *out) {}")
    (tmp_path / "mine/kernel.yaml").write_text("op: sum\nstages: [{kernel: k, args: [n, out]}]")
    with pytest.raises(Unsupported, match="argument 1 of k does not take a number of 8 bytes"):
        operation(opencl_device, load_folder(tmp_path / "mine")["opencl"])
