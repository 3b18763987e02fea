"""The architecture matrix, against the known history of CUDA's atomics. No GPU is needed."""

from functools import cache

import pytest

from reducelab.architectures import machine_code
from reducelab.architectures.rows import compiled_rows, documented_rows
from reducelab.architectures.subjects import subjects
from reducelab.backends.cuda import nvrtc
from reducelab.backends.opencl.extensions import extension_rows
from reducelab.catalogue.variants import Catalogue

SUBJECTS = [
    subject
    for subject in subjects(Catalogue(), ["cas_loop", "block_copy", "sequential"])
    if subject.op == "atomic" or subject.dtype == "float32"
]


@cache
def matrix(arch):
    return {(row["variant"], row["dtype"]): row for row in compiled_rows(SUBJECTS, arch)}


@pytest.mark.parametrize(
    ("variant", "dtype", "before", "since"),
    [
        ("atomic_add", "float64", "sm_50", "sm_60"),
        ("atomic_system", "float32", "sm_50", "sm_60"),
        ("atomic_block", "float32", "sm_50", "sm_60"),
        ("atomic_add", "float16", "sm_60", "sm_70"),
        ("atomic_float2", "float32", "sm_80", "sm_90"),
        ("atomic_float4", "float32", "sm_80", "sm_90"),
    ],
)
@pytest.mark.slow
def test_each_atomic_arrives_with_its_architecture(variant, dtype, before, since):
    for arch, status in ((before, "unsupported"), (since, "ok")):
        row = matrix(arch)[variant, dtype]
        assert row["status"] == (status if arch in nvrtc.architectures() else "not-testable")
        if row["status"] == "unsupported":
            assert "atomicAdd" in row["reason"].splitlines()[0]


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_machine_code_tells_native_atomics_from_retry_loops(arch):
    forms = {
        cell: (row.get("global_atomic"), row.get("shared_atomic"))
        for cell, row in matrix(arch).items()
    }
    assert forms["atomic_add", "int32"] == ("native", "native")
    assert forms["atomic_add", "float32"] == forms["block_copy", "float32"] == ("native", "loop")
    assert forms["atomic_add", "float16"] == ("loop", "loop")
    assert forms["atomic_half2", "float16"] == ("native", "loop")
    assert forms["cas_loop", "float32"] == ("loop", None)
    assert forms["sequential", "float32"] == (None, None)
    assert 4 <= matrix(arch)["sequential", "float32"]["registers"] <= 32


def test_with_no_disassembler_the_form_is_unknown(monkeypatch):
    monkeypatch.setattr(machine_code, "disassemblers", list)
    (row,) = compiled_rows(SUBJECTS[:1], "sm_90")
    assert (row["status"], row["global_atomic"], row["shared_atomic"]) == (
        "ok",
        "unknown",
        "unknown",
    )


def test_a_target_that_the_toolkit_lacks_is_not_called_unsupported():
    assert {row["status"] for row in matrix("sm_35").values()} == {"not-testable"}


def test_fermi_is_labelled_as_documentation():
    rows = {(row["variant"], row["dtype"]): row for row in documented_rows()}
    assert {row["basis"] for row in rows.values()} == {"documentation"}
    assert [rows["atomic_add", t]["status"] for t in ("float32", "float64")] == [
        "ok",
        "unsupported",
    ]


def test_an_opencl_device_is_judged_by_its_extensions():
    features = ["cl_khr_fp64", "__opencl_c_ext_fp32_global_atomic_add"]
    device = {"features": features, "versions": {"platform": "P"}, "device_name": "D"}
    rows = {row["dtype"]: row for row in extension_rows(device) if row["variant"] == "atomic_add"}
    assert (rows["float32"]["global_atomic"], rows["float32"]["shared_atomic"]) == (
        "native",
        "loop",
    )
    assert rows["float64"]["reason"] == "the device lacks cl_khr_int64_base_atomics"
