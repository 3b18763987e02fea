"""OpenCL, through PyOpenCL."""

import os

from reducelab.backends.opencl.extensions import extension_rows
from reducelab.backends.record import Backend


def _turn_caches_off() -> None:
    """PyOpenCL reads this as it is imported. Its caches save us next to nothing, since drivers
    keep their own, and it fails outright where they are damaged or cannot be written."""
    os.environ.setdefault("PYOPENCL_NO_CACHE", "1")


BACKEND = Backend(
    "opencl",
    packages=("pyopencl", "pocl", "intel-opencl"),
    variables=("OCL_ICD_", "POCL_", "PYOPENCL_BUILD_OPTIONS", "RUSTICL_"),
    prepare=_turn_caches_off,
    architecture_rows=extension_rows,
)
