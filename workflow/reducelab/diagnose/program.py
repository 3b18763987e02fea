"""Checking a whole program: build it, record its launches, and judge each piece of its work."""

import re
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count, groupby, islice
from pathlib import Path

from reducelab.diagnose import cures, host_faults, recording, trials
from reducelab.diagnose.acquire import compilation
from reducelab.diagnose.acquire.constants import sites_of
from reducelab.diagnose.acquire.recorded import Replay, chains, title_of
from reducelab.diagnose.acquire.syntax import Unit, bare
from reducelab.diagnose.alone import Alone
from reducelab.diagnose.conclusion import conclude
from reducelab.diagnose.execute.observation import slowdown
from reducelab.diagnose.execute.simulated import faults_in
from reducelab.diagnose.findings import FAULTS, Finding, NotRun, Report
from reducelab.diagnose.options import Options
from reducelab.diagnose.probes.subject import Subject
from reducelab.diagnose.recording import Recorded, Recording
from reducelab.diagnose.verdict import Evidence
from reducelab.errors import CompileError, NotMeasured, UserError
from reducelab.isolation.worker import WorkerLost

SECONDS = 15.0
LATEST_START = 24.0  # seconds, for a kernel that the program did not reach
MOST_BUILDS = 5
IMPLIED_HEADERS = "--pre-include=stdio.h,stdlib.h,string.h"
BLAME = ("bug", "not-run", "rounding", "correct", "no-fault")  # which piece is shown


def check(unit: Unit, options: Options, report: Report) -> Report | None:
    """The report on its worst piece. With none, `report` says why there is no recording."""
    latest = time.monotonic() + LATEST_START * slowdown()
    run, found = _record(unit, options, report)
    if not run:
        return None
    of_the_host, pieces = list(host_faults.of_calls(run)), []
    report.limits += (host_faults.failure(each) for each in run.refusals if each not in run.losses)
    # One bug decides the verdict, so a piece whose recording shows a fault goes first.
    for chain in sorted(found, key=lambda c: not any(any(faults_in(s.observation)) for s in c)):
        replay = Replay(unit, chain, options, len(found))
        piece = _check_piece(unit, replay, options, report)
        piece.findings += [] if piece.faults else islice(host_faults.of_fetching(replay, piece), 1)
        pieces.append((piece, replay.plan))
        if piece.faults:
            break
    if not pieces:
        failed = replace(report, findings=of_the_host)
        return failed if failed.faults else None
    worst, plan = min(pieces, key=lambda piece: BLAME.index(piece[0].verdict))
    shown = plan.first.kernel
    if run.stopped and not (worst.faults or options.kernel):
        for name in _unreached(unit, found):
            alone = _check_alone(unit, replace(options, kernel=name, quick=True), report, latest)
            worst, shown = (alone, name) if alone.faults else (worst, shown)
            said = f"alone, its verdict is {alone.verdict}" if alone.launch else "it was not judged"
            worst.evidence.append(f"The program was stopped before {name}; {said}.")
            if alone.faults:
                break
    worst.findings += [each for each in of_the_host if each.kind in FAULTS or not worst.faults]
    verdicts = {title_of(chain[0])[0]: "not judged" for chain in found}
    verdicts |= {each.first.kernel: its.verdict for its, each in pieces}
    others = [f"{name} ({each})" for name, each in verdicts.items() if name != shown]
    worst.evidence += [f"Also launched: {', '.join(others)}."] * bool(others)
    if not options.quick:
        with suppress(NotMeasured, ImportError, RuntimeError, OSError):  # NVRTC may be missing
            compilation.survey(plan.build, worst)
    return worst


def _unreached(unit: Unit, found: list[list[Recorded]]) -> list[str]:
    """The kernels that the file launches, and the recording did not get to."""
    seen = {bare(title_of(step)[0]) for chain in found for step in chain}
    rest = (item for item in unit.kernels if item.names[0] not in seen)
    return list(dict.fromkeys(k.qualified for k in rest if any(sites_of(unit, k.names[0]))))


def _check_alone(unit: Unit, options: Options, whole: Report, latest: float) -> Report:
    """It has no `launch` if it could not be checked, or if it is past the `latest` start."""
    report = Report(whole.file, whole.sources, checks=[*whole.checks])
    if time.monotonic() < latest:
        with suppress(NotRun, NotMeasured, UserError, WorkerLost):
            Alone(unit, options, report).check()
    return report


