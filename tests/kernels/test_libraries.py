"""Variants that are a kernel.py. Those for a GPU are run here on stand-ins for it."""

import ctypes
import re
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from reducelab.backends.cuda import toolkit
from reducelab.backends.operation import load_libraries
from reducelab.catalogue.scripts import load_script
from reducelab.catalogue.variants import builtin, load_folder
from reducelab.errors import Unavailable, UserError
from running import opened, prepare

X = np.arange(1, 7, dtype="float32")
ARRAYS = {"sum": {"x": X}, "dot": {"x": X, "y": X}, "scatter": {"x": X, "index": np.int32(X % 2)}}
ANSWERS = {"sum": [21], "dot": [91], "scatter": [12, 9, 0]}


def run(variant, device=None):
    op = variant.op
    bins = 3 if op == "scatter" else None
    operation = prepare(device or opened("host", 0), op, variant, ARRAYS[op], bins)
    result = operation.run()
    assert result.dtype == operation.result_dtype
    return result.tolist()


def own(folder, manifest, code=None):
    (folder / "kernel.yaml").write_text(f"about: Mine.\n{manifest}")
    if code:
        (folder / "kernel.py").write_text(code)
    return load_folder(folder)


@pytest.mark.parametrize(
    "name",
    ["sum/torch", "dot/torch", *(f"scatter/torch{s}" for s in ("", "_deterministic", "_bincount"))],
)
def test_the_calls_to_torch_add_up_on_the_cpu(name, monkeypatch):
    monkeypatch.setattr(pytest.importorskip("torch").cuda, "is_available", lambda: True)
    variant = builtin(*name.split("/"))["cuda"]
    assert run(variant) == ANSWERS[variant.op]


class LikeCupy(np.ndarray):
    def get(self):
        return np.asarray(self)

    def sum(self, axis=None):
        return np.array(self.get().sum(axis)).view(LikeCupy)


@pytest.mark.parametrize(
    "name", ["sum/cupy", "dot/cublas", "scatter/cupy", "scatter/cupy_bincount"]
)
def test_the_calls_to_cupy_add_up_in_numpy(name, monkeypatch):
    import cupy

    stand_ins = {
        "ndarray": LikeCupy,
        "zeros": lambda *args: np.zeros(*args).view(LikeCupy),
        "add": np.add,
        "bincount": lambda *args: np.bincount(*args).view(LikeCupy),
    }
    variant = builtin(*name.split("/"))["cuda"]
    load_libraries([variant])
    for key, value in stand_ins.items():
        monkeypatch.setattr(cupy, key, value)
    cublas = SimpleNamespace(dot=lambda x, y: (x * y).sum())
    monkeypatch.setitem(sys.modules, "cupy.cublas", cublas)
    monkeypatch.setattr(toolkit, "library", lambda name: None)
    assert run(variant) == ANSWERS[variant.op]


@pytest.mark.skipif(not toolkit.nvccs(), reason="needs nvcc")
@pytest.mark.slow
def test_cub_is_built_for_what_is_asked_with_an_operator_that_it_tunes_for(monkeypatch):
    import cupy

    calls, paths, load = [], [], ctypes.CDLL

    def load_without_gpu(path, *args):
        library = load(path, *args)
        assert library.run_to_run and library.not_guaranteed
        library.run_to_run = lambda *values: calls.append(values)
        paths.append(path)
        return library

    from reducelab.backends.cuda.libraries import cub

    stand_in = SimpleNamespace(**vars(ctypes) | {"CDLL": load_without_gpu})
    monkeypatch.setattr(cub, "ctypes", stand_in)
    monkeypatch.setattr(cub, "_load", cub._load.__wrapped__)
    monkeypatch.setattr(cupy.cuda, "get_current_stream", lambda: SimpleNamespace(ptr=7))
    device = SimpleNamespace(
        info=replace(opened("host", 0).info, arch="sm_90"),
        allocate=lambda nbytes: SimpleNamespace(data=SimpleNamespace(ptr=4096 + nbytes)),
        write=lambda *_: None,
        read=lambda *_: None,
    )
    operation = prepare(device, "sum", builtin("sum", "cub")["cuda"], {"x": np.ones(5, "float16")})
    operation.enqueue()
    assert operation.flags.startswith("CUB 3.")
    assert operation.result_dtype == "float32"
    seen = [[each.value for each in (call[0], *call[2:])] for call in calls]
    assert seen == [[None, 4106, 5, 4100, 7], [4096, 4106, 5, 4100, 7]]
    # nvcc names each kernel with its template arguments.
    with open(paths[0], "rb") as file:  # noqa: PTH123
        kernels = re.findall(rb"_ZN3cub\w*DeviceReduceKernel\w*", file.read())
    assert {b"4plusIvE" in name and b"6__half" in name for name in kernels} == {True}


def test_a_missing_library_is_unavailable(tmp_path):
    variant = own(tmp_path, "op: sum\nbackends: [host]", "import no_such_library")["host"]
    load_libraries([variant])
    with pytest.raises(Unavailable, match="no_such_library is not installed"):
        run(variant)


def test_a_kernel_py_is_known_by_its_text_and_the_code_that_it_shares(tmp_path):
    assert set(builtin("sum", "cub_atomic")["cuda"].files) == {"kernel.cu", "kernel.py", "cub.py"}
    code = "from reducelab.backends.host.libraries import numpy\n"
    before = own(tmp_path, "op: sum\nbackends: [host]", code)["host"]
    assert set(before.files) == {"kernel.py", "numpy.py"}
    assert before.source_hash
    after = own(tmp_path, "op: sum\nbackends: [host]", code + "SIZE = 2")["host"]
    assert after.source_hash != before.source_hash


def test_a_kernel_py_is_inherited(tmp_path):
    model = builtin("dot", "numpy")["host"].script.parent
    assert run(own(tmp_path, f"op: dot\nlike: {model}")["host"]) == ANSWERS["dot"]


@pytest.mark.parametrize("op", ANSWERS)
def test_adapter_names_a_librarys_own_variant(tmp_path, op):
    assert run(own(tmp_path, f"op: {op}\nbackends: [host]\nadapter: numpy")["host"]) == ANSWERS[op]
    variant = own(tmp_path, f"op: {op}\nbackends: [cuda]\nadapter: cupy")["cuda"]
    assert variant.script.parent.parent.name == op
    assert "make" in load_script(variant.script)


def test_adapter_refuses_a_library_that_lacks_the_operation(tmp_path):
    with pytest.raises(UserError, match="cub has no dot variant"):
        own(tmp_path, "op: dot\nbackends: [cuda]\nadapter: cub")
