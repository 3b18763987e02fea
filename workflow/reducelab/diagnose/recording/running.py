"""Running a built program, and serving its CUDA calls until it ends or its time is up."""

import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from reducelab.diagnose.recording.confinement import can_confine, launcher
from reducelab.diagnose.recording.device import Device
from reducelab.diagnose.recording.memory import ADDRESSES, MARK_THE_HEAP
from reducelab.diagnose.recording.program import Program
from reducelab.diagnose.recording.results import Recorded
from reducelab.diagnose.simulator import engine
from reducelab.diagnose.simulator.variables import FIRST_ADDRESS
from reducelab.errors import CompileError, Unavailable, Unsupported

OUTPUT_BYTES = 4096
LONGEST_REQUEST = 2**17


@dataclass(frozen=True)
class Recording:
    launches: tuple[Recorded, ...]
    ending: str  # what follows "The program"
    complete: bool  # it ran to its end, and exited with 0
    output: str  # the last that it printed
    refusals: tuple[str, ...]  # calls that a GPU would refuse too
    losses: tuple[str, ...] = ()  # those of them by which real work is lost
    too_early: str | None = None  # a kernel whose results the host used without waiting for it
    stopped: bool = False  # by us, so it had more to do
    killed: bool = False  # by a signal of its own making


def record(
    program: Program, arguments: Sequence[str] = (), seconds: float = 20, confined: bool = True
) -> Recording:
    """It runs in a scratch folder, which has a link to each entry of the current one.

    Raises Unavailable if it is to be `confined` on a machine that cannot do so.
    """
    if confined and not can_confine():
        raise Unavailable("this machine cannot confine a program: that needs Linux 6.2's Landlock")
    try:
        command = [str(program.executable), *arguments]
    except CompileError as error:
        return Recording((), "does not link", False, str(error)[-OUTPUT_BYTES:], ())
    engine.library()  # whose first build must not use up the program's time
    deadline = time.monotonic() + seconds
    device = Device(program.module, deadline)
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="reducelab-"))
        for entry in Path.cwd().iterdir():
            Path(scratch, entry.name).symlink_to(entry)
        output = stack.enter_context(tempfile.TemporaryFile())
        (requests, their_requests), (their_replies, replies) = os.pipe(), os.pipe()
        theirs = (their_requests, their_replies, device.memory.file)
        for file in (requests, replies, *theirs):
            stack.callback(os.close, file)
        settings = " ".join(map(str, (*theirs, FIRST_ADDRESS, ADDRESSES)))
        child = subprocess.Popen(
            [launcher(program.folder), scratch, *command] if confined else command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=scratch,
            env={**os.environ, **MARK_THE_HEAP, "TMPDIR": scratch, "REDUCELAB_RECORDER": settings},
            pass_fds=theirs,
            start_new_session=True,
        )
        try:
            ending = _serve(device, child.pid, requests, replies, deadline)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            code = child.wait()
        output.seek(max(output.seek(0, os.SEEK_END) - OUTPUT_BYTES, 0))
        printed = output.read().decode(errors="replace")
    died = f"exited with code {code}" if code >= 0 else f"was killed: {signal.strsignal(-code)}"
    return Recording(
        launches=tuple(device.launches.kept),
        ending=ending or died,
        complete=not ending and code == 0,
        output=printed,
        refusals=tuple(device.refusals),
        losses=tuple(what for what, loses in device.refusals.items() if loses and not device.idle),
        too_early=device.too_early,
        stopped=bool(ending),
        killed=not ending and code < 0,
    )


def _serve(device: Device, pid: int, requests: int, replies: int, deadline: float) -> str | None:
    """Why the program must be stopped, or None once it has ended by itself."""
    os.set_blocking(replies, False)
    request = b""
    while time.monotonic() < deadline:
        if select.select([requests], [], [], 0.02)[0]:
            request += os.read(requests, LONGEST_REQUEST)
        elif os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            return None
        if request.endswith(b"\n") or len(request) > LONGEST_REQUEST:
            try:
                os.write(replies, device.answer(request.decode()).to_bytes(8, "little"))
            except Unsupported as error:
                return str(error)
            except (ValueError, TypeError, LookupError, AttributeError, BlockingIOError) as error:
                return f"made a CUDA call that could not be followed ({error!r})"
            request = b""
    return "was stopped, as its time was up"