def _check_piece(unit: Unit, replay: Replay, options: Options, whole: Report) -> Report:
    plan, large = replay.plan, replay.too_large
    report = Report(whole.file, whole.sources, limits=[*whole.limits], checks=[*whole.checks])
    if replay.unfilled:
        names = ", ".join(f"`{name}`" for name in replay.unfilled)
        message = f"The program never fills {names}, so other data was used."
        report.limits.append(Finding("uninitialised", message))
    subject = Subject(plan, replay, Options() if large else options, partial=replay.in_pieces)
    evidence = None if large else trials.examine(subject)
    if not evidence or evidence.stop:  # other data may break what the host promises the kernel
        evidence = Evidence(subject)
    conclude(trials.watch(evidence), report)
    if not large or report.faults:
        return report
    # Its values are judged in a smaller launch with the same block.
    small = Report(whole.file, whole.sources, limits=report.limits, checks=[*whole.checks])
    with suppress(NotRun, NotMeasured):
        Alone(
            unit, replace(options, kernel=plan.first.kernel, block=plan.first.block), small
        ).check()
    if small.result is None or any(f.kind not in ("dropped", "repeated") for f in small.faults):
        return report
    n, seen = plan.n, replay.seen
    small.evidence.append(f"The program's own launch, at n = {n:,}, was only watched for faults.")
    if seen < n and replay.steps[0].observation.finished and not subject.selective:
        message = f"The program's launch reads only {seen:,} of its {n:,} elements."
        small.add("dropped", message, cures.for_dropped([(seen, n)], n, plan))
    return small


def _record(
    unit: Unit, options: Options, report: Report
) -> tuple[Recording | None, list[list[Recorded]]]:
    """The program's run, if it had one, and its pieces of work."""
    why, steps, found = options.against_running, [], None
    if not why and options.run is None and not recording.can_confine():
        why = "this machine cannot confine the program; give --run to run it all the same"
    try:
        if not why:
            found = _run(options)
            why, steps = f"it {found.ending}", _without_warm_ups(found.launches)
            why += "; any arguments go after --" * (not (steps or found.stopped))
    except CompileError as error:
        why = "it does not build: " + "".join(re.findall(r"error.{,200}", str(error))[:1])
    except NotMeasured as error:
        why = str(error)

    def name(step: Recorded) -> str:
        return bare(title_of(step)[0])

    if options.kernel:  # it checks one stage, unless the next is named too
        wanted = (bare(options.kernel), bare(options.then or ""))
        runs = [list(run) for kept, run in groupby(steps, lambda s: name(s) in wanted) if kept]
        pieces = [each for run in runs for each in chains(run) if name(each[0]) == wanted[0]]
    else:
        own = {item.names[0] for item in unit.kernels}  # and not those of a library
        pieces = chains([step for step in steps if name(step) in own])
    report.note("the program's own launches", bool(pieces) or None, why)
    return found, pieces


def _without_warm_ups(steps: Sequence[Recorded]) -> list[Recorded]:
    """A launch whose results are thrown away need not be whole, nor start from set memory."""
    used = {step.launch.kernel for step in steps if not step.unused}

    def harmless(step: Recorded) -> bool:
        return all(each.kind == "uninitialised" for each in faults_in(step.observation))

    return [s for s in steps if not (s.unused and s.launch.kernel in used and harmless(s))]


def _run(options: Options) -> Recording:
    """It is given what older toolkits had, and an empty header for each that is not installed."""
    flags = [*(f"-D{each}" for each in options.defines), *options.flags, IMPLIED_HEADERS]
    confined = options.run is None or recording.can_confine()
    with tempfile.TemporaryDirectory(prefix="reducelab-") as folder:
        flags += [f"-I{each.resolve()}" for each in (*options.includes, Path(folder))]
        builds = count(1)
        while True:
            try:
                with recording.build_program(options.file, flags) as program:
                    return recording.record(program, options.program_arguments, SECONDS, confined)
            except CompileError as error:
                headers = re.findall(r"error: (\w[\w.-]*): No such file", str(error))
                fields = re.findall(r'"cudaDeviceProp" has no member "(\w+)"', str(error))
                if next(builds) == MOST_BUILDS or not (headers or fields):
                    raise
                flags += [f"-D{name}=warpSize" for name in fields]
                for name in headers:
                    Path(folder, name).touch()
