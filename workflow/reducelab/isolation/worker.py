"""Running kernels in a child process, so that a crash or a hang costs only the call it was in."""

import ctypes
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, Self, TypeVar

from reducelab.errors import MachineError, NotMeasured, StrayWrite, UserError

T = TypeVar("T")

# For loading a driver or a library, compiling and uploading, none of which runs a kernel of ours.
PATIENCE_SECONDS = 300.0

OUTSIDE_SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGXCPU, signal.SIGXFSZ)

POLL_SECONDS = 0.05


class _Notice(ctypes.Structure):
    """What the child is at. It is in shared memory, since a message would wake the parent, and so
    disturb every sample on a CPU."""

    _fields_ = (
        ("deadline", ctypes.c_double),
        ("seconds", ctypes.c_double),
        ("subject", ctypes.c_char * 4096),
    )

    def post(self, subject: str | None, seconds: float) -> None:
        self.deadline = time.monotonic() + seconds
        self.seconds, self.subject = seconds, (subject or "").encode()[:4095]


_notice: _Notice | None = None
_libm = ctypes.CDLL("libm.so.6")
_sound_arithmetic = ctypes.create_string_buffer(256)  # room for any fenv_t


def announce(subject: str | None = None, seconds: float = PATIENCE_SECONDS) -> None:
    """In the child: say what is about to be done, and how long it may take at most.

    It starts from the default rounding and subnormals, which a kernel may have changed, as merely
    loading one that was built with -ffast-math does.
    """
    if _notice is not None:
        _notice.post(subject, seconds)
        _libm.fesetenv(_sound_arithmetic)


@contextmanager
def not_counting_libraries(subject: str, seconds: float, own: Path) -> Iterator[None]:
    """Like `announce`, for the code in the folder `own`, whose libraries may be slow to compile.

    Its clock stops while their Python runs, for PATIENCE_SECONDS at most.
    """
    announce(subject, seconds)
    thread, done = threading.get_ident(), threading.Event()

    def in_a_library() -> bool:
        for frame, _ in traceback.walk_stack(sys._current_frames()[thread]):
            package = str(frame.f_globals.get("__name__")).partition(".")[0]
            if package not in sys.stdlib_module_names:
                ours = package == __name__.partition(".")[0]
                return not ours and not Path(frame.f_code.co_filename).is_relative_to(own)
        return False

    def watch() -> None:
        began = last = time.monotonic()
        while _notice and not done.wait(POLL_SECONDS) and last < began + PATIENCE_SECONDS:
            now = time.monotonic()
            _notice.deadline += (now - last) * in_a_library()
            last = now

    with ThreadPoolExecutor(1) as watcher:
        watcher.submit(watch)
        try:
            yield
        finally:
            done.set()
    announce(subject, seconds)


class WorkerLost(Exception):
    """The child crashed or hung while at `subject`. The next call starts a new child."""

    def __init__(
        self, status: str, reason: str, subject: object, from_outside: bool = False
    ) -> None:
        super().__init__(reason)
        self.status, self.subject = status, subject
        self.from_outside = from_outside  # it was killed, as for lack of memory


class Worker:
    """Calls module-level functions in one child, which keeps its state from call to call."""

    def __init__(self) -> None:
        self._child: tuple[BaseProcess, Connection, _Notice] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._child is not None:
            process, pipe, _ = self._child
            self._child = None
            process.kill()
            process.join()
            pipe.close()

    def _start(self) -> tuple[BaseProcess, Connection, _Notice]:
        # A forked child would inherit a driver's state, which no driver survives.
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        notice = context.RawValue(_Notice)
        process = context.Process(target=_serve, args=(theirs, notice), daemon=True)
        process.start()
        theirs.close()
        return process, ours, notice

    def call(self, function: Callable[..., T], *args: object) -> T:
        """Raises WorkerLost, or the one of our own errors that the function raised."""
        self._child = self._child or self._start()
        process, pipe, notice = self._child
        notice.post(None, PATIENCE_SECONDS)
        killed = False
        payload: Any
        try:
            pipe.send((function, args))
            while not (ready := pipe.poll(POLL_SECONDS)) and time.monotonic() < notice.deadline:
                pass
            late = ("hang", f"did not finish in {notice.seconds:g} s")
            status, payload = pipe.recv() if ready else late
        except (EOFError, ConnectionError):
            process.join(5)
            status, payload = "crash", _cause_of_death(process.exitcode)
            killed = -(process.exitcode or 0) in OUTSIDE_SIGNALS
        if status == "returned":
            result: T = payload
            return result
        if status == "refused":
            raise payload
        self.close()
        raise WorkerLost(status, payload, notice.subject.decode(errors="ignore") or None, killed)


def _cause_of_death(exitcode: int | None) -> str:
    if exitcode is not None and exitcode < 0:
        return f"the process was killed by {signal.Signals(-exitcode).name}"
    return f"the process exited with code {exitcode}"


def _serve(pipe: Connection, notice: _Notice) -> None:
    global _notice
    _notice = notice
    _libm.fegetenv(_sound_arithmetic)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C ends
    threading.Thread(target=_die_with_parent, daemon=True).start()
    while True:
        try:
            function, args = pipe.recv()
        except EOFError:
            os._exit(0)
        reply: tuple[str, Any]
        try:
            reply = ("returned", function(*args))
        except (UserError, NotMeasured, MachineError, StrayWrite) as error:
            reply = ("refused", error)
        except Exception as error:
            # After most device errors the context is unusable, so none is survived.
            traceback.print_exc()
            status = "out-of-memory" if isinstance(error, MemoryError) else "crash"
            reply = (status, f"{type(error).__name__}: {error}")
        pipe.send(reply)


def _die_with_parent() -> None:
    """A hung kernel must not outlive a parent that was killed outright."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
