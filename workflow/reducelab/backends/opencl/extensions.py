"""Which atomic adds an OpenCL device has, judged by the extensions that it lists."""

from collections.abc import Iterator, Mapping
from typing import Any

from reducelab.catalogue.atomics import atomic_kinds

# By dtype: what any atomic add of it needs, and the word in cl_ext_float_atomics' features.
NEEDS: dict[str, tuple[set[str], str | None]] = {
    "float16": ({"cl_khr_fp16", "__opencl_c_ext_fp16_global_atomic_add"}, "fp16"),
    "bfloat16": ({"a bfloat16 type"}, None),
    "float32": (set(), "fp32"),
    "float64": ({"cl_khr_fp64", "cl_khr_int64_base_atomics"}, "fp64"),
    "int32": (set(), None),
    "int64": ({"cl_khr_int64_base_atomics"}, None),
}
SCOPES = {
    "atomic_add": set(),
    "atomic_block": set(),  # an atomic for the whole device serves a work-group too
    "atomic_system": {"__opencl_c_atomic_scope_all_devices"},
}


def extension_rows(device: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The device's rows of the architecture matrix, from its row in the devices table."""
    features = set(device["features"])
    for kind, details in atomic_kinds().items():
        for dtype in details["dtypes"]:
            needs, word = NEEDS[dtype]
            lacking = sorted((needs | SCOPES.get(kind, {"vector atomics"})) - features)
            row = {
                "backend": "opencl",
                "toolkit": device["versions"]["platform"],
                "op": "atomic",
                "variant": kind,
                "dtype": dtype,
                "arch": device["device_name"],
                "basis": "extensions",
                "status": "unsupported" if lacking else "ok",
                "reason": f"the device lacks {', '.join(lacking)}" if lacking else None,
            }
            spaces = {"global_atomic": "global", "shared_atomic": "local"}
            for column, space in spaces.items():
                if not lacking and (space == "global" or details.get("shared")):
                    built_in = not word or f"__opencl_c_ext_{word}_{space}_atomic_add" in features
                    row[column] = "native" if built_in else "loop"
            yield row
