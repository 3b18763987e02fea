"""What a launch that never came back means: a hang, a slow kernel, a crash, or a refusal."""

import re
import time

from reducelab.diagnose import cures
from reducelab.diagnose.findings import Finding, NotRun
from reducelab.diagnose.kernel import Kernel
from reducelab.diagnose.lab import Lab, slowdown
from reducelab.diagnose.reading.builtins import BLOCK
from reducelab.diagnose.rig import RUNNING
from reducelab.diagnose.samples import OWN, Sample
from reducelab.diagnose.setup import Setup
from reducelab.isolation.worker import WorkerLost

# A tiny launch takes microseconds, but a driver may compile at the first one.
TINY_SECONDS = 4.0
GROWTH = 4
_REFUSED = re.compile(r"INVALID_(WORK|ARG|VALUE|KERNEL|GLOBAL)|LAUNCH_OUT_OF_RESOURCES|SIGKILL")


def explain_loss(
    lab: Lab, kernel: Kernel, setup: Setup, sample: Sample, lost: WorkerLost
) -> Finding:
    """The fault behind a lost worker. Raises NotRun where it is no fault of the kernel's."""
    if lost.subject != RUNNING:
        raise NotRun("unsupported", f"The driver failed before the kernel ran: {lost}.")
    if _REFUSED.search(str(lost)):
        raise NotRun(
            "unsupported",
            f"The device did not take the launch of {setup.describe()}: {lost}.",
            "Check --block against what the kernel requires, or give a smaller --n or --shared.",
        )
    if lost.status == "crash":
        return Finding("crash", f"The launch failed: {lost}.", cures.CRASH)
    return _hang(lab, kernel, setup, sample)


def _hang(lab: Lab, kernel: Kernel, setup: Setup, sample: Sample) -> Finding:
    """Grow a tiny launch. One that stalls where a quarter of it was instant has hung."""
    lab.slowdown = max(lab.slowdown, slowdown())
    finished, took = None, 0.0
    for smaller in _growing(setup):
        # Contention can make the time grow with the square of the size, and no faster.
        if took * GROWTH**2 > TINY_SECONDS / 4:
            break
        try:
            began = time.monotonic()
            outcome = lab.run(smaller, sample, seconds=TINY_SECONDS, repeats=2)
            finished, took = smaller, min(outcome.seconds, time.monotonic() - began)
        except WorkerLost as lost:
            if lost.status != "hang" or lost.subject != RUNNING:
                break
            if finished is None and setup.inputs and smaller.n > 1 << 16:
                break  # there is no tiny launch of this kernel
            message = f"The kernel does not finish, even at {smaller.describe()}."
            if finished is not None:
                message = (
                    f"The kernel does not finish at {smaller.describe()}, although "
                    f"{finished.describe()} takes {took * 1e3:.2g} ms."
                )
            return _blame(lab, kernel, smaller, sample, message)
    pace = (
        f"; {finished.describe()} takes {took:.2g} s, so it is slow and not hung"
        if finished
        else ""
    )
    raise NotRun(
        "timeout",
        f"The launch did not finish in {lab.timeout * lab.slowdown:.2g} s{pace}.",
        f"Give a smaller {'--n' if setup.inputs else '--grid'}, or a longer --timeout."
        if BLOCK in kernel.flow.tags or setup.grid == 1 or not setup.inputs
        else "Give --grid 1: the kernel never asks which block it is, so each does all the work.",
    )


def _growing(setup: Setup) -> list[Setup]:
    """Launches from one block up to the whole, each with the whole's tail once it has room."""
    if setup.fixed_n or not setup.inputs:
        grids = [GROWTH**k for k in range(16) if GROWTH**k < setup.grid]
        return [*(setup.launched(grid=(str(grid),)) for grid in grids), setup]
    sizes = [setup.block * GROWTH**k for k in range(16)]
    sizes[1:] = [size + setup.n % setup.block for size in sizes[1:]]
    return [*(setup.resized(size) for size in sizes if size < setup.n), setup]


def _blame(lab: Lab, kernel: Kernel, setup: Setup, sample: Sample, message: str) -> Finding:
    retry = next((a for a in kernel.flow.accesses if a.mode == "exchange" and a.looped), None)
    if sample == OWN and lab.data is not None:
        try:
            lab.run(setup, Sample("ones"), seconds=TINY_SECONDS)
        except WorkerLost:
            pass
        else:
            message += " The same launch finishes on other data."
            if retry:
                return Finding("hang", message, cures.COMPARE_BITS, retry.place)
    return Finding("hang", message, cures.HANG, retry.place if retry else None)
