"""Checking a Python function from outside: it takes arrays, and returns a number or an array."""

import inspect
import math
import runpy
import sys
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from reducelab.backends.arrays import to_numpy
from reducelab.catalogue.validation import unknown
from reducelab.data.skews import SKEWS
from reducelab.diagnose import cures
from reducelab.diagnose.conclusion import conclude
from reducelab.diagnose.execute.observation import Contents, Fault, Stopped, Subject
from reducelab.diagnose.findings import Finding, NotRun, Report
from reducelab.diagnose.options import DEFAULT_BINS, OPERATIONS, Options
from reducelab.diagnose.probes import boundaries, data
from reducelab.diagnose.probes.formula import filled
from reducelab.diagnose.trials import probed
from reducelab.diagnose.verdict import Evidence
from reducelab.errors import UserError
from reducelab.isolation.worker import Worker, WorkerLost, announce
from reducelab.numerics.dtypes import DTYPES, Array

SHAPES = ((100_003,), (67, 1501))  # primes, so that no block divides them
SIZES = (1, 2, 31, 33, 255, 257, 1023, 1025, 4097)
BATCHES = (1, 2, 3, 8, 33)
LIBRARIES = {"torch": "torch", "triton": "torch", "cupy": "cupy", "jax": "jax", "numpy": "numpy"}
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
    options = Options(
        n=n, shape=shape, axis=axis, op=op, dtype=dtype, data=data, bins=bins, seed=seed
    )
    return _report(function, options, arrays)


def check_file(options: Options) -> Report:
    with Worker() as worker:
        try:
            return worker.call(_check_file, options)
        except WorkerLost as lost:
            kind = (
                "timeout" if lost.status == "hang" else "crash" if lost.subject else "unsupported"
            )
            return Report(
                options.file.name,
                findings=[Finding(kind, f"The call failed: {lost}.", cures.BY_KIND.get(kind))],
            )


def _check_file(options: Options) -> Report:
    if not options.file.is_file():
        raise UserError(f"{options.file}: no such file.")
    sys.path.insert(0, str(options.file.resolve().parent))
    with redirect_stdout(sys.stderr):
        names = runpy.run_path(str(options.file), run_name="checked")
        own = {
            k: v
            for k, v in names.items()
            if callable(v) and getattr(v, "__module__", "") == "checked"
        }
        name = options.kernel or (next(iter(own)) if len(own) == 1 else "")
        if not callable(names.get(name)):
            raise UserError(f"--kernel: {unknown('function', name, own)}")
        return replace(_report(names[name], options, None), file=options.file.name)


def _report(function: Callable[..., Any], options: Options, library: str | None) -> Report:
    report = Report(getattr(function, "__name__", "function"))
    try:
        with np.errstate(all="ignore"):
            _Caller(function, options, library).examine(report)
    except NotRun as refusal:
        report.findings = [refusal.finding]
    return report


def _libraries(function: Callable[..., Any]) -> list[str]:
    """Those that the function's own file uses come first."""
    scope = getattr(inspect.unwrap(function), "__globals__", {}).values()
    mentioned = [getattr(each, "__name__", "") for each in scope if inspect.ismodule(each)]
    used = {
        name.partition(".")[0] for name in (*mentioned, getattr(function, "__module__", None) or "")
    }
    loaded = [name for name in LIBRARIES if name in sys.modules]
    return list(
        dict.fromkeys(LIBRARIES[name] for name in sorted(loaded, key=lambda name: name not in used))
    )


def _as_array(library: str, array: Array) -> Any:
    module = import_module("jax.numpy" if library == "jax" else library)
    if library != "torch":
        return module.array(array)
    octets = module.from_numpy(array.copy().view(np.uint8)).view(getattr(module, array.dtype.name))
    return octets.cuda() if module.cuda.is_available() else octets


