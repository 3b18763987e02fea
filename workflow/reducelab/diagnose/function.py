"""Checking a Python function from outside: it takes arrays, and returns a number or an array."""

import math
import runpy
import sys
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from reducelab.catalogue.launch import Build
from reducelab.catalogue.sources import Source
from reducelab.catalogue.validation import unknown
from reducelab.data.skews import SKEWS
from reducelab.diagnose import cures, limits, trials
from reducelab.diagnose.conclusion import conclude
from reducelab.diagnose.execute.called import LIBRARIES, RESULT, Called, libraries, parameters
from reducelab.diagnose.execute.observation import Stopped
from reducelab.diagnose.findings import FAULTS, Finding, NotRun, Report
from reducelab.diagnose.options import DEFAULT_BINS, OPERATIONS, Options
from reducelab.diagnose.plan import Argument, Plan, Stage, Type
from reducelab.diagnose.probes.subject import Subject
from reducelab.diagnose.verdict import findings
from reducelab.errors import UserError
from reducelab.isolation.worker import Worker, WorkerLost
from reducelab.numerics.dtypes import DTYPES

SHAPES = ((100_003,), (67, 1501))  # primes, so that no block divides them
SIZES = (1, 2, 31, 33, 255, 257, 1023, 1025, 4097)
BATCHES = (1, 2, 3, 8, 33)
INDEX_NAMES = ("ind", "idx", "id", "key", "label", "seg", "bin", "group")


def check(
    function: Callable[..., Any],
    *,
    n: int | None = None,
    shape: tuple[int, ...] | None = None,
    axis: int | None = None,
    op: str | None = None,
    dtype: str = "float32",
    data: str | None = None,
    bins: int | None = None,
    arrays: str | None = None,
    seed: int = 0,
) -> Report:
    """Say whether `function(x)`, `function(x, y)` or `function(x, index, bins)` has a bug.

    It is called in this process, with arrays of the library that it uses or that `arrays` names.

    >>> check(lambda x: x[:-1].sum()).verdict
    'bug'
    """
    choices = {"op": (op, OPERATIONS), "dtype": (dtype, DTYPES), "arrays": (arrays, LIBRARIES)}
    for what, (value, known) in choices.items():
        if value not in (None, *known):
            raise UserError(unknown(what, str(value), known))
    sizes = Options(n=n, shape=shape, axis=axis, bins=bins)
    return _report(function, replace(sizes, op=op, dtype=dtype, data=data, seed=seed), arrays)


def check_file(options: Options) -> Report:
    if not options.file.is_file():
        raise UserError(f"{options.file}: no such file.")
    with Worker() as worker:
        try:
            return worker.call(_check_file, options)
        except WorkerLost as lost:
            kind = "crash" if lost.subject else "unsupported"
            kind = "timeout" if lost.status == "hang" else kind
            finding = Finding(kind, f"The call failed: {lost}.", cures.BY_KIND.get(kind))
            return Report(options.file.name, findings=[finding])


def _check_file(options: Options) -> Report:
    sys.path.insert(0, str(options.file.resolve().parent))
    with redirect_stdout(sys.stderr):
        names = runpy.run_path(str(options.file), run_name="checked")
        own = [
            k for k, v in names.items() if callable(v) and getattr(v, "__module__", "") == "checked"
        ]
        name = options.kernel or (own[0] if len(own) == 1 else "")
        if not callable(names.get(name)):
            raise UserError(f"--kernel: {unknown('function', name, own)}")
        return replace(_report(names[name], options, None), file=options.file.name)


def _report(function: Callable[..., Any], options: Options, library: str | None) -> Report:
    report = Report(getattr(function, "__name__", "function"))
    try:
        with np.errstate(all="ignore"):
            _examine(_subject(function, report.file, options, library), report)
    except NotRun as refusal:
        report.findings = [refusal.finding]
    return report


