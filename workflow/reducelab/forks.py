"""What a fork leaves broken, since the other threads stay behind: drivers, and locks.

CUDA says so itself. An OpenCL driver hangs instead.
"""

import os
import re
import sys
import threading
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from weakref import WeakValueDictionary

OPENCL_DRIVERS = r"lib(pocl|nvidia-opencl|amdocl|igdrcl|intelocl|RusticlOpenCL|MesaOpenCL)"
_opencl_inherited = False
_locks = WeakValueDictionary[int, AbstractContextManager[bool]]()
_forking = threading.local()


def safe_lock() -> AbstractContextManager[bool]:
    """A fork waits for it, so a child finds it free, and what it guards whole."""
    lock = threading.RLock()
    _locks[id(lock)] = lock
    return lock


def _take_locks() -> None:
    _forking.held = ExitStack()
    for lock in filter(None, [each() for each in _locks.valuerefs()]):
        _forking.held.enter_context(lock)


def _free_locks() -> None:
    _forking.held.close()


def _note_drivers() -> None:
    global _opencl_inherited
    if "pyopencl" in sys.modules:  # which loads no driver until it is used
        libraries = Path("/proc/self/maps").read_text(errors="replace")
        _opencl_inherited = re.search(OPENCL_DRIVERS, libraries) is not None


os.register_at_fork(before=_take_locks, after_in_parent=_free_locks, after_in_child=_free_locks)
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
