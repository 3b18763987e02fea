"""Knowing when a fork has left this process with a driver that no longer works.

CUDA says so itself. An OpenCL driver hangs instead, since its threads stay behind in the parent.
"""

import os
import re
import sys
from pathlib import Path

OPENCL_DRIVERS = r"lib(pocl|nvidia-opencl|amdocl|igdrcl|intelocl|RusticlOpenCL|MesaOpenCL)"
_opencl_inherited = False


def _note_drivers() -> None:
    global _opencl_inherited
    if "pyopencl" in sys.modules:  # which loads no driver until it is used
        libraries = Path("/proc/self/maps").read_text(errors="replace")
        _opencl_inherited = re.search(OPENCL_DRIVERS, libraries) is not None


os.register_at_fork(after_in_child=_note_drivers)


def refusal(backend: str) -> RuntimeError:
    return RuntimeError(
        f"{backend} cannot be used in a process that was forked after it had started. Start "
        "workers with multiprocessing's 'spawn' or 'forkserver' method, or pass host arrays "
        "with no device=."
    )


def check_opencl() -> None:
    if _opencl_inherited:
        raise refusal("OpenCL")
