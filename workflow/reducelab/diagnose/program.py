"""Checking a whole program: build it, record its launches, and judge each piece of its work."""

import math
import re
import tempfile
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from reducelab.diagnose import cures, recording
from reducelab.diagnose.acquire.compilation import Architectures
from reducelab.diagnose.acquire.guesses import build_of
from reducelab.diagnose.acquire.recorded import Replay, chains, parameters, title_of
from reducelab.diagnose.acquire.signature import bare
from reducelab.diagnose.acquire.syntax import Unit
from reducelab.diagnose.alone import Alone
from reducelab.diagnose.conclusion import conclude
from reducelab.diagnose.execute import simulated
from reducelab.diagnose.execute.observation import Stopped, Watch
from reducelab.diagnose.findings import Finding, NotRun, Report
from reducelab.diagnose.options import Options
from reducelab.diagnose.plan import dtype_of
from reducelab.diagnose.recording import Recorded
from reducelab.diagnose.simulator import Buffer
from reducelab.diagnose.trials import picks_a_part, probed
from reducelab.diagnose.verdict import Evidence
from reducelab.errors import CompileError, NotMeasured

SECONDS = 15.0
LARGEST_REPLAY, MOST_INSTRUCTIONS = 1 << 22, 1 << 28
MOST_BUILDS = 5
IMPLIED_HEADERS = "--pre-include=stdio.h,stdlib.h,string.h"
BLAME = ("bug", "not-run", "rounding", "correct", "no-fault")  # which piece is shown


def check(unit: Unit, options: Options, report: Report) -> Report | None:
    """The report on its worst piece. With none, `report` says why there is no recording."""
    pieces = [(_check_piece(each, report), each) for each in _record(unit, options, report)]
    if not pieces:
        return None
    worst, replay = min(pieces, key=lambda piece: BLAME.index(piece[0].verdict))
    others = {
        f"{each.launch['kernel']} ({each.verdict})": 0 for each, _ in pieces if each is not worst
    }
    worst.evidence += [f"Also launched: {', '.join(others)}."] * bool(others)
    if not options.quick:
        names = [title_of(replay.first)[0]]
        build = replace(build_of(unit, replay.items, options, names), kernels=tuple(names))
        with suppress(NotMeasured):
            Architectures(build, worst).survey()
    return worst


def _check_piece(replay: Replay, whole: Report) -> Report:
    options, large = replay.options, _too_large(replay)
    report = Report(whole.file, whole.sources, _describe(replay))
    report.limits, report.checks = [*whole.limits], [*whole.checks]
    if names := ", ".join(replay.names[key] for key in replay.unfilled):
        message = f"The program never fills {names}, so other data was used."
        report.limits.append(Finding("uninitialised", message))
    elif not options.data:
        report.launch["data"] = "the program's own"
    evidence = _examine(replay)
    conclude(evidence, Options() if large else options, report, simulated.NAME)
    if not large or report.faults:
        return report
    # Its values are judged in a smaller launch with the same block.
    small = Report(whole.file, whole.sources, limits=report.limits, checks=[*whole.checks])
    flags = replace(options, kernel=title_of(replay.first)[0], block=replay.first.launch.block)
    with suppress(NotRun, NotMeasured):
        Alone(replay.unit, flags, small).check()
    (_, n, seen), finished = replay.span, replay.first.observation.finished
    strays = any(each.kind not in ("dropped", "repeated") for each in small.faults)
    if small.result is None or strays:
        return report
    small.evidence.append(f"The program's own launch, at n = {n:,}, was only watched for faults.")
    if seen < n and finished and evidence.subject and not evidence.subject.selective:
        message = f"The program's launch reads only {seen:,} of its {n:,} elements."
        small.add("dropped", message, cures.for_dropped([(seen, n)], n, 1, False))
    return small


def _record(unit: Unit, options: Options, report: Report) -> list[Replay]:
    why, steps = options.against_running, []
    if not why and options.run is None and not recording.can_confine():
        why = "this machine cannot confine the program; give --run to run it all the same"
    try:
        if not why:
            found = _run(options)
            why, steps = f"it {found.ending}", list(found.launches)
            for each in found.refusals:
                report.limits.append(Finding("crash", f"A call fails, as on a GPU: {each}."))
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
    return [Replay(unit, each, options) for each in pieces]


