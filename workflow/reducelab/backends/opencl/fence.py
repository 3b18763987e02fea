"""Whether an OpenCL device has a fence that all its work-groups see, and how to compile for it.

OpenCL 1.2 has none: its `mem_fence` holds within a group, and ROCm and NVIDIA keep to that.
"""

import re
from typing import Any

FEATURE = "device_fence"  # in a manifest's `needs`; the function is in atomics.clh
OPTIONAL_IN_3 = {"__opencl_c_atomic_order_acq_rel", "__opencl_c_atomic_scope_device"}


def flags(device: Any) -> list[str] | None:
    """None where there is no such fence."""
    if "cl_nv_pragma_unroll" in device.extensions:
        return []  # its compiler takes PTX
    if re.match(r"OpenCL C 2\.", device.opencl_c_version):
        return ["-cl-std=CL2.0"]
    if device.version.startswith("OpenCL 3."):
        features = {feature.name for feature in device.opencl_c_features}
        return ["-cl-std=CL3.0"] if features >= OPTIONAL_IN_3 else None
    return None
