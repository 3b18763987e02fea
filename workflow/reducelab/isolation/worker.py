"""Running kernels in a child process, so that a crash or a hang costs only the call it was in."""

import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, Self, TypeVar

from reducelab.errors import MachineError, NotMeasured, StrayWrite, UserError

T = TypeVar("T")

# For loading a driver or a library, compiling and uploading, none of which runs a kernel of ours.
PATIENCE_SECONDS = 300.0

OUTSIDE_SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGXCPU, signal.SIGXFSZ)

_parent: Connection | None = None


def announce(subject: object = None, seconds: float = PATIENCE_SECONDS) -> None:
    """In the child: say what is about to be done, and how long it may take at most."""
    if _parent is not None:
        _parent.send(("busy", (subject, seconds)))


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
        self._child: tuple[BaseProcess, Connection] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._child is not None:
            process, pipe = self._child
            self._child = None
            process.kill()
            process.join()
            pipe.close()

    def _start(self) -> tuple[BaseProcess, Connection]:
        # A forked child would inherit a driver's state, which no driver survives.
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs,), daemon=True)
        process.start()
        theirs.close()
        return process, ours

    def call(self, function: Callable[..., T], *args: object) -> T:
        """Raises WorkerLost, or the one of our own errors that the function raised."""
        self._child = self._child or self._start()
        process, pipe = self._child
        subject, seconds = None, PATIENCE_SECONDS
        try:
            pipe.send((function, args))
            while pipe.poll(seconds):
                kind, payload = pipe.recv()
                if kind == "busy":
                    subject, seconds = payload
                elif kind == "returned":
                    result: T = payload
                    return result
                elif kind == "refused":
                    raise payload
                else:
                    lost = WorkerLost("crash", payload, subject)
                    break
            else:
                lost = WorkerLost("hang", f"did not finish in {seconds:g} s", subject)
        except (EOFError, ConnectionError):
            process.join(5)
            killed = -(process.exitcode or 0) in OUTSIDE_SIGNALS
            lost = WorkerLost("crash", _cause_of_death(process.exitcode), subject, killed)
        self.close()
        raise lost


def _cause_of_death(exitcode: int | None) -> str:
    if exitcode is not None and exitcode < 0:
        return f"the process was killed by {signal.Signals(-exitcode).name}"
    return f"the process exited with code {exitcode}"


def _serve(pipe: Connection) -> None:
    global _parent
    _parent = pipe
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
        except MemoryError as error:
            reply = ("refused", MachineError(f"This machine has run out of memory: {error}"))
        except Exception as error:
            # After most device errors the context is unusable, so none is survived.
            traceback.print_exc()
            reply = ("failed", f"{type(error).__name__}: {error}")
        pipe.send(reply)


def _die_with_parent() -> None:
    """A hung kernel must not outlive a parent that was killed outright."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