def _run(options: Options) -> recording.Recording:
    """It is given what older toolkits had, and an empty header for each that is not installed."""
    flags = [*(f"-D{each}" for each in options.defines), *options.flags, IMPLIED_HEADERS]
    with tempfile.TemporaryDirectory(prefix="reducelab-") as folder:
        flags += [f"-I{each.resolve()}" for each in (*options.includes, Path(folder))]
        for tries_left in range(MOST_BUILDS)[::-1]:
            try:
                with recording.build_program(options.file, flags) as program:
                    confined = options.run is None or recording.can_confine()
                    return recording.record(program, options.program_arguments, SECONDS, confined)
            except CompileError as error:
                headers = re.findall(r"error: (\w[\w.-]*): No such file", str(error))
                fields = re.findall(r'"cudaDeviceProp" has no member "(\w+)"', str(error))
                if not (tries_left and (headers or fields)):
                    raise
                flags += [f"-D{name}=warpSize" for name in fields]
                for name in headers:
                    Path(folder, name).touch()
    raise AssertionError


def _too_large(replay: Replay) -> bool:
    """Whether it cannot be run many times over."""
    work = sum(count for step in replay.steps for count in step.observation.executed.values())
    whole = all(step.replayable and step.observation.finished for step in replay.steps)
    return replay.span[1] > LARGEST_REPLAY or work > MOST_INSTRUCTIONS or not whole


def _examine(replay: Replay) -> Evidence:
    seen, launch = [step.observation for step in replay.steps], replay.first.launch
    gap = simulated.SAMPLED * any(each.sampled for each in seen)
    gap = gap if all(each.finished for each in seen) else "as far as it got"
    # A program that never fills its input is checked on ours, so what that spoils is left out.
    ignored = ("timeout", "uninitialised" * bool(replay.unfilled))
    faults = [
        replace(fault, buffer=replay.names.get(fault.buffer or "", fault.buffer))
        for each in seen
        for fault in simulated.faults_in(each)
        if fault.kind not in ignored
    ]
    subject, watch = replay.subject(), Watch(tuple(faults), gap)
    usual = {subject.n / each.lanes for each in replay.types.values()}
    usual |= {math.prod(launch.grid), math.prod(launch.block), subject.bins}
    in_pieces = replay.first.repeats > 1 and 2 * replay.span[2] <= subject.n
    subject = replace(subject, selective=in_pieces or picks_a_part(subject.sizes, subject.n, usual))
    evidence = Evidence("cuda", subject, watch, insisted=replay.options.insists)
    if _too_large(replay):
        return evidence
    with suppress(Stopped):  # other data may break what the host promises the kernel
        probed(evidence, subject, replay.options)
        # Equal values hide some races, and programs often add ones.
        own = {name: subject.keys(name, subject.n) for name in subject.inputs}
        factors = evidence.formula.factors if evidence.formula else ()
        if not replay.written:  # its data gave it nothing to do, as when it reads an empty stdin
            own = {name: np.zeros_like(each) for name, each in own.items()}
        flat = [name for name, each in own.items() if each.min() == each.max()]
        masked = any(fault.kind == "same-value" for each in seen for fault in each.faults)
        if not faults and (flat or masked or replay.unfilled):
            varied = np.random.default_rng(0).permutation(subject.n)
            free = [
                k
                for k in own
                if k in factors or own[k].dtype.kind == "f" or (flat == [*own] and k == flat[0])
            ]
            contents = own | {name: varied.astype(own[name].dtype) for name in free}
            more = replay.execute(contents, "watch")[1].faults
            evidence.watch = Watch(
                tuple(
                    f
                    for f in more
                    if f.kind == "race" or (f.kind == "uninitialised" and replay.unfilled)
                ),
                gap,
            )
    return evidence


def _describe(replay: Replay) -> dict[str, Any]:
    launch, then = replay.first.launch, replay.steps[-1] if replay.steps[1:] else None
    arguments = []
    for name, type_, value in parameters(replay.unit, replay.first):
        role, number = "scalar", None
        if isinstance(value, Buffer):
            role = "input" if value.name in replay.inputs else "out"
        elif type_ and len(value) == type_.nbytes and not type_.pointers:
            number = " ".join(map(str, np.frombuffer(value, dtype_of(type_.dtype))))
        arguments.append({"name": name, "role": role, "type": str(type_ or "?"), "value": number})
    return {
        "kernel": title_of(replay.first)[0],
        "then": then and title_of(then)[0],
        "then_block": then and math.prod(then.launch.block),
        "backend": "cuda",
        "device": None,
        "device_name": simulated.NAME,
        "block": _trimmed(launch.block),
        "grid": _trimmed(launch.grid),
        "shared_bytes": launch.shared_bytes or None,
        "arguments": arguments,
        "origins": dict.fromkeys(("n", "bins", "block", "grid", "shared"), "the program"),
    }


def _trimmed(sizes: tuple[int, ...]) -> list[int]:
    return _trimmed(sizes[:-1]) if sizes[1:] and sizes[-1] == 1 else list(sizes)