def _subject(
    function: Callable[..., Any], name: str, options: Options, library: str | None
) -> Subject:
    """With the first shape and library that the function takes."""
    names = (
        parameters(function)
        or ["x", "y", "bins"][: {"dot": 2, "scatter": 3}.get(options.op or "", 1)]
    )
    inputs, bins = (
        tuple(names[:2]),
        [Argument("bins", "scalar", Type("int64"), "bins")] * (len(names) > 2),
    )
    keyed = options.op == "scatter" or bins or inputs[-1].lower().startswith(INDEX_NAMES)
    roles = dict.fromkeys(inputs, "x") | ({inputs[-1]: "index"} if keyed else {})
    dtypes = {k: "int64" if roles[k] == "index" else options.dtype or "float32" for k in inputs}

    def planned(shape: tuple[int, ...], dtypes: dict[str, str]) -> Plan:
        stage = Stage(
            name, (*(Argument(k, "buffer", Type(t), k) for k, t in dtypes.items()), *bins)
        )
        sizes = (math.prod(shape), options.bins or DEFAULT_BINS, shape * (len(shape) > 1))
        return Plan("python", Build(Source("", ()), ()), (stage,), *sizes, inputs=inputs)

    failures = []
    for shape in [options.shape] if options.shape else [(options.n,)] if options.n else SHAPES:
        for each in [LIBRARIES[library]] if library else libraries(function):
            runner = Called(function, each, options.timeout)
            subject = Subject(planned(shape, dtypes), runner, replace(options, arguments=roles))
            try:
                result = {RESULT: subject.run(subject.filled(1))[RESULT].dtype.name}
                return subject.at(replace(planned(shape, dtypes | result), written=(RESULT,)))
            except Stopped as stop:
                failures.append(f"With {each} arrays of shape {shape}: {stop}.")
    cure = "It must take x, (x, y) or (x, index, bins), launch any kernel, and return a result."
    raise NotRun("unsupported", "\n".join(["The function cannot be called.", *failures]), cure)


def _examine(subject: Subject, report: Report) -> None:
    plan, options = subject.plan, subject.options
    keyed = "index" in options.arguments.values()
    if keyed and not plan.extents and _keeps_one_value(subject.at(replace(plan, skew="zipf"))):
        subject = replace(subject, options=replace(options, op="scatter"))
    skews = [options.skew] if options.skew else SKEWS if keyed else SKEWS[:1]
    tried = [trials.watch(trials.examine(subject.at(replace(plan, skew=k)))) for k in skews]
    for stop in (each.stop for each in tried if each.stop):
        raise NotRun("unsupported", f"It fails on a probe: {stop.detail}.")
    evidence = next(filter(findings, tried), tried[0])
    report.evidence = [f"The indices are {evidence.plan.skew}."] * (evidence.plan.skew != SKEWS[0])
    conclude(evidence, report)
    if options.quick or report.faults:
        return
    if plan.extents and not keyed:
        _batches(subject, report)
    for n in SIZES if evidence.meant and not (plan.extents or evidence.meant.shape) else ():
        with suppress(Stopped):  # it may refuse a size
            if (kind := limits.fault_at(evidence, replace(plan, n=n))) not in (None, "crash"):
                report.add(str(kind), f"At n = {n:,} it {FAULTS[str(kind)]}.", cures.RETRACE)
                return
    if evidence.meant:
        limits.special_values(evidence.meant, report)


def _keeps_one_value(subject: Subject) -> bool:
    """No reduction into bins depends on the order of its terms, but `out[index] += x` does."""
    index = subject.plan.inputs[-1]
    contents = subject.filled(np.arange(subject.n) % 7 + 1, **{index: subject.keys(index)})
    with suppress(Stopped):
        one = subject.run(contents)[RESULT]
        other = subject.run({name: each[::-1] for name, each in contents.items()})[RESULT]
        return one.itemsize > 2 and not np.allclose(one, other, 0.01, equal_nan=True)
    return False


def _batches(subject: Subject, report: Report) -> None:
    """Whether a row's result has the same bits whatever rows go with it."""
    plan, runner, (rows, *rest) = subject.plan, subject.runner, subject.plan.extents
    assert isinstance(runner, Called)
    contents, results = subject.values(*plan.inputs), {}
    for size in [rows, *(size for size in BATCHES if size < rows)]:
        with suppress(Stopped):
            results[size] = runner.call(replace(plan, extents=(size, *rest)), contents)
    if rows in results and all(each.shape[:1] == (size,) for size, each in results.items()):
        changed = [
            k for k, each in results.items() if each.tobytes() != results[rows][:k].tobytes()
        ]
        report.note("batch invariance", not changed)
        for size in changed[:1]:
            message = f"The first rows get other bits in a batch of {size} than in one of {rows:,}."
            report.add("batch-dependent", message, cures.FIXED_ORDER)