class _Caller:
    def __init__(self, function: Callable[..., Any], options: Options, library: str | None) -> None:
        self.function, self.options, self.bins = function, options, options.bins or DEFAULT_BINS
        names = ["x", "y", "bins"][: {"dot": 2, "scatter": 3}.get(options.op or "", 1)]
        with suppress(ValueError, TypeError):  # a compiled function may have no signature
            listed = inspect.signature(function).parameters.values()
            names = [
                p.name for p in listed if p.default is p.empty and p.kind < p.VAR_POSITIONAL
            ] or names
        self.takes_bins, names = len(names) > 2, names[:2]
        keyed = (
            options.op == "scatter" or self.takes_bins or names[-1].lower().startswith(INDEX_NAMES)
        )
        self.index = names[-1] if keyed else None
        self.dtypes = {
            name: "int64" if name == self.index else options.dtype or "float32" for name in names
        }
        failures = []
        shapes = [options.shape] if options.shape else [(options.n,)] if options.n else SHAPES
        for self.shape in shapes:
            for self.library in [LIBRARIES[library]] if library else _libraries(function):
                try:
                    ones = {
                        k: np.ones(math.prod(self.shape), DTYPES[t]) for k, t in self.dtypes.items()
                    }
                    self.dtypes["the result"] = self.call(ones, self.shape).dtype.name
                    return
                except Stopped as stop:
                    failures.append(f"With {self.library} arrays of shape {self.shape}: {stop}.")
        cure = "It must take x, (x, y) or (x, index, bins), launch any kernel, and return a result."
        raise NotRun("unsupported", "\n".join(["The function cannot be called.", *failures]), cure)

    def call(self, contents: Contents, shape: tuple[int, ...]) -> Array:
        announce(
            "running",
            30 * self.options.timeout if "the result" not in self.dtypes else self.options.timeout,
        )
        try:
            arguments = [
                _as_array(self.library, contents[k].reshape(shape))
                for k in self.dtypes
                if k in contents
            ]
            returned = self.function(*arguments, *[self.bins] * self.takes_bins)
            result = to_numpy(
                returned.copy_to_host() if hasattr(returned, "copy_to_host") else returned
            )
        except Exception as error:
            raise Stopped(Fault("crash", detail=f"{type(error).__name__}: {error}"[:300])) from None
        if result is None or result.dtype.name not in DTYPES:
            raise Stopped(
                Fault("crash", detail=f"it returned {type(returned).__name__}, not numbers")
            )
        announce()
        return result

    def subject(self, shape: tuple[int, ...], skew: str) -> Subject:
        options, dtypes = self.options, self.dtypes
        return Subject(
            lambda contents, _: {"the result": self.call(contents, shape).reshape(-1)},
            dtypes,
            tuple(dtypes)[:-1],
            math.prod(shape),
            lambda names, n: data.values(options, {name: dtypes[name] for name in names}, n),
            lambda name, n: data.keys(options, dtypes[name], n, self.bins, skew),
            self.bins,
            sizes=shape,
            knows_bins=True,
            roles={name: "index" if name == self.index else "x" for name in dtypes},
            repeats=20,
        )

    def _keeps_one_value(self) -> bool:
        """No reduction into bins depends on the order of its terms, but `out[index] += x` does."""
        subject = self.subject(self.shape, "zipf")
        if not self.index or len(self.shape) > 1:
            return False
        keys = {self.index: subject.keys(self.index, subject.n)}
        contents = filled(subject, np.arange(subject.n) % 7 + 1, **keys)
        with suppress(Stopped):
            backwards = {name: each[::-1] for name, each in contents.items()}
            one, other = (self.call(each, self.shape) for each in (contents, backwards))
            return one.itemsize > 2 and not np.allclose(one, other, 0.01, equal_nan=True)
        return False

    def examine(self, report: Report) -> None:
        options = replace(self.options, op="scatter") if self._keeps_one_value() else self.options
        report.launch = {
            "kernel": report.file,
            "device_name": f"{self.library} arrays of shape {self.shape}",
        }
        for skew in [options.skew] if options.skew else SKEWS if self.index else SKEWS[:1]:
            evidence = Evidence("python", insisted=options.insists)
            try:
                probed(evidence, self.subject(self.shape, skew), options)
            except Stopped as stop:
                raise NotRun("unsupported", f"It fails on a probe: {stop}.") from None
            if skew == (options.skew or SKEWS[0]) or (
                evidence.logic and not evidence.logic.right and evidence.judged
            ):
                chosen = evidence
                report.evidence = [f"The indices are {skew}."] * (skew != SKEWS[0])
        conclude(chosen, options, report, "")
        subject, formula = chosen.subject, chosen.formula if chosen.judged else None
        assert subject
        if options.quick or report.faults:
            return
        if len(self.shape) > 1:
            self._batches(subject, report)
        elif formula and not formula.shape:
            for n in SIZES:
                with suppress(Stopped):  # it may refuse a size
                    if kind := boundaries.wrong_at(
                        self.subject((n,), SKEWS[0]), formula, subject.n
                    ):
                        report.findings.append(
                            Finding(
                                kind, f"At n = {n:,} it {boundaries.SYMPTOMS[kind]}.", cures.RETRACE
                            )
                        )
                        return
        if formula:
            boundaries.special_values(subject, formula, report)

    def _batches(self, subject: Subject, report: Report) -> None:
        """Whether a row's result has the same bits whatever rows go with it."""
        contents, rows = subject.values(subject.inputs, subject.n), self.shape[0]
        whole = self.call(contents, self.shape)
        if self.index or whole.shape[:1] != (rows,):
            return
        changed = []
        for size in (size for size in BATCHES if size < rows):
            part = {name: each[: size * subject.n // rows] for name, each in contents.items()}
            with suppress(Stopped):
                result = self.call(part, (size, *self.shape[1:]))
                if result.shape[:1] != (size,):
                    return
                changed += [size] * (result.tobytes() != whole[:size].tobytes())
        report.note("batch invariance", not changed)
        if changed:
            message = (
                f"The first rows get other bits in a batch of {changed[0]} than in one of {rows:,}."
            )
            report.findings.append(Finding("batch-dependent", message, cures.FIXED_ORDER))
